"""A batch of meshes into meshlets, on the device. Vertices keep their numbers.

The first half orders the faces and numbers each leaf's vertices. The host then learns the sizes
and makes room, and the second half writes the meshlets, their bounds and the shading streams.
"""

from typing import NamedTuple

import numpy as np

from ...layout import packer, struct
from ...vulkan.memory import Buffer
from ..bulk import starts
from ..model import BUNDLE_MESHLETS, MAX_TRIANGLES, NONE, Array, Floats, Indices, Records, Words
from ..on_device.deferred import Section
from ..on_device.order import SpatialOrder, leaf_runs
from ..on_device.tables import AS_SUMMED_NORMAL, AS_WORD, Table
from ..on_device.workspace import Reserve, Workspace
from .smooth_normals import record_normal_sums
from .topology import SPARE_WORDS

_SEAM_INDEX_WORDS = MAX_TRIANGLES // 16  # for each meshlet
KERNELS = (
    "index_vertices",
    "write_meshlets",
    "bound_meshlets",
    "order_meshlets",
    "bound_bundles",
)


class BatchArrays(NamedTuple):
    meshes: Records  # MeshPlaces, as far as it is known
    positions: Floats
    faces: Words
    corners: Words | None
    flats: Array | None
    tables: list[Table]  # any normals come first
    names: list[tuple[int, int]]  # a hash and a table
    grids: Records
    # A part is the faces of one mesh and slot.
    part_of_faces: Words | None  # None where each mesh is one
    part_counts: Indices
    part_meshes: Indices
    part_slots: Indices
    part_leaf_sizes: Indices


def build_meshlets(
    work: Workspace, reserve: Reserve, batch: BatchArrays
) -> tuple[Records, dict[str, Section]]:
    """The headers lack what only the host knows."""
    work.prepare(KERNELS)
    return _Build(work, reserve, batch).run()


class _Build:
    def __init__(self, work: Workspace, reserve: Reserve, batch: BatchArrays) -> None:
        self._work, self._reserve, self._batch = work, reserve, batch
        self._record = np.zeros((), struct("MeshBuild"))
        self._meshes = batch.meshes
        self._sections: dict[str, Section] = {}
        self._has_corner_values = any(table.is_on_corners for table in batch.tables)
        self._words_before = starts(np.array([table.row_words for table in batch.tables], np.intp))

    def run(self) -> tuple[Records, dict[str, Section]]:
        self._upload()
        leaves = self._cut_leaves()
        sizes = self._index(len(leaves))
        self._make_room(leaves["mesh"], sizes)
        extents = self._write(len(leaves), has_seams=bool(sizes["rows"].any()))
        return self._headers(extents), self._sections

    def _upload(self) -> None:
        batch, record = self._batch, self._record
        counts = np.diff(self._meshes["firstVertex"], append=len(batch.positions))
        self._work.device.write(self._section("positions", counts, 12), batch.positions)
        flats = None if batch.flats is None else np.pad(batch.flats, (0, 3))  # read as words
        self._give(meshes=self._meshes, faces=batch.faces, corners=batch.corners, flats=flats)
        record["meshCount"], record["faceSize"] = len(self._meshes), batch.faces.shape[1]
        tables = np.zeros(max(len(batch.tables), 1), struct("SourceTable"))
        for index, (words, *how) in enumerate(batch.tables):
            if how[0] == AS_SUMMED_NORMAL:
                address = record_normal_sums(
                    self._work, record, len(batch.positions), len(batch.faces)
                ).address
            else:
                address = self._work.upload(words).address
            tables[index] = address, words.shape[1], *how, self._words_before[index]
        names = [
            (name, self._words_before[index], batch.tables[index].named_width)
            for name, index in batch.names
        ]
        self._give(tables=tables, names=np.array(names or [(0, 0, 0)], struct("TableName")))
        record["tableCount"], record["nameCount"] = len(batch.tables), len(names)

    def _cut_leaves(self) -> Records:
        batch, work, count = self._batch, self._work, len(self._batch.faces)
        self._record["centers"] = self._record["ownRows"] = centers = work.buffer(
            12 * count
        ).address
        self._run("face_centers", count)
        order = SpatialOrder(work, centers, count, batch.grids)
        of_faces = batch.part_of_faces
        order.sort(None if of_faces is None else work.upload(of_faces), len(batch.part_counts))
        parts = starts(batch.part_counts)[:-1], batch.part_counts, batch.part_leaf_sizes
        order.split(*parts)
        self._record["order"], self._record["locals"] = order.order.address, order.spare.address

        firsts, counts, owners = leaf_runs(*parts)
        leaves = np.empty(len(firsts), struct("Leaf"))
        leaves["first"], leaves["count"] = firsts, counts
        leaves["mesh"], leaves["slot"] = batch.part_meshes[owners], batch.part_slots[owners]
        self._give(leaves=leaves)
        return leaves

    def _index(self, leaf_count: int) -> Records:
        work = self._work
        sizes = work.buffer(leaf_count * struct("LeafSizes").itemsize)
        self._record["sizes"] = sizes.address
        self._run("index_vertices", leaf_count)
        if self._has_corner_values:
            chosen = work.buffer(4 * len(self._batch.positions))
            self._record["chosen"] = chosen.address
            work.commands.fill(chosen, NONE)
            self._run("choose_corners", len(self._batch.faces))
            self._run("index_seams", leaf_count)
        work.finish()
        return work.device.read(sizes, struct("LeafSizes"), leaf_count)

    def _make_room(self, mesh_of_leaves: Indices, sizes: Records) -> None:
        meshes, first_leaves = self._meshes, starts(np.bincount(mesh_of_leaves))
        places, totals = np.empty(len(sizes), struct("LeafStarts")), []
        for field in places.dtype.names or ():
            before = starts(sizes[f"{field}s"])
            places[field] = before[:-1] - before[first_leaves[mesh_of_leaves]]
            totals.append(np.diff(before[first_leaves]))
        meshlets, words, further_rows, seam_triangles = totals
        vertices = np.diff(self._sections["positions"].starts)
        places["row"] += vertices.astype(np.uint32)[mesh_of_leaves]

        directory, has_seams = 3 * len(self._batch.names), further_rows > 0
        rows = directory + has_seams * meshlets * _SEAM_INDEX_WORDS + 3 * seam_triangles
        meshes["meshletCount"], meshes["seams"] = meshlets, np.where(has_seams, directory, NONE)
        meshes["rows"], meshes["rowCount"] = rows, vertices + further_rows
        stream_words = rows + (vertices + further_rows) * self._words_before[-1]
        for name, field, counts, size in (
            ("meshlets", "firstMeshlet", meshlets, struct("Meshlet").itemsize),
            ("bundles", "firstBundle", -(-meshlets // BUNDLE_MESHLETS), struct("Bundle").itemsize),
            ("topology", "firstWord", words + SPARE_WORDS, 4),
            ("shading", "stream", stream_words, 4),
        ):
            self._section(name, counts, size)
            meshes[field] = self._sections[name].starts[:-1]

        levels = np.zeros(len(meshes), struct("Level"))
        levels["endMeshlet"], levels["parentError"] = meshlets, np.inf
        table = self._reserve(levels.nbytes)
        self._work.device.write(table, levels)
        self._sections["levels"] = Section(table, np.arange(len(meshes) + 1))
        self._sections["groups"] = Section(table, np.zeros(len(meshes) + 1, np.intp))
        self._give(meshes=meshes, starts=places)

    def _write(self, leaf_count: int, has_seams: bool) -> Records:
        """Returns each mesh's MeshExtent."""
        work, meshlet_count = self._work, int(self._sections["meshlets"].starts[-1])
        extents = np.zeros(len(self._meshes), struct("MeshExtent"))
        extents["low"], extents["high"] = np.iinfo(np.int32).max, np.iinfo(np.int32).min
        on_device = work.upload(extents)
        self._record["extents"] = on_device.address
        work.commands.fill(self._sections["bundles"].buffer, 0)
        self._record["unordered"] = work.buffer(self._sections["meshlets"].buffer.size).address
        self._record["centers"] = work.buffer(12 * meshlet_count).address
        self._run("write_meshlets", leaf_count)
        self._run("bound_meshlets", meshlet_count)
        self._order_meshlets()
        self._run("bound_bundles", meshlet_count)
        if self._batch.tables:
            self._run("write_rows", len(self._batch.positions))
        if has_seams:
            self._run("write_seams", leaf_count)
        work.finish()
        return work.device.read(on_device, extents.dtype, len(extents))

    def _order_meshlets(self) -> None:
        """They already follow the curve, so only the k-d trees are left to make."""
        firsts = self._sections["meshlets"].starts
        count, grids = int(firsts[-1]), np.zeros(1, struct("CurveGrid"))
        order = SpatialOrder(self._work, int(self._record["centers"]), count, grids)
        order.sort()
        order.split(firsts[:-1], np.diff(firsts), np.full(len(self._meshes), BUNDLE_MESHLETS))
        self._record["meshletOrder"] = order.order.address
        self._record["meshletPlaces"] = order.spare.address
        self._run("order_meshlets", count)

    def _headers(self, extents: Records) -> Records:
        meshes, tables, names = self._meshes, self._batch.tables, self._batch.names
        headers = np.zeros(len(meshes), struct("GeometryHeader"))
        low, high = (_unsorted(extents[corner]) for corner in ("low", "high"))
        spheres = np.column_stack([(low + high) * 0.5, extents["radius"].view(np.float32)])
        headers["sphere"] = headers["groupSphere"] = headers["detailSphere"] = spheres
        headers["detailVertices"] = np.diff(self._sections["positions"].starts)
        headers["detailCount"] = headers["meshletCount"] = meshes["meshletCount"]
        headers["levelCount"], headers["attributeCount"] = 1, len(names)
        has_normals = bool(tables) and all(table for _, table in names)  # no name is the first's
        headers["normals"] = meshes["rows"] if has_normals else NONE
        headers["hasTangents"] = has_normals and tables[0].conversion == AS_WORD
        headers["seams"] = meshes["seams"]
        return headers

    def _section(self, name: str, counts: Indices, element_bytes: int) -> Buffer:
        firsts = starts(counts)
        buffer = self._reserve(int(firsts[-1]) * element_bytes)
        self._sections[name], self._record[name] = Section(buffer, firsts), buffer.address
        return buffer

    def _give(self, **arrays: Array | None) -> None:
        for name, array in arrays.items():
            self._record[name] = 0 if array is None else self._work.upload(array).address

    def _run(self, shader: str, threads: int) -> None:
        uniforms = self._work.commands.uniforms(self._record)
        push = packer("MeshBuildStep").pack(threads)
        self._work.run(f"{shader}.comp", threads, push, uniforms, len(self._batch.faces))


def _unsorted(numbers: Array) -> Floats:
    """The inverse of sortable in building/meshes.glsl."""
    floats: Floats = (numbers ^ numbers >> 31 & 0x7FFFFFFF).view(np.float32)
    return floats
