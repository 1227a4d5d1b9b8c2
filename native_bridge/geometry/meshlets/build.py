"""A mesh into meshlets at full detail."""

import threading
from collections.abc import Sequence
from dataclasses import replace

from .. import bulk, meshopt
from ..checks import checked, welded
from ..equality import same
from ..model import Array, Geometry, Mesh, Origin, Records, Words, no_geometry
from ..workers import THREADS_FOR_SMALL_CALLS
from . import topology
from .attributes import Shading
from .batch import BATCHED_TRIANGLES, build_small
from .bounds import bound_meshlets
from .clusters import Clusters, cluster_mesh
from .header import NO_GROUPS, header_of, single_level
from .seams import ShadingRows, seam_triangles

_small_builds = threading.Semaphore(THREADS_FOR_SMALL_CALLS)


def build_geometry(mesh: Mesh) -> Geometry:
    """Thread-safe, and the same on any number of cores. An empty mesh gives no triangles."""
    return build_checked(*checked(mesh))


def build_geometries(meshes: Sequence[Mesh]) -> list[Geometry]:
    """What build_geometry gives for each, at a tenth of its fixed cost."""
    built: dict[int, Geometry | None] = {}
    if small := [i for i, mesh in enumerate(meshes) if len(mesh.triangles) <= BATCHED_TRIANGLES]:
        with _small_builds:
            inputs = {i: it for i in small if len((it := checked(meshes[i]))[0].triangles)}
            built.update(zip(inputs, build_small(list(inputs.values())), strict=True))
    return [built.get(i) or build_geometry(mesh) for i, mesh in enumerate(meshes)]


def build_checked(mesh: Mesh, problems: tuple[str, ...]) -> Geometry:
    if len(mesh.triangles) == 0:
        return no_geometry(*problems)
    clusters, origin = full_detail(mesh)
    meshlets, words = topology.pack(clusters, mesh.slots, mesh.flat)
    positions = bulk.gather(mesh.positions, origin.vertices)
    bundles = bound_meshlets(meshlets, words, positions, clusters)
    levels = single_level(len(meshlets))
    arrays: dict[str, Array] = {
        "positions": positions,
        "topology": words,
        "meshlets": meshlets,
        "bundles": bundles,
        "groups": NO_GROUPS,
        "levels": levels,
    }
    header = header_of(positions, meshlets, bundles, NO_GROUPS, levels)
    return _shaded(mesh, problems, origin, header, arrays)


def with_attributes(geometry: Geometry, mesh: Mesh) -> Geometry:
    """What build_geometry gives, for a mesh with the positions and triangles of this geometry's."""
    origin = geometry.origin
    mesh, problems = checked(mesh)
    if origin is None or not same(origin.topology, mesh.topology):
        return build_checked(mesh, problems)
    return _shaded(mesh, problems, origin, geometry.header.copy(), geometry.arrays)


def full_detail(mesh: Mesh) -> tuple[Clusters, Origin]:
    """The meshlets of a checked mesh, with vertices numbered by first use."""
    first = welded(mesh)
    triangles = mesh.triangles if first is None else first.take(mesh.triangles)
    clusters = cluster_mesh(mesh.positions, triangles, mesh.slots)
    vertices, old = meshopt.number_by_use(clusters.vertices, len(mesh.positions))
    origin = Origin(mesh.topology, len(mesh.positions), first, old, clusters.triangles)
    return replace(clusters, vertices=vertices), origin


def shading_stream(
    shading: Shading,
    rows: ShadingRows,
    origin: Origin,
    meshlets: Records,
    header: Records,
    quad_count: int = 0,
) -> Words:
    """Also fills in the header's part. The mesh's first triangles may be quads that poses turn."""
    seams = None
    if rows.of_triangles is not None:
        odd = rows.of_triangles >= len(origin.vertices)
        quads = odd[: 2 * quad_count].reshape(-1, 2, 3)
        quads |= quads[:, ::-1]  # a turn trades corners, so both halves list their rows
        counts = topology.triangle_counts(meshlets)
        seams = seam_triangles(rows.of_triangles, odd, origin.triangles, counts)
    return shading.write(header, seams)


def _shaded(
    mesh: Mesh, problems: tuple[str, ...], origin: Origin, header: Records, arrays: dict[str, Array]
) -> Geometry:
    header["generatedScale"] = mesh.generated_scale
    header["generatedOffset"] = mesh.generated_offset
    stream = shading_stream(*Shading.of(mesh, origin), origin, arrays["meshlets"], header)
    return Geometry(header, arrays | {"shading": stream}, mesh.slot_count, problems, origin)
