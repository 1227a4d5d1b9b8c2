"""The colours of spectra, in the file's working space."""

from typing import Any

import numpy as np
from mathutils import Color
from numpy.typing import NDArray

type Primaries = tuple[tuple[float, ...], ...]

WAVELENGTHS = np.linspace(380.0, 780.0, 81)  # in nanometres
_SECOND_RADIATION_CONSTANT = 1.4388e7  # nm K
# Wyman, Sloan and Shirley's fit (2013) of the CIE 1931 observer: for X, Y and Z, Gaussians with a
# height, a centre, and a width on each side
_OBSERVER = (
    ((1.056, 599.8, 37.9, 31.0), (0.362, 442.0, 16.0, 26.7), (-0.065, 501.1, 20.4, 26.2)),
    ((0.821, 568.8, 46.9, 40.5), (0.286, 530.9, 16.3, 31.1)),
    ((1.217, 437.0, 11.8, 36.0), (0.681, 459.0, 26.0, 13.8)),
)


def xyz_primaries() -> Primaries:
    """X, Y and Z as colours."""
    return tuple(Color(axis).from_xyz_d65_to_scene_linear()[:] for axis in np.eye(3))


def wavelength_colors() -> Any:
    """Of each of WAVELENGTHS, at a power of 1."""
    return np.maximum(_observer() @ xyz_primaries(), 0)


def blackbody_colors(kelvins: NDArray[Any]) -> Any:
    """At a luminance of 1."""
    exponents = _SECOND_RADIATION_CONSTANT / np.outer(kelvins, WAVELENGTHS)
    xyz = (WAVELENGTHS**-5 / np.expm1(exponents)) @ _observer()
    return np.maximum(xyz / xyz[:, 1:2] @ xyz_primaries(), 0)


def _observer() -> Any:
    def lobe(height: float, center: float, below: float, above: float) -> Any:
        width = np.where(center > WAVELENGTHS, below, above)
        return height * np.exp(-0.5 * ((WAVELENGTHS - center) / width) ** 2)

    return np.stack([sum(lobe(*it) for it in lobes) for lobes in _OBSERVER], axis=1)
