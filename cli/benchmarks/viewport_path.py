"""Times a draft from the request to Blender's framebuffers, through its `gpu` module."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from time import perf_counter

import bpy  # noqa: F401 (the gpu module exists only once this is imported)
import gpu
import numpy as np
from mathutils import Matrix

from ...addon.viewport import programs
from ...addon.viewport.display import Display
from ...addon.viewport.outlines import Highlights
from ...addon.viewport.painter import Failure, Painter, Request
from ...native_bridge.scene.camera import Camera
from ...native_bridge.scene.settings import Settings
from ...native_bridge.scene.solid import Edges
from .scenes import Benchmark
from .timing import Plan, Result, medians, spread, warm_up

_DRAFT = Settings(is_draft=True, max_peels=1, lod_error=1.0)
LOOKS = {
    "solid": replace(_DRAFT, view="SOLID", edges=Edges(outlines=True)),
    "unlit draft": replace(_DRAFT, use_shadows=False, use_ambient_occlusion=False),
    "lit draft": _DRAFT,
}
_SELECTED = Highlights(selected=(1,), active=1)
_PATIENCE = 600.0  # seconds


class _Region:
    """Stands in for a 3D view: a framebuffer for the picture, and one for the overlays."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._picture = gpu.types.GPUOffScreen(*size, format="RGBA16F")
        self._overlays = gpu.types.GPUOffScreen(*size)
        self._display = Display()
        self._display.region_size = size
        self._painter = Painter(draft_ms=np.inf)  # drafts keep their full size

    def redraw(self, request: Request) -> dict[str, float]:
        """Returns each step's milliseconds. Reading a pixel back waits for Blender's drawing."""
        started, projection = perf_counter(), _projection(request.camera)
        self._painter.ask(request, _SELECTED, _PATIENCE)
        answer = self._painter.take()
        if isinstance(answer, Failure):
            raise answer.error
        rendered = perf_counter()
        self._display.show(answer)
        with self._picture.bind():
            self._display.draw(projection, with_depth=False)
        shown = perf_counter()
        with self._overlays.bind():
            overlays = gpu.state.active_framebuffer_get()
            overlays.clear(color=(0.0, 0.0, 0.0, 0.0), depth=1.0)
            self._display.erase_and_outline(projection)
            overlays.read_color(0, 0, 1, 1, 4, 0, "UBYTE")
        moments = 1e3 * np.diff([started, rendered, shown, perf_counter()])
        return dict(zip(("render", "colours", "depth and outline"), moments.tolist(), strict=True))

    def counts(self) -> Result:
        """Of the pixels that Blender got: those that have a depth, and those of the outline."""
        with self._overlays.bind():
            overlays, size = gpu.state.active_framebuffer_get(), self._display.region_size
            depths = np.asarray(overlays.read_depth(0, 0, *size))
        return {"with_depth": int((depths < 1).sum()), "outlined": int((depths == 0).sum())}

    def close(self) -> None:
        self._display.show(None)
        self._painter.close()
        programs.release()
        self._picture.free()
        self._overlays.free()


def _projection(camera: Camera) -> Matrix:
    """Only its part for depth."""
    near, far, matrix = camera.near, camera.far, Matrix()
    matrix[2][2:] = (far + near) / (near - far), 2 * far * near / (near - far)
    matrix[3][2:] = -1, 0
    return matrix


def time_viewport(benchmark: Benchmark, plan: Plan) -> Iterator[Result]:
    gpu.init()
    scene = replace(benchmark, settings=_DRAFT).scene()
    uids = np.arange(1, len(scene.objects.names) + 1, dtype=np.uint32)
    for name, settings in LOOKS.items():
        cameras = (benchmark.camera(frame, plan.size) for frame in plan.steps)
        requests = [Request(scene, uids, camera, settings, settings) for camera in cameras]
        with closing(_Region(plan.size)) as region:
            paced = plan.for_pace(warm_up(region.redraw, requests[0]))
            steps = list(map(region.redraw, requests[: len(paced.steps)]))[paced.warm_up :]
            row = {"scene": benchmark.name, "what": name, "ms": medians(steps)} | region.counts()
        yield row | spread([sum(step.values()) for step in steps])
