"""Which geometries keep the tree that they have, for either tracer."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...geometry.kinds import DOTS
from ...resident.device_scene import DeviceScene
from ...resident.geometry_pool import Resident
from ...vulkan.memory import Closing

_SHAPE = ["positions", "topology", "meshlets", "detailCount"]  # what a tree is made from


class Shared[T: Closing]:
    """Closes what it holds when the last tree that uses it goes."""

    def __init__(self, held: T) -> None:
        self.held = held

    def __del__(self) -> None:
        self.held.close()


class Keeper[T]:
    """A tree for each resident geometry that rays can meet."""

    def __init__(self) -> None:
        self._kept: dict[Resident, tuple[object, T]] = {}

    def update(self, scene: DeviceScene) -> "Stale":
        """Drops the trees of what has gone, and hands them on where they can serve again.

        A repainted mesh has the same shape, and a new pose takes over the last one's tree.
        """
        old, self._kept = self._kept, {}
        rows = np.flatnonzero(primitive_counts(scene)).tolist()
        first_rows = {scene.residents[row]: row for row in reversed(rows)}
        self._kept = {it: old.pop(it) for it in first_rows if it in old}
        spare = defaultdict(list)
        for resident, (shape, tree) in old.items():
            spare[resident.rest or shape].append(tree)
        stale, self._shapes = Stale([], []), scene.headers[_SHAPE]
        for resident, row in reversed(first_rows.items()):
            if resident in self._kept:
                continue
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

    def trees(self) -> list[T]:
        return [tree for _, tree in self._kept.values()]

    def clear(self) -> None:
        self._kept = {}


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
