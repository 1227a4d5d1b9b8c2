"""Which meshes are posed on the device, and the parts of them that no pose changes."""

from typing import Any, NamedTuple

import bpy
import numpy as np

from ....native_bridge.geometry.checks import MAX_MESH_TRIANGLES
from ....native_bridge.geometry.meshlets.batch import BATCHED_TRIANGLES
from ....native_bridge.geometry.model import Mask, MeshContent, Words
from ....native_bridge.geometry.poses.model import Creases, DeformingMesh, Faces, bounding_sphere
from ....native_bridge.geometry.sameness import checksum, same
from ..arrays import Floats, read

# Modifiers that may follow time, and the settings by which others follow an object
_TIMED = {
    "CLOTH", "DYNAMIC_PAINT", "MESH_CACHE", "MESH_SEQUENCE_CACHE", "NODES", "OCEAN", "SOFT_BODY",
    "WAVE",
}  # fmt: skip
_FOLLOWED = "object", "object_from", "origin", "target", "texture_coords_object"
_REST_SAMPLES = 64
_QUAD_HALVES = np.array([0, 1, 2, 0, 2, 3], np.uint32)


class Past(NamedTuple):
    """What is known of a mesh before it is read."""

    content: MeshContent | None = None  # what its object showed last
    final: bool = False
    may_deform: bool = False  # for a final render
    data_edited: bool = False  # its data-block, and not only what modifiers make of it


def may_deform(ob: bpy.types.Object, scene: bpy.types.Scene) -> bool:
    """Whether its vertices may move during an animation. A wrong guess costs only speed."""
    if ob.type != "MESH" or not ob.is_deform_modified(scene, "RENDER"):
        return False
    deforming_parent = ob.parent_type in {"ARMATURE", "LATTICE"}
    return bool(ob.active_shape_key or ob.animation_data or deforming_parent) or any(
        modifier.type in _TIMED or any(getattr(modifier, name, None) for name in _FOLLOWED)
        for modifier in ob.modifiers
    )


def faces_checksum(vertices: Words, face_count: int) -> int:
    return hash((checksum(vertices), len(vertices), face_count))


def read_deformation(
    data: bpy.types.Mesh, owner: bpy.types.Object, positions: Floats, vertices: Words, past: Past
) -> dict[str, Any] | None:
    """The fields that a DeformingMesh adds, but for its normals. None for a mesh to read plainly.

    A final render must not depend on earlier frames, so there the scene alone decides, and the
    rest pose is the undeformed mesh. A viewport takes the first pose that it sees move.
    """
    if not BATCHED_TRIANGLES < len(vertices) - 2 * len(data.polygons) <= MAX_MESH_TRIANGLES:
        return None  # small meshes are built again in batches, which is as quick
    if not (past.may_deform if past.final else _moves(data, owner, positions, vertices, past)):
        return None
    starts = np.append(read(data.polygons, "loop_start", np.uint32), np.uint32(len(vertices)))
    known = past.content.mesh if past.content else None
    if not (
        isinstance(known, DeformingMesh)
        and len(known.positions) == len(positions)
        and same(known.faces[:2], (vertices, starts))
    ):
        known = None
    rest = known.rest_positions if known else positions
    if past.final:
        if known is None or past.data_edited or not _still_rests(data, rest):
            rest = read(data.vertices, "undeformed_co", np.float32, 3)
            if bounding_sphere(rest) is None:
                return None
        if np.array_equal(rest, positions):  # Blender has no undeformed mesh, or nothing has moved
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


def _moves(
    data: bpy.types.Mesh, owner: bpy.types.Object, positions: Floats, vertices: Words, past: Past
) -> bool:
    if owner.type == "MESH" and owner.data.is_editmode:
        return True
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
