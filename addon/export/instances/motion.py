"""Where the camera and each instance are one frame earlier and later, for the Vector pass."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....native_bridge.scene.model import Scene
from ..arrays import Floats
from .instance_table import InstanceTable
from .transforms import take


class Pose(NamedTuple):
    identities: NDArray[np.uint64]  # the same for an instance in every frame
    transforms: Floats

    @classmethod
    def of(cls, rows: InstanceTable, chosen: NDArray[np.intp] | slice | None = None) -> "Pose":
        chosen = np.flatnonzero(rows.drawable) if chosen is None else chosen
        roots = rows.uids.astype(np.uint64).take(take(rows.root_of_row, chosen))
        identities = roots << np.uint64(32) | take(rows.random_ids, chosen)
        return cls(identities, rows.lend_transforms(chosen))


def with_motion(scene: Scene, now: Pose, before: Pose, after: Pose) -> Scene:
    motion = (_matched(now, before), _matched(now, after))
    return replace(scene, instances=replace(scene.instances, motion=motion))


def _matched(now: Pose, other: Pose) -> Floats:
    """An instance that the other frame lacks, or cannot tell from another, stands still."""
    if np.array_equal(now.identities, other.identities):
        return other.transforms
    known, rows, counts = np.unique(other.identities, return_index=True, return_counts=True)
    transforms = now.transforms.copy()
    if len(known):
        places = known.searchsorted(now.identities).clip(max=len(known) - 1)
        found = (known[places] == now.identities) & (counts[places] == 1)
        transforms[found] = other.transforms[rows[places[found]]]
    return transforms
