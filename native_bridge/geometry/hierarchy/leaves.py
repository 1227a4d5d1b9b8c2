"""Thins out loose parts that have too few triangles to simplify, and widens those that stay.

The simplifier would remove the smallest first, and so strip one branch bare to spare the next.
"""

import math

import numpy as np

from .. import meshopt
from ..model import Array, Floats, Indices, Mask, Words
from .thin_parts import Moves, areas, widen

_MAX_TRIANGLES = 4
_MAX_CLOSED_TRIANGLES = 12  # a box
_AREA_WEIGHT = 1 / 24  # so little that it never decides for a square leaf


def find_leaves(triangles: Words, vertex_count: int) -> tuple[Mask, Indices]:
    """Which triangles belong to a leaf, and a label for each vertex that names its leaf."""
    corners = triangles.T.astype(np.intp, order="C")
    labels = np.arange(vertex_count)
    for _ in range(_MAX_TRIANGLES):
        own = labels.take(corners)
        lowest = own.min(axis=0)
        if (own == lowest).all():
            break
        np.minimum.at(labels, corners.ravel(), np.tile(lowest, 3))
    own = labels.take(corners)
    sizes = np.bincount(own[0], minlength=vertex_count)
    closed = 2 * np.bincount(labels, minlength=vertex_count) == sizes + 4  # by Euler's formula
    small = sizes <= np.where(closed, _MAX_CLOSED_TRIANGLES, _MAX_TRIANGLES)
    # A label that still meets another is on a part too large to have been crossed.
    small[own[:, own.min(axis=0) != own.max(axis=0)]] = False
    return small.take(own[0]), labels


def thin_out(
    positions: Floats, triangles: Words, labels: Indices, kinds: Words, locked: Mask, share: float
) -> tuple[Mask, Moves]:
    """Keeps `share` of the leaves, and on average the area of each kind in each spot.

    A leaf's chance to stay goes with its area, and one that stays grows by the inverse.
    """
    owners = labels.take(triangles[:, 0])
    sizes = np.bincount(owners, areas(positions, triangles), len(labels))
    pinned = np.zeros(len(labels), np.bool_)
    pinned[labels[locked]] = True
    leaves = np.flatnonzero((sizes > 0) & ~pinned)
    chances = pinned.astype(np.float64)
    stays = pinned.copy()
    if len(leaves):
        leaves = leaves[meshopt.cluster_points(positions[leaves], 2)]
        leaves = leaves[np.argsort(kinds[leaves], kind="stable")]
        chances[leaves] = _chances(sizes[leaves], max(round(share * len(leaves)), 1))
        # Even steps along the running sum spread the survivors more evenly than dice would.
        stays[leaves] = np.diff(np.floor(np.cumsum(chances[leaves]) + 0.5), prepend=0) > 0
    kept = stays.take(owners)
    gains = sizes * (1 / np.maximum(chances, 1e-30) - 1) * stays
    moves = widen(positions, triangles[kept], ~locked, labels, gains)
    error = _typical_move(moves.offsets, labels, gains, (sizes + gains) * stays)
    return kept, moves._replace(error=error)


def _typical_move(offsets: Floats, labels: Indices, gains: Array, sizes: Array) -> float:
    """How far the corners of the leaves move. Each leaf counts by its new size, as in a picture.

    The largest move would not do: among leaves of mixed shapes, some sliver always grows far more.
    """
    if not gains.any():
        return 0.0
    squares = np.zeros(len(labels), np.float32)
    np.maximum.at(squares, labels, np.einsum("ij,ij->i", offsets, offsets))
    # A long leaf counts by its area, or a lawn would turn to a few blades each a pixel wide.
    return math.sqrt(np.average(np.maximum(squares, gains * _AREA_WEIGHT), weights=sizes))


def _chances(sizes: Array, count: int) -> Array:
    """In proportion to size as far as 1 allows, and summing to count."""
    ordered = np.sort(sizes)
    below = np.cumsum(ordered)[::-1][:count]
    factor = ((count - np.arange(count)) / below).max()
    chances: Array = np.minimum(sizes * factor, 1)
    return chances
