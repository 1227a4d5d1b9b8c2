"""A tree for each geometry, made on the device from its meshlets at full detail."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from ...layout import constant, struct
from ...resident.device_scene import DeviceScene
from ...vulkan.commands import Commands
from ...vulkan.device import Device
from ...vulkan.memory import Closing, Kind
from .building import GROUP, Forest, ItemList, Items
from .keeping import Keeper, Shared, primitive_counts

_RECORD_BYTES = constant("RECORD_BYTES")
_TWIG_TRIANGLES = 16
_BATCH_ITEMS = 1 << 21  # of geometries that are built together
_BUDGET_BYTES_A_RECORD = 2048  # one takes about 70, and twice that more while it is built


class _Batch(Closing):
    """The trees of geometries that were built together."""

    def __init__(
        self,
        commands: Commands,
        scene: DeviceScene,
        view: int,
        rows: list[int],
        opens_all: NDArray[np.bool_],
    ) -> None:
        device, first = scene.device, scene.residents[rows[0]]
        # Where geometry did not fit the device, its tree does not either.
        kind: Kind = "upload" if first.streamed_bytes else "device"
        meshlets = scene.headers["detailCount"][rows].astype(np.int64)
        jobs = np.zeros(len(rows), struct("TreeJob"))
        jobs["geometry"], jobs["firstMeshlet"] = rows, meshlets.cumsum() - meshlets
        jobs["opensAll"], self.size, total = opens_all[rows], len(rows), int(meshlets.sum())
        self.opened = int(scene.headers["triangleCount"][rows] @ opens_all[rows])  # primitives
        push = np.zeros((), struct("Listing"))

        def dispatch(shader: str, groups: int, *, by_subgroup: bool = False) -> None:
            kernel = device.pipelines.compute(shader, scene.kinds, by_subgroup=by_subgroup)
            commands.dispatch(kernel, groups, (view, 0), push.tobytes())

        def run_step(name: str) -> None:
            push["listingStep"] = constant(name)
            dispatch("list_records.comp", -(-total // GROUP))

        def list_items(listed: ItemList) -> None:
            push["items"], push["leaves"] = listed, self.leaves.address
            device.write(counters, np.array([0, 0, records * _RECORD_BYTES // 4], np.uint32))
            if self.has_records:
                run_step("ADD_ITEMS")
            if self.has_twigs:
                dispatch("list_twigs.comp", total, by_subgroup=True)

        with (
            ExitStack() as stack,
            device.upload(jobs) as table,
            device.upload(np.zeros(1, struct("ItemCounts"))) as counters,
        ):
            push["jobs"], push["jobCount"] = table.address, len(jobs)
            push["itemCounts"], push["meshletCount"] = counters.address, total
            for name in "SUM_RADII", "SUM_PRIORITIES", "COUNT_ITEMS":
                run_step(name)
            count, records, words = device.read(counters, np.uint32).tolist()
            self.has_records, self.has_twigs = records > 0, count > records
            size = _RECORD_BYTES * records + 4 * words
            self.leaves = stack.enter_context(device.buffer(size, kind))
            items = Items(count, len(rows), list_items, records, self.leaves.address)
            self.forest = stack.enter_context(Forest(device, commands, items, kind))
            self.fit(commands, scene, view, dict(enumerate(rows)))
            if first.rest is None:
                self.forest.freeze()
            self._stack = stack.pop_all()

    def fit(self, commands: Commands, scene: DeviceScene, view: int, rows: dict[int, int]) -> None:
        """`rows` has the scene's geometry for each tree that is to be fitted."""
        geometries = np.full(self.size, constant("NONE"), np.uint32)
        geometries[list(rows)] = list(rows.values())
        with scene.device.upload(geometries) as table:
            self.forest.fit(commands, view, scene.kinds, geometries=table.address)

    def close(self) -> None:
        self._stack.close()


class _Tree(NamedTuple):
    batch: Shared[_Batch]
    root: int

    def entry(self) -> tuple[int, int, int]:
        return self.batch.held.forest.nodes.address, self.batch.held.leaves.address, self.root


class GeometryTrees(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._keeper: Keeper[_Tree] = Keeper()
        self._batches: WeakSet[Shared[_Batch]] = WeakSet()
        self.depth = 0  # of the deepest tree
        self.constants: dict[str, int] = {}  # of trace.comp

    def record(self, commands: Commands, scene: DeviceScene, view: int) -> NDArray[np.void]:
        """Builds those that are missing. Returns a GeometryTree for each of the scene's headers."""
        stale, counts = self._keeper.update(scene), primitive_counts(scene)
        posed: dict[_Batch, dict[int, int]] = defaultdict(dict)
        for row in stale.posed:
            if tree := self._keeper.get(scene.residents[row]):
                posed[tree.batch.held][tree.root] = row
        for batch, roots in posed.items():
            batch.fit(commands, scene, view, roots)
        opens_all = self._choose_opened(scene, stale.missing, counts)
        for rows in _batches(
            scene, stale.missing, np.where(opens_all, counts, counts // _TWIG_TRIANGLES)
        ):
            shared = Shared(_Batch(commands, scene, view, rows, opens_all))
            self._batches.add(shared)
            for root, row in enumerate(rows):
                self._keeper.add(scene, row, _Tree(shared, root))
        batches = [it.held for it in self._batches]
        self.depth = max((batch.forest.depth for batch in batches), default=0)
        self.constants = {
            "HAS_RECORDS": any(batch.has_records for batch in batches),
            "HAS_TWIGS": any(batch.has_twigs for batch in batches),
        }
        return self._keeper.table(scene, _Tree.entry)

    def close(self) -> None:
        self._keeper.clear()

    def _choose_opened(
        self, scene: DeviceScene, rows: list[int], counts: NDArray[np.int64]
    ) -> NDArray[np.bool_]:
        """Records are quicker than twigs, and go first to what has most instances for its size."""
        opens_all = np.zeros(len(counts), bool)
        if rows:
            affordable = self._device.memory.budget // _BUDGET_BYTES_A_RECORD
            room = min(self._device.profile.leaf_records, affordable)
            room -= sum(it.held.opened for it in self._batches)
            copies = np.bincount(scene.scene.instances.geometry, minlength=len(counts))
            fitting = np.array(rows)[counts[rows] <= room]
            ranked = fitting[np.argsort(-copies[fitting] / counts[fitting], kind="stable")]
            opens_all[ranked] = counts[ranked].cumsum() <= room
        return opens_all


def _batches(scene: DeviceScene, rows: list[int], items: NDArray[np.int64]) -> Iterator[list[int]]:
    """Poses are kept apart, and so is what streams, and a large geometry is alone."""
    groups: dict[tuple[bool, bool], list[int]] = defaultdict(list)
    totals: dict[tuple[bool, bool], int] = defaultdict(int)
    for row, count in zip(rows, items[rows].tolist(), strict=True):
        if count > _BATCH_ITEMS // 8:
            yield [row]
            continue
        resident = scene.residents[row]
        key = resident.rest is None, resident.streamed_bytes == 0
        groups[key].append(row)
        totals[key] += count
        if totals[key] > _BATCH_ITEMS:
            del totals[key]
            yield groups.pop(key)
    yield from groups.values()
