"""Where in its pixel each sample lies."""

import math
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..scene.settings import Settings

# Cycles' default filter, a Blackman-Harris window, is close to a Gaussian of this deviation.
_DEVIATION_PER_WIDTH = 0.278
_WIDEST_FOR_THREE_TAPS = 2.0  # a wider filter has over 1% of its weight past them


class Taps(NamedTuple):
    """The filter's weights along one axis, for the three samples nearest to a pixel's centre."""

    nearest: int  # from the pixel to the one that has the middle sample
    weights: tuple[float, ...]


def margin(settings: Settings) -> int:
    """How many pixels a tile needs around it, for the filter's taps."""
    return 3 * (settings.view == "SHADED" and settings.samples > 1)


def sample_offset(sample: int, samples: int, filter_width: float) -> tuple[float, float]:
    """Pixels from the centre, spread as the filter is, so that all samples weigh the same.

    The first is the centre. Together they are a lattice, with one in each row and column.
    """
    deviations = _quantiles(samples)
    column, row = (sample * step for step in _lattice_steps(samples))
    scale = filter_width * _DEVIATION_PER_WIDTH
    return deviations[column % samples] * scale, deviations[row % samples] * scale


def filter_taps(offset: float, filter_width: float) -> Taps:
    if not 0 < filter_width <= _WIDEST_FOR_THREE_TAPS:
        return Taps(0, (0.0, 1.0, 0.0))
    nearest = -round(offset)
    deviations = (nearest + np.arange(-1, 2) + offset) / (filter_width * _DEVIATION_PER_WIDTH)
    weights = np.exp(-0.5 * (deviations**2 - deviations[1] ** 2))
    return Taps(nearest, tuple((weights / weights.sum()).tolist()))


@lru_cache(maxsize=8)
def _quantiles(count: int) -> list[float]:
    """Of the normal distribution, ascending and wrapped round so that 0 is first."""
    middles = np.array([NormalDist().inv_cdf((index + 0.5) / count) for index in range(count)])
    others = np.roll(middles, -(count // 2))[1:]
    if count > 2:  # the picture must neither drift, nor be sharper than with many samples
        others -= others.mean()
        others *= math.sqrt(count / (others @ others))
    return [0.0, *others.tolist()]


@lru_cache(maxsize=8)
def _lattice_steps(count: int) -> tuple[int, int]:
    """Columns and rows from one sample to the next.

    Neither may follow the sample's number, which is also its time within the shutter.
    """
    coprimes = [it for it in range(1, count + 1) if math.gcd(it, count) == 1]
    numbers = np.arange(1, math.isqrt(2 * count) + 1)

    def spacing(step: int) -> float:
        """Between the nearest two points of the lattice (k, k * step)."""
        apart = numbers * step % count
        return float(np.hypot(numbers, np.minimum(apart, count - apart)).min())

    rows_a_column = max(coprimes, key=spacing)
    columns = max(coprimes, key=lambda it: min(spacing(it), spacing(it * rows_a_column)))
    return columns, columns * rows_a_column
