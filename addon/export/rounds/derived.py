"""Attributes that Blender does not store: what Point Info and Curves Info give."""

from dataclasses import replace

import numpy as np

from ....native_bridge.geometry.model import UNDEFORMED, Attribute, Rounds
from ..arrays import Floats
from ..hashes import hash_pairs, unit_floats
from ..materials.nodes import round_nodes as names

NO_TRIANGLES = np.zeros((0, 3), np.uint32)


def with_derived(rounds: Rounds, wanted: frozenset[str]) -> Rounds:
    derive = _of_points if rounds.curve_starts is None else _of_curves
    attributes = dict(rounds.attributes)
    with np.errstate(all="ignore"):  # points may be NaN
        for name in sorted(wanted):
            if (values := derive(rounds, name)) is not None:
                rows = np.ascontiguousarray(values.reshape(len(values), -1), np.float32)
                attributes[name] = Attribute("POINT", rows)
        rounds = replace(rounds, attributes=attributes)
        return _in_own_bounds(rounds) if UNDEFORMED in wanted else rounds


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


def _radii(rounds: Rounds) -> Floats:
    return np.broadcast_to(np.float32(rounds.radii), len(rounds.positions))


def _of_points(rounds: Rounds, name: str) -> Floats | None:
    match name:
        case names.POINT_CENTRE:
            return rounds.positions
        case names.POINT_RADIUS:
            return _radii(rounds)
        case names.POINT_RANDOM:
            return _random(len(rounds.positions))
    return None


def _of_curves(rounds: Rounds, name: str) -> Floats | None:
    positions, starts = rounds.positions, rounds.curve_starts
    assert starts is not None
    match name:
        case names.CURVE_RADIUS:
            return _radii(rounds)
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


def _in_own_bounds(rounds: Rounds) -> Rounds:
    """Generated coordinates run from 0 to 1 over its box."""
    low, high = (bound.reduce(rounds.positions) for bound in (np.fmin, np.fmax))
    scale = np.nan_to_num(1 / (high - low), posinf=0)
    offset = np.nan_to_num(0.5 - scale * (low + high) / 2)
    return replace(rounds, generated_scale=(*scale.tolist(),), generated_offset=(*offset.tolist(),))
