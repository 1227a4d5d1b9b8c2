"""The Sky Texture: a map of the sky that is computed once, and the sun's disc."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from .....native_bridge.materials import inputs
from .....native_bridge.materials.functions import (
    absolute,
    atan2,
    if_less,
    length,
    maximum,
    mix,
    normalize,
    sign,
    sqrt,
    transform,
    transposed,
)
from .....native_bridge.materials.graph import Value, call, value, vector
from .....native_bridge.materials.model import Image, Texture
from .....native_bridge.materials.sky import atmosphere, scattering
from .....native_bridge.materials.sky.preetham import preetham_xyz
from .. import spaces
from ..spectra import Primaries, xyz_primaries
from ..tree import NodeView, SunDisc, handles
from .input_nodes import generated
from .procedural_nodes import coordinates

_MODELS = {
    "MULTIPLE_SCATTERING": atmosphere.MultipleScattering,
    "SINGLE_SCATTERING": atmosphere.SingleScattering,
}
_LIMB_DARKENING = 0.6
_SMALLEST_SUN = 1e-4  # radians across. A smaller disc would be lost to rounding.
_HOSEK_BRIGHTNESS = 0.14  # over Preetham's, on a floor under the default sky


@handles("TEX_SKY")
def _sky(view: NodeView) -> Value:
    node, reader = view.node, view.reader
    if reader.sunlight is not None:
        return reader.sunlight.get((view.scope, node), value(0.0))
    direction = normalize(coordinates(view, generated(view)))
    if node.sky_type not in _MODELS:
        return _analytic_sky(view, direction)
    air = _MODELS[node.sky_type](node.air_density, node.aerosol_density, node.ozone_density)
    altitude = min(max(node.altitude / 1000, 0.001), air.thickness - 0.001)
    # Past the zenith, the sun comes down on the other side.
    elevation = math.asin(math.sin(node.sun_elevation))
    azimuth = node.sun_rotation + math.pi * (math.cos(node.sun_elevation) < 0)

    x, y, z = transform(spaces.euler_matrix(vector(0, 0, azimuth)), direction)
    height = atan2(z, sqrt(x * x + y * y))
    at = vector(
        atan2(absolute(x), y) / math.pi, sign(z) * sqrt(absolute(height) / math.tau) + 0.5, 0
    )
    texture = Texture(_sky_map(air, altitude, elevation, xyz_primaries()), extension="EXTEND")
    sky = call("IMAGE", at, 0.0, 0.0, payload=texture)[0]
    if not node.sun_disc:
        return sky

    disc = _Disc(node, air, altitude, elevation)
    toward = value((0.0, math.cos(elevation), math.sin(elevation)))
    seen = disc.radiance(length(vector(x, y, z) - toward), height)
    if not reader.is_world:
        return sky + seen
    # Other rays get its light from a sun lamp, which a map of the world would blur.
    toward = transform(spaces.euler_matrix(vector(0, 0, -azimuth)), toward)
    mapping = [coordinates(view, axis) for axis in spaces.IDENTITY[:3]]
    toward = normalize(transform(transposed(mapping), toward))
    reader.suns[view.scope, node] = SunDisc(toward, 2 * disc.radius, disc.mean_radiance())
    return sky + seen * inputs.camera_ray()


def _analytic_sky(view: NodeView, direction: Value) -> Value:
    node = view.node
    xyz = preetham_xyz(direction, node.sun_direction.normalized()[:], node.turbidity)
    color = transform([value(it) for it in xyz_primaries()], xyz)
    return color if node.sky_type == "PREETHAM" else color * _HOSEK_BRIGHTNESS


@lru_cache(maxsize=4)
def _sky_map(
    air: atmosphere.Atmosphere, altitude: float, elevation: float, primaries: Primaries
) -> Image:
    colors = np.maximum(scattering.sky_radiance(air, altitude, elevation) @ primaries, 0)
    return Image(np.insert(colors, 3, 1, axis=2).astype(np.float32), opaque=True)


class _Disc:
    """Darker toward its rim, redder toward the ground, and cut off by the horizon."""

    def __init__(
        self, node: Any, air: atmosphere.Atmosphere, altitude: float, elevation: float
    ) -> None:
        self.radius: float = max(node.sun_size, _SMALLEST_SUN) / 2
        self._elevation, self._horizon = elevation, math.asin(air.horizon_cosine(altitude))
        scale = node.sun_intensity / (4 * math.pi * math.sin(self.radius / 2) ** 2)
        self._bottom, self._top = (
            value((scattering.sun_irradiance(air, altitude, it) @ xyz_primaries() * scale).tolist())
            for it in (elevation - self.radius, elevation + self.radius)
        )

    def radiance(self, chord: Value, elevation: Value) -> Value:
        """`chord` is the distance between the unit vectors of the ray and of the sun."""
        out = chord / (2 * math.sin(self.radius / 2))
        limb = if_less(out, 1.0, mix(1.0, sqrt(1 - out * out), _LIMB_DARKENING), 0.0)
        color = mix(
            self._bottom, self._top, (elevation - self._elevation) / (2 * self.radius) + 0.5
        )
        return maximum(color, 0.0) * if_less(self._horizon, elevation, limb, 0.0)

    def mean_radiance(self) -> Value:
        """Over a spiral of points that cover it evenly."""
        total, count = value(0.0), 64
        for index in range(count):
            out = math.sqrt((index + 0.5) / count) * self.radius
            rise = out * math.sin(index * math.pi * (3 - math.sqrt(5)))
            total += self.radiance(value(2 * math.sin(out / 2)), value(self._elevation + rise))
        return total / count
