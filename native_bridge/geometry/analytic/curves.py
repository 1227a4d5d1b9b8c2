"""Curves as meshlets of segments. Each level keeps a quarter of the curves, four times as wide.

That is stochastic pruning (Cook, Halstead, Planck and Ryu, 2007).
"""

from functools import partial

import numpy as np

from ...layout import constant
from .. import bulk
from ..checks import MAX_COORDINATE
from ..meshlets.attributes import finite
from ..meshlets.bounds import ROUNDING
from ..model import (
    CURVES,
    MAX_TRIANGLES,
    Array,
    Curves,
    Floats,
    Geometry,
    Indices,
    Mask,
    Words,
    no_geometry,
)
from ..on_device.order import spatial_order
from ..workers import STEP_SCALE, parallel_slices
from .levels import Run, assemble, check_size, directory

_FAN = 4
_GROUP = _FAN * MAX_TRIANGLES
_STEP = STEP_SCALE << 15  # segments that one core packs at a time
_STARTS, _ENDS = np.uint32(constant("STARTS_CURVE")), np.uint32(constant("ENDS_CURVE"))
_STRAIGHT = np.uint32(constant("IS_STRAIGHT"))
_FIRST_POINT = _STRAIGHT - np.uint32(1)


def build_curves(curves: Curves) -> Geometry:
    check_size(curves)
    points, valid = _control_points(curves)
    # Whether a segment leads up to each point. A point that is not valid breaks its curve in two.
    joins = np.zeros(len(points) + 1, np.bool_)
    np.logical_and(valid[:-1], valid[1:], out=joins[1:-1])
    joins[curves.starts] = False

    def list_segments(part: slice) -> tuple[Words, Floats]:
        firsts = np.flatnonzero(joins[1:][part]) + part.start
        ends = _STARTS * ~joins.take(firsts) | _ENDS * ~joins.take(firsts + 2)
        if curves.straight is not None:
            ends |= _STRAIGHT * curves.straight.take(firsts)
        middles = 0.5 * (points.take(firsts, axis=0) + points.take(firsts + 1, axis=0))
        return firsts.astype(np.uint32) | ends, middles[:, :3]

    if not joins.any():
        return no_geometry()
    listed = zip(*parallel_slices(list_segments, len(points), 2 * _STEP), strict=True)
    unsorted, middles = (bulk.concatenate(parts) for parts in listed)
    segments = bulk.gather(unsorted, spatial_order(middles))
    numbers = np.arange(len(curves.starts) - 1, dtype=np.uint32)
    ranks = (numbers * np.uint32(0x9E3779B1)).repeat(np.diff(curves.starts))

    levels: list[list[Run]] = []
    topology: list[Words] = []
    while not levels or levels[-1][0].members > MAX_TRIANGLES:
        pack = partial(_pack_run, points, ranks, segments, _FAN ** len(levels))
        runs, words, kept = zip(*parallel_slices(pack, len(segments), _STEP), strict=True)
        levels.append(list(runs))
        topology += words
        segments = np.concatenate(kept)
    lost = len(valid) - np.count_nonzero(valid)
    problem = f"{lost:,} of its control points with NaN or infinite positions or radii left out"
    arrays: dict[str, Array] = {
        "positions": points,
        "topology": bulk.concatenate(topology),
        "shading": _shading_stream(curves),
    }
    return assemble(curves, CURVES, levels, _FAN, arrays, (problem,)[:lost])


def _control_points(curves: Curves) -> tuple[Floats, Mask]:
    """Each with its radius, and whether it is valid."""
    count = len(curves.positions)
    points, valid = np.empty((count, 4), np.float32), np.ones(count, np.bool_)
    radii = np.broadcast_to(np.float32(curves.radii), count)

    def fill(part: slice) -> None:
        own = points[part]
        own[:, :3], own[:, 3] = curves.positions[part], np.maximum(radii[part], 0)
        if not -MAX_COORDINATE < own.min() <= own.max() < MAX_COORDINATE:
            valid[part] = (np.abs(own) < MAX_COORDINATE).all(axis=1)
            own[~valid[part]] = 0

    parallel_slices(fill, count, 2 * _STEP)
    return points, valid


def _shading_stream(curves: Curves) -> Words:
    tables = [finite(it.values) for it in dict.fromkeys(curves.attributes.values())]
    starts = np.cumsum([3 * len(curves.attributes), *(it.size for it in tables)]).tolist()
    names = directory(curves, starts, [it.shape[1] for it in tables])
    return bulk.concatenate([names, *(it.reshape(-1).view(np.uint32) for it in tables)])


def _filled_up(segments: Words) -> Words:
    """Fills the last meshlet with repeats of its own members."""
    if not (members := len(segments) % MAX_TRIANGLES):
        return segments
    return np.append(segments, np.resize(segments[-members:], MAX_TRIANGLES - members))


def _spheres_around(low: Floats, high: Floats, margins: Floats) -> Floats:
    """For boxes whose corners are (3, n)."""
    centres = (low + high) * np.float32(0.5)
    reach = np.linalg.norm(np.maximum(high - centres, centres - low), axis=0)
    return np.vstack([centres, (reach + margins) * ROUNDING]).T


def _pack_run(
    points: Floats, ranks: Words, segments: Words, widening: int, part: slice
) -> tuple[Run, Words, Words]:
    """Some meshlets, their topology, and those of their segments that the next level keeps."""
    own = segments[part]
    filled = _filled_up(own)
    firsts = (filled & _FIRST_POINT).astype(np.intp)
    neighbours = firsts - (filled & _STARTS == 0), firsts + 1 + (filled & _ENDS == 0)
    start, end, before, after = (points.take(it, 0) for it in (firsts, firsts + 1, *neighbours))
    # A segment lies within its Bezier control points.
    hull = start, end, start + (end - before) / 6, end - (after - start) / 6
    low, high = (
        bound.reduce(np.ascontiguousarray(bound.reduce(hull).T).reshape(4, -1, MAX_TRIANGLES), 2)
        for bound in (np.minimum, np.maximum)
    )
    radii = high[3] * np.float32(widening)
    spheres = _spheres_around(low[:3], high[:3], radii)
    words = np.empty((len(spheres), 1 + MAX_TRIANGLES), np.uint32)
    words[:, 0] = np.float32(widening).view(np.uint32)
    words[:, 1:] = filled.reshape(-1, MAX_TRIANGLES)

    kept, curve_counts = _prune(ranks.take(firsts[: len(own)]))
    # What is left must be thin, and close enough together to stand for the rest.
    groups = np.arange(0, len(spheres), _FAN)
    sides = np.maximum.reduceat(high[:3], groups, 1) - np.minimum.reduceat(low[:3], groups, 1)
    gaps = sides.max(axis=0) / np.sqrt(curve_counts)
    errors = np.maximum(2 * _FAN * np.maximum.reduceat(radii, groups), gaps).astype(np.float32)
    sizes = np.full(len(words), words.shape[1])
    return Run(len(own), spheres, sizes, errors), words.ravel(), own.take(kept)


def _prune(ranks: Words) -> tuple[Words, Indices]:
    """The segments of lowest rank in each group, and to how many curves they belong."""
    keys = np.full(-(-len(ranks) // _GROUP) * _GROUP, ~np.uint64(0))
    keys[: len(ranks)] = ranks.astype(np.uint64) << 32 | np.arange(len(ranks), dtype=np.uint64)
    lowest = np.sort(keys.reshape(-1, _GROUP))[:, :MAX_TRIANGLES]
    kept = np.sort(lowest.ravel()[: -(-len(ranks) // _FAN)].astype(np.uint32))
    return kept, 1 + np.count_nonzero(np.diff(lowest >> 32), axis=1)
