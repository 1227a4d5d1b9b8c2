"""Which geometries keep the tree that they have, for either tracer."""

from collections import defaultdict
from collections.abc import Callable
from itertools import filterfalse
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...geometry.kinds import DOTS
from ...geometry.model import Records
from ...layout import struct
from ...resident.device_scene import DeviceScene
from ...resident.geometry_pool import Resident
from ...scene.changes import replaced_rows
from ...vulkan.memory import Closing

_SHAPE = ["positions", "topology", "meshlets", "detailCount"]  # what a tree is made from


class Shared[T: Closing]:
    """Closes what it holds when the last tree that uses it goes."""

    def __init__(self, held: T) -> None:
        self.held = held

    def __del__(self) -> None:
        self.held.close()


class Keeper[T]:
    """A tree for each resident geometry that rays can meet, and the table that lists them.

    After `update`, add the missing trees and call `table`. Both look only at rows that changed.
    """

    def __init__(self) -> None:
        self._kept: dict[Resident, tuple[object, T]] = {}
        self._listed: list[Resident] | None = None  # what the table is of

    def update(self, scene: DeviceScene) -> "Stale":
        """Drops the trees of what has gone, and hands them on where they can serve again.

        A repainted mesh has the same shape, and a new pose takes over the last one's tree.
        """
        listed, self._listed = self._listed, None  # a build may be cancelled half way
        changed = None if listed is None else replaced_rows(listed, scene.residents)
        if changed is None:
            changed = np.arange(len(scene.residents))
            self._table = np.zeros(len(changed), struct("GeometryTree"))
        self._changed, self._shapes = changed, scene.headers[_SHAPE]
        spare = defaultdict(list)
        for resident in list(filterfalse(set(scene.residents).__contains__, self._kept)):
            shape, tree = self._kept.pop(resident)
            spare[resident.rest or shape].append(tree)
        stale, seen = Stale([], []), set()
        for row in changed[primitive_counts(scene)[changed] > 0].tolist():
            if (resident := scene.residents[row]) in self._kept or resident in seen:
                continue
            seen.add(resident)
            if spare and (trees := spare[resident.rest or self._shapes[row].item()]):
                self.add(scene, row, trees.pop())
                stale.posed.extend([row] if resident.rest else [])
            else:
                stale.missing.append(row)
        return stale

    def add(self, scene: DeviceScene, row: int, tree: T) -> None:
        self._kept[scene.residents[row]] = self._shapes[row].item(), tree

    def get(self, resident: Resident) -> T | None:
        kept = self._kept.get(resident)
        return kept[1] if kept else None

    def table(self, scene: DeviceScene, entry: Callable[[T], tuple[int, int, int]]) -> Records:
        """A GeometryTree for each header. `entry` gives a tree's nodes, leaves and root."""
        trees = (self.get(scene.residents[row]) for row in self._changed.tolist())
        table = self._table = self._table.copy()
        table[self._changed] = [(*entry(it), 0) if it else (0, 0, 0, 0) for it in trees]
        table["slotCount"], self._listed = scene.slot_counts, scene.residents
        return table

    def clear(self) -> None:
        self._kept, self._listed = {}, None


class Stale(NamedTuple):
    """Rows of the scene's geometries."""

    posed: list[int]  # whose trees must be fitted again
    missing: list[int]


def primitive_counts(scene: DeviceScene) -> NDArray[np.int64]:
    """Of each geometry, those that rays can meet."""
    headers = scene.headers
    counts: NDArray[np.int64] = headers["triangleCount"].astype(np.int64) * (
        headers["kind"] != DOTS
    )
    return counts
