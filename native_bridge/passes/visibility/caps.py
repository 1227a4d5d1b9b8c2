"""Fills closed meshes where the camera's clip planes cut them: see shaders/section/."""

from ...layout import constant, packer, struct
from ...resident.device_scene import DeviceScene
from ...vulkan.commands import Commands, Uniforms
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Closing

_BUFFERS = packer("CapBuffers")
_TILE_WIDTH = constant("CAP_TILE_WIDTH")
_MESHLETS_A_GROUP, _MOST_GROUPS = 16, 1 << 15  # of closedness.comp
_CUTS_AT_ONCE = 256


class Caps(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers = Scratch(device)
        self._geometry: object = None  # the version whose closedness is known
        self._push, self._instances = b"", 0

    def update(self, commands: Commands, scene: DeviceScene, view: bytes) -> None:
        """Call it when the scene has changed."""
        geometries, self._instances = len(scene.headers), len(scene.scene.instances)
        closedness = self._buffers.get("closedness", struct("Closedness").itemsize * geometries)
        cuts = self._buffers.get("cuts", struct("Cut").itemsize * self._instances)
        count = self._buffers.get("count", 4)
        self._push = _BUFFERS.pack(closedness.address, cuts.address, count.address, geometries)
        if self._geometry is not scene.versions.geometry:
            shares = -(-int(scene.headers["detailCount"].max()) // _MESHLETS_A_GROUP)
            shares = min(shares, max(_MOST_GROUPS // geometries, 16), commands.max_groups)
            groups = *commands.in_rows(geometries)[:2], shares
            kernel = self._device.pipelines.compute("closedness.comp", by_subgroup=True)
            commands.fill(closedness, 0)
            commands.dispatch(kernel, groups, (commands.uniforms(view),) * 2, self._push)
            self._geometry = scene.versions.geometry

    def record(self, commands: Commands, uniforms: Uniforms, size: tuple[int, int]) -> None:
        """Into empty keys, so that caps hide what is behind them from the culling too."""
        compute, rows = self._device.pipelines.compute, self._device.report.subgroup_size
        commands.fill(self._buffers.get("count", 4), 0)
        commands.stage("caps")
        groups = -(-self._instances // 128)
        commands.dispatch(compute("list_cuts.comp"), groups, uniforms, self._push)
        kernel = compute("drop_open_cuts.comp", by_subgroup=True)
        commands.dispatch(kernel, (min(self._instances, _CUTS_AT_ONCE), 1, 1), uniforms, self._push)
        tiles = -(-size[0] // _TILE_WIDTH), -(-size[1] // rows), 1
        commands.dispatch(compute("caps.comp", by_subgroup=True), tiles, uniforms, self._push)

    def close(self) -> None:
        self._geometry = None
        self._buffers.close()
