"""The Earth's air, in the two models that the Sky Texture offers.

Lengths are in kilometres. A spectrum is its values at four wavelengths, on the last axis. A cosine
is that of a direction's angle from straight up.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np

type Array = Any  # NumPy's annotations lose the type at nearly every operation here

_SUN_STEPS = 64
_TABLE_COSINES, _TABLE_HEIGHTS = 256, 64
_GROUND_ALBEDO = 0.3


class Medium(NamedTuple):
    """What a kilometre of air scatters, and all that it takes out of a ray, as spectra."""

    rayleigh: Array
    mie: Array
    extinction: Array


@dataclass(frozen=True)
class Atmosphere(ABC):
    """Its fields are densities, which are 1 over a city."""

    air: float
    aerosols: float
    ozone: float

    radius: ClassVar[float]
    thickness: ClassVar[float]
    view_steps: ClassVar[int]
    # For each wavelength, the sun's irradiance above the air, in CIE XYZ
    sunlight: ClassVar[Array]

    @abstractmethod
    def medium(self, height: Array) -> Medium: ...

    @abstractmethod
    def mie_phase(self, cosine: Array) -> Array: ...

    @abstractmethod
    def incident_light(self, cosine: Array, height: Array) -> tuple[Array, Array | None]:
        """The share of the sun's light that arrives directly, and the mean radiance of the rest."""

    @abstractmethod
    def share_seen(self, depth: Array) -> Array:
        """Of the light scattered in each step of a ray, from their optical depths along axis 1."""

    def ray_lengths(self, cosine: Array, height: Array | float) -> tuple[Array, Array]:
        """To space, and to the ground, which is infinite where the ray misses it."""
        r = self.radius + height
        along, aside = r * cosine, r * r * (1 - cosine * cosine)
        to_space = np.sqrt(np.maximum((self.radius + self.thickness) ** 2 - aside, 0)) - along
        chord = self.radius**2 - aside
        hits = (cosine < 0) & (chord >= 0)
        return to_space, np.where(hits, -along - np.sqrt(abs(chord)), np.inf)

    def heights_along(self, cosine: Array, height: Array | float, distance: Array) -> Array:
        r = self.radius + height
        squared = np.maximum(r * r + distance * (2 * r * cosine + distance), 0)
        return np.maximum(np.sqrt(squared) - self.radius, 0)

    def horizon_cosine(self, height: Array | float) -> Array:
        return -np.sqrt(height * (2 * self.radius + height)) / (self.radius + height)

    def transmittance(self, cosine: Array, height: Array | float) -> Array:
        """From space. Underground, a ray goes on through air as dense as at sea level."""
        length = self.ray_lengths(cosine, height)[0][..., None]
        distance = length * (np.arange(_SUN_STEPS) + 0.5) / _SUN_STEPS
        heights = self.heights_along(cosine[..., None], np.asarray(height)[..., None], distance)
        extinction = self.medium(heights.astype(np.float32)).extinction
        return np.asarray(np.exp(-extinction.mean(-2) * length), np.float32)

    def disc_transmittance(self, cosine: Array, height: float) -> Array:
        return self.transmittance(cosine, height)


def _spectrum(*values: float) -> Array:
    return np.array(values, np.float32)


class MultipleScattering(Atmosphere):
    """García Liñán's model of 2022, at 630, 560, 490 and 430 nm, with its urban aerosols."""

    radius, thickness, view_steps = 6371.0, 100.0, 64
    sunlight = _spectrum(1.679, 1.828, 1.986, 1.307)[:, None] * (
        (53.387, 22.981, 0.0),
        (43.905, 71.348, 0.1025),
        (1.6137, 18.423, 31.743),
        (20.763, 2.3614, 110.48),
    )

    def medium(self, height: Array) -> Medium:
        height = np.maximum(height, 1e-4)[..., None]
        air = self.air * np.exp(-0.07771971 * height**1.16364243)
        aerosols = self.aerosols * np.exp(-height / 0.73)
        ozone = self.ozone * np.exp(-((np.log(height) - 3.22261) ** 2) / 0.18) / height
        rayleigh = air * _spectrum(6.605e-3, 1.067e-2, 1.842e-2, 3.156e-2)
        mie = aerosols * _spectrum(2.1764e-2, 2.4230e-2, 2.8651e-2, 3.2880e-2)
        absorbed = aerosols * _spectrum(3.929e-4, 6.316e-4, 1.0905e-3, 1.8576e-3)
        absorbed += ozone * _spectrum(4.396e-2, 4.956e-2, 1.708e-2, 1.397e-3)
        return Medium(rayleigh, mie, rayleigh + mie + absorbed)

    def mie_phase(self, cosine: Array) -> Array:
        return _henyey_greenstein(cosine, 0.8)

    def incident_light(self, cosine: Array, height: Array) -> tuple[Array, Array]:
        table, overhead = _transmittance_table(self), np.ones(1, np.float32)
        through_air = np.maximum(self._look_up(overhead, height), 1e-30)
        ground_share = (1 + self.horizon_cosine(height)[..., None]) / 2
        reflected = table[-1, 0] / through_air * ground_share * (_GROUND_ALBEDO / math.pi)
        on_ground = self._look_up(cosine, 0 * overhead) * cosine[..., None]
        daylight = 0.02 / (1 + 5 * np.exp(-17.92 * cosine[..., None]))
        diffuse = on_ground * reflected + daylight * _spectrum(0.217, 0.347, 0.594, 1.0)
        return self._look_up(cosine, height), diffuse

    def share_seen(self, depth: Array) -> Array:
        depth = np.maximum(depth, 1e-20)
        return np.exp(depth - depth.cumsum(1)) * -np.expm1(-depth) / depth

    def _look_up(self, cosine: Array, height: Array) -> Array:
        return _bilinear(_transmittance_table(self), cosine / 2 + 0.5, height / self.thickness)


class SingleScattering(Atmosphere):
    """Nishita's model of 1993, with a layer of ozone.

    Its spectra are a least-squares fit of four wavelengths to pictures from Cycles.
    """

    radius, thickness, view_steps = 6360.0, 60.0, 32
    sunlight = np.array(
        (
            (48.77, 21.27, -0.01),
            (92.04, 89.76, -10.32),
            (10.54, 69.55, 45.41),
            (27.52, 3.78, 149.53),
        )
    )

    def medium(self, height: Array) -> Medium:
        height = height[..., None]
        rayleigh = (
            self.air * np.exp(-height / 8) * _spectrum(6.371e-3, 1.064e-2, 1.5668e-2, 2.9774e-2)
        )
        mie = self.aerosols * np.exp(-height / 1.2) * _spectrum(*[0.02] * 4)
        ozone = self.ozone * np.maximum(1 - abs(height - 25) / 15, 0)
        absorbed = 0.11 * mie + ozone * _spectrum(1.715e-3, 2.451e-3, 1.011e-3, 8e-5)
        return Medium(rayleigh, mie, rayleigh + mie + absorbed)

    def mie_phase(self, cosine: Array) -> Array:
        """Cornette and Shanks's."""
        g = 0.76
        return _henyey_greenstein(cosine, g) * (1.5 * (1 + cosine * cosine) / (2 + g * g))

    def incident_light(self, cosine: Array, height: Array) -> tuple[Array, None]:
        horizon = self.horizon_cosine(height)
        raised = np.sqrt(np.maximum(cosine - horizon, 0) / (1 - horizon))
        direct = _bilinear(_table_from_horizon(self), raised, np.sqrt(height / self.thickness))
        return direct * (cosine > horizon)[..., None], None

    def share_seen(self, depth: Array) -> Array:
        """All of a step dims its own light, which darkens the horizon as in Cycles."""
        return np.exp(-depth.cumsum(1))

    def disc_transmittance(self, cosine: Array, height: float) -> Array:
        """As in Cycles, ozone takes nothing from the disc."""
        return SingleScattering(self.air, self.aerosols, 0.0).transmittance(cosine, height)


def _henyey_greenstein(cosine: Array, g: float) -> Array:
    return (1 - g * g) / (4 * math.pi * (1 + g * g - 2 * g * cosine) ** 1.5)


@lru_cache(maxsize=2)
def _transmittance_table(air: Atmosphere) -> Array:
    """Even in cosine and height. Its coarseness shapes Cycles' twilight, so it is as coarse."""
    cosines = np.linspace(-1, 1, _TABLE_COSINES)[:, None]
    table = np.zeros((_TABLE_COSINES, _TABLE_HEIGHTS, 4), np.float32)
    first = _TABLE_COSINES * 3 // 8  # the sun is never seen from further below the horizon
    table[first:] = air.transmittance(
        cosines[first:], np.linspace(0, air.thickness, _TABLE_HEIGHTS)
    )
    return table


@lru_cache(maxsize=2)
def _table_from_horizon(air: Atmosphere) -> Array:
    """Finest near the horizon and near the ground."""
    heights = np.linspace(0, 1, _TABLE_HEIGHTS) ** 2 * air.thickness
    horizon, raised = air.horizon_cosine(heights), np.linspace(0, 1, 96)[:, None] ** 2
    return air.transmittance(horizon + raised * (1 - horizon), heights)


def _bilinear(table: Array, x: Array, y: Array) -> Array:
    """Coordinates run from 0 at the first entry to 1 at the last."""
    rows, columns, _ = table.shape
    x, y = np.clip(x, 0, 0.999999) * (rows - 1), np.clip(y, 0, 0.999999) * (columns - 1)
    at = x.astype(np.intp) * columns + y.astype(np.intp)
    flat, across, up = table.reshape(-1, 4), (x % 1)[..., None], (y % 1)[..., None]
    near, far = flat.take(at, 0), flat.take(at + columns, 0)
    if up.any():
        near += (flat.take(at + 1, 0) - near) * up
        far += (flat.take(at + columns + 1, 0) - far) * up
    return near + (far - near) * across
