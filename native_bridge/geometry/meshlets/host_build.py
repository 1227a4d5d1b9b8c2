"""Meshlets on the host, for levels of detail and rest poses. Worker processes have no device."""

from dataclasses import replace

from .. import meshopt
from ..checks import welded
from ..model import Mesh, Origin, Records, Words
from . import topology
from .attributes import Shading
from .clusters import Clusters, cluster_mesh
from .seams import ShadingRows, seam_triangles


def full_detail(mesh: Mesh) -> tuple[Clusters, Origin]:
    """The meshlets of a checked mesh, with vertices numbered by first use."""
    first = welded(mesh)
    triangles = mesh.triangles if first is None else first.take(mesh.triangles)
    clusters = cluster_mesh(mesh.positions, triangles, mesh.slots)
    vertices, old = meshopt.number_by_use(clusters.vertices, len(mesh.positions))
    origin = Origin(len(mesh.positions), first, old, clusters.triangles)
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
