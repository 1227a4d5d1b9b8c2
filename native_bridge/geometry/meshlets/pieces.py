"""Parts a large mesh's triangles into compact pieces, which cores then cut into meshlets alone."""

import itertools
from collections.abc import Iterator

import numpy as np

from ..bulk import sample_of
from ..model import Array, Bytes, Floats, Indices, Words
from ..workers import STEP_SCALE, parallel_map, parallel_slices, slices

_PIECE = 1 << 17
_LOCATED_A_STEP = STEP_SCALE << 14  # triangles
# A huge mesh is first sorted into regions, which are boxes of a grid's cells.
_CELLS, _REGION_LEVELS = 64, 7


def split_by(rows: Array, keys: Indices) -> list[Array]:
    """The rows of each key that occurs, in the order of the keys."""
    counts = np.bincount(keys)
    ordered = rows.take(np.argsort(keys, kind="stable"), axis=0)
    return np.split(ordered, np.cumsum(counts[counts > 0])[:-1])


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
    parallel_slices(locate, len(triangles), _LOCATED_A_STEP)
    return points


def pieces_of(points: Floats, slots: Words | None) -> list[Floats]:
    if slots is None:
        return parted(points)
    of_slots = parallel_map(parted, split_by(points, slots.astype(np.uint16)))
    return [piece for pieces in of_slots for piece in pieces]


def parted(points: Floats, most: int = _PIECE) -> list[Floats]:
    """Pieces of at most so many points.

    The first halvings of a huge mesh would leave most cores idle, so a sample decides those.
    """
    levels = min((len(points) // most).bit_length() - 1, _REGION_LEVELS)
    if levels < 3:
        return _halved(points, most)
    sample = points[sample_of(len(points)), :3]
    low = sample.min(axis=0)
    scale = np.float32(_CELLS / max(float(np.ptp(sample, axis=0).max()), 1e-15))

    def cells(rows: Floats, axis: int) -> Indices:
        places: Floats = (rows[:, axis] - low[axis]) * scale
        return places.clip(0, _CELLS - 1).astype(np.int32)

    grid = np.empty((_CELLS,) * 3, np.uint8)
    _mark_regions(
        grid, np.column_stack([cells(sample, axis) for axis in range(3)]), levels, itertools.count()
    )

    def sort(block: Floats) -> Indices:
        x, y, z = (cells(block, axis) for axis in range(3))
        regions = grid.take((x * _CELLS + y) * _CELLS + z)
        block[:] = block.take(np.argsort(regions, kind="stable"), axis=0)
        return np.append(0, np.bincount(regions, minlength=1 << levels).cumsum())

    blocks = [points[part] for part in slices(len(points), 2 * _PIECE)]
    starts = np.array(parallel_map(sort, blocks))

    def halve(region: int) -> list[Floats]:
        runs = zip(blocks, starts[:, region : region + 2].tolist(), strict=True)
        found = [block[start:end] for block, (start, end) in runs if end > start]
        return _halved(np.concatenate(found), most) if found else []

    return [piece for pieces in parallel_map(halve, range(1 << levels)) for piece in pieces]


def _mark_regions(box: Bytes, cells: Indices, levels: int, numbers: Iterator[int]) -> None:
    """Halves a box of the grid by the sample's cells in it, which count from its corner."""
    extents = np.ptp(cells, axis=0)
    if levels == 0 or not extents.any():
        box[:] = next(numbers)
        return
    axis = int(extents.argmax())
    middle = max(int(np.median(cells[:, axis])), int(cells[:, axis].min()) + 1)
    low, (first, second) = cells[:, axis] < middle, np.split(box, [middle], axis)
    _mark_regions(first, cells[low], levels - 1, numbers)
    _mark_regions(second, cells[~low] - middle * (np.arange(3) == axis), levels - 1, numbers)


def _halved(points: Floats, most: int) -> list[Floats]:
    """Splits large pieces in place across their longest side, near the median.

    Depth first, so that a half is split again while it is in the processor's cache.
    """
    if len(points) <= most:
        return [points]
    sample = points[sample_of(len(points))[:1024], :3]
    axis = np.ptp(sample, axis=0).argmax()
    low = points[:, axis] < np.median(sample[:, axis])
    middle = int(np.count_nonzero(low))
    if middle < len(points) // 8:
        middle = (len(points) + 1) // 2
    else:
        points[:middle], points[middle:] = points.compress(low, 0), points.compress(~low, 0)
    first, second = parallel_map(lambda half: _halved(half, most), np.split(points, [middle]))
    return first + second
