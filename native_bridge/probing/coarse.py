"""A model's rough shape, without the stray points that scans have."""

import numpy as np

from ..geometry.kinds import SPLATS
from ..geometry.model import DOTS, MAX_TRIANGLES, NONE
from ..geometry.storage.cuts import Tables, cut_of
from ..geometry.strays import are_not_strays
from .blocks import Blocks, PagedBlocks, Primitives


def coarse_shape(blocks: Blocks, most: int) -> Primitives:
    """About `most` primitives. A model that has no pages must be one of points."""
    if isinstance(blocks, PagedBlocks):
        shape = _coarse_cut(blocks, most)
    else:
        step = blocks.count // most + 1
        parts = blocks.each(lambda spheres: spheres[:, 3] >= 0)
        shape = Primitives.join([_thinned(it, step) for it in parts])
    if blocks.kind not in (DOTS, SPLATS) or not len(shape.radii):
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
    if blocks.kind in (DOTS, SPLATS):
        return _thinned(shape, len(shape.corners) // (2 * most) + 1)
    sizes = np.ptp(shape.corners, axis=1).sum(axis=1)
    return shape.only(np.argsort(-sizes)[: 4 * most])


def _thinned(points: Primitives, step: int) -> Primitives:
    """Every `step`th, grown to cover for the others."""
    kept = points.only(np.arange(0, len(points.radii), step))
    return kept._replace(radii=kept.radii * np.sqrt(step))
