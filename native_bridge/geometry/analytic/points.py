"""Points as meshlets. Eight neighbours make one point of the next level."""

from functools import partial
from typing import NamedTuple, cast

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...layout import constant, struct
from .. import bulk
from ..checks import MAX_COORDINATE
from ..colors import LINEAR_OF_BYTE, srgb_bytes
from ..meshlets.attributes import finite
from ..meshlets.packing import pack_normals
from ..model import (
    DOTS,
    MAX_TRIANGLES,
    Array,
    Bytes,
    Floats,
    Geometry,
    Indices,
    PointCloud,
    Words,
    no_geometry,
)
from ..workers import STEP_SCALE, parallel_slices
from .levels import Run, assemble, check_size, filled_up, shading_stream, spheres_around
from .order import spatial_order

_FAN = 8
_STEP = STEP_SCALE << 16  # points that one core packs at a time
_GRID_BITS, _GRID_WORDS = constant("GRID_BITS"), constant("GRID_WORDS")
_RADIUS_SHIFT, _RADIUS_STEPS = constant("RADIUS_SHIFT"), constant("RADIUS_STEPS")
_LAST_CELL = (1 << _GRID_BITS) - 1
_SMALLEST_SHARE = 2.0 ** (-((1 << 32 - _RADIUS_SHIFT) - 1) / _RADIUS_STEPS)  # of the largest radius
_COARSEST_GRID = 1 / 16  # of the mean radius
_NEIGHBOURS = 8  # meshlets on either side
_SPARSEST = 16  # times a run's usual spacing; sparser points are a haze of strays
_CROWDED = 0.3  # the share of overlap
_SMALLEST_RADIUS = 1e-18  # its square must fit a float


class _Points(NamedTuple):
    places: Floats  # (n, 3)
    radii: Floats | float | None  # None for dots that have yet to find theirs
    tables: list[Array]


def build_points(cloud: PointCloud) -> Geometry:
    check_size(cloud)
    tables = [_compact(it.values) for it in dict.fromkeys(cloud.attributes.values())]
    if cloud.normals:
        normals = cloud.normals.values
        words = parallel_slices(lambda it: pack_normals(finite(normals[it])), len(normals), _STEP)
        tables.append(bulk.concatenate(words)[:, None])
    radii = None if cloud.kind == DOTS else cloud.radii
    points, problems = _drawable(_Points(cloud.positions, radii, tables))
    if not len(points.places):
        return no_geometry()
    order = spatial_order(points.places)
    levels: list[list[Run]] = []
    rows: list[list[Array]] = []
    while not levels or levels[-1][0].members > MAX_TRIANGLES:
        packed = parallel_slices(partial(_pack_run, points, order), len(order), _STEP)
        runs, own_rows, merged = zip(*packed, strict=True)
        levels.append(list(runs))
        rows += own_rows
        columns = zip(*((it.places, it.radii, *it.tables) for it in merged), strict=True)
        places, merged_radii, *tables = (bulk.concatenate(parts) for parts in columns)
        points, order = _Points(places, merged_radii, tables), np.arange(len(places), dtype="u4")
    shading = shading_stream(cloud, [list(parts) for parts in zip(*rows, strict=True)])
    arrays = {"positions": np.zeros((0, 3), np.float32), "shading": shading}
    geometry = assemble(cloud, cloud.kind, levels, _FAN, arrays, problems)
    if cloud.normals:  # they end the stream
        geometry.header["normals"] = len(shading) - sum(len(own[-1]) for own in rows)
    return geometry


def _drawable(points: _Points) -> tuple[_Points, tuple[str, ...]]:
    """A point with no radius is hidden on purpose, and so is no problem."""
    places, count = points.places, len(points.places)
    radii = np.broadcast_to(np.float32(1.0 if points.radii is None else points.radii), count)

    def is_sound(part: slice) -> bool:
        extremes = [places[part].min(), places[part].max(), radii[part].max()]
        return bool(np.abs(extremes).max() < MAX_COORDINATE and radii[part].min() > 0)

    if all(parallel_slices(is_sound, count, 4 * _STEP)):
        return points, ()
    valid = (np.abs(places) < MAX_COORDINATE).all(axis=1) & (np.abs(radii) < MAX_COORDINATE)
    kept, lost = valid & (radii > 0), count - np.count_nonzero(valid)
    problem = f"{lost:,} of its points with NaN or infinite positions or radii left out"
    own_radii = None if points.radii is None else radii[kept]
    return _Points(places[kept], own_radii, [it[kept] for it in points.tables]), (problem,)[:lost]


def _compact(values: Array) -> Array:
    """Colours between 0 and 1 become sRGB bytes."""
    if values.dtype == np.uint8 or values.shape[1] != 4 or not len(values):
        return values

    def encode(part: slice) -> Bytes | None:
        return (
            srgb_bytes(values[part]) if 0 <= values[part].min() <= values[part].max() <= 1 else None
        )

    parts = [it for it in parallel_slices(encode, len(values), _STEP) if it is not None]
    return bulk.concatenate(parts) if sum(map(len, parts)) == len(values) else values


def _pack_run(points: _Points, order: Words, part: slice) -> tuple[Run, list[Array], _Points]:
    """Some meshlets, their attributes' rows, and the points that stand for them further away."""
    count, chosen = len(order[part]), filled_up(order[part]).astype(np.intp)
    places = np.ascontiguousarray(points.places.take(chosen, axis=0).T).reshape(
        3, -1, MAX_TRIANGLES
    )
    if isinstance(points.radii, np.ndarray):
        radii = points.radii.take(chosen).reshape(places.shape[1:])
    else:
        radii = np.broadcast_to(np.float32(points.radii or _spacing(places)), places.shape[1:])
    radii = np.maximum(radii, np.float32(_SMALLEST_RADIUS))
    tables = [it.take(chosen, axis=0) for it in points.tables]
    tables = [finite(it) if it.dtype == np.float32 else it for it in tables]
    spheres, words, sizes = _pack(places, radii)
    merged, errors = _merge(places.reshape(3, -1, _FAN), radii.reshape(-1, _FAN), tables, count)
    return Run(count, spheres, words, sizes, errors), tables, merged


def _spacing(places: Floats) -> Floats:
    """For each meshlet, a radius that closes the surface, also where scan lines lie far apart."""
    # Points four apart in Morton order are about two spacings apart. Points that lie at random
    # leave 1 place in 1,000 bare at a radius of 1.5 spacings.
    distances: Floats = np.sort(np.linalg.norm(places[..., 4::4] - places[..., :-4:4], axis=0))
    own = distances[:, distances.shape[1] // 2]
    # A meshlet of strays, or of a sliver that the order cut off, would swell beyond those round it.
    windows = sliding_window_view(np.pad(own, _NEIGHBOURS, "reflect"), 2 * _NEIGHBOURS + 1)
    usual: Floats = np.minimum(own, np.float32(1.5) * np.median(windows, axis=1))
    usual = np.minimum(usual, _SPARSEST * np.median(own))
    return np.float32(0.75) * usual[:, None]


def _pack(places: Floats, radii: Floats) -> tuple[Floats, Words, Indices]:
    """Each meshlet's sphere, all their words, and how many each has."""
    low, high, largest = places.min(axis=2), places.max(axis=2), radii.max(axis=1)
    steps = np.maximum((high - low).max(axis=0) / np.float32(_LAST_CELL), np.float32(1e-30))
    cells = places - low[..., None]
    cells /= steps[:, None]
    x, y, z = np.rint(cells, out=cells).astype(np.int32).view(np.uint32)
    words = np.zeros((len(steps), _GRID_WORDS + 2 * MAX_TRIANGLES), np.uint32)
    words[:, _GRID_WORDS::2] = x | z << _GRID_BITS
    y |= z >> 32 - _GRID_BITS << _GRID_BITS
    smallest = radii.min(axis=1)
    if (smallest < largest).any():
        shares = np.maximum(radii / largest[:, None], np.float32(_SMALLEST_SHARE))
        y |= np.rint(np.log2(shares) * -_RADIUS_STEPS).astype(np.uint32) << _RADIUS_SHIFT
    words[:, _GRID_WORDS + 1 :: 2] = y

    # An outlier must not move its neighbours, nor a giant swell them.
    exact = (steps > _COARSEST_GRID * radii.mean(axis=1)) | (smallest < largest * _SMALLEST_SHARE)
    grids = words[:, :_GRID_WORDS].view(struct("PointGrid"))[:, 0]
    grids["origin"], grids["step"], grids["radius"] = low.T, steps * ~exact, largest
    spheres = spheres_around(low, high, largest + steps)
    sizes = words.shape[1] + 2 * MAX_TRIANGLES * exact
    if not exact.any():
        return spheres, words.ravel(), sizes
    wide = np.pad(words, ((0, 0), (0, 2 * MAX_TRIANGLES)))
    floats = np.stack([*places[:, exact], radii[exact]], axis=-1)
    wide[exact, _GRID_WORDS:] = floats.reshape(len(floats), -1).view(np.uint32)
    return spheres, wide[np.arange(wide.shape[1]) < sizes[:, None]], sizes


def _chance_overlap(places: Floats, radii: Floats) -> Floats:
    """The share of each row's area that is covered twice, judged by consecutive points.

    It falls to 0 again where they crowd, since there overlap is what keeps a surface closed.
    """
    steps = places[..., 1:] - places[..., :-1]
    distances = np.sqrt(np.einsum("kij,kij->ij", steps, steps))
    depths = np.maximum(1 - distances / (2 * radii[:, None]), 0)
    share: Floats = np.einsum("ij,ij->i", depths, np.sqrt(depths)) * np.float32(1.5 / (_FAN - 1))
    return np.minimum(share, (2 * _CROWDED - share).clip(0))


def _merge(
    places: Floats, radii: Floats, tables: list[Array], count: int
) -> tuple[_Points, Floats]:
    """One point for each row of neighbours, and the error of each meshlet of those.

    It is the most central of them, and has their whole area and their mean colour.
    """
    rows = -(-count // _FAN)
    places, radii = places[:, :rows], radii[:rows]
    areas = radii * radii
    areas.ravel()[count:] = 0
    area = np.einsum("ij->i", areas)
    weights = areas / area[:, None]
    offsets = places - places[..., :1]
    offsets -= np.einsum("kij,ij->ki", offsets, weights)[..., None]
    squares = np.einsum("kij,kij->ij", offsets, offsets)
    central = np.arange(rows) * _FAN + squares.argmin(axis=1)
    spread = np.einsum("ij,ij->i", squares, weights)
    usual = np.einsum("ij,ij->i", radii, weights)
    # Points that overlap cover less than their areas, and no more than the patch that they span.
    area *= 1 - _chance_overlap(offsets, usual)
    merged_radii = np.minimum(np.sqrt(area), usual + 2 * np.sqrt(spread))

    def merged(table: Array) -> Array:
        if table.shape[1] != 4:  # a mean of classes or IDs would be another one
            return cast(Array, table.take(central, axis=0))
        values = table[: rows * _FAN]
        if table.dtype == np.uint8:
            values = LINEAR_OF_BYTE.astype(np.float32).take(values)
            values[:, 3] = table[: rows * _FAN, 3] * np.float32(1 / 255)
        means: Floats = (weights[:, None] @ values.reshape(rows, _FAN, 4))[:, 0]
        return srgb_bytes(means.clip(0, 1)) if table.dtype == np.uint8 else means

    firsts = np.arange(0, rows, MAX_TRIANGLES)
    moved = np.sqrt(np.add.reduceat(spread / MAX_TRIANGLES, firsts))
    errors = np.maximum(moved, np.maximum.reduceat(merged_radii - usual, firsts))
    centres = places.reshape(3, -1).take(central, axis=1).T
    return _Points(centres, merged_radii, list(map(merged, tables))), errors
