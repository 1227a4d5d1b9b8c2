"""Meshes into meshlets at full detail. The host checks and batches them, and the device builds."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from .. import bulk
from ..checks import checked, is_regular, welded
from ..model import Attribute, Geometry, Mesh, QuadMesh, Words, no_geometry
from ..on_device.deferred import DeferredGeometry
from ..quads import triangulated
from ..workers import check_cancelled
from .attributes import packed_frames
from .batch import AnyMesh, MeshBatch, layout_of
from .smooth_normals import with_normals


def build_geometry(mesh: AnyMesh) -> Geometry:
    """Thread-safe. An empty mesh gives no triangles."""
    return build_geometries([mesh])[0]


def build_geometries(meshes: Sequence[AnyMesh]) -> list[Geometry]:
    """What build_geometry gives for each. Those with the same kinds of arrays are one batch."""
    built: dict[int, Geometry] = {}
    doubtful = [index for index, mesh in enumerate(meshes) if not is_regular(mesh)]
    regular = dict(enumerate(meshes))
    for index in doubtful:
        del regular[index]
    doubtful += _batch(regular, {}, built)

    mended, problems = {}, {}
    for index in doubtful:
        mesh = with_normals(meshes[index])
        mesh, problems[index] = checked(triangulated(mesh) if isinstance(mesh, QuadMesh) else mesh)
        if len(mesh.triangles):
            mended[index] = _with_frames(mesh)
        else:
            built[index] = no_geometry(*problems[index])
    _batch(mended, problems, built)
    return [built[index] for index in range(len(meshes))]


def _batch(
    meshes: dict[int, AnyMesh], problems: dict[int, tuple[str, ...]], built: dict[int, Geometry]
) -> list[int]:
    """Adds their geometries to `built`. Returns the members of batches that are not sound."""
    layouts: dict[Hashable, list[int]] = {}
    kept: dict[int, Words] = {}
    for index, mesh in meshes.items():
        if (firsts := welded(mesh)) is not None and bulk.greatest(mesh.face_vertices) < len(firsts):
            meshes[index], kept[index] = _joined(with_normals(mesh), firsts)
        layouts.setdefault(layout_of(meshes[index]), []).append(index)
    faulty = []
    for indices in layouts.values():
        check_cancelled()
        batch = MeshBatch([meshes[index] for index in indices])
        if not batch.is_sound():
            faulty += indices
            continue
        for member, (index, slots) in enumerate(zip(indices, batch.slot_counts, strict=True)):
            own = problems.get(index, ())
            built[index] = DeferredGeometry(batch, member, slots, own, kept.get(index))
    return faulty


def _with_frames(mesh: Mesh) -> AnyMesh:
    """Tangents are stored with the normals, in one word."""
    if mesh.tangents is None or mesh.corners is None:
        return replace(mesh, tangents=None)
    return replace(mesh, normals=packed_frames(mesh, mesh.tangents, mesh.corners), tangents=None)


def _joined(mesh: AnyMesh, firsts: Words) -> tuple[AnyMesh, Words]:
    """With one vertex at each position, and which those are. Its values move to its corners."""
    is_kept = firsts == np.arange(len(firsts))
    numbers = (np.cumsum(is_kept, dtype=np.uint32) - np.uint32(1)).take(firsts)
    kept, faces = np.flatnonzero(is_kept).astype(np.uint32), mesh.face_vertices

    def on_corners(attribute: Attribute) -> Attribute:
        rows = faces if attribute.domain == "POINT" else mesh.corners
        values = attribute.values if rows is None else bulk.gather(attribute.values, rows.ravel())
        return Attribute("CORNER", values)

    moved = {it: on_corners(it) for it in {mesh.normals, *mesh.attributes.values()} if it}
    joined = replace(
        mesh,
        positions=bulk.gather(mesh.positions, kept),
        normals=mesh.normals and moved[mesh.normals],
        attributes={name: moved[it] for name, it in mesh.attributes.items()},
    )
    if isinstance(joined, QuadMesh):
        return replace(joined, quads=bulk.gather(numbers, faces)), kept
    return replace(joined, triangles=bulk.gather(numbers, faces), corners=None), kept
