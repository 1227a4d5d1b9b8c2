"""Filters the light that media scatter in front of what the camera sees: see fog_light.comp."""

import math

import numpy as np

from ...layout import constant, struct
from ...vulkan.commands import Commands
from ...vulkan.device import Device, SampleScratch
from ...vulkan.memory import Buffer, Closing
from .. import denoising
from ..lighting.scene_lights import FOLLOWS_PATHS, Lights
from ..path_plan import PathPlan
from ..view import pixel_groups
from ..visibility.attempt import RasterJob


class FogLight(Closing):
    def __init__(self, device: Device, denoiser: denoising.Denoiser) -> None:
        self._device, self._denoiser = device, denoiser
        self._buffers = SampleScratch(device)

    def record(
        self,
        commands: Commands,
        job: RasterJob,
        lights: Lights,
        totals: Buffer,
        plan: PathPlan,
        *,
        for_picture: bool,
        for_passes: bool,
    ) -> Lights:
        """The lights with it. Our own filter runs if the picture or the passes want that."""
        pixels, samples = math.prod(job.size), int(job.view["sampleIndex"]) + 1
        denoiser, light = self._denoiser, self._buffers.get("light", 32 * pixels)
        reflected = self._buffers.get("reflected", constant("REFLECTED_BYTES") * pixels)
        own = lights.having(flags=FOLLOWS_PATHS, reflected=reflected.address)
        own = own.having(filtered=denoising.signals(own, plan, job.size, samples))
        self._run(commands, job, own, ".ALBEDO", target=totals.address, paths=samples * plan.rounds)
        own = denoiser.record_variance(
            commands, job, denoiser.record_ratios(commands, job, own, totals)
        )
        if not for_picture:
            self._run(commands, job, own, "", target=light.address, isForPicture=True)
        if for_picture or for_passes:
            own = denoiser.record_filter(commands, job, own)
            self._run(commands, job, own, "", target=light.address, isForPicture=for_picture)
        media = lights.state["media"].copy()
        media["light"] = light.address
        return lights.having(media=media)

    def record_pass(
        self, commands: Commands, job: RasterJob, lights: Lights, target: Buffer
    ) -> None:
        """Adds it to Volume Direct, once the picture is denoised."""
        self._run(commands, job, lights, ".VOLUME_PASS", target=target.address)

    def trim(self) -> None:
        self._buffers.trim()

    def close(self) -> None:
        self._buffers.close()

    def _run(
        self, commands: Commands, job: RasterJob, lights: Lights, variant: str, **fields: int
    ) -> None:
        batch = np.zeros((), struct("FogBatch"))
        for name, value in fields.items():
            batch[name] = value
        uniforms = commands.uniforms(job.view), commands.uniforms(lights.state)
        kernel = self._device.pipelines.compute(f"fog_light.comp{variant}")
        commands.dispatch(kernel, pixel_groups(job.size), uniforms, batch.tobytes())
