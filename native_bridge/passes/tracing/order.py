"""The order of a tree's leaves. It decides how fast rays are, and never what they find."""

from functools import partial

import numpy as np

from ...geometry import meshopt
from ...geometry.model import Floats, Words
from ...geometry.workers import parallel_map

_PIECE = 1 << 15  # larger runs are halved first, so that every core has some
_LARGE = 0.1  # of the spread of all centres, as a radius


def tree_order(spheres: Floats, leaf: int) -> Words:
    """An order in which each aligned run of `leaf` * 2^k spheres is a node of a k-d tree.

    Large spheres go last, where they swell the fewest nodes.
    """
    if len(spheres) <= leaf:
        return np.arange(len(spheres), dtype=np.uint32)
    spheres = np.nan_to_num(spheres, posinf=0, neginf=0).clip(-1e30, 1e30)
    pieces = _pieces(spheres, np.arange(len(spheres), dtype=np.uint32))
    return np.concatenate(parallel_map(partial(_ordered, spheres, leaf), pieces))


def _pieces(spheres: Floats, rows: Words) -> list[Words]:
    """Runs whose lengths are powers of two, which the library halves exactly."""
    first = 1 << (len(rows) - 1).bit_length() >> 1
    if len(rows) <= 2 or len(rows) == 2 * first <= _PIECE:
        return [rows]
    spread = np.ptp(spheres[rows[:: len(rows) // 1024 + 1], :3], axis=0)
    large = spheres[rows, 3] > _LARGE * spread.max()
    places = spheres[rows, spread.argmax()]
    if np.count_nonzero(large) <= len(rows) - first:
        places[large] = np.inf
    rows = rows[np.argpartition(places, first)]
    return _pieces(spheres, rows[:first]) + _pieces(spheres, rows[first:])


def _ordered(spheres: Floats, leaf: int, rows: Words) -> Words:
    return rows[meshopt.cluster_points(spheres[rows], leaf)] if len(rows) > leaf else rows
