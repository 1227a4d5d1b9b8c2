"""All of a sample that needs rays: the steps before shading, and those after it."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from ...layout import constant, struct
from ...scene.camera import Camera
from ...scene.settings import Settings
from ...vulkan.commands import Commands
from ...vulkan.device import Device, SampleScratch
from ...vulkan.memory import Buffer, Closing
from ..film import Outputs
from ..fog.fog import Fog
from ..lighting.pipeline import Lighting
from ..post import open_image_denoise
from ..tracing.tracer import Tracer
from ..view import Record
from ..visibility.attempt import RasterJob
from ..visibility.rasterizer import Rasterizer
from .denoising import LAMPS, PATHS, REACH, Denoising
from .path_tracing import PathTracing
from .plan import PathPlan

_TOTAL_BYTES = 16 * constant("TOTAL_VECTORS")
_OCCLUSION_RAYS = 8  # for each pixel and sample, at least, since they are not denoised
_PATHS_FOR_VARIANCE = 4
_SHADOWS_KEY_LAMPS, _FOLLOWS_PATHS = map(constant, ("SHADOWS_KEY_LAMPS", "FOLLOWS_PATHS"))


def margin(settings: Settings) -> int:
    """How many pixels a tile needs around it, for its denoised light to match its neighbours'."""
    return REACH * (settings.uses_rays and settings.use_denoising)


class TracedLight(Closing):
    def __init__(self, device: Device, lighting: Lighting) -> None:
        self._device, self._lighting = device, lighting
        self._parts = (
            tracer := Tracer(device),
            fog := Fog(device, tracer, lighting),
            paths := PathTracing(device, tracer, fog),
            denoising := Denoising(device),
            buffers := SampleScratch(device),
        )
        self._tracer, self._paths, self._denoising = tracer, paths, denoising
        self._fog, self._buffers = fog, buffers

    def record_occlusion(
        self, commands: Commands, raster: Rasterizer, camera: Camera, settings: Settings
    ) -> int:
        """Brings the trees up to date, and traces what shading reads: fog, and occlusion for nodes.

        Returns the address of the open shares for the pass of that name.
        """
        lighting, job = self._lighting, raster.job
        lit = settings.view == "SHADED"
        for_nodes = (lit or bool(settings.passes)) and lighting.materials.reads_occlusion
        for_pass = "AO" in settings.passes
        lighting.state["occlusion"] = 0
        is_foggy = self._fog.find_volumes(commands, job, settings)
        has_rays = for_nodes or for_pass or is_foggy or (lit and lighting.is_traced)
        is_traced = has_rays and len(job.scene.scene.instances) > 0
        if is_traced:
            self._tracer.record_trees(
                commands, job.scene, commands.uniforms(job.view), settings.tracer
            )
        if is_foggy:
            self._fog.record_froxels(commands, job, settings)
        elif not is_traced:
            self.close()
        if not is_traced:
            return 0
        if for_nodes:
            lighting.state["occlusion"] = self._occlusion(commands, raster, camera, settings, 0.0)
        reach = max(settings.occlusion_distance, 1e-30)
        return self._occlusion(commands, raster, camera, settings, reach) if for_pass else 0

    def intercept(
        self, raster: Rasterizer, camera: Camera, settings: Settings, outputs: Outputs
    ) -> Outputs:
        """Where shading should write: `outputs` itself if no light is traced."""
        state, pixels = self._lighting.state, camera.width * camera.height
        if settings.view != "SHADED" or not self._lighting.is_traced:
            return outputs
        exact = self._buffers.get("exact", 16 * pixels)
        state["exact"], state["starts"] = exact.address, 0
        size = constant("REFLECTED_BYTES") * pixels
        state["reflected"] = self._buffers.get("reflected", size).address
        if raster.layers:
            state["starts"] = self._buffers.get("starts", constant("START_BYTES") * pixels).address
        if outputs.mean:
            state["flags"] |= constant("AVERAGES_PIXELS")
        return replace(outputs, mean=outputs.mean and exact, result=exact, halves=None)

    def record_light(
        self,
        commands: Commands,
        raster: Rasterizer,
        camera: Camera,
        settings: Settings,
        sample: int,
        outputs: Outputs,
    ) -> list[int]:
        """Traces the sample's paths. If anything will read `outputs`, writes the picture there.

        After the last sample, returns the address of each part's light for the light passes.
        """
        lighting, job = self._lighting, raster.job
        if settings.view != "SHADED" or not lighting.is_traced:
            return []
        plan = PathPlan.of(camera, settings, self._device.profile)
        width, height = plan.cells(camera)
        totals = self._buffers.get("totals", _TOTAL_BYTES * width * height)
        parts = self._part_totals(settings, _TOTAL_BYTES * width * height)
        uniforms = commands.uniforms(job.view), commands.uniforms(lighting.state)
        commands.stage("paths")
        for buffer in (totals, *parts) if sample == 0 else ():
            commands.fill(buffer, 0)
        self._trace(commands, job, camera, settings, totals, parts)
        if sample + 1 == settings.samples:
            for part in parts:
                self._denoise_part(commands, uniforms, camera, settings, part)
        if outputs.halves or outputs.result is not outputs.mean or sample + 1 >= settings.samples:
            self._denoise(commands, uniforms, camera, settings, sample, outputs, totals)
            kernel = self._device.pipelines.compute("resolve.comp")
            groups = -(-camera.width // 16), -(-camera.height // 8), 1
            uniforms = uniforms[0], commands.uniforms(lighting.state)
            commands.dispatch(kernel, groups, uniforms, outputs.film().tobytes())
        return [part.address for part in parts]

    def end_sample(self) -> None:
        """Frees what the sample did not need."""
        for part in self._fog, self._paths, self._buffers:
            part.trim()

    def close(self) -> None:
        for part in self._parts:
            part.close()

    def _occlusion(
        self,
        commands: Commands,
        raster: Rasterizer,
        camera: Camera,
        settings: Settings,
        reach: float,
    ) -> int:
        """A reach of 0 takes each material's own."""
        name = "open shares of the pass" if reach else "open shares of nodes"
        shares = self._buffers.get(name, 4 * camera.width * camera.height)
        rounds = PathPlan.of(camera, settings, self._device.profile).rounds
        plan = PathPlan(1 if settings.is_draft else max(2 * rounds, _OCCLUSION_RAYS))
        uniforms = commands.uniforms(raster.job.view), commands.uniforms(self._lighting.state)
        for batch in plan.batches(self._device, camera, settings.samples):
            batch["totals"], batch["reach"] = shares.address, reach
            self._paths.record_occlusion(commands, raster.job, uniforms, batch)
        return shares.address

    def _trace(
        self,
        commands: Commands,
        job: RasterJob,
        camera: Camera,
        settings: Settings,
        totals: Buffer,
        parts: list[Buffer],
    ) -> None:
        lighting, plan = self._lighting, PathPlan.of(camera, settings, self._device.profile)
        signals: dict[PathPlan, int] = defaultdict(int)  # the flags of what each plan traces
        if lighting.shadows_key_lamps:
            signals[plan.for_key_lamps] |= _SHADOWS_KEY_LAMPS
        if lighting.follows_paths:
            signals[plan] |= _FOLLOWS_PATHS
        view, started = commands.uniforms(job.view), False
        for own, flags in signals.items():
            state = lighting.state.copy()
            state["flags"] = int(state["flags"]) & ~(_SHADOWS_KEY_LAMPS | _FOLLOWS_PATHS) | flags
            uniforms, split = (
                (view, commands.uniforms(state)),
                parts if flags & _FOLLOWS_PATHS else [],
            )
            for batch in own.batches(self._device, camera, settings.samples):
                if started:
                    commands.split()
                batch["totals"], started = totals.address, True
                self._paths.record_light(commands, job, lighting, uniforms, batch, split, flags)

    def _part_totals(self, settings: Settings, size: int) -> list[Buffer]:
        names = [f"totals of part {part}" for part in range(constant("PARTS"))]
        if settings.splits_light and self._lighting.follows_paths:
            return [self._buffers.get(name, size) for name in names]
        return []

    def _denoise_part(
        self,
        commands: Commands,
        uniforms: tuple[int, int],
        camera: Camera,
        settings: Settings,
        totals: Buffer,
    ) -> None:
        """Replaces the totals with their two signals, of which only the proportions will count."""
        plan = PathPlan.of(camera, settings, self._device.profile)
        # The two signals stand for its direct and its indirect light.
        filtering = _filtering(camera, {LAMPS: plan, PATHS: plan}, settings.samples)
        self._denoising.record_ratios(commands, uniforms, filtering, totals)
        if settings.use_denoising:
            self._denoising.record_filter(commands, uniforms, filtering, None)
        self._denoising.record_copy(commands, filtering, totals)

    def _denoise(
        self,
        commands: Commands,
        uniforms: tuple[int, int],
        camera: Camera,
        settings: Settings,
        sample: int,
        outputs: Outputs,
        totals: Buffer,
    ) -> None:
        lighting, plan = self._lighting, PathPlan.of(camera, settings, self._device.profile)
        filtering = _filtering(camera, {LAMPS: plan.for_key_lamps, PATHS: plan}, sample + 1)
        filtering["signals"] = LAMPS * lighting.shadows_key_lamps | PATHS * lighting.follows_paths
        self._denoising.record_ratios(commands, uniforms, filtering, totals)
        if settings.use_denoising or settings.is_draft:
            # Under depth of field each sample is resolved and blurred by itself.
            is_whole = outputs.mean is not None or settings.samples == 1
            is_last = is_whole and sample + 1 == settings.samples and not settings.is_draft
            exposure = None
            if is_last and open_image_denoise.is_available():
                # It measures a whole frame's. Tiles must agree on one.
                whole = camera.in_frame[0]
                is_tile = (whole.width, whole.height) != (camera.width, camera.height)
                exposure = settings.exposure if is_tile else math.nan
            self._denoising.record_filter(commands, uniforms, filtering, exposure)
        lighting.state["filtered"] = filtering


def _filtering(camera: Camera, plans: dict[int, PathPlan], samples: int) -> Record:
    """For signals that were traced by these plans, which have the same cells."""
    filtering = np.zeros((), struct("Filtering"))
    for signal, plan in plans.items():
        filtering["size"], filtering["cell"] = plan.cells(camera), plan.cell
        filtering["signals"] |= signal
        filtering["knowsVariance"] |= signal * (plan.paths_per_cell(samples) >= _PATHS_FOR_VARIANCE)
        filtering["takesTurns"] |= signal * (plan.stride > plan.cell)
    return filtering
