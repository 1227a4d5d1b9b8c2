"""Ambient occlusion from the frame's depth, at a fraction of its resolution.

A tile or a border takes its part of the whole frame's, so that no seam shows.
"""

import math
import struct as packing
from dataclasses import replace

import numpy as np

from ...resident.device_scene import DeviceScene
from ...scene.camera import Camera
from ...scene.model import Scene
from ...scene.settings import Settings
from ...vulkan.commands import Commands
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Closing
from ..view import Record, view_axes
from ..visibility.attempt import Tick
from ..visibility.rasterizer import MAX_FRAME, Rasterizer
from .bounds import Floats, Floor, find_floor
from .changes import same_shapes

MAX_DIVISOR = 4
MAX_SLICES = 4
MAX_TEXELS = 1 << 22
_TEXEL_BYTES = 20


class Occlusion(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers = Scratch(device)
        self._texels = 140_000 if device.profile.is_cpu else 600_000
        self._scene: Scene | None = None
        self._floor: Floor | None = None
        self._traced: tuple[Camera, Settings] | None = None  # the whole frame of a crop

    def update(
        self, state: Record, scene: DeviceScene, camera: Camera, settings: Settings, tick: Tick
    ) -> None:
        """Fills in the state's fields. For a crop it also traces, and record() need not."""
        whole, x, y = camera.in_frame
        divisor = self._divisor(whole)
        size = -(-whole.width // divisor), -(-whole.height // divisor)
        first = (divisor - 1) // 2  # the pixel under texel 0
        state["occlusion"] = self._buffers.get("result", 8 * size[0] * size[1]).address
        state["occlusionSize"] = [
            max(-(-(side - first) // divisor), 1) for side in (whole.width, whole.height)
        ]
        state["occlusionScale"] = 1 / divisor
        state["occlusionOffset"] = (x - first) / divisor, (y - first) / divisor
        traced, self._traced = self._traced, None
        if not same_shapes(self._scene, scene.scene):
            self._floor, traced = find_floor(scene), None
        self._scene = scene.scene
        state["hasFloor"] = bool(self._floor and self._floor.solid)
        if self._floor and self._floor.solid:
            state["toFloor"] = _to_floor(self._floor, whole)
        if camera.whole:
            if traced != (whole, settings):
                self._trace_whole(state.copy(), scene, whole, settings, divisor, tick)
            self._traced = whole, settings

    def record(self, commands: Commands, state: Record, uniforms: tuple[int, int]) -> None:
        if self._traced:
            return
        width, height = state["occlusionSize"].tolist()
        depths = self._buffers.get("depths", 4 * width * height).address
        spare, result = (
            self._buffers.get("spare", 8 * width * height).address,
            int(state["occlusion"]),
        )
        slices = min(max(round(2 * self._texels / (width * height)), 2), MAX_SLICES)
        blur = [
            ("blur", packing.pack("QQii", result, spare, 1, 0)),
            ("blur", packing.pack("QQii", spare, result, 0, 1)),
        ]
        for shader, push in (
            ("depth", packing.pack("Q", depths)),
            ("trace", packing.pack("QQI", depths, result, slices)),
            *blur * (1 if slices == MAX_SLICES else 2),
        ):
            kernel = self._device.pipelines.compute(f"occlusion_{shader}.comp")
            commands.dispatch(kernel, (-(-width // 16), -(-height // 16), 1), uniforms, push)

    def close(self) -> None:
        self._scene = self._traced = None
        self._buffers.close()

    def _divisor(self, camera: Camera) -> int:
        pixels = camera.width * camera.height
        most = min(MAX_TEXELS, self._device.memory.budget // (16 * _TEXEL_BYTES))
        wanted = min(math.sqrt(pixels / self._texels), MAX_DIVISOR)
        longest = max(camera.width, camera.height)
        return math.ceil(max(wanted, math.sqrt(pixels / most), longest / MAX_FRAME))

    def _trace_whole(
        self,
        state: Record,
        scene: DeviceScene,
        camera: Camera,
        settings: Settings,
        divisor: int,
        tick: Tick,
    ) -> None:
        """Draws only the pixels under the texels, and traces those."""
        width, height = state["occlusionSize"].tolist()
        pixel = np.diff(np.reshape(camera.window, (2, 2))).ravel() / (camera.width, camera.height)
        left, bottom = camera.window[::2] + pixel * ((divisor - 1) // 2 + 0.5 - divisor / 2)
        right, top = (left, bottom) + pixel * divisor * (width, height)
        sparse = replace(camera, window=(left, right, bottom, top), width=width, height=height)
        settings = replace(
            settings,
            layers=1,
            ranks_objects=False,
            occlusion="TWO_PASS",
            lod_error=settings.lod_error / divisor,
            min_size=settings.min_size / divisor,
        )
        state["occlusionScale"], state["occlusionOffset"] = 1, 0
        with Rasterizer(self._device) as raster:
            raster.draw(scene, sparse, settings, timed=False, tick=tick)
            commands = self._device.commands()
            uniforms = commands.uniforms(raster.job.view), commands.uniforms(state)
            self.record(commands, state, uniforms)
            self._device.submit(commands)


def _to_floor(floor: Floor, camera: Camera) -> Floats:
    normal = np.cross(*floor.half_axes)
    linear = np.linalg.inv(np.vstack([floor.half_axes, normal / np.linalg.norm(normal)]).T)
    offset = linear @ (camera.to_world[:3, 3] - floor.center)
    return np.column_stack([linear @ view_axes(camera).T, offset])
