"""Attributes that Blender does not store, worked out from a mesh's shape."""

import bpy
import numpy as np

from ....native_bridge.geometry.model import Attribute
from ..arrays import Floats, read


def polygon_corners(data: bpy.types.Mesh) -> Attribute | None:
    """Each corner's place in its polygon, plus a half for the last. None if all are triangles.

    A triangle's edge is then the polygon's own if it joins neighbours, or the last and the first.
    """
    count = len(data.loops)
    if count == 3 * len(data.polygons):
        return None
    starts = read(data.polygons, "loop_start", np.uint32).view(np.int32)
    sizes = np.diff(starts, append=count)
    places = (np.arange(count, dtype=np.int32) - starts.repeat(sizes)).astype(np.float32)
    places[starts + sizes - 1] += 0.5
    return Attribute("CORNER", places[:, None])


def pointiness(data: bpy.types.Mesh, positions: Floats) -> Attribute:
    """As in Cycles: 0.5 where flat, and more where convex. Vertices at one place count as one."""
    points, merged = np.unique(positions, axis=0, return_inverse=True)
    count = len(points)
    ends = merged.take(read(data.attributes[".edge_verts"].data, "value", np.int32, 2), mode="clip")
    start, end = np.divmod(np.unique(ends.min(axis=1) * count + ends.max(axis=1)), count)
    start, end = np.append(start, end), np.append(end, start)

    def summed(places: np.ndarray, vectors: Floats) -> Floats:
        return np.stack([np.bincount(places, axis, count) for axis in vectors.T], axis=1)

    normals = _unit(summed(merged, read(data.vertex_normals, "vector", np.float32, 3)))
    away = summed(start, _unit(points[end] - points[start])) / _degrees(start, count)
    own = np.arccos(np.einsum("ij,ij->i", normals, away).clip(-1, 1))[:, None] / np.pi
    blurred = (own + summed(start, own[end])) / (_degrees(start, count) + 1)
    return Attribute("POINT", blurred[merged].astype(np.float32))


def _degrees(starts: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(starts, minlength=count).clip(1)[:, None]


def _unit(vectors: Floats) -> Floats:
    units: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)
    return units
