"""The sky's radiance and the sun's light, integrated through an atmosphere. Colours are CIE XYZ."""

import math

import numpy as np

from .atmosphere import Array, Atmosphere, SingleScattering

_COLUMNS, _ROWS = 128, 256
_AZIMUTHS = 9  # that are integrated. Apart from the phase functions, little changes between them.


def sky_radiance(air: Atmosphere, altitude: float, sun_elevation: float) -> Array:
    """A map of half the sky, without the sun's disc.

    Across it, the azimuth from the sun's runs from 0 to π. Up it, t runs from -1 to 1, and the
    elevation is t|t|π/2, which keeps most rows near the horizon.
    """
    t = (np.arange(_ROWS) + 0.5) * (2 / _ROWS) - 1
    elevations = t * abs(t) * (math.pi / 2)
    if not isinstance(air, SingleScattering):
        return _radiance(air, altitude, sun_elevation, elevations)
    # This model has no ground: the horizon's colour fades out below it.
    below, above = np.split(elevations, 2)
    sky = _radiance(air, altitude, sun_elevation, above)
    return np.concatenate([sky[:1] * np.maximum(1 + 2.5 * below, 0)[:, None, None] ** 3, sky])


def sun_irradiance(air: Atmosphere, altitude: float, elevation: float) -> Array:
    """On a surface that faces the sun, if the ground hides none of it."""
    return air.disc_transmittance(np.array(math.sin(elevation)), altitude) @ air.sunlight


def _radiance(air: Atmosphere, altitude: float, sun_elevation: float, elevations: Array) -> Array:
    up = np.sin(elevations)[:, None]

    def cosines_to_sun(azimuths: Array) -> Array:
        level = np.cos(elevations)[:, None] * np.cos(azimuths)
        return level * math.cos(sun_elevation) + up * math.sin(sun_elevation)

    # Arrays are by (elevation, step), then azimuth where that matters, then wavelength.
    step = np.minimum(*air.ray_lengths(up, altitude)) / air.view_steps
    distances = step * (np.arange(air.view_steps) + 0.5)
    heights = air.heights_along(up, altitude, distances).astype(np.float32)
    medium = air.medium(heights)
    seen = (air.share_seen(medium.extinction * step[..., None]) * step[..., None]).astype(
        np.float32
    )

    coarse = np.linspace(0, math.pi, _AZIMUTHS)
    sun_up = distances[..., None] * cosines_to_sun(coarse)[:, None]
    sun_up += (air.radius + altitude) * math.sin(sun_elevation)
    sun_up /= air.radius + heights[..., None]
    direct, diffuse = air.incident_light(sun_up.astype(np.float32), heights[..., None])

    azimuths = (np.arange(_COLUMNS) + 0.5) * (math.pi / _COLUMNS)
    spread = np.array(
        [np.interp(-np.cos(azimuths), -np.cos(coarse), it) for it in np.eye(_AZIMUTHS)]
    )

    def gathered(light: Array, scattering: Array) -> Array:
        total = np.einsum("esaw,esw->eaw", light, seen * scattering)
        # Twilight falls off exponentially around the horizon, so logarithms are interpolated.
        return np.exp(spread.T @ np.log(total.clip(1e-12)))

    cosine = cosines_to_sun(azimuths)[..., None]
    spectra = gathered(direct, medium.rayleigh) * (3 / (16 * math.pi) * (1 + cosine * cosine))
    spectra += gathered(direct, medium.mie) * air.mie_phase(cosine)
    if diffuse is not None:
        spectra += gathered(diffuse, medium.rayleigh + medium.mie)
    return spectra @ air.sunlight
