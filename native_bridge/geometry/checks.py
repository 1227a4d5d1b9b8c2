"""Makes any mesh safe for native code and for the device."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..errors import LimitError
from . import bulk, meshopt
from .model import MAX_VERTICES, Attribute, Floats, Mesh, QuadMesh, Words

MAX_COORDINATE = 1e18  # squared distances must fit a float
MAX_SLOTS = 1 << 16
MAX_MESH_TRIANGLES = 250_000_000  # corners and words are numbered in 32 bits
# A connected surface has half a vertex per triangle. Far more means that faces were split apart.
_SPLIT_VERTICES_A_TRIANGLE = 0.75
_ANY_WIDTH = 1, 2, 3, 4


def checked(mesh: Mesh) -> tuple[Mesh, tuple[str, ...]]:
    """The mesh without what cannot be drawn, and a phrase for each fault.

    Triangles with no area stay: they cover no sample, and so harm nothing.
    """
    problems: list[str] = []
    count = len(mesh.triangles)
    if count > MAX_MESH_TRIANGLES:
        raise LimitError(
            f"A mesh has {count:,} triangles, and the limit for one mesh is "
            f"{MAX_MESH_TRIANGLES:,}. Split it into several objects."
        )
    positions = np.ascontiguousarray(mesh.positions, np.float32)
    triangles = np.ascontiguousarray(mesh.triangles, np.uint32)
    if count == 0:
        return Mesh(positions[:0], triangles), ()

    keep = None
    if bulk.greatest(triangles) >= len(positions):
        keep = (triangles < len(positions)).all(axis=1)
        problems.append(f"{_triangles(count - keep.sum())} with invalid vertex indices left out")
    least, most = bulk.extremes(positions) if len(positions) else (0, 0)
    if not -MAX_COORDINATE < least <= most < MAX_COORDINATE:
        usable = (np.abs(positions) < MAX_COORDINATE).all(axis=1)
        positions = np.where(usable[:, None], positions, np.float32(0))
        before = np.ones(count, np.bool_) if keep is None else keep
        keep = before & usable.take(triangles, mode="clip").all(axis=1)
        if lost := before.sum() - keep.sum():
            problems.append(f"{_triangles(lost)} with NaN or infinite positions left out")

    slots, flat, corners = mesh.slots, mesh.flat, mesh.corners
    if slots is not None:
        slots = np.asarray(slots, np.uint32)
        if slots.shape != (count,) or slots.max() >= MAX_SLOTS:
            problems.append("invalid material indices replaced by the first slot")
            slots = np.where(slots < MAX_SLOTS, slots, 0) if slots.shape == (count,) else None
    if flat is not None and flat.shape != (count,):
        problems.append("invalid flat-shading flags ignored")
        flat = None
    if corners is not None:
        corners = np.ascontiguousarray(corners, np.uint32)
    elif mesh.tangents or any(a and a.domain == "CORNER" for a in _attributes(mesh)):
        corners = np.arange(3 * count, dtype=np.uint32).reshape(-1, 3)
    if corners is not None and corners.shape != triangles.shape:
        corners = None
    if keep is not None:
        triangles = triangles[keep]
        slots = None if slots is None else slots[keep]
        flat = None if flat is None else flat[keep]
        corners = None if corners is None else corners[keep]

    corner_count = np.inf if corners is None else int(corners.max(initial=0)) + 1
    needed = {"POINT": len(positions), "CORNER": corner_count}

    def fits(name: str, attribute: Attribute | None, widths: tuple[int, ...]) -> bool:
        if attribute is None:
            return False
        if _fits(attribute, needed, widths):
            return True
        problems.append(f"{name} left out: the values do not match the mesh")
        return False

    normals = mesh.normals if fits("normals", mesh.normals, (3,)) else None
    if flat is not None and flat.all():
        normals = None
    result = replace(
        mesh,
        positions=positions,
        triangles=triangles,
        corners=corners,
        slots=slots if slots is not None and slots.any() else None,
        normals=normals,
        flat=flat if normals and flat is not None and flat.any() else None,
        tangents=mesh.tangents if fits("tangents", mesh.tangents, (4,)) else None,
        attributes={
            name: attribute
            for name, attribute in mesh.attributes.items()
            if fits(f"attribute {name!r}", attribute, _ANY_WIDTH)
        },
    )
    return result, tuple(problems)


def triangle_count(mesh: Mesh | QuadMesh) -> int:
    faces, size = mesh.face_vertices.shape
    return int(faces * (size - 2))


def is_sound(positions: Floats, faces: Words) -> bool:
    if not (len(positions) and len(faces)):
        return False
    least, most = bulk.extremes(positions)
    is_finite = -MAX_COORDINATE < least <= most < MAX_COORDINATE
    return bool(is_finite) and bulk.greatest(faces) < len(positions)


def may_be_split(vertices: int, triangles: int) -> bool:
    return vertices > MAX_VERTICES and vertices > _SPLIT_VERTICES_A_TRIANGLE * triangles


def is_regular(mesh: Mesh | QuadMesh) -> bool:
    """Whether `checked` would change nothing, if its positions and its vertex indices are sound."""
    faces, slots, flat, corners = mesh.face_vertices, mesh.slots, mesh.flat, mesh.corners
    if not (len(mesh.positions) and 0 < triangle_count(mesh) <= MAX_MESH_TRIANGLES):
        return False
    if slots is not None and (slots.shape != faces.shape[:1] or slots.max() >= MAX_SLOTS):
        return False
    if flat is not None and (flat.shape != faces.shape[:1] or flat.all() or not mesh.normals):
        return False
    if mesh.tangents or (corners is not None and corners.shape != faces.shape):
        return False
    if not (mesh.normals or mesh.attributes):
        return True
    corner_count = faces.size if corners is None else bulk.greatest(corners) + 1
    needed = {"POINT": len(mesh.positions), "CORNER": corner_count}
    return (not mesh.normals or _fits(mesh.normals, needed, (3,))) and all(
        _fits(attribute, needed, _ANY_WIDTH) for attribute in mesh.attributes.values()
    )


def _fits(attribute: Attribute, needed: Mapping[str, float], widths: tuple[int, ...]) -> bool:
    shape = attribute.values.shape
    return len(shape) == 2 and shape[0] >= needed[attribute.domain] and shape[1] in widths


def welded(mesh: Mesh | QuadMesh) -> Words | None:
    """For a checked mesh whose faces were split apart, the first vertex at each one's position."""
    count = len(mesh.positions)
    if not may_be_split(count, triangle_count(mesh)):
        return None
    first = meshopt.weld(mesh.positions)
    return first if np.count_nonzero(first != np.arange(count)) > count // 8 else None


def _attributes(mesh: Mesh) -> list[Attribute | None]:
    return [mesh.normals, *mesh.attributes.values()]


def _triangles(count: int | np.integer) -> str:
    return "1 triangle" if count == 1 else f"{count:,} triangles"
