"""From one level to the next: meshlets are grouped, and each group is simplified."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from ...layout import struct
from .. import bulk, meshopt
from ..meshlets.bounds import enclose
from ..meshlets.clusters import Clusters, in_use
from ..model import Floats, Indices, Mask, Records, Words
from ..partition import split_by
from ..workers import THREADS_FOR_SMALL_CALLS, check_cancelled, parallel_map
from .assembly import Level
from .simplifier_input import Surface, Wedges
from .simplify import Patch, simplify_group

# Smaller groups follow distance more closely, and larger ones spend less time in Python.
_GROUP_TRIANGLES = 4096
_MAX_GROUP_MESHLETS = 96
_MOST_SHARERS = 32
WORTH_A_LEVEL = 0.85  # of the triangles of the level below, at most


class Step(NamedTuple):
    """Its groups are numbered from 0, and its level's meshlets come group by group."""

    grouping: Words  # of the meshlets of the level below
    groups: Records
    level: Level


def step_up(level: Level, surface: Surface, border: Mask | None = None) -> Step | None:
    """None if it saves too little. A chunk, whose `border` places stay, always takes the step."""
    grouping = _partition(level.clusters, surface)
    shared = _shared_places(level.clusters, grouping, surface)
    if border is not None:
        shared[: len(border)] |= border
    patches = _simplify(level, grouping, shared, surface)
    kept = sum(len(patch.triangles) for patch in patches)
    if border is None and kept > WORTH_A_LEVEL * len(level.triangles):
        return None
    groups = _groups(level, grouping, patches)
    return Step(grouping, groups, _next_level(patches, groups, surface))


def _partition(clusters: Clusters, surface: Surface) -> Words:
    """A group for each meshlet, so that groups share few vertices."""
    check_cancelled()
    size = min(round(_GROUP_TRIANGLES / clusters.triangle_counts.mean()), _MAX_GROUP_MESHLETS)
    if len(clusters) <= size:
        return np.zeros(len(clusters), np.uint32)
    places = bulk.gather(surface.places, clusters.vertices[in_use(clusters.vertex_counts)])
    places, positions = _without_hubs(places, surface.positions)
    return meshopt.partition(places, clusters.vertex_counts, positions, size)


def _without_hubs(places: Words, positions: Floats) -> tuple[Words, Floats]:
    """Gives each meshlet its own copy of a place that many share, such as missing returns' 0 0 0.

    The partitioner would link every pair of those meshlets, in quadratic time.
    """
    is_hub = np.bincount(places).take(places) > _MOST_SHARERS
    if not is_hub.any():
        return places, positions
    copies = positions.take(places[is_hub], axis=0)
    places = places.copy()
    places[is_hub] = len(positions) + np.arange(len(copies))
    return places, np.concatenate([positions, copies])


def _shared_places(clusters: Clusters, grouping: Words, surface: Surface) -> Mask:
    places = bulk.gather(surface.places, clusters.vertices)
    user = np.zeros(len(surface.places), np.uint32)
    user[places] = grouping[:, None]
    shared = np.zeros(len(user), np.bool_)
    shared[places[bulk.gather(user, places) != grouping[:, None]]] = True
    return shared


def excerpt(level: Level, members: Indices) -> tuple[Clusters, Words]:
    """Some of a level's meshlets, with a list of triangles of their own."""
    clusters = level.clusters[members]
    used = in_use(clusters.triangle_counts)
    numbers = np.cumsum(used, dtype=np.uint32).reshape(used.shape) - np.uint32(1)
    own = replace(clusters, triangles=np.where(used, numbers, numbers[:, :1]))
    return own, _triangles_of(level, members)


def _triangles_of(level: Level, members: Indices) -> Words:
    used = in_use(level.clusters.triangle_counts[members])
    return level.triangles.take(level.clusters.triangles[members][used], axis=0)


def _simplify(level: Level, grouping: Words, shared: Mask, surface: Surface) -> list[Patch]:
    wedges = surface.wedges

    @cache  # few levels have a group that needs it
    def a_wedge_of_each_vertex() -> Words:
        found = np.zeros(len(shared), np.uint32)
        found[wedges.vertices] = np.arange(len(wedges), dtype=np.uint32)
        return found

    def simplify(members: Indices) -> Patch:
        if patch := simplify_group(_triangles_of(level, members), surface, shared, len(members)):
            return patch
        same, triangles = excerpt(level, members)
        same = replace(same, vertices=a_wedge_of_each_vertex().take(same.vertices))
        return Patch(triangles, same, wedges.take(grouping[:0]), 0.0)

    groups = split_by(np.arange(len(grouping)), grouping)
    return parallel_map(simplify, groups, THREADS_FOR_SMALL_CALLS)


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


def _next_level(patches: list[Patch], groups: Records, surface: Surface) -> Level:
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
    sources = np.arange(len(patches), dtype=np.uint32).repeat(meshlet_counts)
    spheres, errors = groups["sphere"][sources], groups["error"][sources]
    return Level(clusters, triangles, sources, spheres, errors)
