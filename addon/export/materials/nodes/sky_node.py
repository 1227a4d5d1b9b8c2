"""The Sky Texture, as a gradient and a sun that give as much light as Cycles' do."""

import math
from typing import Any

import numpy as np

from .....native_bridge.materials import inputs
from .....native_bridge.materials.functions import dot, if_less, maximum, mix, normalize, power
from .....native_bridge.materials.graph import Value, value
from ..tree import NodeView, handles
from .input_nodes import generated
from .procedural_nodes import coordinates

# Measured in Cycles, in the default atmosphere. The sun's elevation in degrees; a white floor's
# radiance under the sky alone, with multiple and with single scattering; the sun's irradiance.
_MEASURED = {
    -10: ((0.0, 0.003, 0.012), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)),
    -5: ((0.005, 0.014, 0.058), (0.005, 0.006, 0.008), (0.0, 0.0, 0.0)),
    -2: ((0.12, 0.12, 0.24), (0.1, 0.11, 0.14), (0.0, 0.0, 0.0)),
    0: ((0.39, 0.41, 0.61), (0.32, 0.36, 0.39), (1.8, 0.3, 0.0)),
    2: ((0.7, 0.86, 1.19), (0.64, 0.74, 0.78), (33.0, 11.0, 0.1)),
    5: ((1.05, 1.52, 2.25), (1.0, 1.25, 1.43), (73.0, 38.0, 8.4)),
    10: ((1.46, 2.33, 3.81), (1.41, 1.8, 2.27), (108.0, 72.0, 32.0)),
    15: ((1.72, 2.85, 4.83), (1.68, 2.13, 2.82), (125.0, 92.0, 52.0)),
    30: ((2.2, 3.75, 6.53), (2.08, 2.63, 3.69), (146.0, 118.0, 84.0)),
    60: ((2.7, 4.69, 8.32), (2.33, 2.96, 4.35), (157.0, 133.0, 105.0)),
    90: ((2.87, 5.0, 8.91), (2.36, 3.02, 4.52), (159.0, 136.0, 110.0)),
}
_SUNLESS = {"PREETHAM": (0.37, 0.57, 1.06), "HOSEK_WILKIE": (0.05, 0.085, 0.146)}
_GRADIENT_ON_FLOOR = (1.535, 2.343, 4.007)
_SUN_RADIUS = math.radians(1.5)  # a few texels of the baked world, where it becomes a lamp


@handles("TEX_SKY")
def _sky(view: NodeView) -> Value:
    view.report("is drawn as a gradient, in the default atmosphere")
    node, direction = view.node, normalize(coordinates(view, generated(view)))
    height = direction[2]
    above = mix(value((1.0, 1.9, 3.7)), value((12.0, 11.0, 10.0)), power(1 - height, 6.0))
    gradient = if_less(height, 0.0, value((0.05, 0.06, 0.08)), above) / value(_GRADIENT_ON_FLOOR)
    if node.sky_type in _SUNLESS:
        return gradient * value(_SUNLESS[node.sky_type])
    sky = gradient * _measured(node, int(node.sky_type == "SINGLE_SCATTERING"))
    return sky + _sun(node, direction) if node.sun_disc and view.reader.is_world else sky


def _measured(node: Any, column: int) -> Value:
    elevation = math.degrees(math.asin(math.sin(node.sun_elevation)))
    channels = np.array(list(_MEASURED.values()))[:, column].T
    return value([float(np.interp(elevation, list(_MEASURED), each)) for each in channels])


def _sun(node: Any, direction: Value) -> Value:
    """Wider than the real one, so the camera does not see it."""
    turn, up = node.sun_rotation, node.sun_elevation
    toward = math.sin(turn) * math.cos(up), math.cos(turn) * math.cos(up), math.sin(up)
    offset = (direction - value(toward)) / _SUN_RADIUS
    disc = maximum(1 - dot(offset, offset), 0.0) * (2 / (math.pi * _SUN_RADIUS**2))
    return _measured(node, 2) * float(node.sun_intensity) * disc * (1 - inputs.camera_ray())
