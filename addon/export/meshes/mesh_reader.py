"""One evaluated mesh as arrays, with no more than its materials need."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypedDict

import bmesh
import bpy
import numpy as np
from numpy.typing import NDArray

from ....native_bridge.geometry import bulk
from ....native_bridge.geometry.checks import may_be_split
from ....native_bridge.geometry.colors import linear_floats, with_float_colors
from ....native_bridge.geometry.model import (
    DEFAULT_COLOR,
    DEFAULT_UV,
    UNDEFORMED,
    Attribute,
    Mesh,
    MeshContent,
    QuadMesh,
)
from ....native_bridge.geometry.poses.model import DeformingMesh, Faces
from ....native_bridge.geometry.workers import parallel_slices
from ....native_bridge.scene.solid import ACTIVE_COLOR, POINTINESS, POLYGON_CORNER
from ..arrays import MANY, Floats, read, read_packed, read_stored
from ..materials.nodes.input_nodes import RANDOM_PER_ISLAND
from ..materials.palette import Needs
from .deformation import Past, faces_checksum, read_creases, read_deformation
from .derived import pointiness, polygon_corners
from .islands import random_per_island
from .tangents import corner_tangents

_QUAD_STARTS = np.arange(0, 4 * MANY, 4, dtype=np.uint32).tobytes()


class InvalidMeshError(Exception):
    """The mesh cannot be read. The message follows its object's name in a warning."""


def read_mesh(
    data: bpy.types.Mesh, owner: bpy.types.Object, needs: Needs, slot_count: int, past: Past
) -> MeshContent:
    """`data` must have faces. `owner` is the evaluated object that it came from."""
    if data.is_editmode:
        with _plain_copy(data, owner) as copy:
            return read_mesh(copy, owner, needs, slot_count, past)
    stored, face_count = data.attributes, len(data.polygons)
    positions = read_packed(stored["position"].data, "vector", np.float32, 3)
    unchanged = past.unchanged_faces(data)
    vertices = unchanged.corner_vertices if unchanged else _corner_vertices(stored, len(positions))
    deformation = None
    if not needs.displacements:  # which move the vertices again, on the host
        deformation = read_deformation(data, positions, vertices, past)
    faces: Faces | None = deformation["faces"] if deformation else None
    uv_map = _default_uv(data) if needs.tangents else None
    # The device takes triangles and quads as they are stored. The host needs more for its own work.
    is_for_device = not (faces or uv_map or needs.displacements)
    is_triangles = len(vertices) == 3 * face_count
    is_quads = is_for_device and len(vertices) == 4 * face_count and _has_only_quads(data)
    corners = None
    if faces:
        corners, triangles = faces.triangle_corners, faces.triangle_vertices
    elif is_triangles or is_quads:
        triangles = vertices.reshape(face_count, -1)
    else:
        corners = read(data.loop_triangles, "loops", np.uint32, 3)
        triangles = bulk.gather(vertices, corners)

    domain, is_custom = _normals_domain(data), data.has_custom_normals
    # The device follows Blender's rule for plain normals. Tangents need theirs on the host.
    if faces:
        derives = bool(domain) and not (is_custom or uv_map)
    else:
        derives = domain == "POINT" and is_for_device and corners is None and not is_custom
        derives = derives and not may_be_split(len(positions), len(vertices) - 2 * face_count)
    fields: dict[str, Any] = {"derives_normals": derives}
    if domain and not derives:
        fields["normals"] = _normals(data, domain)
    owners = faces.triangle_faces if faces else None
    if slot_count > 1 and (slots := _of_faces(data, "material_index", np.int32)) is not None:
        # Blender draws an index past the last slot with the last one.
        slots = slots.clip(0, slot_count - 1, out=slots).view(np.uint32)
        fields["slots"] = _of_triangles(data, slots, len(triangles), owners)
    # Only custom normals on corners override a flat face, as in Cycles.
    is_mixed = domain and (domain == "CORNER") != is_custom
    if is_mixed and (flat := _of_faces(data, "sharp_face", np.bool_)) is not None:
        fields["flat"] = _of_triangles(data, flat, len(triangles), owners)
    if needs.attributes:
        fields["attributes"] = _attributes(data, owner, needs.attributes, positions)
        fields |= texture_space(data) if UNDEFORMED in needs.attributes else {}
    checksum = faces_checksum(vertices, face_count)
    if is_quads:
        return MeshContent(QuadMesh(positions, triangles, **fields), checksum)

    attributes = fields.get("attributes", {}).values()
    if not (uv_map or domain == "CORNER" or any(it.domain == "CORNER" for it in attributes)):
        corners = None
    elif corners is None and not is_for_device:
        corners = np.arange(len(vertices), dtype=np.uint32).reshape(-1, 3)
    if uv_map and corners is not None:
        corner_normals = read(data.corner_normals, "vector", np.float32, 3)
        uvs = read(stored[uv_map].data, "vector", np.float32, 2)
        split = read(data.loop_triangles, "loops", np.uint32, 3) if faces else corners
        values = corner_tangents(positions.take(vertices, axis=0), corner_normals, uvs, split)
        fields["tangents"] = Attribute("CORNER", values)
    if deformation:
        creases = read_creases(data) if derives and domain == "CORNER" else None
        mesh: Mesh = DeformingMesh(
            positions, triangles, corners, **fields, **deformation, creases=creases
        )
    else:
        mesh = Mesh(positions, triangles, corners, **fields)
    return MeshContent(mesh if is_for_device else with_float_colors(mesh), checksum)


def _corner_vertices(stored: Any, vertex_count: int) -> NDArray[np.uint32]:
    vertices = read_packed(stored[".corner_vert"].data, "value", np.int32).view(np.uint32)
    if bulk.greatest(vertices) >= vertex_count:  # Blender would read out of bounds
        raise InvalidMeshError("has faces with invalid vertex indices, and is not drawn")
    return vertices


def _has_only_quads(data: bpy.types.Mesh) -> bool:
    starts = read_packed(data.polygons, "loop_start", np.uint32)
    if len(starts) < MANY:
        return _QUAD_STARTS.startswith(starts.data)

    def are_quads(part: slice) -> bool:
        return _QUAD_STARTS.startswith((starts[part] - np.uint32(4 * part.start)).data)

    return all(parallel_slices(are_quads, len(starts), MANY))


def _of_faces[T: (np.int32, np.bool_)](
    data: bpy.types.Mesh, name: str, dtype: type[T]
) -> NDArray[T] | None:
    """None where the face attribute is missing, or nowhere above zero."""
    attribute = data.attributes.get(name)
    if attribute is None or attribute.domain != "FACE":
        return None
    values = read_packed(attribute.data, "value", dtype)
    return values if values.max() > 0 else None


def _of_triangles(
    data: bpy.types.Mesh, values: NDArray[Any], count: int, owners: NDArray[np.uint32] | None
) -> NDArray[Any]:
    """The faces' values for each of so many triangles. `owners` are their faces, if known."""
    if owners is None and len(values) == count:
        return values
    if owners is None:
        owners = read(data.loop_triangle_polygons, "value", np.int32).view(np.uint32)
    return bulk.gather(values, owners)


@contextmanager
def _plain_copy(data: bpy.types.Mesh, owner: bpy.types.Object) -> Iterator[bpy.types.Mesh]:
    """An instance of a mesh that is being edited has attributes, but Python cannot read them."""
    try:
        copy = owner.to_mesh()  # a mesh that is no part of the user's file
    except RuntimeError:
        copy = None
    if copy is None:
        raise InvalidMeshError("instances a mesh in Edit Mode, which is not drawn meanwhile")
    edited = bmesh.new()
    try:
        edited.from_mesh(data)
        edited.to_mesh(copy)
        yield copy
    finally:
        edited.free()
        owner.to_mesh_clear()


def _normals_domain(data: bpy.types.Mesh) -> str | None:
    """None where all faces are flat."""
    domain: str = data.normals_domain
    if domain == "FACE" and data.has_custom_normals and "sharp_face" in data.attributes:
        return "POINT"  # Cycles reads no custom normals of faces, only their means at vertices
    return None if domain == "FACE" else domain


def _normals(data: bpy.types.Mesh, domain: str) -> Attribute:
    if domain == "POINT":
        return Attribute("POINT", read_packed(data.vertex_normals, "vector", np.float32, 3))
    return Attribute("CORNER", read_packed(data.corner_normals, "vector", np.float32, 3))


def _default_uv(data: bpy.types.Mesh) -> str | None:
    return next((layer.name for layer in data.uv_layers if layer.active_render), None)


def _attributes(
    data: bpy.types.Mesh, owner: bpy.types.Object, names: frozenset[str], positions: Floats
) -> dict[str, Attribute]:
    found: dict[str, Attribute] = {}
    by_source: dict[str, Attribute | None] = {}
    for name in sorted(names):
        if name == UNDEFORMED:
            attribute = _undeformed(data, owner, positions)
        elif name == RANDOM_PER_ISLAND:
            attribute = random_per_island(data)
        elif name == POINTINESS:
            attribute = pointiness(data, positions)
        elif name == POLYGON_CORNER:
            attribute = polygon_corners(data)
        else:
            source = name
            if name == DEFAULT_UV:
                source = _default_uv(data) or ""
            elif name == DEFAULT_COLOR:
                source = data.color_attributes.default_color_name
            elif name == ACTIVE_COLOR:
                colors = data.color_attributes
                source = colors.active_color_name or (colors[0].name if colors else "")
            if source not in by_source:
                by_source[source] = _attribute(data, source) or _vertex_group(data, owner, source)
            attribute = by_source[source]
        if attribute:
            found[name] = attribute
    return found


def _attribute(data: bpy.types.Mesh, name: str) -> Attribute | None:
    attribute = data.attributes.get(name)
    values = read_stored(attribute)
    if values is None:
        return None
    if attribute.domain == "FACE":
        starts = read(data.polygons, "loop_start", np.uint32).view(np.int32)
        return Attribute("CORNER", values.repeat(np.diff(starts, append=len(data.loops)), axis=0))
    if attribute.domain == "EDGE":  # each vertex takes the mean of its edges
        count, values = (
            len(data.vertices),
            linear_floats(values) if values.dtype == np.uint8 else values,
        )
        ends = read(data.attributes[".edge_verts"].data, "value", np.int32, 2).ravel()
        sums = [np.bincount(ends, channel.repeat(2), count) for channel in values.T]
        means = np.stack(sums, axis=1) / np.bincount(ends, minlength=count).clip(1)[:, None]
        return Attribute("POINT", means.astype(np.float32))
    return Attribute(attribute.domain, values)


def _vertex_group(data: bpy.types.Mesh, owner: bpy.types.Object, name: str) -> Attribute | None:
    """Python sees the names of groups only on the object, and their weights only one by one."""
    number = owner.vertex_groups.find(name)
    if number < 0 or owner.type != "MESH" or len(owner.data.vertices) != len(data.vertices):
        return None
    weights = np.zeros((len(data.vertices), 1), np.float32)
    for index, vertex in enumerate(data.vertices):
        for member in vertex.groups:
            if member.group == number:
                weights[index] = member.weight
    return Attribute("POINT", weights)


def _undeformed(
    data: bpy.types.Mesh, owner: bpy.types.Object, positions: Floats
) -> Attribute | None:
    if not (owner.modifiers or owner.active_shape_key or data.texture_mesh or owner.parent):
        return None
    values = read(data.vertices, "undeformed_co", np.float32, 3)
    return None if np.array_equal(values, positions) else Attribute("POINT", values)


class TextureSpace(TypedDict, total=False):
    generated_scale: tuple[float, float, float]
    generated_offset: tuple[float, float, float]


def texture_space(data: bpy.types.Mesh) -> TextureSpace:
    with np.errstate(all="ignore"):
        scale = np.nan_to_num(0.5 / np.array(data.texspace_size), posinf=0, neginf=0)
        offset = np.nan_to_num(0.5 - scale * data.texspace_location, posinf=0, neginf=0)
    return {"generated_scale": tuple(scale.tolist()), "generated_offset": tuple(offset.tolist())}
