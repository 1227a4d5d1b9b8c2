"""Shades a sample's keys onto the film."""

from typing import get_args

from ...scene.camera import Camera
from ...scene.settings import Settings, View
from ...vulkan.commands import Commands
from ...vulkan.device import Device
from ..view import Record
from ..visibility.rasterizer import Rasterizer
from .pipeline import Lighting

_GROUP = 16, 8


class ShadingPass:
    def __init__(self, device: Device) -> None:
        self._device = device

    def record(
        self,
        commands: Commands,
        raster: Rasterizer,
        lighting: Lighting,
        camera: Camera,
        settings: Settings,
        film: Record,
    ) -> None:
        job = raster.job
        run = self._device.profile.shading_run if settings.view == "SHADED" else 1
        groups = _groups(camera, run)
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
        kernel = self._device.pipelines.compute(shader, constants)
        commands.dispatch(kernel, groups, (view, block), film.tobytes())


def _groups(camera: Camera, run: int) -> tuple[int, int, int]:
    """See main() in shade.comp."""
    if run == 1:
        return -(-camera.width // _GROUP[0]), -(-camera.height // _GROUP[1]), 1
    bands = -(-camera.height // _GROUP[0])
    return -(-camera.width // (_GROUP[1] * run)), 1 << (bands - 1).bit_length(), 1


_VIEWS = get_args(View)
