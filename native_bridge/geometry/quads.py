"""Splitting quads on the host, by Blender's rule. The device's is isFolded."""

import numpy as np

from .model import Floats, Mask, Mesh, QuadMesh, Words
from .workers import STEP_SCALE, parallel_slices

_HALVES = np.array([0, 1, 2, 0, 2, 3], np.uint32)
_TURN = np.array([0, 0, 1, 1, 0, 0], np.uint32)  # makes them (0, 1, 3) and (1, 2, 3)


def are_folded(positions: Floats, quads: Words) -> Mask:
    """Whether the halves at either side of the diagonal from the first corner face apart."""
    a, b, c, d = positions.take(quads.T, axis=0, mode="clip")
    with np.errstate(all="ignore"):
        b, c, d = ((corner - a).T for corner in (b, c, d))
        x, y, z = (
            (b[u] * c[v] - b[v] * c[u]) * (d[u] * c[v] - d[v] * c[u])
            for u, v in ((1, 2), (2, 0), (0, 1))
        )
        folded: Mask = x + y + z > 0
    return folded


def triangulated(mesh: QuadMesh) -> Mesh:
    count = len(mesh.quads)
    triangles = np.empty((count, 6), np.uint32)
    has_corners = any(
        it and it.domain == "CORNER" for it in (mesh.normals, *mesh.attributes.values())
    )
    corners = np.empty((count * has_corners, 6), np.uint32)

    def split(part: slice) -> None:
        quads = mesh.quads[part]
        folded = np.flatnonzero(are_folded(mesh.positions, quads) if len(mesh.positions) else [])
        quads.take(_HALVES, axis=1, out=triangles[part], mode="clip")
        triangles[part][folded] = quads[folded][:, _HALVES + _TURN]
        if has_corners:
            firsts = 4 * np.arange(part.start, part.start + len(quads), dtype=np.uint32)
            corners[part] = firsts[:, None] + _HALVES
            corners[part][folded] += _TURN

    parallel_slices(split, count, STEP_SCALE << 14)
    return Mesh(
        mesh.positions,
        triangles.reshape(-1, 3),
        corners.reshape(-1, 3) if has_corners else None,
        None if mesh.slots is None else mesh.slots.repeat(2),
        flat=None if mesh.flat is None else mesh.flat.repeat(2),
        normals=mesh.normals,
        derives_normals=mesh.derives_normals,
        attributes=mesh.attributes,
        generated_scale=mesh.generated_scale,
        generated_offset=mesh.generated_offset,
    )
