"""Tangents by MikkTSpace's rule, on the triangles as they are drawn, as in Cycles.

Blender's `calc_tangents` refuses n-gons, and writes to a mesh that others may be reading.
"""

import numpy as np
from numpy.typing import NDArray

from ....native_bridge.geometry.workers import slices
from ..arrays import Floats

Indices = NDArray[np.uint32]
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def corner_tangents(positions: Floats, normals: Floats, uvs: Floats, corners: Indices) -> Floats:
    """Takes a position, normal and UV for each corner. Gives xyz, and the bitangent's sign."""
    sums = np.zeros((3, len(positions)))
    signs = np.ones(len(positions), np.float32)
    with np.errstate(all="ignore"):
        for block in slices(len(corners), 1 << 14):
            rows = corners[block]
            shares, sign = _shares(*(it.take(rows.T, axis=0) for it in (positions, normals, uvs)))
            signs[rows[sign < 0]] = -1
            for total, share in zip(sums, np.nan_to_num(shares).T, strict=True):
                np.add.at(total, rows.ravel(), share.ravel().astype(np.float64))
        # Corners that are alike in every way share one tangent.
        keys = np.zeros(len(positions), np.uint64)
        for column in (*positions.T, *normals.T, *uvs.T, signs):
            keys = (keys ^ keys >> np.uint64(29) ^ (column + 0).view(np.uint32)) * _MULTIPLIER
        groups = np.unique(keys, return_inverse=True)[1]
        totals = np.stack([np.bincount(groups, total) for total in sums], axis=1)
        tangents = _unit(totals.astype(np.float32)).take(groups, axis=0)
    return np.column_stack([tangents, signs])


def _shares(points: Floats, normals: Floats, uvs: Floats) -> tuple[Floats, Floats]:
    """Each corner's tangent times its angle, and each triangle's sign. Arrays are (3, n, axes)."""
    edges, steps = points[1:] - points[0], uvs[1:] - uvs[0]
    sign = np.sign(steps[0, :, 0] * steps[1, :, 1] - steps[0, :, 1] * steps[1, :, 0])
    along_u = (edges[0] * steps[1, :, 1:] - edges[1] * steps[0, :, 1:]) * sign[:, None]

    def flattened(vectors: Floats) -> Floats:
        return _unit(vectors - normals * _dot(vectors, normals))

    after, before = (flattened(np.roll(points, turn, axis=0) - points) for turn in (-1, 1))
    return flattened(along_u) * np.arccos(_dot(after, before).clip(-1, 1)), sign


def _dot(a: Floats, b: Floats) -> Floats:
    product: Floats = np.einsum("...i,...i", a, b)
    return product[..., None]


def _unit(vectors: Floats) -> Floats:
    return vectors / np.sqrt(_dot(vectors, vectors)).clip(1e-20)
