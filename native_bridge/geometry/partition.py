"""k-d trees on the host, for worker processes and for lights. The device's is on_device/order.py.

meshoptimizer orders what fits in one call. This file cuts larger sets into pieces for it.
"""

from typing import NamedTuple

import numpy as np

from . import bulk, meshopt
from .model import Array, Floats, Indices, Words
from .workers import parallel_map, slices

_SORTED_A_STEP = 1 << 17  # points
_ORDERED_A_CALL = 1 << 15  # spheres; longer runs are halved first, so that every core has some
_LARGE = 0.1  # of the spread of all centres, as a radius


class Regions(NamedTuple):
    """The leaves of a k-d tree. Its root is node 1, and node n has the children 2n and 2n + 1."""

    axes: Indices
    splits: Floats

    @classmethod
    def of(cls, sample: Floats, fewest: int) -> "Regions":
        """Each holds about as much of the sample as any other."""
        count = 1 << (max(fewest, 1) - 1).bit_length()
        axes, splits = np.zeros(count, np.intp), np.zeros(count, np.float32)
        waiting = [(1, np.ascontiguousarray(sample.T))]
        while waiting:
            node, columns = waiting.pop()
            if node < count and columns.size:
                axes[node] = axis = np.ptp(columns, axis=1).argmax()
                along = columns[axis]  # most may lie at its low end, as missing returns do
                splits[node] = max(np.median(along), np.nextafter(along.min(), np.inf))
                is_above = along >= splits[node]
                waiting.append((2 * node, columns.compress(~is_above, axis=1)))
                waiting.append((2 * node + 1, columns.compress(is_above, axis=1)))
        return cls(axes, splits)

    def sort(self, places: Floats) -> tuple[Indices, Indices]:
        """An order of (n, 3 or 4) places by region, and how many each region has."""
        count, coordinates = len(self.axes), np.ravel(places)
        nodes, firsts = np.ones(len(places), np.intp), np.arange(len(places)) * places.shape[1]
        for _ in range(count.bit_length() - 1):
            is_above = coordinates.take(firsts + self.axes.take(nodes)) >= self.splits.take(nodes)
            nodes += nodes
            nodes += is_above
        nodes -= count
        keys = nodes.astype(np.min_scalar_type(count))  # small ones sort fastest
        return np.argsort(keys, kind="stable"), np.bincount(nodes, minlength=count)


def compact_pieces(points: Floats, most: int) -> list[Floats]:
    """Pieces of at most so many points, each a place and one more word. It reorders `points`."""
    if len(points) <= most:
        return [points]
    regions = Regions.of(points[bulk.sample_of(len(points)), :3], -(-len(points) // most))

    def sort(block: Floats) -> Indices:
        order, counts = regions.sort(block)
        block[:] = block.take(order, axis=0)
        return bulk.starts(counts)

    blocks = [points[part] for part in slices(len(points), _SORTED_A_STEP)]
    starts = np.array(parallel_map(sort, blocks))

    def gather(region: int) -> list[Floats]:
        runs = zip(blocks, starts[:, region : region + 2].tolist(), strict=True)
        piece = np.concatenate([block[start:end] for block, (start, end) in runs])
        if len(piece) == len(points):  # all of the sample lies in one place
            return np.array_split(piece, -(-len(piece) // most))
        return compact_pieces(piece, most) if len(piece) else []

    return [piece for pieces in parallel_map(gather, range(len(regions.axes))) for piece in pieces]


def split_by(rows: Array, keys: Indices) -> list[Array]:
    """The rows of each key that occurs, in the order of the keys."""
    counts = np.bincount(keys)
    ordered = rows.take(np.argsort(keys, kind="stable"), axis=0)
    return np.split(ordered, np.cumsum(counts[counts > 0])[:-1])


def tree_order(spheres: Floats, leaf: int) -> Words:
    """An order in which each aligned run of `leaf` * 2^k spheres is a node of a k-d tree.

    Large spheres go last, where they swell the fewest nodes.
    """
    if len(spheres) <= leaf:
        return np.arange(len(spheres), dtype=np.uint32)
    spheres = np.nan_to_num(spheres, posinf=0, neginf=0).clip(-1e30, 1e30)

    def ordered(rows: Words) -> Words:
        return rows[meshopt.cluster_points(spheres[rows], leaf)] if len(rows) > leaf else rows

    runs = _exact_halves(spheres, np.arange(len(spheres), dtype=np.uint32))
    return np.concatenate(parallel_map(ordered, runs))


def _exact_halves(spheres: Floats, rows: Words) -> list[Words]:
    """Runs whose lengths are powers of two, which the library halves exactly."""
    first = 1 << (len(rows) - 1).bit_length() >> 1
    if len(rows) <= 2 or len(rows) == 2 * first <= _ORDERED_A_CALL:
        return [rows]
    spread = np.ptp(spheres[rows[:: len(rows) // 1024 + 1], :3], axis=0)
    large = spheres[rows, 3] > _LARGE * spread.max()
    places = spheres[rows, spread.argmax()]
    if np.count_nonzero(large) <= len(rows) - first:
        places[large] = np.inf
    rows = rows[np.argpartition(places, first)]
    return _exact_halves(spheres, rows[:first]) + _exact_halves(spheres, rows[first:])
