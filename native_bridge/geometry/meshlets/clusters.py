"""Cuts triangles into full, compact meshlets: the leaves of a k-d tree over their centres."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import partial

import numpy as np

from .. import meshopt
from ..model import (
    BUNDLE_MESHLETS,
    MAX_TRIANGLES,
    MAX_VERTICES,
    Array,
    Bytes,
    Floats,
    Indices,
    Mask,
    Words,
)
from ..workers import parallel_map, parallel_slices

# Triangles in one step of work, which stays in the processor's cache
CHUNK = 1 << 15
LANES = np.arange(MAX_TRIANGLES, dtype=np.uint32)
# Larger pieces are halved first, so that every core has some
_PIECE = 1 << 17
_SAMPLE = np.arange(1024) * 0.6180339887498949 % 1
_ALWAYS_FITS = MAX_VERTICES // 3


@dataclass(frozen=True, eq=False)
class Clusters:
    """A row per meshlet. Rows are filled up with their first vertex and their first triangle."""

    vertices: Words  # (n, MAX_VERTICES)
    vertex_counts: Words
    local: Bytes  # (n, MAX_TRIANGLES, 3) indices into the row of vertices
    triangle_counts: Words
    triangles: Words  # (n, MAX_TRIANGLES) which of the input each is
    centres: Floats  # (n, 3), roughly

    def __len__(self) -> int:
        return len(self.vertices)

    def __getitem__(self, rows: Indices | slice) -> "Clusters":
        return Clusters(*(getattr(self, field.name)[rows] for field in fields(self)))

    @staticmethod
    def join(parts: Sequence["Clusters"]) -> "Clusters":
        if len(parts) == 1:
            return parts[0]
        names = [field.name for field in fields(Clusters)]
        return Clusters(*(np.concatenate([getattr(p, name) for p in parts]) for name in names))


def in_use(counts: Words) -> Mask:
    """Which places of each row hold a vertex or a triangle of their own."""
    return counts[:, None] > LANES


def padded_runs(starts: Indices, counts: Words) -> Indices:
    """A row of indices per run, filled up with the run's first."""
    return starts.astype(np.intp)[:, None] + LANES * in_use(counts)


def cluster_mesh(
    positions: Floats, triangles: Words, slots: Words | None, size: int = MAX_TRIANGLES
) -> Clusters:
    """Meshlets of one slot and at most `size` triangles, in an order that makes compact bundles."""
    cut = partial(_cut, triangles=triangles, vertex_count=len(positions), size=size)
    clusters = Clusters.join(parallel_map(cut, _pieces(positions, triangles, slots)))
    return (
        clusters if len(clusters) <= BUNDLE_MESHLETS else clusters[bundle_order(clusters.centres)]
    )


def cluster_parts(positions: Floats, triangles: Words, parts: Indices) -> Clusters:
    """The meshlets that cluster_mesh would cut from each small part, in the order of the parts."""
    order = np.argsort(parts, kind="stable")
    points = _points(positions, triangles).take(order, axis=0)
    firsts = np.flatnonzero(np.diff(parts[order], prepend=-1))
    sizes = np.diff(firsts, append=len(points))
    ordered = points.copy()
    large = sizes > MAX_TRIANGLES
    for first, size in zip(firsts[large].tolist(), sizes[large].tolist(), strict=True):
        ordered[first : first + size] = _leaves(points[first : first + size], MAX_TRIANGLES)
    ranks = np.arange(len(points)) - firsts.repeat(sizes)
    starts = np.flatnonzero(ranks % MAX_TRIANGLES == 0)
    result = _fill(ordered, starts, np.diff(starts, append=len(points)), triangles, len(positions))
    if isinstance(result, Clusters):
        return result

    owners = np.searchsorted(firsts, starts, "right") - 1
    crowded = np.unique(owners[result > MAX_VERTICES])
    pieces = [_cut(points[firsts[i] :][: sizes[i]], triangles, len(positions)) for i in crowded]
    if (fitting := ~np.isin(owners, crowded)).any():
        counts = np.diff(starts, append=len(points))[fitting]
        rest = _fill(ordered, starts[fitting], counts, triangles, len(positions))
        assert isinstance(rest, Clusters)
        pieces.append(rest)
    clusters = Clusters.join(pieces)
    return clusters[np.argsort(parts[clusters.triangles[:, 0]], kind="stable")]


def fitting_size(triangles: int, vertices: int) -> int:
    """Triangles a meshlet, where so many use so many vertices. It is even, to keep quads whole."""
    return min(max(triangles * MAX_VERTICES // vertices // 2 * 2, _ALWAYS_FITS), MAX_TRIANGLES)


def split_by(rows: Array, keys: Indices) -> list[Array]:
    """The rows of each key that occurs, in the order of the keys."""
    counts = np.bincount(keys)
    ordered = rows.take(np.argsort(keys, kind="stable"), axis=0)
    return np.split(ordered, np.cumsum(counts[counts > 0])[:-1])


def bundle_order(centres: Floats, taken: int = 0) -> Indices:
    """An order of meshlets that makes compact bundles, after `taken` meshlets before them."""
    order = meshopt.cluster_points(centres, BUNDLE_MESHLETS)
    if 0 < (shared := -taken % BUNDLE_MESHLETS) < len(order):
        # The few that complete an earlier bundle must not shift all the others off their leaves.
        rest = order[shared:]
        order[shared:] = rest[meshopt.cluster_points(centres[rest], BUNDLE_MESHLETS)]
    return order


def _points(positions: Floats, triangles: Words) -> Floats:
    """Twice the centre of each triangle's box, then the bits of its number.

    Unlike centroids, box centres tend to keep a quad's halves together, which saves vertices.
    """
    # NumPy gathers rows of 16 bytes several times faster than rows of 12.
    padded = np.zeros((len(positions), 4), np.float32)
    points = np.empty((len(triangles), 4), np.float32)

    def pad(part: slice) -> None:
        for axis in range(3):
            padded[part, axis] = positions[part, axis]

    def locate(part: slice) -> None:
        a, b, c = padded.take(triangles[part].T, axis=0)
        np.add(np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c), out=points[part])
        points.view(np.uint32)[part, 3] = np.arange(part.start, part.start + len(a))

    parallel_slices(pad, len(positions), CHUNK * 4)
    parallel_slices(locate, len(triangles), CHUNK // 2)
    return points


def _pieces(positions: Floats, triangles: Words, slots: Words | None) -> list[Floats]:
    points = _points(positions, triangles)
    if slots is None:
        return _halved(points)
    of_slots = parallel_map(_halved, split_by(points, slots.astype(np.uint16)))
    return [piece for pieces in of_slots for piece in pieces]


def _halved(points: Floats) -> list[Floats]:
    """Splits large pieces in place across their longest side, near the median.

    Depth first, so that a half is split again while it is in the processor's cache.
    """
    if len(points) <= _PIECE:
        return [points]
    sample = points[(_SAMPLE * len(points)).astype(np.intp), :3]
    axis = np.ptp(sample, axis=0).argmax()
    low = points[:, axis] < np.median(sample[:, axis])
    middle = int(np.count_nonzero(low))
    if middle < len(points) // 8:
        middle = (len(points) + 1) // 2
    else:
        points[:middle], points[middle:] = points.compress(low, 0), points.compress(~low, 0)
    first, second = parallel_map(_halved, np.split(points, [middle]))
    return first + second


def _leaves(points: Floats, size: int) -> Floats:
    return points.take(meshopt.cluster_points(points, size), 0) if len(points) > size else points


def _cut(
    points: Floats, triangles: Words, vertex_count: int, size: int = MAX_TRIANGLES
) -> Clusters:
    """Where most leaves have too many vertices all are made smaller. A few such are halved."""
    ordered, starts = _leaves(points, size), np.arange(0, len(points), size)
    while True:
        counts = np.diff(starts, append=len(points))
        result = _fill(ordered, starts, counts, triangles, vertex_count)
        if isinstance(result, Clusters):
            return result
        typical = int(np.sort(result)[len(result) * 7 // 8])
        if typical > MAX_VERTICES and size > _ALWAYS_FITS:
            size = fitting_size(min(size, len(points)), typical)
            ordered, starts = _leaves(points, size), np.arange(0, len(points), size)
        else:
            starts = np.union1d(starts, (starts + counts // 2)[result > MAX_VERTICES])


def _fill(
    points: Floats, starts: Indices, counts: Indices, triangles: Words, vertex_count: int
) -> Clusters | Indices:
    """A meshlet for each run of points or, if one does not fit, the vertices that each needs."""
    triangle_counts = counts.astype(np.uint32)
    numbers = points.view(np.uint32).ravel().take(padded_runs(starts, triangle_counts) * 4 + 3)
    corners = triangles.take(numbers, axis=0)
    # Every row is full, so each becomes one meshlet unless it has too many vertices.
    meshlets, vertices, local = meshopt.scan_meshlets(corners, vertex_count)
    if len(meshlets) > len(starts):
        return _vertices_needed(corners)
    vertex_counts = meshlets[:, 2].copy()
    samples = starts[:, None] + counts[:, None] * np.arange(1, 16, 2) // 16
    return Clusters(
        vertices.take(padded_runs(meshlets[:, 0], vertex_counts)),
        vertex_counts,
        local.reshape(-1, MAX_TRIANGLES, 3),
        triangle_counts,
        numbers,
        points[samples, :3].sum(axis=1) / 16,
    )


def _vertices_needed(corners: Words) -> Indices:
    ordered = np.sort(corners.reshape(len(corners), -1), axis=1)
    distinct = np.count_nonzero(ordered[:, 1:] != ordered[:, :-1], axis=1) + 1
    # The library asks for room for a new vertex each time that one triangle names it.
    a, b, c = corners.T
    counts: Indices = distinct + 2 * ((a == b) | (b == c) | (c == a)).any(axis=0)
    return counts
