"""A model's rough shape and its extent, without the stray points that scans have."""

import numpy as np

from ..geometry.kinds import SPLATS
from ..geometry.model import DOTS, MAX_TRIANGLES, NONE, Array, Mask
from ..geometry.storage.cuts import Tables, cut_of
from .blocks import Blocks, PagedBlocks, Primitives

_CORE = 0.02, 0.98  # between these quantiles no point is a stray
_SLICES = 8  # across the core
_THINNEST_SLICE = 1 / 2000  # of all points; the model ends at a slice with fewer
_SAMPLED = 1 << 16


def are_not_strays(points: Array) -> Mask:
    """Along each axis, the model goes on from its core for as long as it has some substance."""
    if not len(points):
        return np.zeros(0, np.bool_)
    sample = points[:: len(points) // _SAMPLED + 1].astype(np.float64)
    low, high = np.quantile(sample, _CORE, axis=0, method="nearest")
    width = (high - low).max() / _SLICES
    kept = np.ones(len(points), np.bool_)
    for axis in range(3 if width else 0):
        for sign, edge in (1, high[axis]), (-1, low[axis]):
            beyond = sign * (sample[:, axis] - edge) / width
            counts = np.bincount(beyond[(beyond > 0) & (beyond < _SAMPLED)].astype(np.intp))
            is_thin = np.append(counts, 0) <= len(sample) * _THINNEST_SLICE
            kept &= sign * (points[:, axis] - edge) <= width * (is_thin.argmax() + 1)
    return kept


def coarse_shape(blocks: Blocks, most: int) -> Primitives:
    """Of a linked model, about `most` primitives. Of any other, all."""
    if isinstance(blocks, PagedBlocks):
        shape = _coarse_cut(blocks, most)
    else:
        shape = Primitives.join(list(blocks.each(lambda spheres: spheres[:, 3] >= 0)))
    if blocks.kind not in (DOTS, SPLATS):
        return shape
    shape = shape.only(are_not_strays(shape.corners[:, 0]))
    return shape._replace(radii=np.minimum(shape.radii, 3 * np.median(shape.radii)))


def _coarse_cut(blocks: PagedBlocks, most: int) -> Primitives:
    """The roots and the pages that mend most, thinned where the roots alone are too many."""
    geometry, index = blocks.geometry, blocks.geometry.index
    order = np.argsort(-index["error"], kind="stable")
    added = index["meshlets"].astype(np.intp) - index["made"]
    fitting = np.searchsorted(np.cumsum(added[order]) * MAX_TRIANGLES, most, "right")
    numbers = np.sort(order[: max(int(fitting), len(geometry.roots))])
    pages = {number: geometry.read(number) for number in numbers.tolist()}
    cut = cut_of(geometry, numbers, [Tables(it.groups, it.meshlets) for it in pages.values()])
    finest = cut.arrays["meshlets"]["source"] == NONE
    places, owners = cut.arrays["places"]["meshlet"][finest], cut.pages[cut.owners[finest]]
    parts = [blocks.decode(pages[it], places[owners == it]) for it in np.unique(owners).tolist()]
    shape = Primitives.join(parts)
    step = len(shape.corners) // (2 * most) + 1
    if blocks.kind in (DOTS, SPLATS):
        return shape._replace(radii=shape.radii * np.sqrt(step)).only(slice(None, None, step))
    sizes = np.ptp(shape.corners, axis=1).sum(axis=1)
    return shape.only(np.argsort(-sizes)[: 4 * most])
