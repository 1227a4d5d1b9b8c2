"""Builds wide trees by surface area on the device, any number at once, over items of any sort.

Items are sorted along a Morton curve, merged into binary trees, and collapsed into a plan. Fitting
a plan writes the nodes. The host waits for the plan's size, so that each buffer is exact.
"""

from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from ...layout import constant, packer, struct
from ...vulkan.commands import Commands
from ...vulkan.device import Device
from ...vulkan.memory import Buffer, Closing, Kind
from ...vulkan.pipelines import Constants
from ...vulkan.sorting import Sorter
from ..view import Record

GROUP = constant("BUILD_GROUP")
_NODE_BYTES, _CLUSTER_BYTES, _NONE = map(constant, ("NODE_BYTES", "CLUSTER_BYTES", "NONE"))
_PLANNED_BYTES = struct("PlannedNode").itemsize
_COST_BYTES = 16
_LEVELS_AT_ONCE = 6  # that are collapsed before the host asks whether there are more

ItemList = tuple[int, int, int]  # as in building.glsl


class Items(NamedTuple):
    """What trees are to be built over."""

    total: int
    trees: int
    record: Callable[[ItemList], None]  # records the commands that list them
    leaf_records: int = 0  # how many are records and not nodes
    leaves: int = 0  # the address of those


class Forest(Closing):
    """The nodes of trees that were built together. Tree n has its root at node n."""

    def __init__(self, device: Device, commands: Commands, items: Items, kind: Kind) -> None:
        self._device, self._kind, self._leaves = device, kind, items.leaves
        with ExitStack() as kept, ExitStack() as fitting:
            with ExitStack() as scratch:
                builder = _Builder(device, commands, items, kind, scratch)
                plan, self._node_count, self.depth = builder.plan()
                self._plan = fitting.enter_context(self._per_node(_PLANNED_BYTES))
                commands.copy(plan, self._plan, self._plan.size)
            self.nodes = kept.enter_context(self._per_node(_NODE_BYTES))
            self._boxes = fitting.enter_context(self._per_node(_CLUSTER_BYTES))
            self._kept, self._fitting = kept.pop_all(), fitting.pop_all()

    def fit(
        self,
        commands: Commands,
        view: int,
        kinds: dict[str, int],
        *,
        geometries: int = 0,
        geometry_trees: int = 0,
    ) -> None:
        """Writes the nodes for the scene as it now is. See Fitting in building.glsl."""
        buffers = self._plan.address, self.nodes.address, self._leaves, self._boxes.address
        push = packer("Fitting").pack(*buffers, geometries, geometry_trees, self._node_count)
        kernel = self._device.pipelines.compute("fit_nodes.comp", kinds)
        commands.fill(self._boxes, 0)
        commands.dispatch(kernel, -(-self._node_count // GROUP), (view, 0), push)

    def freeze(self) -> None:
        """Frees what only another fit would need."""
        self._fitting.close()

    def close(self) -> None:
        self.freeze()
        self._kept.close()

    def _per_node(self, size: int) -> Buffer:
        return self._device.buffer(size * self._node_count, self._kind)


class _Builder:
    def __init__(
        self, device: Device, commands: Commands, items: Items, kind: Kind, owner: ExitStack
    ) -> None:
        self._device, self._commands, self._items, self._kind = device, commands, items, kind
        self._owner = owner
        self._push: Record = np.zeros((), struct("Building"))
        self._push["itemCount"], self._push["records"] = items.total, items.leaves
        self._tree_bits = (items.trees - 1).bit_length()
        self._push["mortonBits"] = min(62 - self._tree_bits, 48)  # the top bits rank the gaps

    def plan(self) -> tuple[Buffer, int, int]:
        """The planned nodes, their number, and the levels of the deepest tree."""
        items, commands = self._items, self._commands
        bounds = self._buffer(24 * items.trees)
        clusters, trees = self._buffer(2 * _CLUSTER_BYTES * items.total), self._words()
        self._push["items"] = listed = clusters.address, trees.address, bounds.address
        commands.fill(bounds, 0)
        items.record(listed)
        self._sort()
        nodes = items.trees + 2 * items.total - items.leaf_records  # if every branch were binary
        plan = self._buffer(_PLANNED_BYTES * nodes)
        counts = np.zeros(1, struct("BuildCounts"))
        counts["levels"]["count"][0, 0] = items.trees
        counters = self._owner.enter_context(self._device.upload(counts))
        self._push["plan"], self._push["counts"] = plan.address, counters.address
        self._push["costs"] = self._buffer(_COST_BYTES * items.total).address
        self._push["meetings"] = trees.address  # the keys now say which tree an item is of
        commands.fill(plan, _NONE, _PLANNED_BYTES * items.trees, overlap=True)
        commands.fill(trees, _NONE)
        kept = {"KEPT": self._device.profile.kept_clusters}
        self._dispatch("merge_clusters.comp", -(-items.total // GROUP), kept)
        return plan, *self._collapse(counters)

    def _sort(self) -> None:
        push, count = self._push, self._items.total
        low, high, order = (self._words().address for _ in range(3))
        push["lowKeys"], push["highKeys"], push["order"] = low, high, order
        high_bits = int(push["mortonBits"]) + self._tree_bits - 32
        with Sorter(self._device, self._kind) as sorter:
            for push["step"], (keys, bits) in enumerate([(low, 32), (high, high_bits), (low, 0)]):
                self._dispatch("morton_keys.comp", -(-count // GROUP))
                sorter.record_sort(self._commands, keys, order, count, bits)

    def _collapse(self, counters: Buffer) -> tuple[int, int]:
        most = min(self._device.profile.max_groups, self._commands.max_groups)
        groups, level = min(self._items.total // GROUP + 1, most), 0
        while True:
            for self._push["step"] in range(level, level + _LEVELS_AT_ONCE):
                self._dispatch("collapse_clusters.comp", groups)
            level += _LEVELS_AT_ONCE
            sizes = self._device.read(counters, struct("BuildCounts"))[0]["levels"]["count"]
            self._commands.tick()
            if not sizes[level]:
                return int(sizes.sum()), int(np.count_nonzero(sizes))

    def _dispatch(self, shader: str, groups: int, constants: Constants | None = None) -> None:
        kernel = self._device.pipelines.compute(shader, constants)
        self._commands.dispatch(kernel, groups, push=self._push.tobytes())

    def _buffer(self, size: int) -> Buffer:
        return self._owner.enter_context(self._device.buffer(max(size, 4), self._kind))

    def _words(self) -> Buffer:
        return self._buffer(4 * self._items.total)
