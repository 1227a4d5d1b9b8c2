"""Fills what meshes enclose where the camera's clip planes cut them: see shaders/section/."""

import numpy as np

from ...layout import constant, packer, struct
from ...resident.device_scene import DeviceScene
from ...vulkan.commands import Commands, Uniforms
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Buffer, Closing
from .closed_parts import SMALL_HOLES, ClosedParts

_BUFFERS = packer("CapBuffers")
_TILE_WIDTH = constant("CAP_TILE_WIDTH")
_CUTS_AT_ONCE = 256
_MOST_OPEN_CUTS = 1 << 18


class Caps(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers = Scratch(device)
        self._parts = ClosedParts(device)
        self._geometry: object = None  # the version whose enclosures are known
        self._enclosures = np.zeros(0, struct("Enclosure"))
        self._open_cuts: Buffer | None = None
        self._push, self._instances = b"", 0

    def update(self, commands: Commands, scene: DeviceScene, view: bytes) -> None:
        """Call it when the scene has changed."""
        if self._geometry is not scene.versions.geometry:
            self._enclosures = self._parts.enclosures(commands, scene, view)
            self._geometry = scene.versions.geometry
        self._instances = len(scene.scene.instances)
        enclosures = self._buffers.mirror(
            "enclosures", (self._enclosures,), lambda: self._enclosures
        )
        cuts = self._buffers.get("cuts", struct("Cut").itemsize * self._instances)
        count = self._buffers.get("count", 4)
        # At worst each triangle is a part, and a few planes cut it.
        open_triangles = scene.headers["triangleCount"] * (self._enclosures["kind"] >= SMALL_HOLES)
        most = 4 * int(open_triangles[scene.scene.instances.geometry].sum(dtype=np.int64))
        entries = min(1 << most.bit_length(), _MOST_OPEN_CUTS)
        table = self._buffers.get("open cuts", struct("OpenCut").itemsize * entries)
        self._open_cuts = table if most else None
        addresses = enclosures.address, cuts.address, count.address, table.address
        self._push = _BUFFERS.pack(*addresses, entries - 1)

    def record(self, commands: Commands, uniforms: Uniforms, size: tuple[int, int]) -> None:
        """Into empty keys, so that caps hide what is behind them from the culling too."""
        compute, rows = self._device.pipelines.compute, self._device.report.subgroup_size
        commands.fill(self._buffers.get("count", 4), 0)
        commands.stage("caps")
        groups = -(-self._instances // 128)
        commands.dispatch(compute("list_cuts.comp"), groups, uniforms, self._push)
        if self._open_cuts:
            commands.fill(self._open_cuts, 0)
            kernel = compute("sum_open_cuts.comp", by_subgroup=True)
            shares = min(self._instances, _CUTS_AT_ONCE), 1, 1
            commands.dispatch(kernel, shares, uniforms, self._push)
        tiles = -(-size[0] // _TILE_WIDTH), -(-size[1] // rows), 1
        commands.dispatch(compute("caps.comp", by_subgroup=True), tiles, uniforms, self._push)

    def close(self) -> None:
        self._geometry = self._open_cuts = None
        self._parts.close()
        self._buffers.close()
