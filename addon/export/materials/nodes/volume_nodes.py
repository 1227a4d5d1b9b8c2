"""Nodes that give volume shaders."""

import math

from .....native_bridge.materials.functions import average, maximum, mix, sqrt
from .....native_bridge.materials.graph import Value, value
from .....native_bridge.materials.shaders import Shader
from .....native_bridge.materials.volumes import grid, medium
from ..tree import NodeView, handles
from .color_nodes import blackbody_color

_RADIANCE_AT_1_KELVIN = 5.670373e-14 / math.pi  # Stefan and Boltzmann's law, in Cycles' units


@handles("VOLUME_SCATTER")
def _scatter(view: NodeView) -> Shader:
    scattering = view["Color"] * maximum(view["Density"], 0.0)
    if view.node.phase in ("HENYEY_GREENSTEIN", "DRAINE"):
        return medium(scattering, phase=view["Anisotropy"])
    return medium(scattering)


@handles("VOLUME_ABSORPTION")
def _absorption(view: NodeView) -> Shader:
    return medium(absorption=(1 - view["Color"]) * maximum(view["Density"], 0.0))


@handles("PRINCIPLED_VOLUME")
def _principled(view: NodeView) -> Shader:
    color = view["Color"] * _grid(view, "Color")
    density = maximum(view["Density"], 0.0) * maximum(average(_grid(view, "Density")), 0.0)
    absorbed = maximum(1 - color, 0.0) * maximum(1 - sqrt(view["Absorption Color"]), 0.0)
    emission = view["Emission Color"] * view["Emission Strength"]
    if view.is_set("Blackbody Intensity"):
        emission += _heat_glow(view)
    return medium(color * density, absorbed * density, emission, view["Anisotropy"])


def _grid(view: NodeView, what: str) -> Value:
    return grid(view.node.inputs[f"{what} Attribute"].default_value)


def _heat_glow(view: NodeView) -> Value:
    kelvins = maximum(view["Temperature"], 0.0) * maximum(average(_grid(view, "Temperature")), 0.0)
    squared = kelvins * kelvins
    radiance = mix(value(1.0), squared * squared, view["Blackbody Intensity"])
    return view["Blackbody Tint"] * blackbody_color(kelvins) * (radiance * _RADIANCE_AT_1_KELVIN)


@handles("VOLUME_COEFFICIENTS")
def _coefficients(view: NodeView) -> Shader:
    kinds = "Scatter", "Absorption", "Emission"
    scattering, absorption, emission = (view[f"{kind} Coefficients"] for kind in kinds)
    return medium(scattering, absorption, emission, view["Anisotropy"])
