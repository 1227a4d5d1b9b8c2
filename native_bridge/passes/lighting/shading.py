"""Shades a sample's keys onto the film."""

from typing import get_args

from ...scene.camera import Camera
from ...scene.settings import Settings, View
from ...vulkan.commands import Commands
from ...vulkan.device import Device
from ..pixel_runs import run_groups
from ..view import Record
from ..visibility.rasterizer import Rasterizer
from .pipeline import Lighting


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
        groups = run_groups(job.size, run)
        view = commands.uniforms(job.view)
        if settings.view == "SHADED":
            block = commands.uniforms(lighting.state)
            constants = job.scene.materials.constants | lighting.constants | {"RUN": run}
            shader = "shade.comp.LAYERED" if raster.layers else "shade.comp"
        else:
            block = commands.uniforms(job.draw)
            shader, constants = "debug_view.comp", {"SHOWN": _VIEWS.index(settings.view)}
        commands.stage("shade")
        kernel = self._device.pipelines.compute(shader, constants | job.kinds)
        commands.dispatch(kernel, groups, (view, block), film.tobytes())


_VIEWS = get_args(View)
