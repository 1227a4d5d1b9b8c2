"""A deforming mesh as it arrives, and what the device needs to pose it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..checks import MAX_COORDINATE
from ..model import Array, Floats, Geometry, Mask, Mesh, Origin, Records, Words

_ROW = 1024  # points; NumPy reduces long rows many times faster than rows of three


class Faces(NamedTuple):
    """Polygons, and the triangles that they are split into."""

    corner_vertices: Words
    starts: Words  # each face's first corner, and one past the last
    # (n, 3) corners. Quads come first, each as (0, 1, 2) and (0, 2, 3), and a pose may turn them.
    triangle_corners: Words
    triangle_vertices: Words
    triangle_faces: Words
    quad_count: int


class Creases(NamedTuple):
    """Where smooth shading stops."""

    corner_edges: Words  # from each corner to the next
    sharp_edges: Mask | None
    sharp_faces: Mask | None


@dataclass(frozen=True, eq=False, kw_only=True)
class DeformingMesh(Mesh):
    """One pose. Unlike a Mesh it must be valid: see `bounding_sphere`."""

    faces: Faces
    rest_positions: Floats  # these cut the meshlets, so that no pose does
    sphere: Floats  # holds `positions`
    creases: Creases | None = None


@dataclass(frozen=True, eq=False)
class Rig:
    """The meshlets that all poses of a mesh share. Their bounds are those of the rest pose."""

    header: Records
    arrays: dict[str, Array]
    origin: Origin
    quad_meshlets: int  # the first, in which each two triangles are a quad


@dataclass(frozen=True, eq=False, kw_only=True)
class Pose(Geometry):
    """Its positions and its header's spheres are true. The device completes the other arrays.

    Derived normals stand in the shading stream as the numbers of their fans: see fans.py.
    """

    rig: Rig
    mesh: DeformingMesh
    normal_sources: dict[str, Words]  # by their names in posing.glsl; empty unless it derives them
    shading_rows: int

    def own_positions(self, of_source: Floats) -> Floats:
        return of_source


def bounding_sphere(positions: Floats) -> Floats | None:
    """Around their box. None if any is NaN or too large, which only a plain Mesh may be."""
    whole = len(positions) // _ROW * _ROW
    rows, ends = positions[:whole].reshape(-1, 3 * _ROW), [positions[whole:]]
    if whole:
        ends += rows.min(axis=0).reshape(-1, 3), rows.max(axis=0).reshape(-1, 3)
    points = np.concatenate(ends).T.copy()
    low, high = points.min(axis=1), points.max(axis=1)
    if not -MAX_COORDINATE < low.min() <= high.max() < MAX_COORDINATE:
        return None
    centre = (low + high) * np.float32(0.5)
    radius = np.linalg.norm(np.maximum(high - centre, centre - low).astype(np.float64))
    return np.append(centre, radius * (1 + 2**-20)).astype(np.float32)
