"""The world as a source of light, baked whenever it is a new Material."""

import math
import struct as packing
from typing import Any

import numpy as np

from ...layout import constant
from ...materials.model import Material
from ...materials.variants import WORLD_CONSTANTS
from ...resident.device_scene import DeviceScene
from ...scene.camera import Camera
from ...scene.lights import Light
from ...vulkan.commands import Commands
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Buffer, Closing
from ..view import view_record
from . import sky

SIZE, LEVELS = constant("WORLD_MAP_SIZE"), constant("WORLD_MAP_LEVELS")
_BRIGHTEST = 65000.0  # fits a half float


class World(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers = Scratch(device)
        self._material: Material | None = None
        self.fields: dict[str, Any] = {}  # of LightingState
        self.sun: Light | None = None

    def record_bake(self, commands: Commands, scene: DeviceScene) -> Buffer | None:
        """Its radiance, if it is new and varies. Once that has run, hand it to `record_maps`."""
        material = scene.scene.world
        if material is self._material:
            return None
        self.close()
        if material.constant_emission is not None:
            self.fields = {"ambient": np.eye(9, 1) * material.constant_emission, "worldMap": 0}
            self._material = material
            return None
        # The bake outlives any one camera.
        fixed = Camera(np.eye(4), (-1.0, 1.0, -1.0, 1.0), SIZE, SIZE)
        target = self._buffers.get("bake", 16 * (SIZE + 1) ** 2, "readback")
        constants = {name: scene.materials.constants[name] for name in WORLD_CONSTANTS}
        commands.stage("world")
        commands.dispatch(
            self._device.pipelines.compute("world_bake.comp", constants),
            _groups(SIZE + 1),
            (commands.uniforms(view_record(scene, fixed, 0)), 0),
            packing.pack("Q", target.address),
        )
        return target

    def record_maps(self, commands: Commands, scene: DeviceScene, bake: Buffer) -> None:
        radiance = bake.array(np.float32).reshape(SIZE + 1, SIZE + 1, 4)[..., :3]
        radiance = np.nan_to_num(radiance).clip(0, 1e20)
        self._buffers.drop("bake")
        self.sun = sky.take_sun(radiance)
        levels = sky.mipmaps(np.minimum(radiance, _BRIGHTEST), LEVELS)
        shares = sky.running_shares(levels[0], constant("WORLD_CELLS"))
        # The sun's centre may be as far from its brightest texel as its rim is.
        cone = (
            (*self.sun.to_world[:3, 2], math.cos(2 * sky.SUN_RADIUS)) if self.sun else (0, 0, 0, 1)
        )
        self.fields = {
            "ambient": sky.irradiance(levels[2]),
            "worldMap": self._record_filter(commands, levels).address,
            "worldShares": self._buffers.mirror("shares", (), lambda: shares).address,
            "worldSun": cone,
        }
        self._material = scene.scene.world

    def close(self) -> None:
        self._material = self.sun = None
        self._buffers.close()

    def _record_filter(self, commands: Commands, levels: list[sky.Map]) -> Buffer:
        texels = np.zeros((_level_start(LEVELS), 4), np.float16)
        for index, level in enumerate(levels):
            texels[_level_start(index) :][: len(level) ** 2, :3] = level.reshape(-1, 3)
        target = self._buffers.mirror("map", (), lambda: texels)
        kernel = self._device.pipelines.compute("world_filter.comp")
        with self._device.upload(texels) as mipmaps:
            for index, level in list(enumerate(levels))[1:]:
                push = packing.pack("QQI", mipmaps.address, target.address, index)
                commands.dispatch(
                    kernel, _groups(len(level)), push=push, overlap=index < LEVELS - 1
                )
        return target


def _groups(side: int) -> tuple[int, int, int]:
    return -(-side // 8), -(-side // 8), 1


def _level_start(level: int) -> int:
    """As in world_map.glsl."""
    return (SIZE**2 - (SIZE**2 >> 2 * level)) // 3 * 8
