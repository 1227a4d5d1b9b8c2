"""The hierarchy of meshlets: each level is the one below, simplified group by group."""

from dataclasses import replace
from functools import cache

import numpy as np

from ...layout import struct
from .. import meshopt
from ..checks import checked
from ..meshlets.attributes import Shading
from ..meshlets.bounds import enclose, spheres_of
from ..meshlets.build import build_checked, full_detail
from ..meshlets.clusters import Clusters, bundle_order, in_use
from ..meshlets.pieces import split_by
from ..model import NONE, Geometry, Indices, Mesh, Records, Words
from ..workers import check_cancelled, parallel_map
from .assembly import Level, assemble
from .simplify import Patch, simplify_group
from .wedges import Surface, Wedges, make_surface

ROOT_TRIANGLES = 24  # a level this small is the last
# Smaller groups follow distance more closely, and larger ones spend less time in Python.
_GROUP_TRIANGLES = 4096
_MAX_GROUP_MESHLETS = 96
_WORTH_A_LEVEL = 0.85  # of the triangles of the level below, at most


def build_hierarchy(mesh: Mesh) -> Geometry:
    """Every level of a mesh. The first is the meshlets of build_geometry, in the same order."""
    mesh, problems = checked(mesh)
    if len(mesh.triangles) <= ROOT_TRIANGLES:
        return build_checked(mesh, problems)
    clusters, origin = full_detail(mesh)
    positions = mesh.positions.take(origin.vertices, axis=0)
    shading, rows = Shading.of(mesh, origin)
    surface, triangles = make_surface(mesh, origin, rows, positions)

    count = len(clusters)
    sources, errors = np.full(count, NONE, np.uint32), np.zeros(count, np.float32)
    levels = [Level(clusters, triangles, sources, spheres_of(clusters, positions), errors)]
    parents: list[Indices] = []
    groups = np.zeros(0, struct("Group"))
    while len(levels[-1].triangles) > ROOT_TRIANGLES:
        grouping = _partition(levels[-1].clusters, surface)
        patches = _simplify(levels[-1], grouping, surface)
        if sum(len(p.triangles) for p in patches) > _WORTH_A_LEVEL * len(levels[-1].triangles):
            break
        made = _groups(levels[-1], grouping, patches)
        parents.append(grouping + len(groups))
        taken = sum(len(level.clusters) for level in levels)
        levels.append(_next_level(patches, made, len(groups), taken, surface))
        groups = np.concatenate([groups, made])
    parents.append(np.full(len(levels[-1].clusters), NONE))

    header, arrays = assemble(levels, np.concatenate(parents), groups, surface, shading)
    header["generatedScale"] = mesh.generated_scale
    header["generatedOffset"] = mesh.generated_offset
    return Geometry(header, arrays, mesh.slot_count, problems)


def _partition(clusters: Clusters, surface: Surface) -> Words:
    """A group for each meshlet, so that groups share few vertices."""
    check_cancelled()
    size = min(round(_GROUP_TRIANGLES / clusters.triangle_counts.mean()), _MAX_GROUP_MESHLETS)
    if len(clusters) <= size:
        return np.zeros(len(clusters), np.uint32)
    places = surface.places.take(clusters.vertices[in_use(clusters.vertex_counts)])
    return meshopt.partition(places, clusters.vertex_counts, surface.positions, size)


def _simplify(level: Level, grouping: Words, surface: Surface) -> list[Patch]:
    check_cancelled()
    clusters, wedges = level.clusters, surface.wedges
    places = surface.places.take(clusters.vertices)
    user = np.zeros(len(surface.places), np.uint32)
    user[places] = grouping[:, None]
    shared = np.zeros(len(user), np.bool_)
    shared[places[user.take(places) != grouping[:, None]]] = True

    @cache  # few levels have a group that needs it
    def a_wedge_of_each_vertex() -> Words:
        found = np.zeros(len(user), np.uint32)
        found[wedges.vertices] = np.arange(len(wedges), dtype=np.uint32)
        return found

    def simplify(members: Indices) -> Patch:
        used = in_use(clusters.triangle_counts[members])
        triangles = level.triangles.take(clusters.triangles[members][used], axis=0)
        if patch := simplify_group(triangles, surface, shared, len(members)):
            return patch
        numbers = np.cumsum(used, dtype=np.uint32).reshape(used.shape) - np.uint32(1)
        same = replace(
            clusters[members],
            vertices=a_wedge_of_each_vertex().take(clusters.vertices[members]),
            triangles=np.where(used, numbers, numbers[:, :1]),
        )
        return Patch(triangles, same, wedges.take(numbers[0, :0]), 0.0)

    return parallel_map(simplify, split_by(np.arange(len(clusters)), grouping))


def _groups(level: Level, grouping: Words, patches: list[Patch]) -> Records:
    order = np.argsort(grouping, kind="stable")
    starts = np.searchsorted(grouping[order], np.arange(len(patches)))
    groups = np.zeros(len(patches), struct("Group"))
    groups["sphere"] = enclose(level.spheres[order], starts)
    # A level's error is measured from the level below, and is about independent of that one's.
    below = np.maximum.reduceat(level.errors[order], starts)
    errors = np.hypot(below, [patch.error for patch in patches])
    # Growing strictly outlasts the device's rounding, and keeps a threshold of 0 at full detail.
    groups["error"] = errors * 1.001 + groups["sphere"][:, 3] * 1e-6 + 1e-20
    return groups


def _next_level(
    patches: list[Patch], groups: Records, first_group: int, taken: int, surface: Surface
) -> Level:
    """Joins the patches, and adds their new wedges to the surface."""
    clusters = Clusters.join([patch.clusters for patch in patches])
    triangles = np.concatenate([patch.triangles for patch in patches])
    meshlet_counts = [len(patch.clusters) for patch in patches]
    triangle_counts = [len(patch.triangles) for patch in patches]
    moved_counts = [len(patch.moved) for patch in patches]

    def offsets(counts: list[int], repeats: list[int]) -> Words:
        return (np.cumsum(counts) - counts).astype(np.uint32).repeat(repeats)[:, None]

    vertices = clusters.vertices
    if any(moved_counts):
        known = len(surface.wedges)
        triangles += (triangles >= known) * offsets(moved_counts, triangle_counts)
        vertices += (vertices >= known) * offsets(moved_counts, meshlet_counts)
        moved = Wedges.join([patch.moved for patch in patches])
        starts = offsets(moved_counts, moved_counts)[:, 0]
        surface.add(replace(moved, vertices=moved.vertices + starts, places=moved.places + starts))
    clusters = replace(
        clusters,
        vertices=surface.wedges.vertices.take(vertices),
        triangles=clusters.triangles + offsets(triangle_counts, meshlet_counts),
    )
    order = bundle_order(clusters.centres, taken)
    sources = np.arange(len(patches), dtype=np.uint32).repeat(meshlet_counts)[order]
    spheres, errors = groups["sphere"][sources], groups["error"][sources]
    return Level(clusters[order], triangles, sources + np.uint32(first_group), spheres, errors)
