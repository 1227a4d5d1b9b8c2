"""One sample of one frame, pass after pass."""

from contextlib import ExitStack
from dataclasses import replace
from time import perf_counter

from .calibration import calibrated
from .camera import Camera
from .device_scene import DeviceScene
from .frame import Stats
from .lighting.compositor import CompositorPasses
from .lighting.depth_of_field import DepthOfField
from .lighting.pipeline import Lighting
from .passes.rasterizer import Rasterizer
from .passes.run import Tick
from .passes.shading import Outputs, Shader
from .sampling import sample_offset
from .scene import SEEN_BY_CAMERA, Scene
from .settings import Settings
from .stats import count_stats
from .vulkan.device import Device, Scratch
from .vulkan.memory import Closing


class Sampler(Closing):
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
            self._shader = stack.enter_context(Shader(device))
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
        translucency = self._shader.shade(self.raster, self.lighting, camera, settings, shaded)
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
