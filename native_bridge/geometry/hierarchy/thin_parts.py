"""Gives back the area that simplification takes from leaves, blades and twigs."""

import math
from typing import NamedTuple

import numpy as np

from ..model import Array, Floats, Indices, Mask, Words

# Sharpness is how far the faces about a vertex are from closing into a flat disc: 0 inside a plane,
# 0.4 on an eight-sided tube, 0.6 on a straight border and 1 at the corner of a lone triangle.
_SHARP = 0.4
_SHARP_SHARE = 0.3  # of a group's free vertices, below which lost area is only smoothed-out bumps
_MOVES = 0.15
_NOTICEABLE = 0.002  # of the area
_FEW_TRIANGLES = 256  # any closed shape shrinks from here on
_FOLDED = 0.2  # what is left of the normals about a vertex when they are summed


class Moves(NamedTuple):
    offsets: Floats  # for each vertex
    error: float  # that the simplifier cannot see


class _AreaGradients(NamedTuple):
    """How area changes as vertices move."""

    corners: Floats
    gradients: Floats  # at each vertex
    limits: Floats  # the largest length that a vertex's triangles could give its gradient

    @classmethod
    def of(cls, positions: Floats, triangles: Words) -> "_AreaGradients":
        corners, count = _corners(positions, triangles), len(positions)
        opposite = corners[:, [2, 0, 1]] - corners[:, [1, 2, 0]]
        normals = _normals(corners)
        gradients = _cross((normals / (_length(normals) + 1e-20))[:, None], opposite)
        sums = np.stack([_at_vertices(axis, triangles, count) for axis in gradients])
        return cls(corners, sums, _at_vertices(_length(opposite), triangles, count))


def areas(positions: Floats, triangles: Words) -> Floats:
    return _length(_normals(_corners(positions, triangles)))


def keep_area(positions: Floats, before: Words, after: Words, locked: Mask) -> Moves:
    """Moves free borders and ridges outward until `after` has the area of `before`.

    Like every function here, it wants positions of about unit size.
    """
    normals = _normals(_corners(positions, before))
    wanted = float(_length(normals).sum())
    lost = wanted - float(areas(positions, after).sum())
    if lost <= _NOTICEABLE * wanted:
        return Moves(np.zeros_like(positions), 0.0)
    found = _AreaGradients.of(positions, after)
    gradients, limits = found.gradients, found.limits
    free = (limits > 0) & ~locked
    sharp = np.count_nonzero(free & (_length(gradients) > _SHARP * limits))
    is_root = len(after) <= _FEW_TRIANGLES and not locked.any()
    if is_root or sharp > _SHARP_SHARE * np.count_nonzero(free):
        return _widen(found, after, free, np.zeros(len(free), np.intp), np.array([lost]))
    return Moves(np.zeros_like(positions), _fold_error(normals, before, limits == 0, lost))


def widen(positions: Floats, triangles: Words, free: Mask, parts: Indices, gains: Array) -> Moves:
    """Gives each part its gain in area. Vertices follow the gradient, so a blade gets no longer."""
    return _widen(_AreaGradients.of(positions, triangles), triangles, free, parts, gains)


def _widen(
    found: _AreaGradients, triangles: Words, free: Mask, parts: Indices, gains: Array
) -> Moves:
    corners, gradients, limits = found
    lengths = _length(gradients)
    moving = free & (lengths > _MOVES * limits)
    directions: Array = gradients * (moving / (np.maximum(lengths, _SHARP * limits) + 1e-30))

    # Area is close to quadratic in the distance: its slope and one sample give the curve.
    slopes = np.bincount(parts, (gradients * directions).sum(axis=0), len(gains)) + 1e-30
    trials = np.minimum(gains / slopes, 1)
    tried = corners + _corners((directions * trials.astype(np.float32)[parts]).T, triangles)
    growth = _length(_normals(tried)) - _length(_normals(corners))
    beyond = np.bincount(parts.take(triangles[:, 0]), growth, len(gains)) - slopes * trials
    bends = np.maximum(beyond, 0) / (trials**2 + 1e-30)
    distances = np.minimum(2 * gains / (slopes + np.sqrt(slopes**2 + 4 * bends * gains)), 2)[parts]
    offsets = (directions * distances).T.astype(np.float32)
    return Moves(offsets, float(distances.max(initial=0, where=moving)))


def _fold_error(normals: Floats, triangles: Words, removed: Mask, lost: float) -> float:
    """Two faces back to back have no border, so the simplifier thinks it free to shrink them."""
    sums = [_at_vertices(np.tile(axis, 3), triangles, len(removed)) for axis in normals]
    areas = _at_vertices(np.tile(_length(normals), 3), triangles, len(removed))
    folds = removed & (_length(np.stack(sums)) < _FOLDED * areas)
    return math.sqrt(min(lost, float(areas[folds].sum())) / max(int(folds.sum()), 1) / 4)


def _corners(positions: Floats, triangles: Words) -> Floats:
    """Indexed by axis, corner and triangle."""
    return np.ascontiguousarray(positions.T).take(triangles.T, axis=1)


def _cross(u: Floats, v: Floats) -> Floats:
    return np.stack([u[y] * v[z] - u[z] * v[y] for y, z in ((1, 2), (2, 0), (0, 1))])


def _length(vectors: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("i...,i...->...", vectors, vectors))
    return lengths


def _normals(corners: Floats) -> Floats:
    """Here every area is doubled, as a normal's length is."""
    return _cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def _at_vertices(values: Floats, triangles: Words, count: int) -> Floats:
    return np.bincount(triangles.T.ravel(), values.ravel(), count).astype(np.float32)
