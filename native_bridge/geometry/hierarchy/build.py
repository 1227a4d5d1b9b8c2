"""The hierarchy of meshlets for a mesh that is in memory."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..checks import checked
from ..meshlets.clusters import triangle_points
from ..model import Attribute, Floats, Geometry, Mesh, Words, no_geometry
from ..partition import compact_pieces
from ..processes import pool
from ..spill import Spill
from ..workers import map_with_progress
from . import chunks
from .joining import Joiner, without_coarsest
from .level_chain import LevelChain, base_of
from .simplify import distinct

_FEWEST_CHUNKS = 2  # fewer are not worth starting processes for
_PARTING_SHARE = 0.05  # of the time


def is_chunked(mesh: Mesh) -> bool:
    return len(mesh.triangles) > _FEWEST_CHUNKS * chunks.MOST_TRIANGLES


def build_hierarchy(mesh: Mesh) -> Geometry:
    """Every level of a mesh."""
    if not is_chunked(mesh):  # beside other builds, a thread would mostly wait
        return pool.run(_build_whole, mesh) if pool.is_in_use else _build_whole(mesh)
    joiner = Joiner()
    problems = write_hierarchy(mesh, chunks.Output(without_coarsest, joiner))
    return replace(joiner.finish(), problems=problems)


def write_hierarchy(mesh: Mesh, output: chunks.Output) -> tuple[str, ...]:
    """Returns what was wrong with the mesh. One with nothing to draw makes no pieces."""
    with pool.session(len(mesh.triangles) // chunks.MOST_TRIANGLES):
        mesh, problems = checked(mesh)
        if len(mesh.triangles):
            generated = mesh.generated_scale, mesh.generated_offset
            chunks.build_chunks(_chunks_of(mesh), generated, Spill(), output, 1 - _PARTING_SHARE)
    return problems


def _build_whole(mesh: Mesh) -> Geometry:
    mesh, problems = checked(mesh)
    if not len(mesh.triangles):
        return no_geometry(*problems)
    chain = LevelChain(base_of(mesh))
    chain.to_root()
    geometry = chain.geometry(is_whole=True)
    geometry.header["generatedScale"] = mesh.generated_scale
    geometry.header["generatedOffset"] = mesh.generated_offset
    return replace(geometry, slot_count=mesh.slot_count, problems=problems)


def _chunks_of(mesh: Mesh) -> list[chunks.Chunk]:
    def chunk(points: Floats) -> chunks.Chunk:
        numbers = points.view(np.uint32)[:, 3].copy()
        positions = mesh.positions.take(distinct(mesh.triangles.take(numbers, axis=0))[1], axis=0)
        excerpt = partial(_excerpt, mesh, numbers)
        return chunks.Chunk(
            excerpt, Spill().keep(positions), chunks.box_of(positions), len(numbers)
        )

    parts = compact_pieces(triangle_points(mesh.positions, mesh.triangles), chunks.MOST_TRIANGLES)
    return map_with_progress(chunk, parts, _PARTING_SHARE)


def _excerpt(mesh: Mesh, numbers: Words) -> Mesh:
    """Some triangles of a checked mesh, with no more than they use."""
    triangles, vertices = distinct(mesh.triangles.take(numbers, axis=0))
    corners, rows = None, {"POINT": vertices}
    if mesh.corners is not None:
        corners, rows["CORNER"] = distinct(mesh.corners.take(numbers, axis=0))
    taken = {
        it: Attribute(it.domain, it.values.take(rows[it.domain], axis=0))
        for it in {mesh.normals, mesh.tangents, *mesh.attributes.values()}
        if it
    }
    return Mesh(
        mesh.positions.take(vertices, axis=0),
        triangles,
        corners,
        slots=None if mesh.slots is None else mesh.slots.take(numbers),
        normals=mesh.normals and taken[mesh.normals],
        flat=None if mesh.flat is None else mesh.flat.take(numbers),
        tangents=mesh.tangents and taken[mesh.tangents],
        attributes={name: taken[it] for name, it in mesh.attributes.items()},
    )
