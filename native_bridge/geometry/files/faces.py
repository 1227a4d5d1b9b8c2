"""A file's faces as rows of triangles, and a region's rows as a mesh."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .. import meshopt
from ..checks import MAX_COORDINATE, checked
from ..colors import LINEAR_OF_BYTE
from ..hierarchy.simplify import distinct
from ..model import Array, Attribute, Indices, Mesh, Records, Words
from ..workers import check_cancelled
from .census import Census
from .polygons import triangulate
from .records import attributes_of, records_from
from .regions import Block, gather
from .spans import FaceSpan, reading

type Tables = Mapping[str, list[Block]]  # of "vertex", and of each field that corners index


class Patch(NamedTuple):
    """Valid triangles, with no more than they use."""

    vertices: Records
    triangles: Words
    rows: Records | None  # with their slots and corners, if they have any

    @classmethod
    def of(cls, rows: Records, blocks: list[Block]) -> "Patch":
        """With no `blocks` of vertices, each row is three of them."""
        if blocks:
            triangles, numbers = distinct(rows["vertices"])
            patch = cls(
                gather(blocks, numbers), triangles, rows if (rows.dtype.names or ())[1:] else None
            )
        else:
            triangles, numbers = distinct(meshopt.weld(rows.ravel()["position"]).reshape(-1, 3))
            patch = cls(rows.ravel().take(numbers), triangles, None)
        is_usable = (np.abs(patch.vertices["position"]) < MAX_COORDINATE).all(axis=1)
        if is_usable.all():
            return patch
        kept = is_usable.take(triangles).all(axis=1)
        triangles, numbers = distinct(triangles[kept])
        return cls(
            patch.vertices.take(numbers),
            triangles,
            patch.rows if patch.rows is None else rows[kept],
        )

    def mesh(self, census: Census, corner_census: Census) -> Mesh:
        linear = LINEAR_OF_BYTE.astype(np.float32)

        def floats(colors: Array) -> Array:
            return linear.take(colors[:, :3])

        positions = self.vertices["position"].copy()
        attributes, normals = attributes_of(self.vertices, census, floats)
        mesh = Mesh(positions, self.triangles, attributes=attributes, normals=normals)
        if self.rows is not None:
            names = self.rows.dtype.names or ()
            mesh = replace(mesh, slots=self.rows["slot"] if "slot" in names else None)
            if "corners" in names:
                corners = self.rows["corners"].ravel()
                more, own_normals = attributes_of(corners, corner_census, floats, "CORNER")
                normals = _completed(own_normals, mesh) if own_normals else normals
                mesh = replace(mesh, attributes=attributes | more, normals=normals)
        return checked(mesh)[0]


def triangle_rows(span: FaceSpan, tables: Tables) -> tuple[Records, int]:
    """Those with valid indices, and how many there were."""
    check_cancelled()
    with reading():
        faces = span.read()
    vertex_count = sum(it.row_count for it in tables["vertex"])
    corners = triangulate(
        faces.lengths, lambda: _looked_up(tables["vertex"], faces.vertices)["position"]
    )
    vertices = faces.vertices.take(corners)
    parts: dict[str, Array] = {"vertices": vertices.astype(np.uint32)}
    if faces.slots is not None:
        parts["slot"] = faces.slots.astype(np.uint16).repeat(np.maximum(faces.lengths - 2, 0))
    if faces.corners:
        values = {
            name: it if it.ndim > 1 else _looked_up(tables[name], it)[name]
            for name, it in faces.corners.items()
        }
        parts["corners"] = records_from(values).take(corners)
    rows = np.empty(len(corners), [(name, it.dtype, it.shape[1:]) for name, it in parts.items()])
    for name, it in parts.items():
        rows[name] = it
    a, b, c = vertex_count > vertices.view(np.uint64).T
    return rows if (is_valid := a & b & c).all() else rows[is_valid], len(rows)


def _looked_up(blocks: list[Block], indices: Indices) -> Records:
    """Zeros for an index that has no row."""
    count = sum(it.row_count for it in blocks)
    rows = gather(blocks, indices.clip(0, count - 1))
    rows[(indices < 0) | (indices >= count)] = np.zeros((), rows.dtype)
    return rows


def _completed(normals: Attribute, mesh: Mesh) -> Attribute:
    """A corner that the file gives none takes its triangle's."""
    if len(lacking := np.flatnonzero(~normals.values.any(axis=1))):
        a, b, c = mesh.positions.take(mesh.triangles[lacking // 3].T, axis=0)
        normals.values[lacking] = np.cross(b - a, c - a)
    return normals
