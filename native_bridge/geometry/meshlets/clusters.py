"""Cuts triangles into full, compact meshlets: the leaves of a k-d tree over their centres."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from .. import bulk, meshopt
from ..model import (
    BUNDLE_MESHLETS,
    MAX_TRIANGLES,
    MAX_VERTICES,
    Bytes,
    Floats,
    Indices,
    Mask,
    Words,
)
from ..partition import compact_pieces, split_by
from ..workers import STEP_SCALE, parallel_map, parallel_slices

CHUNK = STEP_SCALE << 15  # triangles in one step of work
LANES = np.arange(MAX_TRIANGLES, dtype=np.uint32)
_PIECE = 1 << 17  # triangles that one core cuts into meshlets
_MANY_TRIANGLES = 1 << 18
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
        if isinstance(rows, slice):
            return Clusters(*(column[rows] for column in vars(self).values()))
        return Clusters(*(bulk.gather(column, rows) for column in vars(self).values()))

    @staticmethod
    def join(parts: Sequence["Clusters"]) -> "Clusters":
        if len(parts) == 1:
            return parts[0]
        names = [field.name for field in fields(Clusters)]
        return Clusters(*(bulk.concatenate([getattr(p, name) for p in parts]) for name in names))


def in_use(counts: Words) -> Mask:
    """Which places of each row hold a vertex or a triangle of their own."""
    return counts[:, None] > LANES


def padded_runs(starts: Indices, counts: Words) -> Indices:
    """A row of indices per run, filled up with the run's first."""
    return starts.astype(np.intp)[:, None] + LANES * in_use(counts)


def cluster_mesh(
    positions: Floats,
    triangles: Words,
    slots: Words | None,
    size: int = MAX_TRIANGLES,
    *,
    paired: bool = False,
) -> Clusters:
    """Meshlets of one slot and at most `size` triangles, in an order that makes compact bundles.

    With `paired`, each two triangles are a quad, and stay side by side.
    """
    # Loose leaves that were sorted in pairs cover too much once their levels are thinned out.
    is_connected = len(positions) < len(triangles)
    paired = paired or (is_connected and _is_large_and_of_quads(triangles, slots))
    items = slice(None, None, 2 if paired else 1)
    points = triangle_points(positions, triangles[items])
    of_slots = [points] if slots is None else split_by(points, slots[items].astype(np.uint16))
    pieces = [piece for own in of_slots for piece in compact_pieces(own, _PIECE)]

    def cut(piece: Floats) -> Clusters:
        return _cut(
            _both_halves(piece) if paired else piece, triangles, len(positions), size, paired
        )

    parts = parallel_map(cut, pieces)
    centres = np.concatenate([part.centres for part in parts])
    if len(centres) <= BUNDLE_MESHLETS:
        return Clusters.join(parts)
    return _joined_in_order(parts, bundle_order(centres))


def triangle_points(positions: Floats, triangles: Words) -> Floats:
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
        low, high = np.minimum(a, b), np.maximum(a, b)  # nested, these take mypy minutes
        np.minimum(low, c, out=low)
        np.maximum(high, c, out=high)
        np.add(low, high, out=points[part])
        points.view(np.uint32)[part, 3] = np.arange(part.start, part.start + len(a))

    parallel_slices(pad, len(positions), _PIECE)
    parallel_slices(locate, len(triangles), CHUNK // 2)
    return points


def fitting_size(triangles: int, vertices: int) -> int:
    """Triangles a meshlet, where so many use so many vertices. It is even, to keep quads whole."""
    return min(max(triangles * MAX_VERTICES // vertices // 2 * 2, _ALWAYS_FITS), MAX_TRIANGLES)


def bundle_order(centres: Floats, taken: int = 0) -> Indices:
    """An order of meshlets that makes compact bundles, after `taken` meshlets before them."""
    order = meshopt.cluster_points(centres, BUNDLE_MESHLETS)
    if 0 < (shared := -taken % BUNDLE_MESHLETS) < len(order):
        # The few that complete an earlier bundle must not shift all the others off their leaves.
        rest = order[shared:]
        order[shared:] = rest[meshopt.cluster_points(centres[rest], BUNDLE_MESHLETS)]
    return order


def _is_large_and_of_quads(triangles: Words, slots: Words | None) -> bool:
    """By a sample. Sorting pairs halves the work, and a pair that is no quad only fits worse."""
    if len(triangles) < _MANY_TRIANGLES or len(triangles) % 2:
        return False
    firsts = 2 * bulk.sample_of(len(triangles) // 2)
    shared = (triangles[firsts, :, None] == triangles[firsts + 1, None, :]).sum(axis=(1, 2))
    return bool((shared >= 2).all()) and (slots is None or np.array_equal(slots[::2], slots[1::2]))


def _both_halves(quads: Floats) -> Floats:
    points = quads.repeat(2, axis=0)
    numbers = points.view(np.uint32)[:, 3]
    numbers *= 2
    numbers[1::2] += 1
    return points


def _joined_in_order(parts: list[Clusters], order: Indices) -> Clusters:
    """As `Clusters.join(parts)[order]`, with one copy, on every core."""
    if len(parts) == 1:
        return parts[0][order]
    places = np.empty(len(order), np.intp)
    places[order] = np.arange(len(order))
    columns = {
        name: np.empty((len(order), *it.shape[1:]), it.dtype) for name, it in vars(parts[0]).items()
    }

    def scatter(job: tuple[Clusters, Indices]) -> None:
        for name, column in columns.items():
            column[job[1]] = getattr(job[0], name)

    rows = np.split(places, np.cumsum([len(part) for part in parts])[:-1])
    parallel_map(scatter, list(zip(parts, rows, strict=True)))
    return Clusters(**columns)


def _leaves(points: Floats, size: int, paired: bool = False) -> Floats:
    if len(points) <= size:
        return points
    items = points.reshape(-1, 8) if paired else points
    return items.take(meshopt.cluster_points(items, size >> paired), 0).reshape(-1, 4)


def _cut(
    points: Floats,
    triangles: Words,
    vertex_count: int,
    size: int = MAX_TRIANGLES,
    paired: bool = False,
) -> Clusters:
    """Where most leaves have too many vertices all are made smaller. A few such are halved."""
    ordered, starts = _leaves(points, size, paired), np.arange(0, len(points), size)
    while True:
        counts = np.diff(starts, append=len(points))
        result = _fill(ordered, starts, counts, triangles, vertex_count)
        if isinstance(result, Clusters):
            return result
        typical = int(np.sort(result)[len(result) * 7 // 8])
        if typical > MAX_VERTICES and size > _ALWAYS_FITS:
            size = fitting_size(min(size, len(points)), typical)
            ordered, starts = _leaves(points, size, paired), np.arange(0, len(points), size)
        else:
            halves = counts // 4 * 2 if paired else counts // 2
            starts = np.union1d(starts, (starts + halves)[result > MAX_VERTICES])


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
