"""Simplifies one group of meshlets, leaving alone what it shares with other groups."""

from dataclasses import dataclass, replace

import numpy as np

from .. import meshopt
from ..meshlets.clusters import Clusters, cluster_mesh, fitting_size
from ..model import MAX_TRIANGLES, Floats, Mask, Words
from .leaves import find_leaves, thin_out
from .simplifier_input import Surface, Wedges
from .thin_parts import keep_area

# Of the triangles. All levels together are then under twice the size of the first.
KEPT = 0.44
_STUCK = 0.7
_MINOR = 0.1  # a share of a group that is not worth treating apart
_LOOSE_VERTICES_A_TRIANGLE = 0.6  # a connected group has fewer
_ATTRIBUTE_WEIGHT = 0.25
_SPARSEST_TABLE = 16  # places for each index; past that, hashing is quicker than clearing a table


@dataclass(frozen=True, eq=False)
class Patch:
    """A simplified group. Its moved wedges are new, and are numbered after all that exist."""

    triangles: Words  # wedges
    clusters: Clusters  # whose vertices are wedges too
    moved: Wedges  # their vertices and places are indices of the first such among them
    error: float


def simplify_group(
    triangles: Words, surface: Surface, shared_places: Mask, max_meshlets: int
) -> Patch | None:
    """None if it cannot be made smaller."""
    wedges = surface.wedges
    triangles, numbers = distinct(triangles)
    own = wedges.take(numbers)
    places = first_alike(own.places)
    locked = shared_places.take(own.places)
    a, b, c = places.take(triangles.T)
    triangles = triangles[(a != b) & (b != c) & (c != a)]
    if len(triangles) == 0:
        return None

    kept, offsets, error = _reduce(triangles, own, places, locked, surface.is_uv)
    if len(kept) == 0:
        return None
    used = np.zeros(len(own), np.bool_)
    used[kept] = True
    vertices = places if np.array_equal(own.vertices, own.places) else first_alike(own.vertices)
    used[vertices[used]] = True
    x, y, z = offsets.T != 0
    new = np.flatnonzero((x | y | z) & used).astype(np.uint32)
    made = own.take(new)
    shifted = surface.confine(made.positions + offsets.take(new, axis=0))
    positions = own.positions.copy()
    positions[new] = shifted

    slots = own.kinds.take(kept[:, 0]) >> 1
    size = fitting_size(len(kept), int(np.count_nonzero(np.bincount(vertices[used]))))
    clusters = cluster_mesh(positions, vertices.take(kept), slots if np.ptp(slots) else None, size)
    if len(clusters) > max_meshlets:
        return None
    numbers[new] = np.arange(len(wedges), len(wedges) + len(new))
    made = replace(
        made,
        positions=shifted,
        vertices=_first_below(vertices.take(new), len(own)),
        places=_first_below(places.take(new), len(own)),
    )
    clusters = replace(clusters, vertices=numbers.take(clusters.vertices))
    return Patch(numbers.take(kept), clusters, made, error)


def _reduce(
    triangles: Words, own: Wedges, places: Words, locked: Mask, is_uv: Mask
) -> tuple[Words, Floats, float]:
    """Returns the triangles that stay, how far each wedge moves, and the error."""
    points = own.positions - own.positions[0]
    size = max(float(np.abs(points).max()), 1e-30)
    points /= size
    offsets, error = np.zeros_like(points), 0.0
    leaves, rest = triangles[:0], triangles
    if np.count_nonzero(places == np.arange(len(places))) > _LOOSE_VERTICES_A_TRIANGLE * len(rest):
        is_leaf, labels = find_leaves(places.take(triangles), len(places))
        if is_leaf.mean() > _MINOR:
            leaves, rest = triangles[is_leaf], triangles[~is_leaf]
            stays, moves = thin_out(points, places.take(leaves), labels, own.kinds, locked, KEPT)
            leaves, (offsets, error) = leaves[stays], moves

    if len(rest) > _MINOR * len(triangles):
        kept, deviation = _collapse(rest, points, own, places, locked, is_uv)
        if len(kept):
            moves = keep_area(points, places.take(rest), places.take(kept), locked)
            rest, offsets, error = kept, offsets + moves.offsets, max(error, deviation, moves.error)
    return np.concatenate([leaves, rest]), offsets.take(places, axis=0) * size, error * size


def _target(count: int) -> int:
    """A whole number of meshlets, where there is more than one."""
    wanted = count * KEPT
    if wanted < MAX_TRIANGLES:
        return max(int(wanted), 1)
    return round(wanted / MAX_TRIANGLES) * MAX_TRIANGLES


def distinct(indices: Words) -> tuple[Words, Words]:
    """The indices numbered from 0, and the index that each number stands for."""
    least, most = (indices.min(), indices.max()) if indices.size else (0, np.inf)
    if most - least < _SPARSEST_TABLE * indices.size:
        numbers, originals = meshopt.number_by_use(indices - least, int(most - least) + 1)
        return numbers, originals + least
    numbers, count = meshopt.number_rows(indices.reshape(-1, 1))
    originals = np.empty(count, np.uint32)
    originals[numbers] = indices.ravel()
    return numbers.reshape(indices.shape), originals


def first_alike(values: Words) -> Words:
    """For each value, where it first occurs."""
    return _first_below(*meshopt.number_rows(values[:, None]))


def _first_below(values: Words, limit: int) -> Words:
    """As first_alike, for values below a small limit."""
    firsts = np.empty(limit, np.uint32)
    firsts[values[::-1]] = np.arange(len(values), dtype=np.uint32)[::-1]
    return firsts.take(values)


def _collapse(
    triangles: Words, points: Floats, own: Wedges, places: Words, locked: Mask, is_uv: Mask
) -> tuple[Words, float]:
    target = _target(len(triangles))
    # Near zero, values keep their precision in the simplifier's sums of squares.
    values = own.values - own.values[0]
    if is_uv.any():
        # In units of a typical edge, a sliding texture costs as much as a moving surface.
        sample = values[triangles[:: len(triangles) // 64 + 1]][:, :, is_uv]
        steps = np.abs(sample - sample[:, [1, 2, 0]]).reshape(-1, np.count_nonzero(is_uv) // 2, 2)
        edges = np.sort(steps.sum(axis=2), axis=0)[len(steps) * 3 // 4].repeat(2)
        spans = np.abs(values[:, is_uv]).max(axis=0)
        values[:, is_uv] /= np.maximum(edges, spans / 256 + 1e-20)
    weights = np.full(len(is_uv), _ATTRIBUTE_WEIGHT, np.float32)
    locks = locked * np.uint8(meshopt.LOCK)
    flags = own.flags | locks
    kept, error = meshopt.simplify(triangles, points, values, weights, flags, target)
    if len(kept) <= _STUCK * len(triangles) or (places == np.arange(len(places))).all():
        return kept, error

    # Seams hold it back. Without them values smear over a triangle, so its size is the error.
    merged, more = meshopt.simplify(
        places.take(kept), points, values[:, :0], weights[:0], locks, target
    )
    if not 0 < len(merged) < _STUCK * len(triangles):
        return kept, error
    return merged, max(error + more, _edge_length(points, merged))


def _edge_length(positions: Floats, triangles: Words) -> float:
    corners = positions.take(triangles, axis=0).astype(np.float64)
    return float(np.linalg.norm(corners - corners[:, [1, 2, 0]], axis=2).max(axis=1).mean())
