"""Shades a sample's keys, averages the samples, and adds the traced light to them."""

import math
import struct as packing
from typing import get_args

from ...layout import constant
from ...resident.device_scene import DeviceScene
from ...scene.settings import View
from ...vulkan.commands import Commands
from ...vulkan.device import Device, SampleScratch
from ...vulkan.memory import Buffer, Closing
from ...vulkan.pipelines import Pipeline
from ..film import Outputs
from ..first_hits import FirstHits
from ..jitter import filter_taps
from ..pixel_runs import run_groups
from ..view import Record, pixel_groups
from ..visibility.attempt import RasterJob
from .scene_lights import Lights

_VIEWS = get_args(View)


class ShadingPass(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers = SampleScratch(device)

    def targets(self, hits: FirstHits, lights: Lights) -> tuple[Buffer, Lights]:
        """Where shading leaves a sample's colours, and the lights with room for what paths need."""
        pixels = math.prod(hits.job.size)
        if lights.is_traced:
            reflected = self._buffers.get("reflected", constant("REFLECTED_BYTES") * pixels)
            starts = hits.layers and self._buffers.get("starts", constant("START_BYTES") * pixels)
            lights = lights.having(
                reflected=reflected.address, starts=starts.address if starts else 0
            )
        return self._buffers.get("sample", 16 * pixels), lights

    def kernel(self, scene: DeviceScene, lights: Lights, is_layered: bool) -> Pipeline:
        constants = scene.materials.constants | lights.constants | scene.kinds
        constants["RUN"] = self._device.profile.shading_run
        return self._device.pipelines.compute("shade.comp" + ".LAYERED" * is_layered, constants)

    def record(self, commands: Commands, hits: FirstHits, lights: Lights, film: Record) -> None:
        job, run = hits.job, self._device.profile.shading_run
        uniforms = commands.uniforms(job.view), commands.uniforms(lights.state)
        commands.stage("shade")
        kernel = self.kernel(job.scene, lights, bool(hits.layers))
        commands.dispatch(kernel, run_groups(job.size, run), uniforms, film.tobytes())

    def record_debug_view(
        self, commands: Commands, job: RasterJob, view: View, film: Record
    ) -> None:
        uniforms = commands.uniforms(job.view), commands.uniforms(job.draw)
        constants = job.kinds | {"SHOWN": _VIEWS.index(view)}
        commands.stage("shade")
        kernel = self._device.pipelines.compute("debug_view.comp", constants)
        commands.dispatch(kernel, pixel_groups(job.size), uniforms, film.tobytes())

    def record_mean(
        self,
        commands: Commands,
        job: RasterJob,
        filter_width: float,
        offset: tuple[float, float],
        sample: Buffer,
        mean: Buffer | None,
    ) -> Buffer:
        """Adds a sample to `mean`, or to one of its own. `offset` is its place in the pixel."""
        mean = mean or self._buffers.get("mean", 16 * math.prod(job.size))
        columns, rows = (filter_taps(it, filter_width) for it in offset)
        taps = columns.nearest, rows.nearest, *columns.weights, *rows.weights
        push = packing.pack("QQ2i6f", sample.address, mean.address, *taps)
        kernel = self._device.pipelines.compute("average.comp")
        commands.dispatch(kernel, pixel_groups(job.size), (commands.uniforms(job.view), 0), push)
        return mean

    def record_picture(
        self, commands: Commands, job: RasterJob, lights: Lights, outputs: Outputs
    ) -> None:
        uniforms = commands.uniforms(job.view), commands.uniforms(lights.state)
        kernel = self._device.pipelines.compute("resolve.comp")
        commands.dispatch(kernel, pixel_groups(job.size), uniforms, outputs.film().tobytes())

    def trim(self) -> None:
        """Ends a sample, and frees what it did not need."""
        self._buffers.trim()

    def close(self) -> None:
        self._buffers.close()
