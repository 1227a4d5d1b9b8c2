"""A large level in chunks, each of which a worker process takes several steps up on its own.

Chunks keep their borders meanwhile. They depend on the mesh alone, and never on the cores.
"""

from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from .. import bulk, meshopt
from ..meshlets.clusters import Clusters
from ..meshlets.pieces import split_by
from ..model import Indices, Mask, Words
from ..processes import pool
from ..workers import parallel_map
from .assembly import Level
from .simplify import distinct, first_alike
from .step import WORTH_A_LEVEL, Step, excerpt, shared_places, step_up
from .wedges import Surface, Wedges

CHUNK_TRIANGLES = 1 << 17
_FEWEST_CHUNKS = 4
_STEPS = 3  # after more, a chunk's border would hold a good part of its triangles
# Each level is cut along other axes, or the same borders would stay at full detail.
_TURN = np.array([[9, 12, 20], [-20, 15, 0], [-12, -16, 15]]) / 25


class _Chunk(NamedTuple):
    """Its steps number wedges and vertices on their own. Those that they add come last."""

    steps: list[Step]
    added: Wedges
    wedges: Words  # the surface's number for each of its own
    vertices: Words


def count(triangle_count: int) -> int:
    """About how many chunks a level makes. 0 where there would be too few to be worth it."""
    chunks = triangle_count // CHUNK_TRIANGLES
    return chunks if chunks >= _FEWEST_CHUNKS else 0


def steps_up(level: Level, number: int, surface: Surface) -> list[Step]:
    """The next few steps from the level of this number, as far as each is worth a level."""
    size = round(CHUNK_TRIANGLES / level.clusters.triangle_counts.mean())
    turn = np.linalg.matrix_power(_TURN, number)
    turned = np.einsum("ij,jk", level.clusters.centres, turn).astype(np.float32)
    owners = np.empty(len(turned), np.uint32)
    owners[meshopt.cluster_points(turned, size)] = np.arange(len(turned)) // size
    border = shared_places(level.clusters, owners, surface)
    members = split_by(np.arange(len(owners)), owners)
    chunks = parallel_map(lambda rows: _climbed(level, rows, surface, border), members)
    chunks = [_added_to(surface, chunk) for chunk in chunks]

    steps: list[Step] = []
    below = len(level.triangles)
    for parts in zip(*parallel_map(_renumbered, chunks), strict=True):
        step = _joined(parts)
        if len(step.level.triangles) > WORTH_A_LEVEL * below:
            break
        if not steps:
            step.grouping[np.concatenate(members)] = step.grouping.copy()
        steps.append(step)
        below = len(step.level.triangles)
    return steps


def _climbed(level: Level, members: Indices, surface: Surface, border: Mask) -> _Chunk:
    clusters, triangles = excerpt(level, members)
    triangles, wedge_numbers = distinct(triangles)
    wedges = surface.wedges.take(wedge_numbers)
    named = np.concatenate([wedges.vertices, wedges.places, clusters.vertices.ravel()])
    named, vertex_numbers = distinct(named)
    vertices, places, of_meshlets = np.split(named, [len(wedges), 2 * len(wedges)])
    vertex_places = np.arange(len(vertex_numbers), dtype=np.uint32)
    vertex_places[vertices] = places
    own_surface = surface.excerpt(
        vertex_numbers, vertex_places, replace(wedges, vertices=vertices, places=places)
    )
    clusters = replace(clusters, vertices=of_meshlets.reshape(clusters.vertices.shape))
    rows = level.sources[members], level.spheres[members], level.errors[members]
    own_level = Level(clusters, triangles, *rows)
    steps, added = pool.run(_climb, own_level, own_surface, border.take(vertex_numbers))
    return _Chunk(steps, added, wedge_numbers, vertex_numbers)


def _climb(level: Level, surface: Surface, border: Mask) -> tuple[list[Step], Wedges]:
    """In a worker process. The wedges come in the form that `Surface.add` takes."""
    steps, known = [], len(surface.wedges)
    for _ in range(_STEPS):
        step = step_up(level, surface, border)
        assert step
        steps.append(step)
        level = step.level
    added = surface.wedges.take(np.arange(known, len(surface.wedges), dtype=np.uint32))
    vertices, places = first_alike(added.vertices), first_alike(added.places)
    return steps, replace(added, vertices=vertices, places=places)


def _added_to(surface: Surface, chunk: _Chunk) -> _Chunk:
    wedges, vertices = len(surface.wedges), len(surface.positions)
    if len(chunk.added) == 0:
        return chunk
    surface.add(chunk.added)
    return chunk._replace(
        wedges=np.append(chunk.wedges, np.arange(wedges, len(surface.wedges), dtype="u4")),
        vertices=np.append(chunk.vertices, np.arange(vertices, len(surface.positions), dtype="u4")),
    )


def _renumbered(chunk: _Chunk) -> list[Step]:
    def level_of(own: Level) -> Level:
        clusters = replace(own.clusters, vertices=chunk.vertices.take(own.clusters.vertices))
        return replace(own, clusters=clusters, triangles=chunk.wedges.take(own.triangles))

    return [step._replace(level=level_of(step.level)) for step in chunk.steps]


def _joined(parts: tuple[Step, ...]) -> Step:
    levels = [part.level for part in parts]
    groups = list(map(np.uint32, accumulate((len(it.groups) for it in parts[:-1]), initial=0)))
    starts = map(np.uint32, accumulate((len(it.triangles) for it in levels[:-1]), initial=0))
    clusters = [
        replace(it.clusters, triangles=it.clusters.triangles + start)
        for it, start in zip(levels, starts, strict=True)
    ]
    return Step(
        np.concatenate([it.grouping + first for it, first in zip(parts, groups, strict=True)]),
        np.concatenate([it.groups for it in parts]),
        Level(
            Clusters.join(clusters),
            bulk.concatenate([it.triangles for it in levels]),
            np.concatenate([it.sources + first for it, first in zip(levels, groups, strict=True)]),
            np.concatenate([it.spheres for it in levels]),
            np.concatenate([it.errors for it in levels]),
        ),
    )
