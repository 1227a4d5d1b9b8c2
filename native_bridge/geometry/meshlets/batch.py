"""Builds many small meshes as one and takes the result apart, to share the overhead of NumPy."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ...layout import struct
from .. import meshopt
from ..checks import MAX_SLOTS, welded
from ..model import (
    BUNDLE_MESHLETS,
    MAX_TRIANGLES,
    Array,
    Attribute,
    Geometry,
    Indices,
    Mesh,
    Origin,
    Records,
    Words,
)
from ..workers import STEP_SCALE, check_cancelled
from . import topology
from .attributes import Shading
from .bounds import bound_bundles
from .clusters import Clusters, cluster_parts
from .header import NO_GROUPS, single_level
from .seams import seam_triangles

BATCHED_TRIANGLES = 2048
_MESHLETS_A_BATCH = 512 * STEP_SCALE


@dataclass(frozen=True, eq=False)
class _Member:
    mesh: Mesh
    problems: tuple[str, ...]
    welded: Words | None


def build_small(inputs: Sequence[tuple[Mesh, tuple[str, ...]]]) -> list[Geometry | None]:
    """Takes checked meshes with their problems. One that needs several bundles gives None."""
    members = [_Member(mesh, problems, welded(mesh)) for mesh, problems in inputs]
    batches: list[list[_Member]] = []
    filling: dict[Hashable, list[_Member]] = {}
    room: dict[Hashable, int] = defaultdict(int)
    for member in members:
        kind = _kind(member)
        if room[kind] <= 0:
            filling[kind], room[kind] = [], _MESHLETS_A_BATCH
            batches.append(filling[kind])
        filling[kind].append(member)
        room[kind] -= len(member.mesh.triangles) // MAX_TRIANGLES + 1
    built: dict[_Member, Geometry | None] = {}
    for batch in batches:
        check_cancelled()
        built.update(zip(batch, _build(batch), strict=True))
    return [built[member] for member in members]


def _kind(member: _Member) -> Hashable:
    """Meshes of one kind have the same arrays, and differ only in their lengths."""
    mesh = member.mesh
    named = list(mesh.attributes.values())
    return (
        *(member.welded is None, mesh.flat is None, mesh.corners is None),
        *(mesh.normals and mesh.normals.domain, mesh.tangents and mesh.tangents.domain),
        *mesh.attributes,
        *[(a.domain, a.values.shape[1], named.index(a)) for a in named],
    )


def _starts(counts: Sequence[int] | Indices) -> Words:
    """Where each run starts, and where the last ends."""
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.uint32)


def _merge(meshes: list[Mesh], owners: Indices, vertex_starts: Words) -> Mesh:
    first = meshes[0]
    lengths = {"POINT": np.diff(vertex_starts).tolist()}
    corners = None
    if first.corners is not None:
        corners = np.concatenate([mesh.corners for mesh in meshes if mesh.corners is not None])
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        lengths["CORNER"] = (np.maximum.reduceat(corners.ravel(), firsts * 3) + 1).tolist()
        corners += _starts(lengths["CORNER"])[owners, None]

    def join(attributes: list[Attribute | None]) -> Attribute:
        present = [attribute for attribute in attributes if attribute]
        pairs = zip(present, lengths[present[0].domain], strict=True)
        return Attribute(present[0].domain, np.concatenate([a.values[:n] for a, n in pairs]))

    names = {attribute: name for name, attribute in first.attributes.items()}
    joined = {a: join([mesh.attributes[name] for mesh in meshes]) for a, name in names.items()}
    zeros = np.zeros(BATCHED_TRIANGLES, np.uint32)
    flat = [mesh.flat for mesh in meshes if mesh.flat is not None]
    return Mesh(
        np.concatenate([mesh.positions for mesh in meshes]),
        np.concatenate([mesh.triangles for mesh in meshes]) + vertex_starts[owners, None],
        corners,
        np.concatenate([zeros[: len(m.triangles)] if m.slots is None else m.slots for m in meshes]),
        normals=first.normals and join([mesh.normals for mesh in meshes]),
        flat=np.concatenate(flat) if flat else None,
        tangents=first.tangents and join([mesh.tangents for mesh in meshes]),
        attributes={name: joined[attribute] for name, attribute in first.attributes.items()},
    )


def _build(members: list[_Member]) -> list[Geometry | None]:
    meshes = [member.mesh for member in members]
    numbers = np.arange(len(meshes))
    triangle_starts = _starts([len(mesh.triangles) for mesh in meshes])
    point_starts = _starts([len(mesh.positions) for mesh in meshes])
    owners = numbers.repeat(np.diff(triangle_starts))
    whole = _merge(meshes, owners, point_starts)
    assert whole.slots is not None
    triangles, first = whole.triangles, None
    if welds := [member.welded for member in members if member.welded is not None]:
        first = np.concatenate(welds) + point_starts[:-1].repeat(np.diff(point_starts))
        triangles = first.take(triangles)

    # Meshlets come mesh by mesh, so vertices numbered by first use do too.
    clusters = cluster_parts(whole.positions, triangles, owners * MAX_SLOTS + whole.slots)
    vertices, points = meshopt.number_by_use(clusters.vertices, len(whole.positions))
    positions = whole.positions.take(points, axis=0)
    mesh_of = owners[clusters.triangles[:, 0]]
    meshlet_starts = _starts(np.bincount(mesh_of))
    firsts = meshlet_starts[:-1].astype(np.intp)
    vertex_starts = np.append(vertices[firsts, 0], np.uint32(len(points)))

    own_vertices = replace(clusters, vertices=vertices - vertex_starts[mesh_of, None])
    meshlets, words = topology.pack(own_vertices, whole.slots, whole.flat)
    word_starts = _starts(topology.word_counts(meshlets))[meshlet_starts]
    meshlets["topology"] -= word_starts[mesh_of]
    bundles = bound_bundles(meshlets, vertices, clusters.local, positions, firsts)

    headers = np.zeros(len(meshes), struct("GeometryHeader"))
    headers["sphere"] = headers["groupSphere"] = headers["detailSphere"] = bundles["sphere"]
    headers["detailVertices"] = np.diff(vertex_starts)
    headers["generatedScale"] = [mesh.generated_scale for mesh in meshes]
    headers["generatedOffset"] = [mesh.generated_offset for mesh in meshes]
    headers["triangleCount"] = bundles["triangleCount"]
    headers["detailCount"] = headers["meshletCount"] = np.diff(meshlet_starts)
    headers["levelCount"] = 1
    origin = Origin((), len(whole.positions), first, points, clusters.triangles)
    streams = _shade(whole, origin, clusters, headers, point_starts, vertex_starts, meshlet_starts)

    own_points = points - point_starts[:-1].repeat(np.diff(vertex_starts))
    own_triangles = clusters.triangles - triangle_starts[mesh_of, None]
    spans = zip(_spans(meshlet_starts), _spans(vertex_starts), _spans(word_starts), strict=True)
    geometries: list[Geometry | None] = []
    for i, (its_meshlets, its_vertices, its_words) in enumerate(spans):
        mesh, count = meshes[i], its_meshlets.stop - its_meshlets.start
        arrays: dict[str, Array] = {
            "positions": positions[its_vertices],
            "topology": words[its_words.start : its_words.stop + topology.SPARE_WORDS],
            "meshlets": meshlets[its_meshlets],
            "bundles": bundles[i : i + 1],
            "groups": NO_GROUPS,
            "levels": single_level(count),
            "shading": streams[i],
        }
        came_from = own_points[its_vertices], own_triangles[its_meshlets]
        origin = Origin(mesh.topology, len(mesh.positions), members[i].welded, *came_from)
        geometry = Geometry(
            headers[i : i + 1], arrays, mesh.slot_count, members[i].problems, origin
        )
        geometries.append(geometry if count <= BUNDLE_MESHLETS else None)
    return geometries


def _spans(starts: Words) -> list[slice]:
    return [slice(*pair) for pair in pairwise(starts.tolist())]


def _shade(
    whole: Mesh,
    origin: Origin,
    clusters: Clusters,
    headers: Records,
    point_starts: Words,
    vertex_starts: Words,
    meshlet_starts: Words,
) -> list[Words]:
    """Each mesh's shading stream. Fills in the headers' part of it."""
    shading, rows = Shading.of(whole, origin)
    row_starts = vertex_starts
    tables: list[list[Words]] = [[]] * len(headers)
    if rows.of_triangles is not None:
        # Bring each mesh's further rows next to those of its vertices.
        owners = np.searchsorted(point_starts, rows.points, "right") - 1
        order = np.argsort(owners, kind="stable")
        shading, row_starts = shading.take(order), _starts(np.bincount(owners))
        own_rows = np.empty(len(order), np.uint32)
        own_rows[order] = np.arange(len(order)) - row_starts[owners[order]]

        odd = rows.of_triangles >= len(origin.vertices)
        seams = seam_triangles(rows.of_triangles, odd, clusters.triangles, clusters.triangle_counts)
        index, listed = seams.index(), own_rows.take(seams.rows)
        index_starts = meshlet_starts * np.uint32(MAX_TRIANGLES // 32)
        listed_starts = np.append(index[index_starts[:-1], 1], np.uint32(len(listed)))
        index[:, 1] -= listed_starts[:-1].repeat(np.diff(index_starts))
        pairs = zip(_spans(index_starts), _spans(listed_starts), strict=True)
        tables = [[index[a], listed[b]] if b.stop > b.start else [] for a, b in pairs]
    joined = map(shading.join, tables, _spans(row_starts))
    streams, headers["normals"], headers["seams"] = zip(*joined, strict=True)
    shading.describe(headers)
    return list(streams)
