"""Finds what each mesh encloses, once: see shaders/include/closed_parts.glsl."""

from contextlib import ExitStack
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakSet

import numpy as np
from numpy.typing import NDArray

from ...geometry.model import MAX_TRIANGLES, NONE, TRIANGLES, Indices, Mask, Records
from ...layout import constant, packer, struct
from ...resident.device_scene import DeviceScene
from ...resident.geometry_pool import Resident
from ...scene.changes import replaced_rows
from ...vulkan.commands import Commands, Uniforms
from ...vulkan.device import Device
from ...vulkan.memory import Buffer, Closing

OPEN, CLOSED, UNORIENTED, SMALL_HOLES, BY_PARTS = map(
    constant, ("OPEN", "CLOSED", "UNORIENTED", "SMALL_HOLES", "BY_PARTS")
)
_SUM_UNIT = float(1 << constant("SUM_BITS"))
_MESHLETS_A_GROUP, _MOST_GROUPS = 16, 1 << 15  # of closedness.comp
# How far the moments may be from a closed mesh's, as a share of the volume. A ball that lacks a
# tenth of its surface gives about 0.5, and a tube without ends 1.2.
_MOST_OPENNESS = 0.5

# Bytes for each triangle, in the order of PartsJob
_WORKSPACE = {
    "buckets": 8, "nextEdges": 12, "starts": 12, "parts": 4, "shells": 8, "patches": 4, "flags": 4,
    "partSums": struct("PartSums").itemsize, "shellSums": 2 * struct("ShellSums").itemsize,
}  # fmt: skip
_ROLE_BYTES = struct("Role").itemsize * MAX_TRIANGLES  # for each meshlet
# Larger meshes are judged whole. A paged one is studied again with each page that arrives.
_MOST_MESHLETS, _MOST_PAGED_MESHLETS = 1 << 15, 1 << 11
_WORKSPACE_SHARE, _ROLES_SHARE = 1 / 4, 1 / 16  # of the memory budget


class _Enclosure(NamedTuple):
    kind: int
    roles: Buffer | None = None  # which a batch of meshes shares
    address: int = 0


class ClosedParts(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._known: WeakKeyDictionary[Resident, _Enclosure] = WeakKeyDictionary()
        self._roles: dict[Buffer, WeakSet[Resident]] = {}  # and the meshes that share each
        self._listed: list[Resident] = []  # what the table is of
        self._table = np.zeros(0, struct("Enclosure"))

    def enclosures(self, commands: Commands, scene: DeviceScene, view: bytes) -> Records:
        """One for each geometry. It waits for the device if any mesh is new."""
        residents, listed, self._listed = scene.residents, self._listed, []
        changed, table = replaced_rows(listed, residents), np.resize(self._table, len(residents))
        changed = np.arange(len(residents)) if changed is None else changed
        del listed  # or the meshes that have gone would keep their roles
        for buffer in [buffer for buffer, users in self._roles.items() if not users]:
            del self._roles[buffer]
            buffer.close()
        news, headers = [residents[row] for row in changed.tolist()], scene.headers[changed]
        is_mesh = (headers["kind"] == TRIANGLES) & (headers["detailCount"] > 0)
        rows = changed[is_mesh & np.array([it not in self._known for it in news], np.bool_)]
        if len(rows):
            self._study(commands, scene, rows, (commands.uniforms(view), 0))
        found = [self._known.get(it, _Enclosure(OPEN)) for it in news]
        table[changed] = [(it.address, it.kind, 0) for it in found]
        self._listed, self._table = residents, table
        return table

    def close(self) -> None:
        self._known.clear()
        self._listed, self._table = [], self._table[:0]
        while self._roles:
            self._roles.popitem()[0].close()

    def _study(
        self, commands: Commands, scene: DeviceScene, rows: Indices, uniforms: Uniforms
    ) -> None:
        meshlets = scene.headers["detailCount"][rows].astype(np.int64)
        sums = self._sum_wholes(commands, rows, int(meshlets.max()), uniforms)
        is_nearly_closed = _has_only_small_holes(sums["moments"].view(np.int64) / _SUM_UNIT)
        tests = [sums["opposed"] == 0, sums["paired"] == 0, is_nearly_closed]
        kinds = np.select(tests, [CLOSED, UNORIENTED, SMALL_HOLES], OPEN)
        found = dict(zip(rows.tolist(), map(_Enclosure, kinds.tolist()), strict=True))

        meshes = np.zeros(len(rows), struct("StudiedMesh"))
        meshes["geometry"] = rows
        meshes["areaIfNearlyClosed"] = sums["area"] / _SUM_UNIT * is_nearly_closed
        may_be_split = ~np.isin(rows, scene.pages.rows) | (meshlets <= _MOST_PAGED_MESHLETS)
        for batch in self._batches(meshlets, (kinds != CLOSED) & may_be_split):
            found |= self._find_parts(commands, meshes[batch], meshlets[batch], uniforms)
        for row, enclosure in found.items():
            self._known[scene.residents[row]] = enclosure
            if enclosure.roles:
                self._roles[enclosure.roles].add(scene.residents[row])

    def _sum_wholes(
        self, commands: Commands, rows: Indices, most_meshlets: int, uniforms: Uniforms
    ) -> Records:
        device, record = self._device, struct("Closedness")
        shares = -(-most_meshlets // _MESHLETS_A_GROUP)
        shares = min(shares, max(_MOST_GROUPS // len(rows), 16), commands.max_groups)
        with (
            device.upload(rows.astype(np.uint32)) as listed,
            device.buffer(record.itemsize * len(rows)) as sums,
        ):
            commands.fill(sums, 0)
            commands.dispatch(
                device.pipelines.compute("closedness.comp", by_subgroup=True),
                (*commands.in_rows(len(rows))[:2], shares),
                uniforms,
                packer("ClosednessJob").pack(listed.address, sums.address, len(rows)),
            )
            commands.split()
            return device.read(sums, record, len(rows))

    def _batches(self, meshlets: NDArray[np.int64], wanted: Mask) -> list[Indices]:
        """The smallest meshes first, for as long as there is room."""
        budget = self._device.memory.budget
        workspace = sum(_WORKSPACE.values()) * MAX_TRIANGLES
        most = min(_MOST_MESHLETS, int(budget * _WORKSPACE_SHARE) // workspace)
        room = (budget * _ROLES_SHARE - sum(it.size for it in self._roles)) // _ROLE_BYTES
        left = np.flatnonzero(wanted & (meshlets <= most))
        left = left[np.argsort(meshlets[left], kind="stable")]
        left = left[meshlets[left].cumsum() <= room]
        batches: list[Indices] = []
        while len(left):
            count = np.searchsorted(meshlets[left].cumsum(), most, "right")
            batches.append(left[:count])
            left = left[count:]
        return batches

    def _find_parts(
        self, commands: Commands, meshes: Records, meshlets: NDArray[np.int64], uniforms: Uniforms
    ) -> dict[int, _Enclosure]:
        device, total = self._device, int(meshlets.sum())
        table = np.append(meshes, meshes[-1:])
        table["firstMeshlet"] = np.append(0, meshlets.cumsum())
        roles = device.buffer(total * _ROLE_BYTES)
        self._roles[roles] = WeakSet()
        with ExitStack() as stack:
            addresses = [stack.enter_context(device.upload(table)).address, roles.address]
            for name, size in _WORKSPACE.items():
                buffer = stack.enter_context(device.buffer(size * total * MAX_TRIANGLES))
                commands.fill(buffer, NONE if name == "buckets" else 0)
                addresses.append(buffer.address)
            buckets = total * MAX_TRIANGLES * _WORKSPACE["buckets"] // 4
            push = packer("PartsJob").pack(*addresses, len(meshes), buckets)
            for step in range(constant("PART_STEPS")):
                kernel = device.pipelines.compute("find_parts.comp", {"STEP": step})
                commands.dispatch(kernel, total, uniforms, push)
                commands.split()
        return {
            row: _Enclosure(BY_PARTS, roles, roles.address + first * _ROLE_BYTES)
            for row, first, _ in table[:-1].tolist()
        }


def _has_only_small_holes(moments: NDArray[np.float64]) -> Mask:
    """It must face outward, or the scan of a room would be filled."""
    volumes = moments[:, [0, 4, 8]].mean(axis=1)
    apart = np.linalg.norm(moments[:, :9] - np.outer(volumes, np.eye(3)), axis=1)
    return np.asarray(apart + np.linalg.norm(moments[:, 9:], axis=1) < _MOST_OPENNESS * volumes)
