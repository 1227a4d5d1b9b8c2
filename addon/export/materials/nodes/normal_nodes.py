"""Nodes that bend the normal."""

from .....native_bridge.materials import inputs
from .....native_bridge.materials.functions import (
    clamp,
    cross,
    dot,
    if_less,
    maximum,
    mix,
    normalize,
    transform,
)
from .....native_bridge.materials.graph import Value, value, vector
from .....native_bridge.materials.rewrite import derivative, shifted
from .. import spaces
from ..tree import NodeView, default_of, handles

_DEFAULT_BEVEL = 0.05


def bumped(
    normal: Value, height: Value, distance: Value, width: Value, position: Value | None = None
) -> Value:
    """Tilts a normal by the height's slope, measured over `width` pixels."""
    if height.is_constant:
        return normal
    along_x, along_y = (derivative(position or inputs.position(), axis) for axis in (0, 1))
    across_x, across_y = cross(along_y, normal), cross(normal, along_x)
    area = dot(along_x, across_x)
    here = shifted(height, 0, value(0.0))
    rise_x, rise_y = (shifted(height, axis, width) - here for axis in (0, 1))
    slope = across_x * rise_x + across_y * rise_y
    outward = 1 - 2 * inputs.backfacing()  # a bump on the front is a dent on the back
    tilt = slope * (distance * outward / (width * area))
    return normalize(normal - tilt)


@handles("BUMP")
def _bump(view: NodeView) -> Value:
    normal, strength = view.normal(), maximum(view["Strength"], 0.0)
    if view.reader.is_world or strength.equals(0.0):
        return normal
    distance = -view["Distance"] if view.node.invert else view["Distance"]
    tilted = bumped(normal, view["Height"], distance, maximum(view["Filter Width"], 0.001))
    return tilted if strength.equals(1.0) else normalize(mix(normal, tilted, strength))


@handles("BEVEL")
def _bevel(view: NodeView) -> Value:
    """The lighting rounds each point's normal once, before the material runs."""
    radius = view["Radius"].lanes[0]
    radius = radius if isinstance(radius, float) else _DEFAULT_BEVEL
    if view.reader.is_world or radius <= 0:
        return view.normal()
    view.reader.bevel_radii.add(radius)
    return normalize(view.normal() + inputs.bevel(radius))


@handles("NORMAL_MAP")
def _normal_map(view: NodeView) -> Value:
    if view.reader.is_world:
        return view.reader.normal
    space, strength = view.node.space, view["Strength"]
    flips = value((1, -1 if view.node.convention == "DIRECTX" else 1, 1))
    if space.startswith("BLENDER"):
        flips *= value((1, -1, -1))
    direction = view["Color"] * (2 * flips) - flips
    if space == "TANGENT":
        x, y, z = direction
        local = vector(x * strength, y * strength, mix(1.0, z, clamp(strength)))
        return inputs.tangent_space(local, view.node.uv_map)[0]
    normal = spaces.normal_to_world("OBJECT" if "OBJECT" in space else "WORLD", direction)
    normal *= if_less(0.0, inputs.backfacing(), -1.0, 1.0)
    return normalize(mix(view.reader.normal, normal, maximum(strength, 0.0)))


@handles("DISPLACEMENT")
def _displacement(view: NodeView) -> Value:
    amount, normal = (view["Height"] - view["Midlevel"]) * view["Scale"], view.normal()
    if view.node.space == "OBJECT" and not view.reader.is_world:
        local = spaces.normal_from_world("OBJECT", normal)
        normal = transform(spaces.to_world("OBJECT")[:3], local)
    return normal * amount


@handles("VECTOR_DISPLACEMENT")
def _vector_displacement(view: NodeView) -> Value:
    offset = (view["Vector"] - view["Midlevel"]) * view["Scale"]
    if view.node.space == "WORLD" or view.reader.is_world:
        return offset
    if view.node.space == "TANGENT":  # its y is along the normal
        along, across = (inputs.tangent_space(axis, "")[0] for axis in spaces.IDENTITY[:2])
        frame = [spaces.normal_from_world("OBJECT", it) for it in (along, view.normal(), across)]
        offset = transform(frame, offset)
    return transform(spaces.to_world("OBJECT")[:3], offset)


@handles("NORMAL")
def _direction(view: NodeView) -> Value:
    direction = normalize(default_of(view.node.outputs[0]))
    return dot(direction, normalize(view["Normal"])) if view.wanted == "Dot" else direction
