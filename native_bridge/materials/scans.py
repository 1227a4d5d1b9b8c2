"""The materials of linked models that have none of their own."""

from dataclasses import replace
from functools import lru_cache

from ..geometry.files.census import CLASS_COUNT, CLASSIFICATION
from ..geometry.files.spans import FileMaterial
from ..geometry.model import ACTIVE_COLOR
from . import inputs, shaders
from .build import build_material
from .functions import clamp, floor, lookup, mix
from .graph import Value, value
from .model import Material, Texture
from .ramps import ATTRIBUTES, RAMP_SIZE, Ramp, colors_of


def without_classes(shader: shaders.Shader, hidden: frozenset[int]) -> shaders.Shader:
    if not hidden:
        return shader
    number = _nearest(inputs.attribute(CLASSIFICATION)[0][0], CLASS_COUNT)
    is_shown = lookup([[float(it not in hidden) for it in range(CLASS_COUNT)]], number)
    return shaders.mixed(shaders.transparent(value(1.0)), shader, is_shown)


@lru_cache(maxsize=64)
def dots(ramp: Ramp | None = None, hidden: frozenset[int] = frozenset()) -> Material:
    """It glows: scans hold their own light."""
    glow = shaders.emission(_color(ramp, value(0.5)))
    return build_material("Vertices", without_classes(glow, hidden))


@lru_cache(maxsize=1)
def splats() -> Material:
    """It only says that they glow, and reflect nothing. Their colours are their own."""
    return build_material("Splats", shaders.emission(value(1.0)))


def surface(
    ramp: Ramp | None, hidden: frozenset[int], own: FileMaterial | None, texture: Texture | None
) -> Material:
    """An empty slot's, but for its base colour."""
    color, normal = _color(ramp, value(own.color if own else 0.8)), inputs.normal()
    if own and texture:
        at = inputs.uv() * value((*own.uv_scale, 0)) + value((*own.uv_offset, 0))
        color = inputs.sample(texture, at)[0]
    shader = shaders.Principled(normal, normal, color, roughness=value(0.5)).shader()
    made = build_material(own.name if own else "Default", without_classes(shader, hidden))
    return replace(made, is_default=not (ramp or hidden or own))


def _color(ramp: Ramp | None, otherwise: Value) -> Value:
    if ramp is None:
        color, _, found = inputs.attribute(ACTIVE_COLOR)
        return mix(otherwise, color, found)
    name = ATTRIBUTES[ramp.quantity]
    amount = inputs.attribute(name)[0][0] if name else inputs.object_position()[2]
    entry = _nearest((amount - ramp.low) * ramp.scale, RAMP_SIZE)
    return lookup(colors_of(ramp.quantity).T.tolist(), entry)


def _nearest(place: Value, count: int) -> Value:
    return clamp(floor(place + 0.5), 0.0, count - 1.0)
