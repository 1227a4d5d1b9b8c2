"""One pose as a plain Mesh, for a hierarchy, which is built on the host."""

from dataclasses import fields

import numpy as np
from numpy.typing import NDArray

from ..model import Attribute, Mesh, Words
from ..quads import are_folded
from .fans import corner_fans, next_corners
from .model import DeformingMesh


def frozen(mesh: DeformingMesh) -> Mesh:
    """With the triangles and normals that the device would give it."""
    values = {field.name: getattr(mesh, field.name) for field in fields(Mesh)}
    corners = _split_quads(mesh)
    values["triangles"] = mesh.faces.corner_vertices[corners]
    values["corners"] = None if mesh.corners is None else corners
    if mesh.derives_normals:
        values["normals"], values["derives_normals"] = _smooth_normals(mesh), False
    return Mesh(**values)


def _split_quads(mesh: DeformingMesh) -> Words:
    corners, halves = mesh.faces.triangle_corners.copy(), 2 * mesh.faces.quad_count
    folded = are_folded(mesh.positions, mesh.triangles[:halves].reshape(-1, 6)[:, [0, 1, 2, 5]])
    quads = corners[:halves].reshape(-1, 6)
    quads[folded] = quads[folded][:, [0, 1, 5, 1, 4, 5]]
    return corners


def _smooth_normals(mesh: DeformingMesh) -> Attribute:
    starts, following, fans = mesh.faces.starts, next_corners(mesh.faces), corner_fans(mesh)
    points, sizes = mesh.positions.take(mesh.faces.corner_vertices, axis=0), np.diff(starts)
    points -= points.take(starts[:-1], axis=0).repeat(sizes, axis=0)
    ahead = points.take(following, axis=0)
    normals = _unit(np.add.reduceat(np.cross(points, ahead), starts[:-1]))
    normals[~normals.any(axis=1), 2] = 1
    edges = _unit(ahead - points)
    angles = np.empty(len(points), np.float32)
    angles[following] = np.arccos(-(edges * edges.take(following, 0)).sum(axis=1).clip(-1, 1))
    count = 0 if mesh.creases else len(mesh.positions)
    sums = [np.bincount(fans, axis.repeat(sizes) * angles, count) for axis in normals.T]
    of_fans = _unit(np.column_stack(sums).astype(np.float32))
    return Attribute("CORNER", of_fans[fans]) if mesh.creases else Attribute("POINT", of_fans)


def _unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    units: NDArray[np.float32] = vectors / np.where(lengths > 0, lengths, np.float32(1))
    return units
