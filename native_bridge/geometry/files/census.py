"""What all of a file's vertices say about its ranges. Blocks are counted apart, and then added."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..model import Array, Records

INTENSITY, CLASSIFICATION, RETURN_NUMBER = "intensity", "classification", "return_number"
SPLAT = "splat"
CLASS_COUNT = 256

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
        """Of all but the stray values. If those are all one, it lies in the middle."""
        low, high = np.quantile(self.quantiles or [0.0], (_STRAY_VALUES, 1 - _STRAY_VALUES))
        margin = 0 if low < high else max(abs(low), 1)
        return float(low - margin), float(high + margin)


class Census(NamedTuple):
    filled: frozenset[str]  # the fields with any value, since many files have columns of zeros
    colors: Array  # how many vertices need each of the whites
    intensities: Distribution
    heights: Distribution
    classes: frozenset[int]

    @classmethod
    def of(cls, records: Records) -> "Census":
        names = records.dtype.names or ()
        filled = frozenset(it for it in names if it == "position" or (abs(records[it]) > 0).any())
        colors, classes = np.zeros(len(_WHITES), np.int64), frozenset[int]()
        if "color" in filled:
            red, green, blue = records["color"].T
            brightest = np.fmax(np.fmax(red, green), blue)
            above = [np.count_nonzero(brightest > it) for it in (0, 1.999, 255.999)]
            colors = -np.diff(above, append=0)
        if CLASSIFICATION in names:
            numbers = np.nan_to_num(records[CLASSIFICATION][:, 0]).clip(0, CLASS_COUNT - 1)
            classes = frozenset(np.flatnonzero(np.bincount(numbers.astype(np.uint8))).tolist())
        intensities, heights = (
            Distribution.of(records[name][:, -1] if name in names else np.zeros(0))
            for name in (INTENSITY, "position")
        )
        return cls(filled, colors, intensities, heights, classes)

    @classmethod
    def join(cls, parts: Sequence["Census"]) -> "Census":
        return cls(
            frozenset().union(*(it.filled for it in parts)),
            np.sum([it.colors for it in parts], axis=0),
            Distribution.join([it.intensities for it in parts]),
            Distribution.join([it.heights for it in parts]),
            frozenset().union(*(it.classes for it in parts)),
        )

    def white(self, dtype: np.dtype[np.generic]) -> int:
        """The type does not tell: LAS has 16 bits, which many programs fill only up to 255."""
        past = self.colors.sum() - self.colors.cumsum()
        white = _WHITES[int(np.argmax(past <= _STRAY_COLORS * self.colors.sum()))]
        return max(white, 255) if dtype == np.uint8 else white


class Summary(NamedTuple):
    """What colouring a built model needs to know. It is kept in its geometry's notes."""

    is_points: bool
    has_colors: bool
    intensities: Distribution  # empty if it has none
    heights: Distribution  # in the file's coordinates
    classes: list[int]
    is_splats: bool = False

    @classmethod
    def of(cls, census: Census, is_points: bool, origin_z: float) -> "Summary":
        heights = Distribution(
            [it + origin_z for it in census.heights.quantiles], census.heights.size
        )
        has_colors, has_intensities = (it in census.filled for it in ("color", INTENSITY))
        intensities = census.intensities if has_intensities else Distribution([], 0)
        classes = sorted(census.classes)
        return cls(is_points, has_colors, intensities, heights, classes, SPLAT in census.filled)

    @staticmethod
    def shared(tiles: Sequence["Summary"]) -> list["Summary"]:
        """Each with the ranges and the classes of all."""
        intensities = Distribution.join([it.intensities for it in tiles])
        heights = Distribution.join([it.heights for it in tiles])
        classes = sorted({number for it in tiles for number in it.classes})
        return [
            it._replace(intensities=intensities, heights=heights, classes=classes) for it in tiles
        ]

    @classmethod
    def read(cls, notes: dict[str, Any]) -> "Summary":
        ranges: dict[str, Any] = {
            name: Distribution(*notes[name]) for name in ("intensities", "heights")
        }
        return cls(**notes | ranges)
