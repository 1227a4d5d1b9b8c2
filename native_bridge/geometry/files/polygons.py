"""Cuts polygons into triangles that cover them, concave ones too."""

from collections.abc import Callable

import mapbox_earcut
import numpy as np

from ..model import Array, Indices
from ..workers import check_cancelled


def triangulate(lengths: Indices, corner_positions: Callable[[], Array]) -> Indices:
    """(triangles, 3) numbers of corners, polygon by polygon. One of n corners gets n - 2."""
    if (lengths == 3).all():
        return np.arange(3 * len(lengths)).reshape(-1, 3)
    starts, counts = lengths.cumsum() - lengths, np.maximum(lengths - 2, 0)
    first_triangles = counts.cumsum() - counts
    firsts = starts.repeat(counts)
    seconds = firsts + 1 + np.arange(len(firsts)) - first_triangles.repeat(counts)
    triangles = np.column_stack([firsts, seconds, seconds + 1])
    if not len(triangles):
        return triangles

    # A fan about the first corner is right unless one of its triangles faces the other way.
    positions = corner_positions()
    with np.errstate(all="ignore"):
        a, b, c = positions.take(triangles.T, axis=0)
        areas = np.cross(b - a, c - a)
        owners = np.arange(len(lengths)).repeat(counts)
        normals = np.column_stack([np.bincount(owners, it, len(lengths)) for it in areas.T])
        facing = np.einsum("ij,ij->i", areas, normals.take(owners, axis=0))
    folded = np.unique(owners[(facing < 0) & np.isfinite(facing)])

    quads = folded[lengths[folded] == 4]  # which have only one other diagonal
    for number, corners in enumerate([(0, 1, 3), (1, 2, 3)]):
        triangles[first_triangles[quads] + number] = starts[quads, None] + corners
    for polygon in folded[lengths[folded] > 4].tolist():
        check_cancelled()
        start, own = starts[polygon], triangles[first_triangles[polygon] :][: counts[polygon]]
        ears = _ears(positions[start : start + lengths[polygon]], normals[polygon])[: len(own)]
        own[:] = start  # corners in a line make fewer, and the rest then have no area
        own[: len(ears)] += ears
    return triangles


def _ears(corners: Array, normal: Array) -> Indices:
    """In the polygon's own winding."""
    axis = int(np.abs(normal).argmax())
    flat = np.ascontiguousarray(corners[:, [(axis + 1) % 3, (axis + 2) % 3]], np.float64)
    ends = np.array([len(flat)], np.uint32)
    ears: Indices = mapbox_earcut.triangulate_float64(flat, ends).reshape(-1, 3)
    return ears if normal[axis] > 0 else ears[:, ::-1]  # the library's are anticlockwise
