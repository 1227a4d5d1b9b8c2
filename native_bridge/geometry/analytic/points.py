"""Points as meshlets, built on the device. Eight neighbours make one point of the next level.

The device does all that goes over points. The host links the meshlets into levels.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...layout import constant, packer, struct
from .. import bulk
from ..checks import MAX_COORDINATE
from ..model import (
    DOTS,
    MAX_TRIANGLES,
    Array,
    Attribute,
    Floats,
    Geometry,
    PointCloud,
    Records,
    no_geometry,
)
from ..on_device.deferred import Batch, DeferredGeometry, Section
from ..on_device.order import along_curve
from ..on_device.tables import AS_COLOR, AS_FLOATS, AS_NORMAL, Table
from ..on_device.workspace import Reserve, Workspace
from ..workers import slices
from .levels import Run, assemble, check_size, directory

_FAN = constant("POINT_FAN")
_PACKED_WORDS = constant("GRID_WORDS") + 2 * MAX_TRIANGLES  # of a meshlet that is not exact
_NEIGHBOURS = 8  # meshlets on either side
_STRETCH = 1 << 12  # meshlets that share a usual spacing
_SPARSEST = 16  # times that spacing; sparser points are a haze of strays
KERNELS = "gather_points", "merge_points", "bound_points", "pack_points"


def build_points(cloud: PointCloud) -> Geometry:
    check_size(cloud)
    cloud, problems = _drawable(cloud)
    if not len(cloud.positions):
        return no_geometry()
    return DeferredGeometry(_Cloud(cloud), 0, problems=problems)


def _drawable(cloud: PointCloud) -> tuple[PointCloud, tuple[str, ...]]:
    """A point with no radius is hidden on purpose, and so is no problem."""
    places, radii = cloud.positions, np.array(1.0 if cloud.kind == DOTS else cloud.radii, copy=None)
    if not len(places):
        return cloud, ()
    smallest, largest = bulk.extremes(radii)
    if smallest > 0 and np.abs([*bulk.extremes(places), largest]).max() < MAX_COORDINATE:
        return cloud, ()
    valid = (np.abs(places) < MAX_COORDINATE).all(axis=1) & (np.abs(radii) < MAX_COORDINATE)
    kept, lost = valid & (radii > 0), len(places) - np.count_nonzero(valid)
    problem = f"{lost:,} of its points with NaN or infinite positions or radii left out"
    attributes = filter(None, {cloud.normals, *cloud.attributes.values()})
    taken = {it: Attribute("POINT", it.values[kept]) for it in attributes}
    rest = replace(
        cloud,
        positions=places[kept],
        radii=radii[kept] if radii.ndim else cloud.radii,
        normals=cloud.normals and taken[cloud.normals],
        attributes={name: taken[it] for name, it in cloud.attributes.items()},
    )
    return rest, (problem,)[:lost]


def _table(values: Array) -> Table:
    """Colours between 0 and 1 become sRGB bytes."""
    may_be_color = values.shape[1] == 4 and values.dtype != np.uint8
    least, most = bulk.extremes(values) if may_be_color else (-1, -1)
    return Table.of(values, AS_COLOR if 0 <= least <= most <= 1 else AS_FLOATS)


def _dot_radii(spacings: Floats) -> Floats:
    """For each meshlet, a radius that closes the surface, also where scan lines lie far apart."""
    # A meshlet of strays, or of a sliver that the order cut off, would swell beyond those round it.
    windows = sliding_window_view(np.pad(spacings, _NEIGHBOURS, "reflect"), 2 * _NEIGHBOURS + 1)
    usual: Floats = np.minimum(spacings, np.float32(1.5) * np.sort(windows)[:, _NEIGHBOURS])
    # Points four apart along the curve are about two spacings apart. Points that lie at random
    # leave 1 place in 1,000 bare at a radius of 1.5 spacings.
    return np.float32(0.75) * np.minimum(usual, _SPARSEST * np.median(spacings))


class _Cloud(Batch):
    """A batch of one, whose points can all be drawn."""

    def __init__(self, cloud: PointCloud) -> None:
        super().__init__()
        self._cloud, self.kind = cloud, cloud.kind
        self._tables = [_table(it.values) for it in dict.fromkeys(cloud.attributes.values())]
        if cloud.normals:  # they end the stream
            self._tables.append(Table.of(cloud.normals.values, AS_NORMAL))
        self._counts = [len(cloud.positions)]  # of each level's points
        while self._counts[-1] > MAX_TRIANGLES:
            self._counts.append(-(-self._counts[-1] // _FAN))
        firsts = bulk.starts(-(-np.array(self._counts) // MAX_TRIANGLES))
        self._firsts: list[int] = firsts.tolist()  # each level's first meshlet, and their number
        self._rows = self._firsts[-1] * MAX_TRIANGLES
        sizes = [3 * len(cloud.attributes), *(self._rows * it.row_words for it in self._tables)]
        self._table_starts: list[int] = np.cumsum(sizes).tolist()  # and the end of the stream
        meshlet_bytes = 4 * _PACKED_WORDS + struct("Meshlet").itemsize
        self.primitive_counts = self._counts[:1]
        self.sizes = [self._firsts[-1] * meshlet_bytes + 4 * self._table_starts[-1]]

    def record(self, work: Workspace, reserve: Reserve) -> tuple[Records, dict[str, Section]]:
        work.prepare(KERNELS)
        build, shading = np.zeros((), struct("PointBuild")), reserve(4 * self._table_starts[-1])
        build["shading"] = shading.address
        work.device.write(shading, self._upload(work, build))
        summaries = self._make_levels(work, build)
        sizes = _PACKED_WORDS + 2 * MAX_TRIANGLES * summaries["isExact"].astype(np.int64)
        starts = bulk.starts(sizes)
        topology = reserve(4 * int(starts[-1]))
        build["starts"] = work.upload(starts.astype(np.uint32)).address
        build["topology"] = topology.address
        _run(work, build, "pack_points", self._rows)
        work.commands.split()  # it runs while the host links the levels

        parts = [slice(*ends) for ends in pairwise(self._firsts)]
        levels = [
            [Run(count, summaries["sphere"][own], sizes[own], summaries["error"][coarser])]
            for count, own, coarser in zip(self._counts, parts, [*parts[1:], slice(0)], strict=True)
        ]
        arrays: dict[str, Array] = {"positions": np.zeros((0, 3), np.float32)}
        linked = assemble(self._cloud, self.kind, levels, _FAN, arrays, ())
        if self._cloud.normals:
            linked.header["normals"] = self._table_starts[-2]
        sections = {
            "topology": Section(topology, starts[[0, -1]]),
            "shading": Section(shading, np.array([0, self._table_starts[-1]])),
        }
        for name, array in linked.arrays.items():
            sections[name] = Section(reserve(array.nbytes), np.array([0, len(array)]))
            work.device.write(sections[name].buffer, array)
        work.finish()
        return linked.header, sections

    def _upload(self, work: Workspace, build: Records) -> Array:
        """Also orders the points. Returns the directory of the shading stream."""
        cloud = self._cloud
        positions = work.upload(cloud.positions.astype(np.float32, copy=False))
        build["positions"] = positions.address
        build["order"] = along_curve(work, cloud.positions, positions).address
        if cloud.kind == DOTS:
            self._size_dots(work, build)
        elif isinstance(cloud.radii, np.ndarray):
            build["radii"] = work.upload(cloud.radii.astype(np.float32, copy=False)).address
        else:
            build["radius"] = cloud.radii
        tables = [
            (work.upload(it.words).address, it.words.shape[1], it.conversion, start, it.row_words)
            for it, start in zip(self._tables, self._table_starts, strict=False)
        ]
        build["tables"] = work.upload(np.array(tables, struct("PointTable"))).address
        build["tableCount"] = len(tables)
        return directory(cloud, self._table_starts, [it.named_width for it in self._tables])

    def _size_dots(self, work: Workspace, build: Records) -> None:
        meshlets = self._firsts[1]
        spacings = work.buffer(4 * meshlets)
        build["spacings"] = spacings.address
        _run(work, build, "space_dots", meshlets, self._counts[0])
        work.finish()
        found = work.device.read(spacings, np.float32, meshlets)
        radii = [_dot_radii(found[part]) for part in slices(meshlets, _STRETCH)]
        work.device.write(spacings, np.concatenate(radii))

    def _make_levels(self, work: Workspace, build: Records) -> Records:
        """Returns each meshlet's PointSummary."""
        meshlets, rows = self._firsts[-1], [first * MAX_TRIANGLES for first in self._firsts]
        summaries = work.buffer(meshlets * struct("PointSummary").itemsize)
        build["summaries"], build["detailRows"] = summaries.address, rows[1]
        build["points"] = work.buffer(16 * rows[-1]).address
        build["merges"] = work.buffer(8 * (rows[-1] - rows[1])).address
        build["grids"] = work.buffer(meshlets * struct("PointGrid").itemsize).address
        _run(work, build, "gather_points", rows[1], self._counts[0])
        for count, first, next_first, end in zip(
            self._counts, rows, rows[1:], rows[2:], strict=False
        ):
            _run(work, build, "merge_points", end - next_first, count, first)
        _run(work, build, "bound_points", meshlets)
        work.finish()
        return work.device.read(summaries, struct("PointSummary"), meshlets)


def _run(
    work: Workspace, build: Records, kernel: str, threads: int, points: int = 0, first_row: int = 0
) -> None:
    push = packer("PointBuildStep").pack(threads, points, first_row)
    work.run(f"{kernel}.comp", threads, push, work.commands.uniforms(build), points)
