"""Gaussian splats as meshlets, in the layout of kinds/splats.glsl.

Eight neighbours make one splat of the next level, with their mean and their covariance
(after Kerbl et al., 2024).
"""

from functools import partial

import numpy as np

from ...errors import LimitError
from ...layout import constant
from .. import bulk
from ..checks import MAX_COORDINATE
from ..kinds import SPLATS
from ..model import (
    MAX_TRIANGLES,
    Array,
    Floats,
    Geometry,
    Records,
    Source,
    Splats,
    Words,
    no_geometry,
)
from ..on_device.order import spatial_order
from ..workers import STEP_SCALE, parallel_slices
from .levels import Run, assemble
from .splat_cloud import COLUMNS, ROWS, Cloud, Doubles, covariances_of, quantized, shapes_of

MAX_SPLATS = 150_000_000  # in one piece, whose words are numbered in 32 bits
FAINTEST = 1 / 255  # the opacity under which a splat is not drawn
_FAN = 8
_STEP = STEP_SCALE << 13  # splats that one core takes at a time
_WORDS = 2 * constant("SPLAT_PAIRS")
_LARGEST_HALF = 1 << 15
_HALF_ROUNDING = 1.002
_TALLEST_STACK = 64.0  # more would hardly widen a splat
_DENSEST = 4.0  # the opacity of a merged splat, which flattens its top


def build_splats(splats: Splats) -> Geometry:
    if (count := len(splats.positions)) > MAX_SPLATS:
        raise LimitError(
            f"An object has {count:,} splats, and the limit is {MAX_SPLATS:,}. "
            "Link its file instead."
        )
    cloud = _joined(parallel_slices(partial(Cloud.of, splats), count, _STEP))
    return build_cloud(cloud, 0, order_of(cloud.centres))[0]


def order_of(centres: Floats) -> Words:
    """Of those that are in range. It is the one step that needs the device."""
    x, y, z = np.abs(centres.T) < MAX_COORDINATE
    usable = np.flatnonzero(x & y & z).astype(np.uint32)
    return usable.take(spatial_order(centres.take(usable, axis=0))) if len(usable) else usable


def build_cloud(cloud: Cloud, flags: int, order: Words) -> tuple[Geometry, int]:
    """Also returns how many are valid. Of those it leaves out the ones too faint to show."""
    opacities = cloud.colors[:, 3].take(order)
    valid = int(np.count_nonzero(~np.isnan(opacities)))
    lost = len(cloud.centres) - valid
    problems = (f"{lost:,} of its splats with NaN, zero or enormous values left out",)[:lost]
    is_shown = opacities >= FAINTEST
    if not len(order := order[is_shown]):
        return no_geometry(*problems), valid
    levels: list[list[Run]] = []
    words: list[Words] = []
    stack = 0.0  # the opacities that one splat stands for, summed; 0 at full detail
    while not levels or levels[-1][0].members > MAX_TRIANGLES:
        packed = parallel_slices(partial(_pack_run, cloud, order, flags, stack), len(order), _STEP)
        levels.append([run for run, _, _ in packed])
        words += [own for _, own, _ in packed]
        cloud = _joined([merged for _, _, merged in packed])
        stack = min(_FAN * (stack or float(opacities[is_shown].mean())), _TALLEST_STACK)
        order = np.arange(len(cloud.centres), dtype=np.uint32)
    nothing = Source(np.zeros((0, 3), np.float32))
    arrays: dict[str, Array] = {
        "positions": nothing.positions,
        "shading": np.zeros(0, np.uint32),
        "topology": bulk.concatenate(words),
    }
    return assemble(nothing, SPLATS, levels, _FAN, arrays, problems), valid


def _joined(clouds: list[Cloud]) -> Cloud:
    return Cloud._make(bulk.concatenate(parts) for parts in zip(*clouds, strict=True))


def _pack_run(
    cloud: Cloud, order: Words, flags: int, stack: float, part: slice
) -> tuple[Run, Words, Cloud]:
    """Some meshlets, their words, and the splats that stand for them further away."""
    count = len(chosen := order[part].astype(np.intp))
    chosen = np.pad(chosen, (0, -count % MAX_TRIANGLES), "edge")
    own = Cloud._make(it.take(chosen, axis=0) for it in cloud)
    meshlets = len(chosen) // MAX_TRIANGLES
    shapes = own.shapes.reshape(meshlets, -1)
    units = np.maximum(np.abs(shapes).max(axis=1) / _LARGEST_HALF, np.float32(1e-30))
    rows = np.empty((len(chosen), _WORDS), np.uint32)
    rows[:, :3] = own.centres.view(np.uint32)
    rows.view(np.float16)[:, 6:12] = (shapes / units[:, None]).reshape(-1, 6)
    rows.view(np.float16)[:, 12:] = own.colors
    header = np.column_stack([units.view(np.uint32), np.zeros(meshlets, np.uint32)])
    header[:, 1] = flags | own.harmonics.shape[1] // 16 | int(np.float16(stack).view("u2")) << 16
    tables = rows.ravel(), own.harmonics.ravel().view(np.uint32)
    words = np.hstack([header, *(it.reshape(meshlets, len(it) // meshlets) for it in tables)])
    merged, errors = _merge(own, count)
    sizes = np.full(meshlets, words.shape[1])
    return Run(count, _spheres(own, stack), sizes, errors), words.ravel(), merged


def unpack(meshlets: Records, words: Words) -> Cloud:
    """MAX_TRIANGLES splats for each meshlet, without their harmonics."""
    starts = meshlets["topology"].astype(np.intp)[:, None]
    rows = words[starts + 2 + np.arange(MAX_TRIANGLES * _WORDS)].reshape(-1, _WORDS)
    halves = rows.view(np.float16)[:, 6:].astype(np.float32)
    units = words[starts].view(np.float32).repeat(MAX_TRIANGLES, axis=0)
    none = np.zeros((len(rows), 0), np.uint8)
    return Cloud(rows.view(np.float32)[:, :3], halves[:, :6] * units, halves[:, 6:], none)


def _spheres(cloud: Cloud, stack: float) -> Floats:
    """Around all that shows of each meshlet's splats."""
    deviations = np.sqrt(np.einsum("ni,ni->n", cloud.shapes, cloud.shapes))
    reaches = deviations * np.sqrt(2 * np.log(cloud.colors[:, 3].clip(stack) / FAINTEST) + 0.02)
    places = np.ascontiguousarray(cloud.centres.T).reshape(3, -1, MAX_TRIANGLES)
    reaches = reaches.reshape(-1, MAX_TRIANGLES)
    middles = ((places - reaches).min(axis=2) + (places + reaches).max(axis=2)) / 2
    radii = (np.linalg.norm(places - middles[..., None], axis=0) + reaches).max(axis=1)
    return np.vstack([middles, radii * _HALF_ROUNDING]).T


def _areas(covariances: Doubles) -> Doubles:
    """In proportion to the root mean square of what each covers, from all sides."""
    xx, yx, yy, zx, zy, zz = covariances
    minors = xx * yy + xx * zz + yy * zz - yx * yx - zx * zx - zy * zy
    areas: Doubles = np.sqrt(np.maximum(minors, 1e-12 * (xx + yy + zz) ** 2) + 1e-200)
    return areas


def _merge(cloud: Cloud, count: int) -> tuple[Cloud, Floats]:
    """A splat for each row of neighbours, and the error of each meshlet of those: their size."""
    rows = -(-count // _FAN)
    own = Cloud._make(it[: rows * _FAN] for it in cloud)
    covariances = covariances_of(own.shapes)
    covers = _areas(covariances) * own.colors[:, 3]
    covers[count:] = 0
    cover = covers.reshape(rows, _FAN).sum(axis=1)
    weights = covers.reshape(rows, _FAN) / cover[:, None]
    places = own.centres.T.astype(np.float64).reshape(3, rows, _FAN)
    centres = np.einsum("krf,rf->kr", places, weights)
    offsets = places - centres[..., None]
    moments = covariances.reshape(6, rows, _FAN) + offsets[ROWS] * offsets[COLUMNS]
    covariances = np.einsum("krf,rf->kr", moments, weights)

    shares = weights.astype(np.float32)[:, None]
    colors = (shares @ own.colors.reshape(rows, _FAN, 4))[:, 0]
    colors[:, 3] = (cover / _areas(covariances)).clip(FAINTEST, _DENSEST)
    harmonics = own.harmonics[:rows]
    if width := own.harmonics.shape[1]:
        steps = own.harmonics.view(np.float16)[:, 0].reshape(shares.shape)
        values = own.harmonics.view(np.int8)[:, 2:].astype(np.float32)
        means = (shares * steps @ values.reshape(rows, _FAN, width - 2))[:, 0]
        harmonics = quantized(means, np.abs(means).max(axis=1))
    variances = covariances[ROWS == COLUMNS].sum(axis=0) / 3
    firsts = np.arange(0, rows, MAX_TRIANGLES)
    errors = np.sqrt(np.add.reduceat(variances, firsts) / np.diff(firsts, append=rows))
    merged = Cloud(centres.T.astype(np.float32, "C"), shapes_of(covariances), colors, harmonics)
    return merged, errors.astype(np.float32)
