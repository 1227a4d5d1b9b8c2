"""A deforming mesh into a Pose, with as much of an earlier one as still fits."""

from dataclasses import replace

import numpy as np

from ..equality import same_fields
from ..meshlets import topology
from ..meshlets.attributes import Shading
from ..meshlets.bounds import bound_meshlets
from ..meshlets.clusters import Clusters, cluster_mesh
from ..meshlets.header import NO_GROUPS, header_of, single_level
from ..meshlets.host_build import shading_stream
from ..model import Attribute, Geometry, Origin, Words
from .fans import corner_fans, grouped
from .model import DeformingMesh, Pose, Rig

_CUT_BY = "rest_positions", "faces", "slots", "flat"
_SHADED_BY = "attributes", "normals", "tangents", "corners", "derives_normals", "creases"


def build_pose(mesh: DeformingMesh, earlier: Geometry | None = None) -> Pose:
    """The same, bit for bit, whatever came earlier."""
    known = earlier if isinstance(earlier, Pose) else None
    if known and not same_fields(known.mesh, mesh, _CUT_BY):
        known = None
    # Tangents are stored about normals, which for flat faces follow the positions.
    if known is None or mesh.tangents or not same_fields(known.mesh, mesh, _SHADED_BY):
        known = _shaded(mesh, known.rig if known else _cut(mesh))
    header = known.header.copy()
    header["sphere"] = header["groupSphere"] = header["detailSphere"] = mesh.sphere
    header["generatedScale"] = mesh.generated_scale
    header["generatedOffset"] = mesh.generated_offset
    arrays = known.arrays | {"positions": mesh.positions}
    return replace(known, header=header, arrays=arrays, mesh=mesh)


def _cut(mesh: DeformingMesh) -> Rig:
    """Vertices keep their numbers, so a pose needs no gathering. None is welded: it may tear."""
    positions, halves = mesh.rest_positions, 2 * mesh.faces.quad_count

    def cut(part: slice, paired: bool) -> list[Clusters]:
        triangles, slots = mesh.triangles[part], None if mesh.slots is None else mesh.slots[part]
        if not len(triangles):
            return []
        clusters = cluster_mesh(positions, triangles, slots, paired=paired)
        return [replace(clusters, triangles=clusters.triangles + np.uint32(part.start))]

    quads = cut(slice(0, halves), paired=True)
    clusters = Clusters.join(quads + cut(slice(halves, None), paired=False))
    meshlets, words = topology.pack(clusters, mesh.slots, mesh.flat)
    bundles = bound_meshlets(meshlets, words, positions, clusters)
    levels = single_level(len(meshlets))
    arrays = {"topology": words, "meshlets": meshlets, "bundles": bundles}
    vertices = np.arange(len(positions), dtype=np.uint32)
    return Rig(
        header_of(positions, meshlets, bundles, NO_GROUPS, levels),
        arrays | {"groups": NO_GROUPS, "levels": levels},
        Origin(len(positions), None, vertices, clusters.triangles),
        sum(map(len, quads)),
    )


def _shaded(mesh: DeformingMesh, rig: Rig) -> Pose:
    sources: dict[str, Words] = {}
    shown = mesh
    if mesh.derives_normals:
        fans = corner_fans(mesh)
        sources["fanCorners"], sources["fanStarts"] = grouped(fans, len(mesh.positions))
        sources["cornerVertices"] = mesh.faces.corner_vertices
        sources["faceStarts"] = mesh.faces.starts
        numbers = (fans if mesh.creases else rig.origin.vertices).view(np.float32)[:, None]
        shown = replace(mesh, normals=Attribute("CORNER" if mesh.creases else "POINT", numbers))
    shading, rows = Shading.of(shown, rig.origin, normals_are_words=mesh.derives_normals)
    header, meshlets = rig.header.copy(), rig.arrays["meshlets"]
    stream = shading_stream(shading, rows, rig.origin, meshlets, header, mesh.faces.quad_count)
    return Pose(
        header,
        rig.arrays | {"shading": stream},
        mesh.slot_count,
        rig=rig,
        mesh=mesh,
        normal_sources=sources,
        shading_rows=len(rows.points),
    )
