"""Draws shadow maps, and keeps them until what casts shadows changes."""

import math
import struct as packing
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..device_scene import DeviceScene
from ..layout import constant, struct
from ..passes.rasterizer import Rasterizer
from ..passes.run import Tick
from ..scene import CASTS_SHADOW
from ..settings import Settings
from ..vulkan.device import Device
from ..vulkan.memory import Buffer, Closing
from .shadow_layout import Window

_CELL = constant("SHADOW_CELL")
_CROWDED = 4  # triangles a texel, from which occlusion culling pays for its pyramid
_MANY = 200  # instances, likewise


class ShadowMaps(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._raster = Rasterizer(device)
        self._maps: dict[Window, Buffer] = {}  # the least recently used first
        self.drawn = 0  # maps, since it was made

    def table(
        self, scene: DeviceScene, windows: list[Window], settings: Settings, cap: int, tick: Tick
    ) -> NDArray[np.void]:
        """A ShadowMap for each window. Others stay for later, as far as `cap` bytes allow."""
        for window in windows:
            if window in self._maps:
                self._maps[window] = self._maps.pop(window)
        wanted = set(windows)
        excess = sum(map(_bytes, wanted | set(self._maps))) - cap
        for window in [window for window in self._maps if window not in wanted]:
            if excess > 0:
                excess -= _bytes(window)
                self._maps.pop(window).close()
        for window in windows:
            if window not in self._maps:
                self._maps[window] = self._draw(scene, window, settings, tick)
        rows = [
            (
                self._maps[it].address + 8 * math.prod(_cells(it)), self._maps[it].address,
                it.origin, it.face, np.divide(it.corner, -it.texel),
                it.size, 1 / it.texel, it.nearest,
            )
            for it in windows
        ]  # fmt: skip
        return np.array(rows, struct("ShadowMap"))

    def rest(self) -> None:
        """Frees what only drawing needs."""
        self._raster.close()

    def forget(self) -> None:
        while self._maps:
            self._maps.popitem()[1].close()

    def close(self) -> None:
        self.forget()
        self.rest()

    def _draw(self, scene: DeviceScene, window: Window, settings: Settings, tick: Tick) -> Buffer:
        width, height = window.size
        casters = scene.totals(CASTS_SHADOW)
        crowded = casters.triangles > _CROWDED * width * height or casters.instances > _MANY
        settings = replace(
            settings,
            use_culling=True,
            occlusion="TWO_PASS" if crowded else "OFF",
            min_size=0.0,
            lod_error=window.lod_error,
        )
        self._raster.draw(scene, window.camera(), settings, shadow=True, timed=False, tick=tick)
        self.drawn += 1
        with ExitStack() as stack:
            stored = stack.enter_context(self._device.buffer(_bytes(window)))
            self._store(window, stored.address)
            stack.pop_all()
        return stored

    def _store(self, window: Window, cells: int) -> None:
        """Turns the keys into a map at this address: its cells, then its depths."""
        (width, height), (columns, rows) = window.size, _cells(window)
        depths = cells + 8 * columns * rows
        by_texel, by_cell = (-(-width // 256), height, 1), (-(-columns // 32), -(-rows // 4), 1)
        commands = self._device.commands()
        uniforms = commands.uniforms(self._raster.job.view), 0
        with self._device.buffer(8 * columns * rows) as spare:
            for shader, groups, push in (
                ("depth.comp", by_texel, packing.pack("Q", depths)),
                ("edges.comp", by_cell, packing.pack("QQQii", depths, 0, cells, 0, 0)),
                (
                    "edges.comp.SPREAD",
                    by_cell,
                    packing.pack("QQQii", depths, cells, spare.address, 1, 0),
                ),
                (
                    "edges.comp.SPREAD",
                    by_cell,
                    packing.pack("QQQii", depths, spare.address, cells, 0, 1),
                ),
            ):
                kernel = self._device.pipelines.compute(f"shadow_{shader}")
                commands.dispatch(kernel, groups, uniforms, push)
            self._device.submit(commands)


def _cells(window: Window) -> tuple[int, int]:
    return -(-window.size[0] // _CELL), -(-window.size[1] // _CELL)


def _bytes(window: Window) -> int:
    return 8 * math.prod(_cells(window)) + 4 * math.prod(window.size)
