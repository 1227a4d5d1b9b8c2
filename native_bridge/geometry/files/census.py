"""What all of a file's vertices say about its ranges. Blocks are counted apart, and then added."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..model import Array, Records

_WHITES = 1, 255, 65535
_STRAY_COLORS = 0.05  # the share of colours that may lie past white
_STRAY_VALUES = 0.01  # at each end of a range
_QUANTILES = np.linspace(0, 1, 201)


class Distribution(NamedTuple):
    """Evenly spaced quantiles of some values."""

    quantiles: list[float]
    size: int

    @classmethod
    def of(cls, values: Array) -> "Distribution":
        ordered = np.sort(values[np.isfinite(values)])
        if not len(ordered):
            return cls([], 0)
        return cls(
            ordered[(_QUANTILES * (len(ordered) - 1)).astype(np.intp)].tolist(), len(ordered)
        )

    @classmethod
    def join(cls, parts: Sequence["Distribution"]) -> "Distribution":
        if not (parts := [it for it in parts if it.size]):
            return cls([], 0)
        values = np.concatenate([it.quantiles for it in parts])
        weights = np.repeat([it.size for it in parts], len(_QUANTILES))
        quantiles = np.quantile(values, _QUANTILES, weights=weights, method="inverted_cdf")
        return cls(quantiles.tolist(), sum(it.size for it in parts))

    @property
    def range(self) -> tuple[float, float]:
        """Of all but the stray values."""
        low, high = np.quantile(self.quantiles or [0.0], (_STRAY_VALUES, 1 - _STRAY_VALUES))
        return float(low), float(high)


class Census(NamedTuple):
    filled: frozenset[str]  # the fields with any value, since many files have columns of zeros
    colors: Array  # how many vertices need each of the whites
    intensities: Distribution

    @classmethod
    def of(cls, records: Records) -> "Census":
        names = records.dtype.names or ()
        filled = frozenset(it for it in names if it == "position" or (abs(records[it]) > 0).any())
        colors, intensities = np.zeros(len(_WHITES), np.int64), Distribution([], 0)
        if "color" in filled:
            red, green, blue = records["color"].T
            brightest = np.fmax(np.fmax(red, green), blue)
            above = [np.count_nonzero(brightest > it) for it in (0, 1.999, 255.999)]
            colors = -np.diff(above, append=0)
        if "intensity" in names:
            intensities = Distribution.of(records["intensity"][:, 0])
        return cls(filled, colors, intensities)

    @classmethod
    def join(cls, parts: Sequence["Census"]) -> "Census":
        return cls(
            frozenset().union(*(it.filled for it in parts)),
            np.sum([it.colors for it in parts], axis=0),
            Distribution.join([it.intensities for it in parts]),
        )

    def white(self, dtype: np.dtype[np.generic]) -> int:
        """The type does not tell: LAS has 16 bits, which many programs fill only up to 255."""
        past = self.colors.sum() - self.colors.cumsum()
        white = _WHITES[int(np.argmax(past <= _STRAY_COLORS * self.colors.sum()))]
        return max(white, 255) if dtype == np.uint8 else white
