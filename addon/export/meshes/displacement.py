"""Moves a mesh's vertices as the Displacement outputs of its materials say."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import bpy
import numpy as np

from ....native_bridge import devices
from ....native_bridge.geometry import meshopt
from ....native_bridge.geometry.model import UNDEFORMED, Attribute, Mask, Mesh, Words
from ....native_bridge.materials.displacement import OBJECT_COLOR, UNDISPLACED, Vertex, at_vertices
from ....native_bridge.materials.graph import Value, value, vector
from ....native_bridge.materials.model import Displacement, Material
from ....native_bridge.passes.row_program import Columns, evaluate_rows
from ..arrays import Floats, read


class ObjectInfo(NamedTuple):
    matrix: Any
    pass_index: int
    random: float
    values: Mapping[str, Sequence[float]]  # of instance attributes


def displaced(
    mesh: Mesh, data: bpy.types.Mesh, materials: list[Material], info: ObjectInfo
) -> Mesh:
    """As in Cycles, a vertex moves once, as the first displacing triangle around it says.

    `materials` are those of its slots. Raises LimitError if an expression is too large.
    """
    slots = np.zeros(len(mesh.triangles), np.uint32) if mesh.slots is None else mesh.slots
    moving = np.array([it.displacement is not None for it in materials]).take(slots)
    vertices, corners = _first_corners(mesh, moving)
    slot_of_vertex = slots.take(corners // 3)
    normals = read(data.vertex_normals, "vector", np.float32, 3)
    positions = mesh.positions.copy()
    for slot, material in enumerate(materials):
        rows = np.flatnonzero(slot_of_vertex == slot)
        if material.displacement and len(rows):
            chosen = vertices.take(rows)
            offsets = _offsets(
                material.displacement, mesh, normals, chosen, corners.take(rows), info
            )
            positions[chosen] += np.nan_to_num(offsets, posinf=0, neginf=0)

    attributes, before = dict(mesh.attributes), Attribute("POINT", mesh.positions)
    for name in {UNDEFORMED, UNDISPLACED} & {name for it in materials for name in it.attributes}:
        attributes.setdefault(name, before)
    bumped = np.array([UNDISPLACED in it.attributes for it in materials]).take(slots)
    if bumped.any() and (mesh.normals is None or mesh.flat is not None):
        mesh = _with_corner_normals(mesh, data)
    moved = replace(mesh, positions=positions, attributes=dict(sorted(attributes.items())))
    # A bump starts from the normal that the surface had, and gives all of its slope.
    return replace(moved, normals=_new_normals(moved, moving & ~bumped))


def _first_corners(mesh: Mesh, moving: Mask) -> tuple[Any, Any]:
    """The vertices of these triangles, and where each first comes in the flattened triangles."""
    places = np.flatnonzero(moving.repeat(3))
    first = np.full(len(mesh.positions), mesh.triangles.size)
    np.minimum.at(first, mesh.triangles.take(places), places)
    vertices = np.flatnonzero(first < mesh.triangles.size)
    return vertices, first.take(vertices)


def _offsets(
    displacement: Displacement,
    mesh: Mesh,
    normals: Floats,
    vertices: Any,
    corners: Any,
    info: ObjectInfo,
) -> Floats:
    columns = Columns(len(vertices))

    def given(attribute: Attribute) -> tuple[Value, Value]:
        """Its vector and its alpha, as a shader reads them."""
        on_corners = attribute.domain == "CORNER" and mesh.corners is not None
        rows = mesh.corners.take(corners) if on_corners else vertices  # type: ignore[union-attr]
        lanes = [columns.add(it[:, None]) for it in attribute.values.take(rows, axis=0).T]
        if len(lanes) == 1:
            return lanes[0], value(1.0)
        x, y, z, alpha = (*lanes, *(value(0.0), value(1.0))[len(lanes) - 2 :])
        return vector(x, y, z), alpha

    constants = {name: (value(it), value(it[3])) for name, it in info.values.items()}
    color, alpha = constants.get(OBJECT_COLOR, (value(1.0), value(1.0)))
    matrix = np.array(info.matrix) if displacement.follows_object else np.eye(4)
    vertex = Vertex(
        given(Attribute("POINT", mesh.positions))[0],
        given(Attribute("POINT", normals))[0],
        *(given(mesh.tangents) if mesh.tangents else (value(0.0), value(1.0))),
        {name: given(it) for name, it in mesh.attributes.items()} | constants,
        [value(column) for column in matrix.T.tolist()],
        (value(mesh.generated_scale), value(mesh.generated_offset)),
        (color, vector(alpha, info.pass_index, info.random)),
    )
    return evaluate_rows(devices.shared(), at_vertices(Value(displacement.offset), vertex), columns)


def _with_corner_normals(mesh: Mesh, data: bpy.types.Mesh) -> Mesh:
    corners = (
        read(data.loop_triangles, "loops", np.uint32, 3) if mesh.corners is None else mesh.corners
    )
    normals = Attribute("CORNER", read(data.corner_normals, "vector", np.float32, 3))
    return replace(mesh, corners=corners, normals=normals, flat=None)


def _new_normals(mesh: Mesh, changed: Mask) -> Attribute | None:
    """Those of the changed triangles follow their new shape. Sharp edges stay sharp."""
    if mesh.normals is None or not changed.any():
        return mesh.normals
    old, rows = mesh.normals.values, mesh.triangles
    fans: Words = np.arange(len(old), dtype=np.uint32)  # rows that are to share a normal
    if mesh.normals.domain == "CORNER" and mesh.corners is not None:
        rows, keys = mesh.corners, np.zeros((len(old), 4), np.uint32)
        keys[:, :3], keys[rows, 3] = old.view(np.uint32), mesh.triangles
        fans = meshopt.number_rows(keys)[0]
    a, b, c = (mesh.positions.take(it, axis=0) for it in mesh.triangles[changed].T)
    faces, members = _unit(np.cross(b - a, c - a)), fans.take(rows[changed]).T
    sums = [sum(np.bincount(it, axis, len(old)) for it in members) for axis in faces.T]
    new = _unit(np.stack(sums, axis=1).astype(np.float32)).take(fans, axis=0)
    return Attribute(mesh.normals.domain, np.where(new.any(axis=1, keepdims=True), new, old))


def _unit(vectors: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.nan_to_num(vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None])
