"""Draws the selected objects alone, so that their outlines show where others hide them."""

from dataclasses import replace

import numpy as np

from ...geometry.model import Words
from ...layout import constant
from ...resident.device_scene import DeviceScene
from ...scene.camera import Camera
from ...scene.settings import Settings
from ...vulkan.commands import Commands
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Closing
from ..visibility.calibration import calibrated
from ..visibility.rasterizer import Rasterizer

_SELECTED = constant("SELECTED_RANK")
# A draft goes without, rather than draw much of a heavy scene twice.
_DRAFT_PRIMITIVES, _DRAFT_SHARE = 100_000, 0.1


class BuriedObjects(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._raster, self._buffers = Rasterizer(device), Scratch(device)
        self._chosen_by: tuple[object, object, Words] | None = None
        self._chosen = np.zeros(0, np.uint32)
        self._any = self._is_light = False

    @property
    def is_complete(self) -> bool:
        """Once the commands have run. If not, record it again."""
        return self._raster.is_complete

    def record(
        self,
        commands: Commands,
        scene: DeviceScene,
        camera: Camera,
        settings: Settings,
        groups: Words | None,
    ) -> tuple[int, int]:
        """The addresses of the opaque keys and of the nearest translucent ones, or zeros."""
        if groups is not None:
            self._choose(scene, groups)
        if groups is None or not self._any:
            self.close()
            return 0, 0
        if settings.is_draft and not self._is_light:
            return 0, 0
        chosen = self._buffers.mirror("chosen", (self._chosen,), lambda: self._chosen)
        settings = replace(settings, view="SOLID", layers=1, ranks_objects=False, occlusion="OFF")
        raster = self._raster
        raster.record(commands, scene, camera, calibrated(self._device, settings), only=chosen)
        return raster.keys.address, (raster.layers or raster.keys).address

    def close(self) -> None:
        self._raster.close()
        self._buffers.close()

    def _choose(self, scene: DeviceScene, groups: Words) -> None:
        inputs = scene.versions.instances, scene.numbering, groups
        if self._chosen_by and all(a is b for a, b in zip(inputs, self._chosen_by, strict=True)):
            return
        chosen, instances = (groups & 3) >= _SELECTED, scene.scene.instances
        if not np.array_equal(chosen, self._chosen):  # a hover changes the groups too
            self._chosen = chosen.astype(np.uint32)
        counts = scene.headers["triangleCount"][instances.geometry].astype(np.int64)
        own, total = counts[chosen[instances.owner]].sum(), counts.sum()
        self._any, self._is_light = own > 0, own <= max(_DRAFT_PRIMITIVES, _DRAFT_SHARE * total)
        self._chosen_by = inputs
