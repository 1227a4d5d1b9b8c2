"""Sorts places along a Morton curve, on all cores."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..model import Floats, Words
from ..workers import parallel_map, parallel_slices

_BUCKET = 1 << 19  # places that one core sorts at a time
_AXIS_BITS = 15
_SAMPLES_A_BUCKET = 64
_OUTLIERS = 0.001  # the share at each side that does not stretch the grid

type Keys = NDArray[np.uint64]


def spatial_order(places: Floats) -> Words:
    """An order of finite (n, 3) places in which neighbours lie close. A sample sort."""
    count = len(places)
    index_bits = count.bit_length()
    if count <= _BUCKET:
        return _indices(_sorted_keys(places, _box(places), index_bits), index_bits)
    buckets = -(-count // _BUCKET)
    sample = places[np.random.default_rng(0).integers(count, size=buckets * _SAMPLES_A_BUCKET)]
    box = _box(sample)
    splitters = _sorted_keys(sample, box, index_bits)[_SAMPLES_A_BUCKET::_SAMPLES_A_BUCKET]
    by_chunk = np.empty(count, np.uint32)

    def sort_chunk(part: slice) -> NDArray[np.intp]:
        keys = _sorted_keys(places[part], box, index_bits)
        np.add(_indices(keys, index_bits), part.start, out=by_chunk[part])
        cuts: NDArray[np.intp] = np.r_[0, keys.searchsorted(splitters), len(keys)] + part.start
        return cuts

    cuts = np.stack(parallel_slices(sort_chunk, count, _BUCKET), axis=1)
    sizes = np.diff(cuts, axis=0)
    ends = sizes.sum(axis=1).cumsum()
    order = np.empty(count, np.uint32)

    def sort_bucket(bucket: int) -> None:
        """On a grid of its own, which is finer where places are dense."""
        own = sizes[bucket]
        if not (size := int(own.sum())):
            return
        members = by_chunk.take(np.arange(size) + (cuts[bucket + 1] - own.cumsum()).repeat(own))
        chosen, bits = places.take(members, axis=0), size.bit_length()
        ranks = _indices(_sorted_keys(chosen, _box(chosen), bits), bits)
        order[ends[bucket] - size : ends[bucket]] = members.take(ranks)

    parallel_map(sort_bucket, range(buckets))
    return order


def _box(places: Floats) -> tuple[Floats, float]:
    """The corner and the side of a cube around nearly all of them."""
    sample = np.sort(places[:: len(places) // 2048 + 1], axis=0)
    skipped = int(len(sample) * _OUTLIERS)
    low, high = sample[skipped], sample[-1 - skipped]
    margin = 0.05 * float((high - low).max())
    return low - margin, max(22 * margin, 1e-20)


def _sorted_keys(places: Floats, box: tuple[Floats, float], index_bits: int) -> Keys:
    """Each is a place's cell above its index."""
    (low, side), bits = box, min((64 - index_bits) // 3, _AXIS_BITS)
    keys = np.arange(len(places), dtype=np.uint64)
    for axis in range(3):
        cells = (places[:, axis] - low[axis]).clip(0, side)
        cells *= ((1 << bits) - 1) / side
        keys |= _spread_bits(index_bits + axis).take(cells.astype(np.intp))
    keys.sort()
    return keys


def _indices(keys: Keys, index_bits: int) -> Words:
    indices: Words = keys.astype(np.uint32) & np.uint32((1 << index_bits) - 1)
    return indices


@cache
def _spread_bits(shift: int) -> Keys:
    """Each number with two zeros between its bits."""
    numbers = np.arange(1 << _AXIS_BITS, dtype=np.uint64)
    spread: Keys = np.bitwise_or.reduce([(numbers >> i & 1) << 3 * i for i in range(_AXIS_BITS)])
    return spread << np.uint64(shift)
