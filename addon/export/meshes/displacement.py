"""Moves a mesh's vertices as the Displacement outputs of its materials say."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import bpy
import numpy as np

from ....native_bridge import devices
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
    normals = mesh.normals or Attribute("POINT", read(data.vertex_normals, "vector", np.float32, 3))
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
        mesh = _with_corner_normals(mesh, data, bumped)
    moved = replace(mesh, positions=positions, attributes=dict(sorted(attributes.items())))
    # A bump starts from the normal that the surface had, and gives all of its slope.
    return replace(moved, normals=_new_normals(moved, mesh.positions, ~bumped))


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
    normals: Attribute,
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
        given(normals)[0],
        *(given(mesh.tangents) if mesh.tangents else (value(0.0), value(1.0))),
        {name: given(it) for name, it in mesh.attributes.items()} | constants,
        [value(column) for column in matrix.T.tolist()],
        (value(mesh.generated_scale), value(mesh.generated_offset)),
        (color, vector(alpha, info.pass_index, info.random)),
    )
    return evaluate_rows(devices.shared(), at_vertices(Value(displacement.offset), vertex), columns)


def _with_corner_normals(mesh: Mesh, data: bpy.types.Mesh, smooth: Mask) -> Mesh:
    """The chosen triangles keep the normals that they have now, even if they are flat."""
    flat = ~smooth if mesh.normals is None or mesh.flat is None else mesh.flat & ~smooth
    corners = (
        read(data.loop_triangles, "loops", np.uint32, 3) if mesh.corners is None else mesh.corners
    )
    normals = Attribute("CORNER", read(data.corner_normals, "vector", np.float32, 3))
    return replace(mesh, corners=corners, normals=normals, flat=flat)


def _new_normals(mesh: Mesh, before: Floats, changed: Mask) -> Attribute | None:
    """Normals turn as the surface around their vertex does, so sharp and custom ones stay so."""
    if mesh.normals is None or not changed.any():
        return mesh.normals
    turn = _vertex_normals(mesh.positions, mesh.triangles) - _vertex_normals(before, mesh.triangles)
    on_corners = mesh.normals.domain == "CORNER" and mesh.corners is not None
    rows = (mesh.corners if on_corners else mesh.triangles)[changed]  # type: ignore[index]
    turns = np.zeros_like(mesh.normals.values)
    turns[rows] = turn.take(mesh.triangles[changed], axis=0)
    return Attribute(mesh.normals.domain, _unit(mesh.normals.values + turns))


def _vertex_normals(positions: Floats, triangles: Words) -> Floats:
    a, b, c = (positions.take(it, axis=0) for it in triangles.T)
    faces, count = _unit(np.cross(b - a, c - a)), len(positions)
    sums = [sum(np.bincount(it, axis, count) for it in triangles.T) for axis in faces.T]
    return _unit(np.stack(sums, axis=1).astype(np.float32))


def _unit(vectors: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.nan_to_num(vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None])
