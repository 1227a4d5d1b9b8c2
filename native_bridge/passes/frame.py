"""One sample of one frame, pass after pass."""

from contextlib import ExitStack
from dataclasses import replace
from time import perf_counter

from ..resident.device_scene import DeviceScene
from ..results import Stats
from ..scene.camera import Camera
from ..scene.model import SEEN_BY_CAMERA, Scene
from ..scene.settings import Settings
from ..vulkan.device import Device, Scratch
from ..vulkan.memory import Closing
from .jitter import sample_offset
from .lighting.pipeline import Lighting
from .lighting.shading import Outputs, ShadingPass
from .post.compositor import CompositorPasses
from .post.depth_of_field import DepthOfField
from .visibility.attempt import Tick
from .visibility.calibration import calibrated
from .visibility.rasterizer import Rasterizer
from .visibility.stats import count_stats


class Frame(Closing):
    """All that a Renderer keeps on the device from one sample to the next."""

    def __init__(self, device: Device, geometry_share: float) -> None:
        self.device = device
        with ExitStack() as stack:
            self.scene = stack.enter_context(DeviceScene(device, geometry_share))
            self.raster = stack.enter_context(Rasterizer(device))
            self.lighting = stack.enter_context(Lighting(device))
            self.passes = stack.enter_context(CompositorPasses(device))
            self._lens = stack.enter_context(DepthOfField(device))
            self.film = stack.enter_context(Scratch(device))
            self._shading = stack.enter_context(ShadingPass(device))
            self._frozen = stack.enter_context(Rasterizer(device))
            self._stack = stack.pop_all()

    def draw(
        self,
        scene: Scene,
        camera: Camera,
        settings: Settings,
        sample: int,
        outputs: Outputs,
        tick: Tick,
        *,
        timed: bool = True,
    ) -> Stats:
        settings = calibrated(self.device, settings)
        started = perf_counter()
        self.scene.update(scene)
        uploaded = perf_counter()
        if settings.view == "SHADED" or settings.passes:
            self.lighting.update(self.scene, camera, settings, tick)
        lit = perf_counter()
        self.raster.draw(
            self.scene,
            camera,
            settings,
            sample=sample,
            offset=sample_offset(sample, settings.filter_width),
            culler=self._culler(settings, tick),
            timed=timed,
            tick=tick,
        )
        self.passes.add_sample(self.raster, self.lighting, camera, settings)
        shaded = self._lens.intercept(camera, settings, outputs)
        translucency = self._shading.shade(self.raster, self.lighting, camera, settings, shaded)
        self._lens.blur(self.raster, camera, shaded, outputs)

        totals = self.scene.totals(SEEN_BY_CAMERA)
        host_ms = {"upload": 1e3 * (uploaded - started), "shadows": 1e3 * (lit - uploaded)}
        return count_stats(self.raster.counters, totals, settings.lod_error > 0) | {
            "translucency": translucency,
            "meshes_built": 0,
            "ms": host_ms | self.raster.ms,
            "memory_bytes": self.device.memory.held,
            "streamed_bytes": self.scene.streamed_bytes,
        }

    def close(self) -> None:
        self._stack.close()

    def _culler(self, settings: Settings, tick: Tick) -> Rasterizer | None:
        if settings.frozen_camera is None:
            self._frozen.close()
            return None
        plain = replace(settings, view="SHADED", layers=1)
        self._frozen.draw(self.scene, settings.frozen_camera, plain, timed=False, tick=tick)
        return self._frozen
