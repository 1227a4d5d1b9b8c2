"""Draws shadow maps, and draws again the parts in which something has changed."""

import math
import struct as packing
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...layout import constant, struct
from ...resident.device_scene import DeviceScene
from ...scene.model import CASTS_SHADOW
from ...scene.settings import OcclusionMode, Settings
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Buffer, Closing
from ..visibility.attempt import Tick
from ..visibility.rasterizer import Rasterizer
from .bounds import Floats
from .shadow_layout import Window
from .stale_tiles import touched_tiles

_CELL = constant("SHADOW_CELL")
_CROWDED = 4  # triangles a texel, from which occlusion culling pays for its pyramid
_MANY = 200  # instances, likewise
_EVERY_TILE = np.ones((1, 1), np.bool_)
_MOSTLY_STALE = 1 / 3  # of its tiles, from which a whole map is quicker, as only that has occluders


class _Key(NamedTuple):
    window: Window
    lod_error: float  # texels


class ShadowMaps(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._raster = Rasterizer(device, shrinks=False)
        self._buffers = Scratch(device, shrinks=False)
        self._maps: dict[_Key, Buffer] = {}  # the least recently used first
        self._stale: dict[_Key, NDArray[np.bool_]] = {}  # tiles
        self._shown: set[Window] = set()
        self.drawn = self.patched = 0  # maps, since it was made

    def table(
        self, scene: DeviceScene, windows: list[Window], settings: Settings, cap: int, tick: Tick
    ) -> NDArray[np.void]:
        """A ShadowMap for each window. Others stay for later, as far as `cap` bytes allow."""
        keys = [_Key(window, settings.lod_error) for window in windows]
        self._shown = set(windows)
        self._make_room(keys, cap)
        for key in keys:
            if key not in self._maps or key in self._stale:
                self._draw(scene, key, settings, tick)
        rows = [
            (
                address + 8 * math.prod(_cells(it)), address,
                it.origin, it.face, [side / -it.texel for side in it.corner],
                it.size, 1 / it.texel, it.nearest,
            )
            for it, address in zip(windows, (self._maps[key].address for key in keys), strict=True)
        ]  # fmt: skip
        return np.array(rows, struct("ShadowMap"))

    def outdate(self, spheres: Floats | None) -> None:
        """Something has changed within these, or anywhere. Only the windows last shown are kept."""
        for key in [key for key in self._maps if key.window not in self._shown]:
            self._drop(key)
        if spheres is None:
            self._stale = dict.fromkeys(self._maps, _EVERY_TILE)
        elif keys := list(self._maps):
            for index, tiles in touched_tiles([key.window for key in keys], spheres):
                self._stale[keys[index]] = tiles | self._stale.get(keys[index], False)

    def rest(self) -> None:
        """Frees what only drawing needs."""
        self._raster.close()
        self._buffers.close()

    def close(self) -> None:
        for key in list(self._maps):
            self._drop(key)
        self.rest()

    def _make_room(self, wanted: list[_Key], cap: int) -> None:
        others, missing = self._maps.copy(), defaultdict[int, list[_Key]](list)
        for key in dict.fromkeys(wanted):
            if others.pop(key, None):
                self._maps[key] = self._maps.pop(key)
            else:
                missing[_bytes(key.window)].append(key)
        excess = sum(buffer.size for buffer in self._maps.values()) - cap
        excess += sum(size * len(keys) for size, keys in missing.items())
        for key, buffer in others.items():
            if excess > 0 or (key in self._stale and key.window not in self._shown):
                excess -= buffer.size
                self._drop(key, missing[buffer.size])

    def _drop(self, key: _Key, heirs: list[_Key] | None = None) -> None:
        """One of the `heirs` takes the buffer, since freeing and allocating cost a GPU 2 ms."""
        self._stale.pop(key, None)
        buffer = self._maps.pop(key)
        if heirs:
            heir = heirs.pop()
            self._maps[heir], self._stale[heir] = buffer, _EVERY_TILE
        else:
            buffer.close()

    def _draw(self, scene: DeviceScene, key: _Key, settings: Settings, tick: Tick) -> None:
        window, tiles = key.window, self._stale.get(key)
        if tiles is not None and tiles.mean() > _MOSTLY_STALE:
            tiles = None
        width, height = window.size
        casters = scene.totals(CASTS_SHADOW)
        crowded = casters.triangles > _CROWDED * width * height or casters.instances > _MANY
        occlusion: OcclusionMode = "TWO_PASS" if crowded else "OFF"
        settings = replace(settings, use_culling=True, occlusion=occlusion, min_size=0.0)
        camera = window.camera()
        self._raster.draw(scene, camera, settings, shadow=True, tiles=tiles, timed=False, tick=tick)
        if key not in self._maps:
            self._maps[key] = self._device.buffer(_bytes(window))
        self._store(window, self._maps[key].address, is_patch=tiles is not None)
        self._stale.pop(key, None)
        self.drawn += tiles is None
        self.patched += tiles is not None

    def _store(self, window: Window, cells: int, is_patch: bool) -> None:
        """Turns the keys into a map at this address: its cells, then its depths."""
        (width, height), (columns, rows) = window.size, _cells(window)
        depths = cells + 8 * columns * rows
        by_texel, by_cell = (-(-width // 256), height, 1), (-(-columns // 32), -(-rows // 4), 1)
        commands = self._device.commands()
        uniforms = commands.uniforms(self._raster.job.view), 0
        spare = self._buffers.get("spare cells", 8 * columns * rows).address
        for shader, groups, push in (
            ("depth.comp", by_texel, packing.pack("QI", depths, is_patch)),
            ("edges.comp", by_cell, packing.pack("QQQii", depths, 0, cells, 0, 0)),
            ("edges.comp.SPREAD", by_cell, packing.pack("QQQii", depths, cells, spare, 1, 0)),
            ("edges.comp.SPREAD", by_cell, packing.pack("QQQii", depths, spare, cells, 0, 1)),
        ):
            kernel = self._device.pipelines.compute(f"shadow_{shader}")
            commands.dispatch(kernel, groups, uniforms, push)
        self._device.submit(commands)


def _cells(window: Window) -> tuple[int, int]:
    return -(-window.size[0] // _CELL), -(-window.size[1] // _CELL)


def _bytes(window: Window) -> int:
    """Rounded up, so that a map whose size changes a little fits the same buffer."""
    needed = 8 * math.prod(_cells(window)) + 4 * math.prod(window.size)
    step = 1 << max(needed.bit_length() - 5, 0)
    return -(-needed // step) * step
