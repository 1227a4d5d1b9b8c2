"""Which meshes are posed on the device, and the parts of them that no pose changes."""

from typing import Any, NamedTuple

import bpy
import numpy as np

from ....native_bridge.geometry.checks import MAX_MESH_TRIANGLES
from ....native_bridge.geometry.equality import checksum, same
from ....native_bridge.geometry.model import Mask, MeshContent, Words
from ....native_bridge.geometry.poses.model import Creases, DeformingMesh, Faces, bounding_sphere
from ..arrays import Floats, read
from .mesh_edits import MeshState

_REBUILT_TRIANGLES = 2048
_REST_SAMPLES = 64
_QUAD_HALVES = np.array([0, 1, 2, 0, 2, 3], np.uint32)


class Past(NamedTuple):
    """What is known of a mesh before it is read."""

    content: MeshContent | None  # what its object showed last
    then: MeshState | None
    now: MeshState | None  # None for a small mesh

    def unchanged_faces(self, data: bpy.types.Mesh) -> Faces | None:
        """Those of the last pose, if there is no need to read them to know that they stay."""
        then, now, mesh = self.then, self.now, self.content and self.content.mesh
        if not (then and now and now.faces and isinstance(mesh, DeformingMesh)):
            return None
        counts = len(mesh.positions), len(mesh.faces.corner_vertices)
        stay = then.faces is now.faces and counts == (len(data.vertices), len(data.loops))
        return mesh.faces if stay else None


def is_large(data: bpy.types.Mesh) -> bool:
    """Small meshes are built again in batches, which is as quick as posing them."""
    return _REBUILT_TRIANGLES < len(data.loops) - 2 * len(data.polygons) <= MAX_MESH_TRIANGLES


def faces_checksum(vertices: Words, face_count: int) -> int:
    return hash((checksum(vertices), len(vertices), face_count))


def read_deformation(
    data: bpy.types.Mesh, positions: Floats, vertices: Words, past: Past
) -> dict[str, Any] | None:
    """The fields that a DeformingMesh adds, but for its normals. None for a mesh to read plainly.

    A final render must not depend on earlier frames, so there the scene alone decides, and the
    rest pose is the undeformed mesh. A viewport takes the first pose that it sees move.
    """
    now = past.now
    if now is None or not is_large(data):
        return None
    if not (
        now.may_deform if now.final else now.editing or _moves(data, positions, vertices, past)
    ):
        return None
    unchanged = past.unchanged_faces(data)
    starts = unchanged.starts if unchanged else _face_starts(data)
    known = past.content.mesh if past.content else None
    if not (
        isinstance(known, DeformingMesh)
        and len(known.positions) == len(positions)
        and same(known.faces[:2], (vertices, starts))
    ):
        known = None
    rest = known.rest_positions if known else positions
    if now.final:
        edited = past.then is None or past.then.rest is not now.rest
        if known is None or edited or not _still_rests(data, rest):
            rest = read(data.vertices, "undeformed_co", np.float32, 3)
            if bounding_sphere(rest) is None:
                return None
        if same(rest, positions):  # Blender has no undeformed mesh, or nothing has moved
            return None
    sphere = bounding_sphere(positions)
    if sphere is None:
        return None
    faces = _faces(data, vertices, starts, known.faces if known else None)
    return faces and {"faces": faces, "rest_positions": rest, "sphere": sphere}


def read_creases(data: bpy.types.Mesh) -> Creases:
    def flags(name: str, domain: str) -> Mask | None:
        attribute = data.attributes.get(name)
        present = attribute is not None and attribute.domain == domain
        return read(attribute.data, "value", np.bool_) if present else None

    edges = read(data.attributes[".corner_edge"].data, "value", np.int32).view(np.uint32)
    edges = np.minimum(edges, np.uint32(max(len(data.edges) - 1, 0)), out=edges)
    return Creases(edges, flags("sharp_edge", "EDGE"), flags("sharp_face", "FACE"))


def _face_starts(data: bpy.types.Mesh) -> Words:
    return np.append(read(data.polygons, "loop_start", np.uint32), np.uint32(len(data.loops)))


def _moves(data: bpy.types.Mesh, positions: Floats, vertices: Words, past: Past) -> bool:
    if past.content is None or past.content.faces != faces_checksum(vertices, len(data.polygons)):
        return False
    before = past.content.mesh
    return isinstance(before, DeformingMesh) or not same(before.positions, positions)


def _still_rests(data: bpy.types.Mesh, rest: Floats) -> bool:
    """Reading all undeformed positions takes 25 times as long as reading the pose."""
    rows, vertices = range(0, len(rest), len(rest) // _REST_SAMPLES | 1), data.vertices
    return np.array_equal([vertices[row].undeformed_co[:] for row in rows], rest[:: rows.step])


def _faces(
    data: bpy.types.Mesh, vertices: Words, starts: Words, known: Faces | None
) -> Faces | None:
    """None if a face has fewer than three corners. Only Blender can split those of five or more."""
    if known and len(known.triangle_faces) == len(starts) - 1 + known.quad_count:
        return known
    sizes = np.diff(starts.astype(np.int64))
    if starts[0] != 0 or sizes.min() < 3:
        return None
    quads, others = (np.flatnonzero(it).astype(np.uint32) for it in (sizes == 4, sizes != 4))
    owners = others.repeat(sizes[others] - 2)
    if len(owners) == len(others):
        corners = starts[others, None] + _QUAD_HALVES[:3]
    else:
        # Blender lists triangles face by face, so each earlier quad has put two before these.
        rows = np.arange(len(owners)) + 2 * quads.searchsorted(others).repeat(sizes[others] - 2)
        corners = read(data.loop_triangles, "loops", np.uint32, 3).take(rows, axis=0)
    if known and np.array_equal(known.triangle_corners[2 * len(quads) :], corners):
        return known
    corners = np.concatenate([(starts[quads, None] + _QUAD_HALVES).reshape(-1, 3), corners])
    owners = np.concatenate([quads.repeat(2), owners])
    return Faces(vertices, starts, corners, vertices[corners], owners, len(quads))
