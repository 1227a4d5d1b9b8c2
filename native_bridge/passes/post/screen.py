"""Packs a viewport's picture for Blender's screen: see shaders/include/screen.glsl."""

from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...layout import packer
from ...results import ScreenPicture
from ...scene.camera import Camera
from ...scene.settings import Settings
from ...vulkan.commands import Commands
from ...vulkan.device import Device, Scratch
from ...vulkan.host_arrays import HostArray, HostArrayRing
from ...vulkan.memory import Closing
from ..film import Outputs
from ..visibility.attempt import RasterJob
from .buried import BuriedObjects

_PUSH = packer("Screen")
_DENSE_PIXELS = 5_000_000  # past these a screen is HiDPI, and a draft's overlays need half of them
_GROUP = 128


class Outlines(NamedTuple):
    """Lines between groups of objects. Each shows the higher rank of its two sides, unless 0."""

    groups: NDArray[np.uint32]  # for each of the scene's objects: its group << 2 | its rank
    width: int  # pixels


class ScreenPass(Closing):
    """Call outputs() before each sample, and record() after it."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._depths: HostArray | None = None
        self._instances: HostArray | None = None
        with ExitStack() as stack:
            self._buffers = stack.enter_context(Scratch(device, shrinks=False))
            self._colors, self._surfaces = (
                stack.enter_context(HostArrayRing(device, "readback")) for _ in range(2)
            )
            # These stay on the device, and the host reads only the pixel under the cursor.
            self._nearest = stack.enter_context(HostArrayRing(device, "mapped"))
            self.buried = stack.enter_context(BuriedObjects(device))
            self._stack = stack.pop_all()

    def outputs(
        self, camera: Camera, settings: Settings, sample: int, with_instances: bool
    ) -> Outputs:
        self._camera, self._settings = camera, settings
        shape, pixels = (camera.height, camera.width), camera.width * camera.height
        mean = self._buffers.get("mean", 16 * pixels) if settings.samples > 1 or sample else None
        self._halves = self._buffers.get("halves", 8 * pixels)
        if sample:
            return Outputs(mean, mean, self._halves)
        self._depths = self._nearest.take(np.float32, *shape)
        self._instances = self._nearest.take(np.uint32, *shape) if with_instances else None
        instances = self._instances.buffer if self._instances else None
        return Outputs(mean, mean, self._halves, self._depths.buffer, instances)

    def record(
        self,
        commands: Commands,
        job: RasterJob,
        outlines: Outlines | None,
        colors: HostArray | None = None,
    ) -> ScreenPicture:
        """With the last picture's `colors`, only its outlines are drawn again."""
        assert self._depths is not None
        (height, width), is_draft = self._depths.shape, self._settings.is_draft
        instances = self._instances.buffer.address if self._instances else 0
        groups, outline_width = 0, 0
        if outlines is not None and instances:
            table, outline_width = outlines
            groups = self._buffers.mirror("outlines", (table,), lambda: table).address
        wanted = outlines.groups if outlines and instances else None
        buried = self.buried.record(commands, job.scene, self._camera, self._settings, wanted)
        stride = 2 if is_draft and width * height > _DENSE_PIXELS else 1
        sources = self._halves.address, self._depths.buffer.address, instances, groups, *buried
        commands.stage("screen")
        uniforms = commands.uniforms(job.view), 0

        def pack(shader: str, target: HostArray) -> HostArray:
            push = _PUSH.pack(*sources, target.buffer.address, outline_width, stride, is_draft)
            counts = -(-target.shape[1] // _GROUP), target.shape[0], 1
            kernel = self._device.pipelines.compute(shader)
            commands.dispatch(kernel, counts, uniforms, push, overlap=True)
            return target

        def blocks(side: int) -> tuple[int, int]:
            return -(-height // side), -(-width // side)

        block = 2 if is_draft else 1
        if colors is None:
            colors = self._colors.take(np.uint32, *blocks(block), 2)
            pack("screen_colors.comp", colors)
        surface = self._surfaces.take(np.uint32, *blocks(block * stride), 1)
        pack("screen_surface.comp", surface)
        return ScreenPicture(colors, surface, self._depths, self._instances, is_draft, stride)

    def close(self) -> None:
        self._depths = self._instances = None
        self._stack.close()
