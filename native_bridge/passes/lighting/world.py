"""The world as a source of light, baked whenever it is a new Material."""

import struct as packing

import numpy as np

from ...layout import constant
from ...materials.model import Material
from ...materials.variants import WORLD_CONSTANTS
from ...resident.device_scene import DeviceScene
from ...scene.camera import Camera
from ...scene.lights import Light
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Closing
from ..view import view_record
from . import sky

SIZE, LEVELS = constant("WORLD_MAP_SIZE"), constant("WORLD_MAP_LEVELS")
_BRIGHTEST = 65000.0  # fits a half float


class World(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers = Scratch(device)
        self._material: Material | None = None
        self.ambient = np.zeros((9, 3))
        self.address = 0  # of its map; 0 where it is the same in all directions
        self.shares_address = 0
        self.sun: Light | None = None

    def update(self, scene: DeviceScene) -> None:
        material = scene.scene.world
        if material is self._material:
            return
        self.close()
        self.ambient, self.address, self.sun = np.zeros((9, 3)), 0, None
        if material.constant_emission is not None:
            self.ambient[0] = material.constant_emission
        else:
            radiance = self._evaluate(scene)
            self.sun = sky.take_sun(radiance)
            levels = sky.mipmaps(np.minimum(radiance, _BRIGHTEST), LEVELS)
            self.ambient = sky.irradiance(levels[2])
            self._filter(levels)
            shares = sky.running_shares(levels[0], constant("WORLD_CELLS"))
            self.shares_address = self._buffers.mirror("shares", (), lambda: shares).address
        self._material = material

    def close(self) -> None:
        self._material = None
        self._buffers.close()

    def _evaluate(self, scene: DeviceScene) -> sky.Map:
        # The bake outlives any one camera.
        fixed = Camera(np.eye(4), (-1.0, 1.0, -1.0, 1.0), SIZE, SIZE)
        side = SIZE + 1
        with self._device.buffer(16 * side**2, "readback") as target:
            constants = {name: scene.materials.constants[name] for name in WORLD_CONSTANTS}
            commands = self._device.commands()
            commands.dispatch(
                self._device.pipelines.compute("world_bake.comp", constants),
                _groups(side),
                (commands.uniforms(view_record(scene, fixed, 0)), 0),
                packing.pack("Q", target.address),
            )
            self._device.submit(commands)
            radiance = target.array(np.float32).reshape(side, side, 4)[..., :3]
            return np.nan_to_num(radiance).clip(0, 1e20)

    def _filter(self, levels: list[sky.Map]) -> None:
        texels = np.zeros((_level_start(LEVELS), 4), np.float16)
        for index, level in enumerate(levels):
            texels[_level_start(index) :][: len(level) ** 2, :3] = level.reshape(-1, 3)
        target = self._buffers.mirror("map", (), lambda: texels)
        with self._device.upload(texels) as mipmaps:
            commands = self._device.commands()
            for index, level in list(enumerate(levels))[1:]:
                push = packing.pack("QQI", mipmaps.address, target.address, index)
                kernel = self._device.pipelines.compute("world_filter.comp")
                commands.dispatch(kernel, _groups(len(level)), push=push, overlap=True)
            self._device.submit(commands)
        self.address = target.address


def _groups(side: int) -> tuple[int, int, int]:
    return -(-side // 8), -(-side // 8), 1


def _level_start(level: int) -> int:
    """As in world_map.glsl."""
    return (SIZE**2 - (SIZE**2 >> 2 * level)) // 3 * 8
