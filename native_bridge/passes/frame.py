"""One sample of one frame, pass after pass. Only this file submits their commands, or waits."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import NamedTuple

from ..layout import constant
from ..resident.device_scene import DeviceScene
from ..results import Stats
from ..scene.camera import Camera
from ..scene.model import SEEN_BY_CAMERA, Scene
from ..scene.settings import Settings
from ..vulkan.commands import Commands
from ..vulkan.device import Device, Scratch
from ..vulkan.memory import Closing
from . import denoising, first_hits
from .camera import depth_of_field
from .camera.camera_rays import CameraRays
from .film import Film, Outputs
from .first_hits import FirstHits
from .first_use import CommonKernels
from .fog.fog import Fog
from .fog.fog_light import FogLight
from .jitter import sample_offset
from .lighting.scene_lights import Lights, SceneLights
from .lighting.shading import ShadingPass
from .path_plan import PathPlan
from .paths.integrator import Integrator, Totals
from .post import open_image_denoise
from .post.compositor import CompositorPasses
from .post.screen import ScreenPass
from .solid.edges import EdgePass
from .solid.shading import SolidPass
from .tracing.tracer import Tracer
from .visibility.calibration import calibrated
from .visibility.rasterizer import Rasterizer, has_layers
from .visibility.stats import count_stats


class _Sample(NamedTuple):
    """What all the passes of a sample are told."""

    commands: Commands
    camera: Camera
    settings: Settings
    plan: PathPlan
    number: int
    offset: tuple[float, float]  # from the pixels' centres

    @property
    def is_last(self) -> bool:
        return self.number + 1 >= self.settings.samples


class Frame(Closing):
    """All that a Renderer keeps on the device from one sample to the next."""

    def __init__(self, device: Device, geometry_share: float) -> None:
        self.device = device
        self._ms: list[dict[str, float]] = []  # of the last sample: the host's and the device's
        self._upload_seconds = 0.0
        self._uses_lod = self._by_rays = False
        self._trusts_lists = False  # a first frame is likely to overrun them
        self._compiled_for: object = None  # a version of the materials
        device.singleton(CommonKernels)
        with ExitStack() as stack:
            self.scene = stack.enter_context(DeviceScene(device, geometry_share))
            self.raster = stack.enter_context(Rasterizer(device))
            self._frozen = stack.enter_context(Rasterizer(device))
            self._lights = stack.enter_context(SceneLights(device))
            self._tracer = stack.enter_context(Tracer(device))
            self._camera_rays = stack.enter_context(CameraRays(device, self._tracer))
            self._fog = stack.enter_context(Fog(device, self._tracer))
            self._integrator = stack.enter_context(Integrator(device, self._tracer, self._fog))
            self._denoiser = stack.enter_context(denoising.Denoiser(device))
            self._fog_light = stack.enter_context(FogLight(device, self._denoiser))
            self._film = stack.enter_context(Film(device))
            self._shading = stack.enter_context(ShadingPass(device))
            self._solid = stack.enter_context(SolidPass(device))
            self._edges = stack.enter_context(EdgePass(device))
            self.passes = stack.enter_context(CompositorPasses(device))
            self._lens = stack.enter_context(depth_of_field.DepthOfField(device))
            self.screen = stack.enter_context(ScreenPass(device))
            self.buffers = stack.enter_context(Scratch(device))  # for a final render's Outputs
            self._stack = stack.pop_all()

    def upload(self, scene: Scene) -> None:
        """`record` does this too, and counts the time of both."""
        started = perf_counter()
        self.scene.update(scene)
        self._upload_seconds += perf_counter() - started

    def record(
        self,
        commands: Commands,
        scene: Scene,
        camera: Camera,
        settings: Settings,
        sample: int,
        outputs: Outputs,
    ) -> None:
        """A draft goes on without learning whether its lists ran over. Ask `is_complete` later."""
        lights = self._update_scene(commands, scene, camera, settings)
        self._compile_ahead(lights, settings)
        settings = calibrated(self.device, settings)
        self._by_rays = first_hits.come_from_rays(camera, settings)
        plan = PathPlan.of(camera, settings, self.device.profile)
        repeats = plan.repeats(settings.samples, self._by_rays) if lights.is_traced else 1
        width = settings.filter_width * (settings.samples > 1)
        settings = replace(settings, samples=settings.samples * repeats, filter_width=width)
        plan = plan._replace(rounds=plan.rounds // repeats)
        for number in range(sample * repeats, (sample + 1) * repeats):
            offset = sample_offset(number, settings.samples, width)
            own = _Sample(commands, camera, settings, plan, number, offset)
            is_shown = (number + 1) % repeats == 0
            hits, outputs = self._find_first_hits(own, lights, outputs)
            self._light(own, hits, lights, outputs if is_shown else outputs.unshown())
            outputs = outputs.without_surfaces()
            if not is_shown:
                commands.split()
        for part in self._fog, self._fog_light, self._integrator, self._shading:
            part.trim()

    def finish(self) -> Stats | None:
        """Waits for the last sample. None if it is a draft that must be recorded again."""
        self.device.finish()
        self._trusts_lists = self.raster.is_complete
        if not self.raster.is_complete:
            return None
        totals = self.scene.totals(SEEN_BY_CAMERA)
        return count_stats(self.raster.counters, totals, self._uses_lod) | {
            "translucency": self._film.stats,
            "first_hits": "RAYS" if self._by_rays else "RASTERIZER",
            "tracer": self._tracer.name or None,
            "meshes_built": 0,
            "ms": self._ms[0] | self._ms[1],
            "memory_bytes": self.device.memory.held,
            "streamed_bytes": self.scene.streamed_bytes + self.scene.pages.nbytes,
            "page_error": self.scene.pages.shortfall,
            "blurred_textures": self.scene.materials.textures.blurred,
            "coarsened_grids": self._fog.coarsened_grids,
        }

    def close(self) -> None:
        self._stack.close()

    def _update_scene(
        self, commands: Commands, scene: Scene, camera: Camera, settings: Settings
    ) -> Lights:
        self.upload(scene)
        started, self._upload_seconds = perf_counter() - self._upload_seconds, 0.0
        self.scene.record(commands)
        uploaded = perf_counter()
        lights = Lights()
        if settings.view == "SHADED" or settings.passes:
            if bake := self._lights.record_world_bake(commands, self.scene, settings):
                self.device.finish()
            lights = self._lights.record(commands, self.scene, camera, settings, bake)
        host_ms = {
            "upload": 1e3 * (uploaded - started),
            "lights": 1e3 * (perf_counter() - uploaded),
        }
        self._ms = [host_ms, commands.ms]
        self._uses_lod = settings.lod_error > 0 or bool(self.scene.pages.placed)
        return lights

    def _compile_ahead(self, lights: Lights, settings: Settings) -> None:
        """The largest kernels compile while the passes before them compile and run."""
        scene, shown = self.scene, self.scene.scene
        if settings.view != "SHADED" or self._compiled_for is scene.versions.materials:
            return
        self._compiled_for = scene.versions.materials
        if lights.is_traced and settings.use_denoising:
            open_image_denoise.open_early(self.device)
        if shown.grids or any(it.volume for it in (shown.world, *shown.materials)):
            return  # fog changes them, and is found later
        self._shading.kernel(scene, lights, has_layers(scene, settings))
        if lights.is_traced:
            self._integrator.kernel(scene, lights, settings.splits_light)

    def _rasterize(self, sample: _Sample) -> None:
        commands, camera, settings = sample[:3]
        culler = None
        if settings.frozen_camera is None:
            self._frozen.close()
        else:
            culler, plain = self._frozen, replace(settings, view="SHADED", layers=1)
            record = partial(culler.record, commands, self.scene, settings.frozen_camera, plain)
            self._until_complete(commands, culler, record)
        record = partial(self.raster.record, commands, self.scene, camera, settings)
        record = partial(record, sample=sample.number, offset=sample.offset, culler=culler)
        if settings.is_draft and self._trusts_lists and settings.max_peels == 1:
            record()
        else:
            self._until_complete(commands, self.raster, record)

    def _find_first_hits(
        self, sample: _Sample, lights: Lights, outputs: Outputs
    ) -> tuple[FirstHits, Outputs]:
        """The keys, and the outputs that are still to be written."""
        commands, camera, settings = sample[:3]
        # Camera rays take from it only caps, motion, a viewport's depth and the statistics.
        if not self._by_rays or sample.number == 0 or camera.clip_planes or settings.smears_motion:
            self._rasterize(sample)
        if not self._by_rays:
            self._camera_rays.close()
            return self.raster, outputs
        if outputs.depths and not camera.panorama:  # a lens would fray the overlays
            surfaces = Outputs(depths=outputs.depths, instances=outputs.instances)
            film = self._film.begin_peel(commands, self.raster, settings, surfaces)
            self._shading.record_debug_view(commands, self.raster.job, "DEPTH", film)
            outputs = outputs.without_surfaces()
        self._record_trees(commands, settings)
        record = partial(self._camera_rays.record, commands, self.raster, lights, camera, settings)
        return record(sample.number, sample.offset), outputs

    def _light(self, sample: _Sample, hits: FirstHits, lights: Lights, outputs: Outputs) -> None:
        """From the keys to the picture."""
        commands, camera, settings = sample[:3]
        lights, open_shares = self._trace_for_shading(sample, hits, lights)
        self.passes.record(commands, hits, lights, camera, settings, open_shares)
        ink = None if self._by_rays else self._edges.record(commands, self.raster, camera, settings)
        self._solid.prepare(commands, self.raster, camera, settings)
        if blurs := depth_of_field.margin(camera, settings) > 0:
            picture = replace(self._lens.sharp_picture(camera), instances=outputs.instances)
        else:
            self._lens.close()
            picture = outputs
        if lights.is_traced or (settings.view == "SHADED" and settings.samples > 1 and not blurs):
            lights, totals = self._gather(
                sample, hits, lights, replace(picture, mean=outputs.mean, ink=ink)
            )
            if not outputs.is_shown:
                return
            outputs = outputs.without_mean()  # which holds only the exact light
            lights = self._denoise(sample, hits, lights, totals) if totals else lights
            self._shading.record_picture(commands, hits.job, lights, picture if blurs else outputs)
        else:
            totals = None
            self._shade_layers(sample, hits, lights, replace(picture, ink=ink))
        if settings.splits_light and sample.is_last:
            parts = [it.address for it in totals.parts] if totals else []
            self.passes.record_light(commands, hits, lights, camera, parts)
        if totals and totals.fog and sample.is_last and "VOLUME_DIRECT" in settings.passes:
            self._fog_light.record_pass(
                commands, hits.job, lights, self.passes.target("VOLUME_DIRECT")
            )
        if blurs:
            self._lens.record(commands, self.raster, camera, picture, outputs)

    def _gather(
        self, sample: _Sample, hits: FirstHits, lights: Lights, outputs: Outputs
    ) -> tuple[Lights, Totals | None]:
        """Adds the sample's exact light to its mean, and its paths to their totals."""
        commands, _, settings = sample[:3]
        exact, lights = self._shading.targets(hits, lights)
        self._shade_layers(
            sample, hits, lights, replace(outputs, mean=None, result=exact, halves=None)
        )
        if settings.samples > 1 or outputs.mean:
            # The denoiser could not take out noise that neighbours share. Light passes must add up.
            width = settings.filter_width * (not (lights.has_random_hits or settings.splits_light))
            exact = self._shading.record_mean(
                commands, hits.job, width, sample.offset, exact, outputs.mean
            )
        lights = lights.having(exact=exact.address)
        if not lights.is_traced:
            return lights, None
        return lights, self._integrator.record_light(
            commands, hits.job, lights, settings, sample.plan
        )

    def _record_trees(self, commands: Commands, settings: Settings) -> None:
        if len(self.scene.scene.instances):
            view = self.raster.job.view.copy()
            view["scene"] = self.scene.tables
            self._tracer.record_trees(
                commands, self.scene, commands.uniforms(view), settings.tracer
            )

    def _trace_for_shading(
        self, sample: _Sample, hits: FirstHits, lights: Lights
    ) -> tuple[Lights, int]:
        """The lights with their fog, bevels and occlusion, and the address of the AO pass."""
        commands, _, settings = sample[:3]
        is_foggy = self._fog.find_volumes(commands, hits.job, settings)
        for_nodes, for_pass = lights.materials.reads_occlusion, "AO" in settings.passes
        probes = for_nodes or for_pass or lights.materials.has_bevels
        if not (self._by_rays or lights.is_traced or is_foggy or probes):
            self._tracer.close()
            self._denoiser.close()
            return lights, 0
        self._record_trees(commands, settings)
        if is_foggy:
            lights = self._fog.record_haze(commands, hits, lights, settings)
        if not len(self.scene.scene.instances):
            return lights, 0
        occlusion = partial(
            self._integrator.record_occlusion, commands, hits.job, lights, settings, sample.plan
        )
        if lights.materials.has_bevels:
            bevels = self._integrator.record_bevels(commands, hits.job, lights, settings)
            lights = lights.having(bevels=bevels.address)
        if for_nodes:
            lights = lights.having(occlusion=occlusion(0.0).address)
        return lights, occlusion(max(settings.occlusion_distance, 1e-30)).address if for_pass else 0

    def _shade_layers(
        self, sample: _Sample, hits: FirstHits, lights: Lights, outputs: Outputs
    ) -> None:
        """Shades the keys. Where pixels run deeper than their layers, peels draw the rest."""
        commands, _, settings = sample[:3]

        def shade(rows: range | None = None) -> None:
            film = self._film.begin_peel(commands, hits, settings, outputs, rows)
            if settings.view == "SOLID":
                self._solid.record(commands, self.raster, film)
            elif settings.view == "SHADED":
                self._shading.record(commands, hits, lights, film)
            else:
                self._shading.record_debug_view(commands, hits.job, settings.view, film)
            self._film.end_peel(commands)

        shade()
        if not hits.layers or self._by_rays or settings.max_peels == 1:
            return
        self.device.finish()
        for rows in self.raster.plan_peels() if self._film.has_more_layers else ():
            peel = partial(self.raster.record_peel, commands, rows)
            self._until_complete(commands, self.raster, peel)
            self._fog.record_peel(commands, self.raster, lights, rows)
            shade(rows)

    def _denoise(self, sample: _Sample, hits: FirstHits, lights: Lights, totals: Totals) -> Lights:
        """The lights with the filtered signals. Those of each part replace its totals."""
        commands, camera, settings = sample[:3]
        denoiser, job = self._denoiser, hits.job
        signals = denoising.signals(lights, sample.plan, job.size, sample.number + 1)
        for part in totals.parts if sample.is_last else ():
            both = signals.copy()
            both["signals"] = 1 << constant("DIRECT_SIGNAL") | 1 << constant("INDIRECT_SIGNAL")
            own = denoiser.record_ratios(commands, job, lights.having(filtered=both), part)
            if settings.use_denoising:
                own = denoiser.record_filter(
                    commands, job, denoiser.record_variance(commands, job, own)
                )
            denoiser.record_copy(commands, own, part)
        by_library = sample.is_last and not settings.is_draft and open_image_denoise.is_available()
        if totals.fog:
            lights = self._fog_light.record(
                commands,
                job,
                lights,
                totals.fog,
                PathPlan(sample.plan.rounds),
                for_picture=settings.use_denoising and not by_library,
                for_passes=settings.use_denoising and sample.is_last and bool(settings.passes),
            )
        lights = denoiser.record_ratios(
            commands, job, lights.having(filtered=signals), totals.whole
        )
        if not (settings.use_denoising or settings.is_draft):
            return lights
        lights = denoiser.record_variance(commands, job, lights)
        if by_library:
            guided = denoiser.record_guides(commands, job, lights)
            if not (settings.repeats or totals.parts):
                self._integrator.close()  # the library needs as much memory again
            self.device.finish()
            if denoiser.denoise(camera, settings, commands.tick):
                return guided
        return denoiser.record_filter(commands, job, lights)

    def _until_complete(
        self, commands: Commands, raster: Rasterizer, record: Callable[[], None]
    ) -> None:
        while True:
            commands.tick()
            record()
            self.device.finish()
            if raster.is_complete:
                return
