"""Smooth normals for the coarse levels of a flat-shaded mesh.

A scan's facets are too small to see. Those of its coarse levels are not, unless shaded smooth.
"""

import numpy as np

from ..meshlets.clusters import CHUNK
from ..model import Floats, Mask, Words
from ..workers import check_cancelled, parallel_slices

_CREASE = 0.93  # the mean of the normals about a vertex is shorter than this on an edge
_OPPOSED = 0.3  # cosine, beyond which a vertex's normal says nothing of a coarse triangle
_PLANAR = 0.9999
_WORTH_STORING = 0.1  # of the coarse triangles


def mean_normals(points: Floats, fine: Words) -> Floats:
    """For each point, that of the triangles about it, or zeros if it lies on a crease."""
    faces = np.concatenate(parallel_slices(lambda p: _faces(points, fine[p]), len(fine), CHUNK))
    sums = np.zeros((len(points), 3), np.float32)
    for corner in fine.T.astype(np.intp, order="C"):
        check_cancelled()
        for axis in range(3):
            sums[:, axis] += np.bincount(corner, faces[:, axis], len(points))
    lengths = np.linalg.norm(sums, axis=1)
    rounded = lengths > _CREASE * np.bincount(fine.ravel(), minlength=len(points))
    normals: Floats = sums * (rounded / (lengths + 1e-20))[:, None]
    return normals


def smoothing(points: Floats, normals: Floats, coarse: Words) -> tuple[Mask, bool]:
    """The coarse triangles that should use their points' normals, and whether many would differ."""

    def agreement(part: slice) -> Floats:
        corners = normals.take(coarse[part].T, axis=0)
        cosines: Floats = np.einsum("ctx,tx->ct", corners, _faces(points, coarse[part])).min(axis=0)
        return cosines

    cosines = np.concatenate(parallel_slices(agreement, max(len(coarse), 1), CHUNK))
    curved = np.count_nonzero((cosines > _OPPOSED) & (cosines < _PLANAR))
    return cosines > _OPPOSED, bool(curved > _WORTH_STORING * len(coarse))


def _faces(points: Floats, triangles: Words) -> Floats:
    a, b, c = points.take(triangles.T, axis=0).astype(np.float64)
    normals = np.cross(b - a, c - a)
    lengths = np.sqrt(np.einsum("tx,tx->t", normals, normals))
    unit: Floats = (normals / (lengths[:, None] + 1e-300)).astype(np.float32)
    return unit
