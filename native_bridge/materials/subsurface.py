"""Subsurface scattering, as the fields that shaders/include/paths/subsurface.glsl reads."""

import math
from typing import NamedTuple

from .functions import atan2, clamp, if_less, maximum, minimum, mix, polynomial, power, sqrt
from .graph import Value, apply, value
from .shaders import Shader, lobe

_LEAST_RADIUS = 1e-8  # a colour with less scatters as diffuse, as in Cycles
# The fit of Wrenninge, Villemin and Hery (2017): polynomials in the anisotropy, highest power first
_DARK_SCALE = 7.210670, -23.62648, 32.02349, -22.82156, 9.193933, -1.799046, -1.284511, 1.826052
_DARK_SLOPE = 559.0091, -1935.414, 2731.716, -2018.093, 841.5760, -201.8470, 31.14916, 0.0
_DARK_POWER = -12.71810, 38.54028, -46.88029, 28.86432, -8.839637, 1.052581, -0.394704, 1.096861
_PALE_SCALE = 15.84783, -58.51060, 82.06598, -55.29840, 17.88969, -2.151393, 0.360147, 0.496310
_PALE_SLOPE = 1303.5318, -4763.5447, 7116.6017, -5576.6853, 2448.8834, -594.35677, 76.731625, 0.0
_PALE_POWER = -87.43705, 302.85712, -403.61380, 259.08287, -79.21917, 9.184949, -2.518148, 2.406030


class Subsurface(NamedTuple):
    """A node's inputs."""

    method: str  # Blender's name for it
    color: Value
    radius: Value
    anisotropy: Value
    ior: Value
    alpha: Value  # GGX's, of the surface where light enters

    def under(self, shader: Shader, layer: str, share: Value) -> Shader:
        """Sends a share of one node's `diffuse` or `base` in under its surface."""
        color, ior, radius = clamp(self.color), clamp(self.ior, 1.01, 3.8), self.radius
        anisotropy = clamp(self.anisotropy, -0.99, 0.99)
        # Burley's profile was fitted to a walk with a diffuse way in, so that walk serves for it.
        diffusion = {"BURLEY": 1.0, "RANDOM_WALK_SKIN": 0.5}.get(self.method, 0.0)
        if self.method == "BURLEY":
            anisotropy = value(0.0)
        loss = _loss(color)
        if self.method != "RANDOM_WALK":  # their radius is that of an even medium which looks alike
            anisotropy = minimum(anisotropy, 0.9)
            loss = if_less(anisotropy, 0.0, loss, _fitted_loss(color, anisotropy))
            is_skin = self.method == "RANDOM_WALK_SKIN"
            radius *= _dipole_falloff(color, ior) if is_skin else 0.25 / math.pi
            radius *= 1 - maximum(anisotropy, 0.0)
        return shader + lobe(
            "subsurfaceBase" if layer == "base" else "subsurface",
            shader.amount(layer) * share * if_less(_LEAST_RADIUS, self.radius),
            subsurfaceColor=color,
            subsurfaceLoss=loss,
            subsurfaceRadius=radius,
            subsurfaceAnisotropy=anisotropy,
            subsurfaceIor=ior,
            subsurfaceAlpha=value(1.0) if diffusion else clamp(self.alpha),
            subsurfaceDiffusion=value(diffusion),
        )


def _loss(color: Value) -> Value:
    """Van de Hulst's similarity parameter, for a slab of this colour.

    That is sqrt((1 - a) / (1 - a g)), for an albedo a of one scattering. Unlike a, it mixes well.
    """
    return 4.09712 + 4.20863 * color - sqrt(polynomial((17.7126, 41.6808, 9.59217), color))


def _fitted_loss(color: Value, g: Value) -> Value:
    """The same for Blender's older methods, whose slabs come out a little paler."""
    dark_slope = 4.985112 + 0.127356 * apply("EXP", polynomial(_DARK_SLOPE, g))
    pale_slope = 4.231903 + 0.00310604 * apply("EXP", polynomial(_PALE_SLOPE, g))
    dark, pale = (
        polynomial(scale, g) * power(atan2(slope * color, 1.0), polynomial(exponent, g))
        for scale, slope, exponent in (
            (_DARK_SCALE, dark_slope, _DARK_POWER),
            (_PALE_SCALE, pale_slope, _PALE_POWER),
        )
    )
    albedo = clamp(mix(dark, pale, sqrt(sqrt(color))))
    return sqrt((1 - albedo) / (1 - albedo * g))


def _dipole_falloff(color: Value, ior: Value) -> Value:
    """The mean free path over the diffusion length, in the dipole of Jensen and others (2001).

    With s for that, a slab's colour is (1 - s^2 / 3) (1 + exp(-c s)) exp(-s) / 2.
    """
    kept = (0.710 - 1.440 / ior) / ior + 0.668 + 0.0636 * ior  # by the surface, of diffuse light
    c = 4 / 3 * (1 + kept) / (1 - kept)
    color = minimum(color, 0.995)
    s = (1 - color) / (1 + 0.5 * c)
    for _ in range(4):  # Newton's steps, which come from below
        scattered, mirrored, direct = 1 - s * s / 3, apply("EXP", -c * s), 0.5 * apply("EXP", -s)
        slope = direct * ((2 / 3 * s + scattered) * (1 + mirrored) + scattered * c * mirrored)
        s += (direct * scattered * (1 + mirrored) - color) / slope
    return s
