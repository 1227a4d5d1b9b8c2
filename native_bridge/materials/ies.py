"""Photometric files in the IES LM-63 format, as images of intensity by direction."""

import math
import re
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .model import Image

type Array = NDArray[Any]

_WATTS_PER_CANDELA = 4 * math.pi / 177.83  # by the luminous efficacy of daylight
_TYPE_C, _TYPE_B, _TYPE_A = 1, 2, 3
_TEXELS_PER_STEP, _MOST_TEXELS = 8, 1440


class InvalidProfileError(ValueError):
    """The message completes "the file ..."."""


class Profile(NamedTuple):
    """Across the image, the angle about the lamp's axis runs from 0 to 360°; up it, the angle from
    straight down runs from 0 to 180°. Both ends lie on the centres of texels."""

    image: Image  # at most 1
    peak: float


@lru_cache(maxsize=32)
def read_profile(text: str) -> Profile:
    around, down, intensities = _parse(text)
    resampled = _spline(down, 180.0, False) @ intensities.T @ _spline(around, 360.0, True).T
    peak = max(float(resampled.max()), 1e-30)
    pixels = np.maximum(resampled / peak, 0).astype(np.float32)
    return Profile(Image(pixels[..., None], opaque=True), peak)


def _parse(text: str) -> tuple[Array, Array, Array]:
    """The angles around and from straight down, in degrees, and a table over them."""
    tilt = re.search(r"^\s*TILT\s*=\s*(\S*).*$", text, re.MULTILINE)
    if tilt is None:
        raise InvalidProfileError("has no TILT line")
    try:
        words = re.findall(r"[^\s,\x1a]+", text[tilt.end() :])
        if tilt[1] == "INCLUDE":
            words = words[2 + 2 * int(words[1]) :]
        rows, columns, kind = (int(float(words[index])) for index in (4, 3, 5))
        scale = math.prod(float(words[index]) for index in (2, 10, 11)) * _WATTS_PER_CANDELA
        numbers = np.array(words[13 : 13 + columns + rows + columns * rows], np.float64)
        vertical, horizontal, table = np.split(numbers, (columns, columns + rows))
        table = table.reshape(rows, columns) * scale
    except (ValueError, IndexError, OverflowError) as error:
        raise InvalidProfileError("is cut short, or has text where numbers belong") from error
    ascending = (np.diff(vertical) > 0).all() and (np.diff(horizontal) > 0).all()
    if not (table.size and ascending and np.isfinite(numbers).all() and np.isfinite(scale)):
        raise InvalidProfileError("has no table of intensities over ascending angles")
    if kind == _TYPE_C:
        around, table = _full_circle(horizontal, table)
        return around, vertical, table
    if kind not in (_TYPE_A, _TYPE_B):
        raise InvalidProfileError(f"has the unknown photometric type {kind}")
    # These two measure from straight ahead. A file that starts at 0 holds one of two like halves.
    if horizontal[0] == 0:
        horizontal, table = _mirrored(horizontal, table, 0.0)
    if kind == _TYPE_A:
        return 180 - horizontal[::-1], vertical + 90, table[::-1]
    table = table.T
    if vertical[0] == 0:
        vertical, table = _mirrored(vertical, table, 0.0)
    return vertical + 90, horizontal + 90, table


def _mirrored(angles: Array, table: Array, about: float) -> tuple[Array, Array]:
    both, first = np.unique(np.concatenate([angles, 2 * about - angles]), return_index=True)
    return both, np.concatenate([table, table])[first]


def _full_circle(angles: Array, table: Array) -> tuple[Array, Array]:
    """A file leaves out what symmetry gives."""
    if len(angles) == 1:
        return np.array((0.0, 360.0)), table.repeat(2, 0)
    if angles[0] == 90:
        angles = angles - 90
    for plane in (90.0, 180.0):
        if angles[-1] == plane:
            angles, table = _mirrored(angles, table, plane)
    if angles[0] == 0 and 0 < 360 - angles[-1] <= np.diff(angles).max() + 1e-3:
        return np.append(angles, 360.0), np.concatenate([table, table[:1]])
    return angles, table


def _spline(angles: Array, end: float, wraps: bool) -> Array:
    """Catmull-Rom weights of the file's samples, for evenly spaced angles from 0 to `end`."""
    step = np.diff(angles).min(initial=end)
    at = np.linspace(0, end, min(math.ceil(end / step) * _TEXELS_PER_STEP, _MOST_TEXELS) + 1)
    last = len(angles) - 1
    position = np.interp(at, angles, np.arange(last + 1))
    first, t = position.astype(np.intp), position % 1
    taps = np.array(((-1, 2, -1, 0), (3, -5, 0, 2), (-3, 4, 1, 0), (1, -1, 0, 0))) / 2
    weights = np.zeros((len(at), last + 1))
    for offset, polynomial in enumerate(taps, -1):
        closed = wraps and angles[-1] - angles[0] == end
        index = (first + offset) % last if closed else np.clip(first + offset, 0, last)
        weights[np.arange(len(at)), index] += np.polyval(polynomial, t)
    return np.asarray(weights * ((angles[0] <= at) & (at <= angles[-1]))[:, None])
