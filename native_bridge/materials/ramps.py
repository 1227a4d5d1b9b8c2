"""The colours that stand for a scan's intensities, heights and classes."""

import colorsys
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from ..geometry.colors import LINEAR_OF_BYTE
from ..geometry.files.census import CLASSIFICATION, INTENSITY, Summary
from ..geometry.model import Floats
from ..layout import constant

RAMP_SIZE = constant("RAMP_SIZE")  # one for each class
type Quantity = Literal["INTENSITY", "HEIGHT", "CLASSIFICATION"]
# The attribute of each. A height is the Z of a position.
ATTRIBUTES: dict[Quantity, str] = {
    "INTENSITY": INTENSITY,
    "HEIGHT": "",
    "CLASSIFICATION": CLASSIFICATION,
}

# The classes of the LAS specification, with sRGB colours
CLASSES = {
    0: ("Never Classified", 0x9A9A9A),
    1: ("Unclassified", 0xC8C8C8),
    2: ("Ground", 0xA6743C),
    3: ("Low Vegetation", 0xA5D66A),
    4: ("Medium Vegetation", 0x55B048),
    5: ("High Vegetation", 0x1F7A33),
    6: ("Building", 0xE0523C),
    7: ("Low Noise", 0xE040E0),
    8: ("Key Point", 0xFFB0B0),
    9: ("Water", 0x3478E0),
    10: ("Rail", 0x7A4FB0),
    11: ("Road Surface", 0x555A64),
    12: ("Overlap", 0xF0E6A0),
    13: ("Wire Guard", 0xF5A623),
    14: ("Wire Conductor", 0xFFE14A),
    15: ("Transmission Tower", 0xB8860B),
    16: ("Wire Connector", 0xFF8060),
    17: ("Bridge Deck", 0x40C8C8),
    18: ("High Noise", 0xFF70B0),
    19: ("Overhead Structure", 0x8090D0),
    20: ("Ignored Ground", 0x70502C),
    21: ("Snow", 0xF4F8FF),
    22: ("Temporal Exclusion", 0x803050),
}
_STOPS = {
    "INTENSITY": (0x101010, 0xFFFFFF),
    "HEIGHT": (0x30309A, 0x2890D0, 0x40B860, 0xE8DC48, 0xD83828),
}
_GOLDEN_TURN = 0.618034


class Ramp(NamedTuple):
    """`low` takes the first of the quantity's colours, and `high` the last."""

    quantity: Quantity
    low: float
    high: float

    @classmethod
    def of(cls, color_by: str, summary: Summary) -> "Ramp | None":
        """None for the file's own colours."""
        is_grey = color_by == "AUTO" and summary.intensities.size and not summary.has_colors
        if color_by == "INTENSITY" or is_grey:
            return cls("INTENSITY", *summary.intensities.range)
        if color_by == "HEIGHT":
            return cls("HEIGHT", *summary.heights.range)
        return cls("CLASSIFICATION", 0, RAMP_SIZE - 1) if color_by == "CLASSIFICATION" else None

    @property
    def scale(self) -> float:
        """Colours for each unit of the quantity."""
        return (RAMP_SIZE - 1) / (self.high - self.low)


@cache
def colors_of(quantity: Quantity) -> Floats:
    """(RAMP_SIZE, 3), linear."""
    if quantity == "CLASSIFICATION":
        hues = np.arange(RAMP_SIZE) * _GOLDEN_TURN % 1
        levels = 255 * np.array([colorsys.hsv_to_rgb(hue, 0.6, 0.9) for hue in hues])
        levels[list(CLASSES)] = [tuple(color.to_bytes(3)) for _, color in CLASSES.values()]
    else:
        stops = np.array([tuple(color.to_bytes(3)) for color in _STOPS[quantity]])
        places = np.linspace(0, len(stops) - 1, RAMP_SIZE)
        levels = np.column_stack([np.interp(places, range(len(stops)), it) for it in stops.T])
    return LINEAR_OF_BYTE.astype(np.float32).take(levels.round().astype(np.intp))
