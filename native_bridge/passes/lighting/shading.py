"""Shades a sample's keys onto the film, peeling more layers where pixels run deep."""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from ...layout import constant, struct
from ...scene.camera import Camera
from ...scene.settings import Settings, View
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Buffer, Closing
from ..view import Record
from ..visibility.rasterizer import Rasterizer
from .pipeline import Lighting

_GROUP = 16, 8
_TRANSPARENT, _RESUMES, _LAST_PEEL = map(
    constant, ("FILM_TRANSPARENT", "FILM_RESUMES", "FILM_LAST_PEEL")
)


@dataclass(frozen=True)
class Outputs:
    """The buffers of film.glsl that a sample reads and writes."""

    mean: Buffer | None = None
    result: Buffer | None = None
    halves: Buffer | None = None
    depths: Buffer | None = None
    instances: Buffer | None = None

    def film(self) -> Record:
        film = np.zeros((), struct("Film"))
        for field, buffer in vars(self).items():
            film[field] = buffer.address if buffer else 0
        return film


class ShadingPass(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers = Scratch(device)

    def shade(
        self,
        raster: Rasterizer,
        lighting: Lighting,
        camera: Camera,
        settings: Settings,
        outputs: Outputs,
    ) -> dict[str, int]:
        """Returns the translucency statistics, and adds its times to the rasterizer's."""
        job = raster.job
        film = self._film(raster, settings, outputs)
        run = self._device.profile.shading_run if settings.view == "SHADED" else 1
        groups = _groups(camera, run)
        counters = self._buffers.get("counters", 8 * groups[0])
        host_counters = self._buffers.get("host counters", counters.size, "readback")
        film["counters"] = counters.address
        stats = {"fragments": 0, "overflowing": 0, "passes": 0}
        flags = _TRANSPARENT * settings.transparent_film
        while True:
            commands = self._device.commands()
            view = commands.uniforms(job.view)
            if settings.view == "SHADED":
                commands.stage("lighting")
                block = lighting.prepare(commands, view, camera)
                constants = job.scene.materials.constants | lighting.constants | {"RUN": run}
                shader = "shade.comp.LAYERED" if raster.layers else "shade.comp"
            else:
                block = commands.uniforms(job.draw)
                shader, constants = "debug_view.comp", {"SHOWN": _VIEWS.index(settings.view)}
            commands.stage("shade")
            if raster.layers:
                commands.fill(counters, 0)
                stats["passes"] += 1
            last = raster.layers and stats["passes"] == settings.max_peels
            film["flags"] = flags | _LAST_PEEL * bool(last)
            kernel = self._device.pipelines.compute(shader, constants)
            commands.dispatch(kernel, groups, (view, block), film.tobytes())
            if raster.layers:
                commands.copy(counters, host_counters)
            self._device.submit(commands, raster.ms)
            if not raster.layers:
                return stats

            totals = host_counters.array(np.uint32, 2 * groups[0]).reshape(-1, 2).sum(0).tolist()
            stats["fragments"] += totals[0]
            stats["overflowing"] = max(stats["overflowing"], totals[1])
            if last or not totals[1]:
                return stats
            raster.peel()
            flags |= _RESUMES

    def close(self) -> None:
        self._buffers.close()

    def _film(self, raster: Rasterizer, settings: Settings, outputs: Outputs) -> Record:
        film = outputs.film()
        for field in ("layers", "floors", "overdraw", "layerCount"):
            film[field] = raster.job.draw[field]
        film["xrayAlpha"] = settings.xray_alpha
        if raster.layers:
            width, height = raster.job.size
            size = width * height * struct("Blend").itemsize
            film["blends"] = self._buffers.get("blends", size).address
        else:
            self._buffers.drop("blends")
        return film


def _groups(camera: Camera, run: int) -> tuple[int, int, int]:
    """See main() in shade.comp."""
    if run == 1:
        return -(-camera.width // _GROUP[0]), -(-camera.height // _GROUP[1]), 1
    bands = -(-camera.height // _GROUP[0])
    return -(-camera.width // (_GROUP[1] * run)), 1 << (bands - 1).bit_length(), 1


_VIEWS = get_args(View)
