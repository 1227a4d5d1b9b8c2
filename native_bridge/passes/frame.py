"""One sample of one frame, pass after pass. Only this file submits their commands, or waits."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import count
from time import perf_counter

from ..resident.device_scene import DeviceScene
from ..results import Stats
from ..scene.camera import Camera
from ..scene.model import SEEN_BY_CAMERA, Scene
from ..scene.settings import Settings
from ..vulkan.commands import Commands
from ..vulkan.device import Device, Scratch
from ..vulkan.memory import Closing
from .film import Film, Outputs
from .jitter import sample_offset
from .lighting.pipeline import Lighting
from .lighting.shading import ShadingPass
from .paths.traced_light import TracedLight
from .post.compositor import CompositorPasses
from .post.depth_of_field import DepthOfField
from .post.screen import ScreenPass
from .solid.edges import EdgePass
from .solid.shading import SolidPass
from .visibility.calibration import calibrated
from .visibility.rasterizer import Rasterizer
from .visibility.stats import count_stats


class Frame(Closing):
    """All that a Renderer keeps on the device from one sample to the next."""

    def __init__(self, device: Device, geometry_share: float) -> None:
        self.device = device
        self._ms: list[dict[str, float]] = []  # of the last sample: the host's and the device's
        self._upload_seconds = 0.0
        self._uses_lod = False
        self._trusts_lists = False  # a first frame is likely to overrun them
        with ExitStack() as stack:
            self.scene = stack.enter_context(DeviceScene(device, geometry_share))
            self.raster = stack.enter_context(Rasterizer(device))
            self._frozen = stack.enter_context(Rasterizer(device))
            self.lighting = stack.enter_context(Lighting(device))
            self._traced = stack.enter_context(TracedLight(device, self.lighting))
            self._film = stack.enter_context(Film(device))
            self._shading = ShadingPass(device)
            self._solid = stack.enter_context(SolidPass(device))
            self._edges = stack.enter_context(EdgePass(device))
            self.passes = stack.enter_context(CompositorPasses(device))
            self._lens = stack.enter_context(DepthOfField(device))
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
        settings = calibrated(self.device, settings)
        self._update_scene(commands, scene, camera, settings)
        self._find_visible(commands, camera, settings, sample)
        open_shares = self._traced.record_occlusion(commands, self.raster, camera, settings)
        self.passes.record(commands, self.raster, self.lighting, camera, settings, open_shares)
        sharp = self._lens.intercept(camera, settings, outputs)
        ink = self._edges.record(commands, self.raster, camera, settings)
        self._solid.prepare(commands, self.raster, camera, settings)
        inked = replace(sharp, ink=ink)
        exact = self._traced.intercept(self.raster, camera, settings, inked)
        self._shade_layers(commands, camera, settings, exact)
        parts = self._traced.record_light(commands, self.raster, camera, settings, sample, inked)
        if settings.splits_light and sample + 1 == settings.samples:
            self.passes.record_light(commands, self.raster, self.lighting, camera, parts)
        self._lens.record(commands, self.raster, camera, sharp, outputs)
        self._traced.end_sample()

    def finish(self) -> Stats | None:
        """Waits for the last sample. None if it is a draft that must be recorded again."""
        self.device.finish()
        self._trusts_lists = self.raster.is_complete
        if not self.raster.is_complete:
            return None
        totals = self.scene.totals(SEEN_BY_CAMERA)
        return count_stats(self.raster.counters, totals, self._uses_lod) | {
            "translucency": self._film.stats,
            "meshes_built": 0,
            "ms": self._ms[0] | self._ms[1],
            "memory_bytes": self.device.memory.held,
            "streamed_bytes": self.scene.streamed_bytes + self.scene.pages.nbytes,
            "page_error": self.scene.pages.shortfall,
            "blurred_textures": self.scene.materials.textures.blurred,
        }

    def close(self) -> None:
        self._stack.close()

    def _update_scene(
        self, commands: Commands, scene: Scene, camera: Camera, settings: Settings
    ) -> None:
        self.upload(scene)
        started, self._upload_seconds = perf_counter() - self._upload_seconds, 0.0
        self.scene.record(commands)
        uploaded = perf_counter()
        if settings.view == "SHADED" or settings.passes:
            self.lighting.update(self.scene, camera, settings)
        host_ms = {
            "upload": 1e3 * (uploaded - started),
            "lights": 1e3 * (perf_counter() - uploaded),
        }
        self._ms = [host_ms, commands.ms]
        self._uses_lod = settings.lod_error > 0 or bool(self.scene.pages.placed)

    def _find_visible(
        self, commands: Commands, camera: Camera, settings: Settings, sample: int
    ) -> None:
        culler = None
        if settings.frozen_camera is None:
            self._frozen.close()
        else:
            culler, plain = self._frozen, replace(settings, view="SHADED", layers=1)
            record = partial(culler.record, commands, self.scene, settings.frozen_camera, plain)
            self._until_complete(commands, culler, record)
        offset = sample_offset(sample, settings.filter_width)
        record = partial(self.raster.record, commands, self.scene, camera, settings)
        record = partial(record, sample=sample, offset=offset, culler=culler)
        if settings.is_draft and self._trusts_lists and settings.max_peels == 1:
            record()
        else:
            self._until_complete(commands, self.raster, record)

    def _shade_layers(
        self, commands: Commands, camera: Camera, settings: Settings, outputs: Outputs
    ) -> None:
        """Shades the keys, and peels more translucent layers for as long as pixels run deeper."""
        raster = self.raster
        for peel in count():
            film = self._film.begin_peel(commands, raster, settings, outputs, peel)
            if settings.view == "SOLID":
                self._solid.record(commands, raster, film)
            else:
                self._shading.record(commands, raster, self.lighting, camera, settings, film)
            self._film.end_peel(commands)
            if not raster.layers or peel + 1 == settings.max_peels:
                return
            self.device.finish()
            if not self._film.has_more_layers:
                return
            self._until_complete(commands, raster, partial(raster.record_peel, commands))

    def _until_complete(
        self, commands: Commands, raster: Rasterizer, record: Callable[[], None]
    ) -> None:
        while True:
            commands.tick()
            record()
            self.device.finish()
            if raster.is_complete:
                return
