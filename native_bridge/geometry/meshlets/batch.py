"""Meshes with the same kinds of arrays, joined into one of each. No index in them is changed."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ...layout import struct
from .. import bulk
from ..checks import is_sound
from ..model import (
    MAX_TRIANGLES,
    MAX_VERTICES,
    TRIANGLES,
    Array,
    Attribute,
    Indices,
    Mesh,
    QuadMesh,
    Records,
)
from ..on_device.deferred import Batch, Section
from ..on_device.order import BLOCK_LEAVES, curve_grid
from ..on_device.tables import AS_FLOATS, AS_NORMAL, AS_SUMMED_NORMAL, AS_WORD, Table
from ..on_device.workspace import Reserve, Workspace
from .attributes import name_hash
from .device_build import BatchArrays, build_meshlets

type AnyMesh = Mesh | QuadMesh

_SHARED_VERTICES = 0.1  # of a leaf's, which other leaves use too, where vertices limit its size


class _Parts(NamedTuple):
    """The faces of one mesh and slot."""

    of_faces: Array | None
    counts: Indices
    meshes: Indices
    slots: Indices


def layout_of(mesh: AnyMesh) -> Hashable:
    """Equal for meshes that may share a batch."""
    if not (mesh.normals or mesh.attributes):
        return mesh.face_vertices.shape[1], mesh.derives_normals
    named = list(mesh.attributes.values())
    tables = [
        it and (it.domain, it.values.shape[1], it.values.dtype) for it in (mesh.normals, *named)
    ]
    names = *mesh.attributes, *map(named.index, named)
    return mesh.face_vertices.shape[1], mesh.derives_normals, mesh.corners is None, *tables, *names


class MeshBatch(Batch):
    """Of meshes that are regular or checked, with any tangents packed into their normals."""

    kind = TRIANGLES

    def __init__(self, meshes: Sequence[AnyMesh]) -> None:
        super().__init__()
        faces, positions = [it.face_vertices for it in meshes], [it.positions for it in meshes]
        self._face_counts, self._vertex_counts = _lengths(faces), _lengths(positions)
        self._faces, self._positions = _join(faces, np.uint32), _join(positions, np.float32)
        self._generated = [(it.generated_scale, it.generated_offset) for it in meshes]
        self._flats = self._of_faces([it.flat for it in meshes], np.bool_)
        self._slots = self._of_faces([it.slots for it in meshes], np.uint32)
        self._corners, self._corner_counts = self._join_corners(meshes)
        self._tables, self._names = self._join_tables(meshes)

        self._face_starts, self._vertex_starts = (
            bulk.starts(self._face_counts),
            bulk.starts(self._vertex_counts),
        )
        self._slot_counts = np.ones(len(meshes), np.intp)
        if self._slots is not None:
            self._slot_counts += np.maximum.reduceat(self._slots, self._face_starts[:-1])
        self.slot_counts: list[int] = self._slot_counts.tolist()
        triangles = self._face_counts * (self._faces.shape[1] - 2)
        self.primitive_counts = triangles.tolist()
        # Seams, and vertices that meshlets share, come on top.
        row_bytes = 4 * sum(table.row_words for table in self._tables)
        meshlets = -(-self._face_counts // self._leaf_sizes())
        sizes = self._vertex_counts * (16 + row_bytes) + 3 * triangles
        self.sizes = (sizes + meshlets * struct("Meshlet").itemsize).tolist()

    def is_sound(self) -> bool:
        if not is_sound(self._positions, self._faces):
            return False
        if len(self._face_counts) == 1:
            return True
        firsts = self._face_starts[:-1] * self._faces.shape[1]
        return bool((np.maximum.reduceat(self._faces.ravel(), firsts) < self._vertex_counts).all())

    def record(self, work: Workspace, reserve: Reserve) -> tuple[Records, dict[str, Section]]:
        meshes = np.zeros(len(self._face_counts), struct("MeshPlaces"))
        meshes["firstFace"], meshes["firstVertex"] = (
            self._face_starts[:-1],
            self._vertex_starts[:-1],
        )
        meshes["firstCorner"] = bulk.starts(self._corner_counts)[:-1]
        leaf_sizes, parts = self._leaf_sizes(), self._parts()
        arrays = BatchArrays(
            meshes,
            self._positions,
            self._faces,
            self._corners,
            self._flats,
            self._tables,
            self._names,
            self._grids(leaf_sizes),
            *parts,
            leaf_sizes[parts.meshes],
        )
        headers, sections = build_meshlets(work, reserve, arrays)
        generated = np.array(self._generated, np.float32)
        headers["generatedScale"], headers["generatedOffset"] = generated.swapaxes(0, 1)
        headers["triangleCount"] = self.primitive_counts
        return headers, sections

    def _of_faces(self, columns: list[Array | None], dtype: type[np.generic]) -> Array | None:
        """Zeros stand in for those that are missing."""
        if all(column is None for column in columns):
            return None
        zeros = np.zeros(self._face_counts.max(), dtype)
        pairs = zip(columns, self._face_counts.tolist(), strict=True)
        return _join([zeros[:count] if it is None else it for it, count in pairs], dtype)

    def _join_corners(self, meshes: Sequence[AnyMesh]) -> tuple[Array | None, Indices]:
        first = meshes[0]
        is_read = any(
            it and it.domain == "CORNER" for it in (first.normals, *first.attributes.values())
        )
        if first.corners is None or not is_read:
            return None, self._face_counts * self._faces.shape[1]
        corners = _join([it.corners for it in meshes if it.corners is not None], np.uint32)
        firsts = 3 * bulk.starts(self._face_counts)[:-1]
        return corners, np.maximum.reduceat(corners.ravel(), firsts).astype(np.intp) + 1

    def _join_tables(self, meshes: Sequence[AnyMesh]) -> tuple[list[Table], list[tuple[int, int]]]:
        """The tables, with the normals first, and each name's hash and table."""
        first = meshes[0]

        def table(attributes: Sequence[Attribute], conversion: int) -> Table:
            own = attributes[0]
            counts = self._corner_counts if own.domain == "CORNER" else self._vertex_counts
            rows = [
                it.values[:count] for it, count in zip(attributes, counts.tolist(), strict=True)
            ]
            return Table.of(_join(rows, own.values.dtype.type), conversion, own.domain == "CORNER")

        tables = []
        if first.derives_normals:
            tables.append(Table(np.zeros((0, 3), np.uint32), AS_SUMMED_NORMAL, False))
        elif first.normals:
            conversion = AS_NORMAL if first.normals.values.shape[1] == 3 else AS_WORD
            tables.append(table([it.normals for it in meshes if it.normals], conversion))
        numbers: dict[Attribute, int] = {}
        for name, attribute in first.attributes.items():
            if numbers.setdefault(attribute, len(tables)) == len(tables):
                tables.append(table([it.attributes[name] for it in meshes], AS_FLOATS))
        return tables, [(name_hash(name), numbers[it]) for name, it in first.attributes.items()]

    def _leaf_sizes(self) -> Indices:
        """For each mesh, the faces of a meshlet: fewer where they share few vertices."""
        corners = self._faces.shape[1]
        most, always_fit = MAX_TRIANGLES // (corners - 2), MAX_VERTICES // corners
        fitting = (1 - _SHARED_VERTICES) * MAX_VERTICES * self._face_counts / self._vertex_counts
        sizes = fitting.astype(np.intp).clip(always_fit, most)
        return np.where(self._vertex_counts <= MAX_VERTICES, most, sizes)

    def _parts(self) -> _Parts:
        meshes = np.arange(len(self._face_counts))
        if self._slots is None or self._slot_counts.max() == 1:
            return _Parts(None, self._face_counts, meshes, np.zeros_like(meshes))
        firsts, of_faces = bulk.starts(self._slot_counts), self._slots
        if len(meshes) > 1:
            of_faces = of_faces + firsts[:-1].astype(np.uint32).repeat(self._face_counts)
        owners = meshes.repeat(self._slot_counts)
        counts = bulk.bincount(of_faces, len(owners))
        return _Parts(of_faces, counts, owners, np.arange(len(owners)) - firsts[owners])

    def _grids(self, leaf_sizes: Indices) -> Records:
        """A mesh of one block needs no curve."""
        grids = np.zeros(len(leaf_sizes), struct("CurveGrid"))
        grids["first"] = self._face_starts[:-1]
        for mesh in np.flatnonzero(self._face_counts > leaf_sizes * BLOCK_LEAVES).tolist():
            positions = self._positions[slice(*self._vertex_starts[mesh : mesh + 2])]
            low, scale, mask = curve_grid(positions, self._face_counts[mesh], leaf_sizes[mesh])
            grids[mesh] = low, scale, grids["first"][mesh], mask
        return grids


def _lengths(arrays: Sequence[Array]) -> Indices:
    return np.fromiter(map(len, arrays), np.intp, len(arrays))


def _join(arrays: Sequence[Array], dtype: type[np.generic]) -> Array:
    """One that is alone is not copied."""
    whole = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
    return np.ascontiguousarray(whole, dtype)
