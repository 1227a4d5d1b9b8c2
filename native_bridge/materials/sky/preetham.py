"""The analytic sky of Preetham, Shirley and Smits (1999), as an expression. It has no sun disc."""

import math
from collections.abc import Sequence

import numpy as np

from ..functions import acos, clamp, dot, maximum
from ..graph import Value, apply, value, vector

# Perez's five coefficients for x, y and Y: what each unit of turbidity adds, and the rest
_PEREZ_SLOPES = np.array((
    (-0.0193, -0.0665, -0.0004, -0.0641, -0.0033),
    (-0.0167, -0.0950, -0.0079, -0.0441, -0.0109),
    (0.1787, -0.3554, -0.0227, 0.1206, -0.0670),
))  # fmt: skip
_PEREZ_OFFSETS = np.array((
    (-0.2592, 0.0008, 0.2125, -0.8989, 0.0452),
    (-0.2608, 0.0092, 0.2102, -1.6537, 0.0529),
    (-1.4630, 0.4275, 5.3251, -2.5771, 0.3703),
))  # fmt: skip
# The zenith's x and y, by falling powers of turbidity and of the sun's angle from the zenith
_ZENITH = np.array((
    ((0.00166, -0.00375, 0.00209, 0.0),
     (-0.02903, 0.06377, -0.03202, 0.00394),
     (0.11693, -0.21196, 0.06052, 0.25886)),
    ((0.00275, -0.00610, 0.00317, 0.0),
     (-0.04214, 0.08970, -0.04153, 0.00516),
     (0.15346, -0.26756, 0.06670, 0.26688)),
))  # fmt: skip
_BLENDER_UNITS = 0.06  # for each kcd/m²


def preetham_xyz(direction: Value, sun: Sequence[float], turbidity: float) -> Value:
    """Below the horizon, it keeps the horizon's gradation."""
    a, b, c, d, e = (value(it.tolist()) for it in (_PEREZ_SLOPES * turbidity + _PEREZ_OFFSETS).T)

    def perez(up: Value, to_sun: Value) -> Value:
        gradation = 1 + a * apply("EXP", b / maximum(up, 1e-3))
        return gradation * (1 + c * apply("EXP", d * acos(to_sun)) + e * to_sun * to_sun)

    angle = math.acos(min(max(sun[2], -1.0), 1.0))
    x, y = (turbidity**2, turbidity, 1.0) @ _ZENITH @ (angle**3, angle**2, angle, 1.0)
    chi = (4 / 9 - turbidity / 120) * (math.pi - 2 * angle)
    luminance = (4.0453 * turbidity - 4.9710) * math.tan(chi) - 0.2155 * turbidity + 2.4192
    zenith = value((x, y, luminance * _BLENDER_UNITS)) / perez(value(1.0), value(sun[2]))
    x, y, brightness = zenith * perez(direction[2], clamp(dot(direction, value(sun)), -1.0, 1.0))
    return vector(x, y, 1 - x - y) * (brightness / y)
