"""Constant materials, for scenes that are made without Blender."""

from collections.abc import Sequence
from dataclasses import replace

from . import inputs, shaders
from .build import build_material
from .functions import mix
from .graph import value
from .model import Display, Material

type Color = Sequence[float]


def principled(
    name: str,
    base_color: Color = (0.8, 0.8, 0.8),
    alpha: float = 1.0,
    emission: Color = (0.0, 0.0, 0.0),
    roughness: float = 0.5,
    metallic: float = 0.0,
    backface_culling: bool = False,
    transmission: float = 0.0,
) -> Material:
    surface = shaders.Principled(
        normal=inputs.normal(),
        coat_normal=inputs.normal(),
        base_color=value(base_color),
        roughness=value(roughness),
        metallic=value(metallic),
        alpha=value(alpha),
        emission=value(emission),
        transmission=value(transmission),
    )
    made = build_material(name, surface.shader())
    display = Display((*base_color[:3], alpha), roughness, metallic)
    return replace(made, backface_culling=backface_culling, display=display)


def painted(name: str, attribute: str) -> Material:
    """Has a mesh's colours, or is plain grey on a mesh without them."""
    color, _, found = inputs.attribute(attribute)
    return build_material(name, shaders.diffuse(mix(0.8, color, found), inputs.normal()))


def diffuse(name: str, color: Color = (0.8, 0.8, 0.8)) -> Material:
    return build_material(name, shaders.diffuse(value(color), inputs.normal()))


def emissive(name: str, color: Color, alpha: float = 1.0) -> Material:
    clear, lit = shaders.transparent(value(1.0)), shaders.emission(value(color))
    return build_material(name, shaders.mixed(clear, lit, value(alpha)))


def world(color: Color) -> Material:
    return build_material("World", shaders.emission(value(color)), is_world=True)
