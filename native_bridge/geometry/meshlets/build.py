"""A mesh into meshlets at full detail."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...layout import struct
from .. import meshopt
from ..checks import checked, welded
from ..model import Array, Geometry, Mesh, Origin, Records, Words
from . import topology
from .attributes import Shading
from .batch import BATCHED_TRIANGLES, build_small
from .bounds import bound_meshlets
from .clusters import Clusters, cluster_mesh
from .header import NO_GROUPS, header_of, single_level
from .seams import seam_triangles


def build_geometry(mesh: Mesh) -> Geometry:
    """Thread-safe, and the same on any number of cores. An empty mesh gives no triangles."""
    return build_checked(*checked(mesh))


def build_geometries(meshes: Sequence[Mesh]) -> list[Geometry]:
    """What build_geometry gives for each, at a tenth of its fixed cost."""
    inputs = [checked(mesh) for mesh in meshes]
    small = [i for i, (m, _) in enumerate(inputs) if 0 < len(m.triangles) <= BATCHED_TRIANGLES]
    built = dict(zip(small, build_small([inputs[i] for i in small]), strict=True))
    return [built.get(i) or build_checked(*pair) for i, pair in enumerate(inputs)]


def build_checked(mesh: Mesh, problems: tuple[str, ...]) -> Geometry:
    if len(mesh.triangles) == 0:
        return Geometry(np.zeros(1, struct("GeometryHeader")), {}, 1, problems)
    clusters, origin = full_detail(mesh)
    meshlets, words = topology.pack(clusters, mesh.slots, mesh.flat)
    return _shape(mesh, problems, origin, meshlets, words, clusters)


def deform(geometry: Geometry, mesh: Mesh) -> Geometry | None:
    """The same meshlets with the mesh's positions and attributes, or None if they do not fit it."""
    origin = geometry.origin
    mesh, problems = checked(mesh)
    if origin is None or origin.vertex_count != len(mesh.positions):
        return None
    for old, new in zip(origin.topology, mesh.topology, strict=True):
        if old is not new and (old is None or new is None or not np.array_equal(old, new)):
            return None
    positions = mesh.positions
    if origin.welded is not None and not np.array_equal(
        positions.take(origin.welded, 0), positions
    ):
        return None
    arrays = geometry.arrays
    moved = _shape(mesh, problems, origin, arrays["meshlets"].copy(), arrays["topology"], None)
    for name, array in moved.arrays.items():
        if array is arrays[name] or _same_bits(array, arrays[name]):
            moved.arrays[name] = arrays[name]
    return moved


def full_detail(mesh: Mesh) -> tuple[Clusters, Origin]:
    """The meshlets of a checked mesh, with vertices numbered by first use."""
    first = welded(mesh)
    triangles = mesh.triangles if first is None else first.take(mesh.triangles)
    clusters = cluster_mesh(mesh.positions, triangles, mesh.slots)
    vertices, old = meshopt.number_by_use(clusters.vertices, len(mesh.positions))
    origin = Origin(mesh.topology, len(mesh.positions), first, old, clusters.triangles)
    return replace(clusters, vertices=vertices), origin


def _shape(
    mesh: Mesh,
    problems: tuple[str, ...],
    origin: Origin,
    meshlets: Records,
    words: Words,
    clusters: Clusters | None,
) -> Geometry:
    """Adds all that changes when a mesh deforms."""
    positions = mesh.positions.take(origin.vertices, axis=0)
    bundles = bound_meshlets(meshlets, words, positions, clusters)
    levels = single_level(len(meshlets))
    header = header_of(positions, meshlets, bundles, NO_GROUPS, levels)
    header["generatedScale"] = mesh.generated_scale
    header["generatedOffset"] = mesh.generated_offset
    shading, rows = Shading.of(mesh, origin)
    seams = None
    if rows.of_triangles is not None:
        counts = topology.triangle_counts(meshlets)
        odd = rows.of_triangles >= len(positions)
        seams = seam_triangles(rows.of_triangles, odd, origin.triangles, counts)
    arrays: dict[str, Array] = {
        "positions": positions,
        "topology": words,
        "meshlets": meshlets,
        "bundles": bundles,
        "groups": NO_GROUPS,
        "levels": levels,
        "shading": shading.write(header, seams),
    }
    return Geometry(header, arrays, mesh.slot_count, problems, origin)


def _same_bits(a: Array, b: Array) -> bool:
    return np.array_equal(a.view(np.uint32), b.view(np.uint32))
