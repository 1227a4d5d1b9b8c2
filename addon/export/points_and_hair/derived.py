"""Attributes that Blender does not store: what Point Info and Curves Info give."""

from dataclasses import replace

import numpy as np

from ....native_bridge.geometry.model import UNDEFORMED, Attribute, Curves, PointCloud
from ..arrays import Floats
from ..hashes import hash_pairs, unit_floats
from ..materials.nodes import point_and_hair_nodes as names


def with_derived[S: (PointCloud, Curves)](source: S, wanted: frozenset[str]) -> S:
    attributes = dict(source.attributes)
    with np.errstate(all="ignore"):  # points may be NaN
        for name in sorted(wanted):
            values = (
                _of_curves(source, name) if isinstance(source, Curves) else _of_points(source, name)
            )
            if values is not None:
                rows = np.ascontiguousarray(values.reshape(len(values), -1), np.float32)
                attributes[name] = Attribute("POINT", rows)
        source = replace(source, attributes=attributes)
        return _in_own_bounds(source) if UNDEFORMED in wanted else source


def distances_along(positions: Floats, starts: np.ndarray) -> tuple[Floats, Floats]:
    """For each control point: the share of its curve before it, and the curve's length."""
    steps = np.linalg.norm(np.diff(positions, axis=0, prepend=positions[:1]), axis=1)
    firsts, sizes = _firsts(starts), np.diff(starts)
    steps[firsts] = 0
    totals = np.where(steps < 1e18, steps, 0).cumsum(dtype=np.float64)
    before = totals - totals.take(firsts)
    lengths = before.take((starts[1:] - 1).repeat(sizes))
    return (before / lengths.clip(1e-30)).astype(np.float32), lengths.astype(np.float32)


def _firsts(starts: np.ndarray) -> np.ndarray:
    """For each control point, the first of its curve."""
    return starts[:-1].repeat(np.diff(starts))


def _random(count: int) -> Floats:
    return unit_floats(hash_pairs(np.arange(count, dtype=np.uint32), 0))


def _radii(source: PointCloud | Curves) -> Floats:
    return np.broadcast_to(np.float32(source.radii), len(source.positions))


def _of_points(source: PointCloud, name: str) -> Floats | None:
    match name:
        case names.POINT_CENTRE:
            return source.positions
        case names.POINT_RADIUS:
            return _radii(source)
        case names.POINT_RANDOM:
            return _random(len(source.positions))
    return None


def _of_curves(source: Curves, name: str) -> Floats | None:
    positions, starts = source.positions, source.starts
    match name:
        case names.CURVE_RADIUS:
            return _radii(source)
        case names.CURVE_RANDOM:
            return _random(len(starts) - 1).repeat(np.diff(starts))
        case names.CURVE_INTERCEPT | names.CURVE_LENGTH:
            return distances_along(positions, starts)[name == names.CURVE_LENGTH]
        case names.CURVE_TANGENT:
            numbers, lasts = np.arange(len(positions)), (starts[1:] - 1).repeat(np.diff(starts))
            after, before = np.minimum(numbers + 1, lasts), np.maximum(numbers - 1, _firsts(starts))
            tangents: Floats = positions.take(after, axis=0) - positions.take(before, axis=0)
            return tangents
    # A strand has the Generated coordinates of its root.
    return positions.take(_firsts(starts), axis=0) if name == UNDEFORMED else None


def _in_own_bounds[S: (PointCloud, Curves)](source: S) -> S:
    """Generated coordinates run from 0 to 1 over its box."""
    low, high = (bound.reduce(source.positions) for bound in (np.fmin, np.fmax))
    scale: Floats = np.nan_to_num(1 / (high - low), posinf=0)
    offset: Floats = np.nan_to_num(0.5 - scale * (low + high) / 2)
    return replace(source, generated_scale=(*scale.tolist(),), generated_offset=(*offset.tolist(),))
