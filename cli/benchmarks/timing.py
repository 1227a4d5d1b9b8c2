"""Times frames under a moving camera, and checks each against a frame drawn with no culling."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...native_bridge import devices
from ...native_bridge.geometry.model import Mesh
from ...native_bridge.passes.visibility.calibration import calibrated
from ...native_bridge.passes.visibility.rasterizer import Rasterizer
from ...native_bridge.passes.visibility.stats import count_stats
from ...native_bridge.renderer import Renderer
from ...native_bridge.resident.device_scene import DeviceScene
from ...native_bridge.results import Stats
from ...native_bridge.scene.model import SEEN_BY_CAMERA, Scene
from ...native_bridge.scene.settings import Settings
from .plain_draw import PlainDraw
from .scenes import Benchmark, one_moved

Result = dict[str, Any]

_WARM_UP_SECONDS, _WAKING_SECONDS = 0.25, 2.0
_TIMED_MS = 2000
_EMPTY_KEY = 2**64 - 1


@dataclass(frozen=True)
class Plan:
    size: tuple[int, int]
    frames: int
    warm_up: int
    scale: float = 1.0  # of the working scenes
    peers: tuple[str, ...] = ()  # the engines that also render them

    @property
    def steps(self) -> range:
        """Frame numbers, of which the negative ones warm up."""
        return range(-self.warm_up, self.frames)

    def for_pace(self, frame_ms: float) -> "Plan":
        """Fewer frames, where they are slow."""
        most = max(int(_TIMED_MS / frame_ms), 3)
        return replace(
            self, frames=min(self.frames, most), warm_up=min(self.warm_up, max(most // 4, 2))
        )


def spread(milliseconds: list[float]) -> Result:
    low, median, high = np.percentile(milliseconds, [10, 50, 90]).tolist()
    return {"median_ms": median, "p10_ms": low, "p90_ms": high}


def timed[T](work: Callable[..., T], *arguments: Any) -> tuple[float, T]:
    started = perf_counter()
    result = work(*arguments)
    return 1e3 * (perf_counter() - started), result


def warm_up(
    work: Callable[..., object], *arguments: Any, seconds: float = _WARM_UP_SECONDS
) -> float:
    """Returns the work's milliseconds."""
    work(*arguments)
    end = perf_counter() + seconds * (devices.shared().report.kind != "cpu")
    while perf_counter() < end:
        work(*arguments)
    return timed(work, *arguments)[0]


def wake(benchmark: Benchmark, scene: DeviceScene, plan: Plan) -> None:
    """A GPU slows its clock while a scene is built, and needs over a second of load to recover."""
    if scene.device.report.kind != "cpu":
        camera, settings = (
            benchmark.camera(0, plan.size),
            calibrated(scene.device, benchmark.settings),
        )
        with Rasterizer(scene.device) as raster:
            warm_up(raster.draw, scene, camera, settings, seconds=_WAKING_SECONDS)


def time_raster(benchmark: Benchmark, scene: DeviceScene, settings: Settings, plan: Plan) -> Result:
    """Wall time to clear, cull and rasterize, with submitting and waiting.

    Stage times come from the same frames drawn again, since taking them slows a frame.
    """
    device = scene.device
    settings = calibrated(device, settings)

    def nearest_keys(raster: Rasterizer) -> NDArray[np.uint64]:
        pixels = plan.size[0] * plan.size[1]
        keys = device.read(raster.keys, np.uint64, pixels)
        return (
            np.minimum(keys, device.read(raster.layers, np.uint64, pixels))
            if raster.layers
            else keys
        )

    with Rasterizer(device) as raster, Rasterizer(device) as reference:
        draw = partial(raster.draw, timed=False)
        start = benchmark.camera(-plan.warm_up, plan.size)
        plan = plan.for_pace(warm_up(draw, scene, start, settings))
        cameras = {frame: benchmark.camera(frame, plan.size) for frame in plan.steps}
        times = [timed(draw, scene, camera, settings)[0] for camera in cameras.values()]
        stages = [raster.draw(scene, camera, settings) for camera in cameras.values()]
        totals = scene.totals(SEEN_BY_CAMERA)
        stats = count_stats(raster.counters, totals, settings.lod_error > 0)
        # Drawing is repeatable, so the same path again gives the frames that were timed.
        wrong = covered = 0
        for frame, camera in cameras.items():
            draw(scene, camera, settings)
            if frame >= 0:
                reference.draw(scene, camera, replace(settings, use_culling=False))
                keys = nearest_keys(raster)
                wrong = max(wrong, int(np.count_nonzero(keys != nearest_keys(reference))))
                covered = covered or int(np.count_nonzero(keys != _EMPTY_KEY))
    found = {"ms": medians(stages[plan.warm_up :]), "wrong": wrong, "covered": covered}
    return spread(times[plan.warm_up :]) | stats | found


def time_frames(
    benchmark: Benchmark, scene: Scene, settings: Settings, plan: Plan, *, moves: bool = False
) -> Result:
    """Wall time for a whole viewport frame: raster, shading, rays and readback.

    If an instance `moves`, each frame is checked against one from a fresh renderer.
    """
    times, stats = [], []
    with Renderer() as renderer:

        def checksum(frame: int, chosen: Settings) -> int:
            return zlib.crc32(renderer.refine(*shots[frame], chosen, 0).color.data)

        start = benchmark.camera(-plan.warm_up, plan.size)
        first = renderer.refine, scene, start, settings, 0
        first_ms, _ = timed(*first)
        plan = plan.for_pace(warm_up(*first))
        shots = {
            frame: (one_moved(scene, frame) if moves else scene, benchmark.camera(frame, plan.size))
            for frame in plan.steps
        }
        for shot in shots.values():
            ms, preview = timed(renderer.refine, *shot, settings, 0)
            times.append(ms)
            stats.append(preview.stats)
        sums = {frame: checksum(frame, settings) for frame in shots}
        wrong = 0
        for frame in range(plan.frames):
            if moves:
                renderer.close()
            wrong += checksum(frame, replace(settings, use_culling=False)) != sums[frame]
    measured: list[Stats] = stats[plan.warm_up :]
    return spread(times[plan.warm_up :]) | {
        "first_ms": first_ms,
        "ms": medians([frame["ms"] for frame in measured]),
        "translucency": measured[-1]["translucency"],
        "memory_bytes": measured[-1]["memory_bytes"],
        "wrong_frames": wrong,
    }


def time_plain_draw(benchmark: Benchmark, scene: DeviceScene, plan: Plan) -> Result:
    frames = 1 if devices.shared().report.kind == "cpu" else 3
    mesh = benchmark.mesh()
    assert isinstance(mesh, Mesh)
    with PlainDraw(scene, mesh, plan.size) as peer:
        peer.draw(benchmark.camera(0, plan.size))
        covered = peer.covered()
        times = [timed(peer.draw, benchmark.camera(n, plan.size))[0] for n in range(frames)]
    return spread(times) | {"covered": covered}


def medians(frames: list[dict[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for frame in frames for name in frame)
    return {name: float(np.median([frame.get(name, 0.0) for frame in frames])) for name in names}
