"""Gives true proportions to a file in degrees, or whose heights have a unit of their own."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..model import Array

_WGS_84, _UTM_NORTH, _UTM_SOUTH = 4326, 32600, 32700  # EPSG codes; a zone's number is added
# A degree is 111 km, so land in degrees and metres looks thousands of times taller than wide.
# A mesh needs more, since it may be a thin rod.
_TALLEST_CLOUD, _TALLEST_MESH = 200, 2000
_STEP = 100  # metres over which one zone is compared with another


class Units(NamedTuple):
    """How a file's coordinates become a model's. Most need nothing."""

    z_scale: float = 1.0  # into the unit of X and Y, or into metres where those are degrees
    in_degrees: bool | None = False  # X is longitude and Y latitude; None if the file does not say
    projection: int = 0  # the EPSG code of the UTM zone into which degrees go

    def fitted(self, sample: Array, is_mesh: bool) -> "Units":
        """With the zone in which some of the file's positions lie, if they are degrees."""
        low, middle, high = np.quantile(sample, (0.01, 0.5, 0.99), axis=0)
        width, height = (high - low)[:2].max(), (high - low)[2]
        is_on_earth = abs(middle[0]) <= 360 and abs(middle[1]) <= 90
        tallest = _TALLEST_MESH if is_mesh else _TALLEST_CLOUD
        looks_so = 0 < tallest * width < height and np.abs(middle[:2]).max() > 2 * width
        if not (is_on_earth and (looks_so if self.in_degrees is None else self.in_degrees)):
            return self._replace(in_degrees=False)
        zone = int((middle[0] + 180) // 6) % 60 + 1
        return Units(self.z_scale, True, (_UTM_NORTH if middle[1] >= 0 else _UTM_SOUTH) + zone)

    def from_file(self, positions: Array) -> Array:
        return self._converted(positions, self.z_scale, "FORWARD")

    def to_file(self, positions: Array) -> Array:
        return self._converted(positions, 1 / self.z_scale, "INVERSE")

    def relation_to(self, other: "Units", origin: tuple[float, ...]) -> Array:
        """The matrix that takes offsets from one of its places to the other's coordinates."""
        near = np.vstack([np.eye(3) * _STEP, np.zeros(3)]) + origin
        *ends, start = other._replace(z_scale=self.z_scale).from_file(self.to_file(near))
        return np.vstack([np.column_stack([*((ends - start) / _STEP), start]), (0, 0, 0, 1)])

    def _converted(self, positions: Array, z_scale: float, direction: str) -> Array:
        x, y, z = np.array(positions, np.float64).T
        if self.projection:
            x, y = _projector(self.projection).transform(x, y, direction=direction)
        return np.stack([x, y, z * z_scale], axis=-1)


UNSTATED = Units(in_degrees=None)


@cache
def _projector(code: int) -> Any:
    from pyproj import Transformer

    return Transformer.from_crs(_WGS_84, code, always_xy=True)
