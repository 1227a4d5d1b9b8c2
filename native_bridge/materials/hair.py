"""Principled Hair, as the fields that shaders/include/lighting/fibre.glsl reads.

The fits and the pigments are those of Chiang, Bitterli, Tappan and Burley (2016).
"""

import math
from typing import NamedTuple

from .functions import clamp, maximum, mix, polynomial, power, sqrt
from .graph import Value, apply, value, vector
from .shaders import ONE, ZERO, Shader, lobe, solid

_EUMELANIN, _PHEOMELANIN = (0.506, 0.841, 1.653), (0.343, 0.733, 1.924)
_DEPTH_FIT = 0.245, 5.574, -10.73, 2.532, -0.215, 5.969  # in the radial roughness


def _depth(radial_roughness: Value) -> Value:
    """A mass of hair has the colour exp(-depth * sqrt(absorption))."""
    return polynomial(_DEPTH_FIT, radial_roughness)


def dye(color: Value, radial_roughness: Value) -> Value:
    """The absorption that gives a mass of hair this colour."""
    root = apply("LOG", maximum(color, 1e-10)) / _depth(radial_roughness)
    return root * root


def pigment(melanin: Value, redness: Value) -> Value:
    amount = -apply("LOG", maximum(1 - melanin, 1e-4))
    return amount * mix(value(_EUMELANIN), value(_PHEOMELANIN), redness)


def mean_width(aspect_ratio: float) -> float:
    """Of an ellipse seen from all sides, over its greatest: Ramanujan's perimeter over pi."""
    b = min(aspect_ratio, 1 / max(aspect_ratio, 1.0))
    return (3 * (1 + b) - math.sqrt((3 + b) * (1 + 3 * b))) / 2


def _variance(roughness: Value) -> Value:
    roughness = clamp(roughness, 0.001)
    deviation = (0.726 + 0.812 * roughness) * roughness + 3.7 * power(roughness, 20.0)
    return deviation * deviation


class Fibre(NamedTuple):
    absorption: Value  # over one radius
    roughness: Value
    radial_roughness: Value
    offset: Value  # the tilt of its scales
    ior: Value

    def chiang(self, coat: Value) -> Shader:
        radial = clamp(self.radial_roughness, 0.001)
        around = (0.265 + 1.194 * radial) * radial + 5.372 * power(radial, 22.0)
        coated = clamp(self.roughness) * (1 - clamp(coat))
        widths = _variance(coated), _variance(self.roughness), around * math.sqrt(math.pi / 8)
        return self._shader(vector(*widths), hairFacets=ZERO)

    def huang(self, gains: Value, aspect_ratio: Value, normal: Value) -> Shader:
        """Chiang's lobes, about as wide, stand in for it in drafts and in weighing samples."""
        alpha = clamp(self.roughness, 0.001)
        widths = vector(alpha * alpha, alpha * alpha, 0.5 * alpha)
        return self._shader(
            widths,
            hairFacets=alpha,
            hairGains=maximum(gains, 0.0),
            hairAspect=clamp(aspect_ratio, 0.01, 100.0),
            hairNormal=normal,
        )

    def _shader(self, widths: Value, **traits: Value) -> Shader:
        absorption = maximum(self.absorption, 0.0)
        return solid() + lobe(
            "hair",
            ONE,
            hairColor=apply("EXP", -sqrt(absorption) * _depth(clamp(self.radial_roughness))),
            hairAbsorption=absorption,
            hairWidths=widths,
            hairTilt=-self.offset,
            hairIor=maximum(self.ior, 1.001),
            **traits,
        )
