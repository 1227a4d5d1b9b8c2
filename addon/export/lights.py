"""Blender's lights, as the renderer's."""

from typing import Any

import bpy
import numpy as np

from ...native_bridge.scene.lights import Light

_IGNORED = ("has nodes that vary its light, which are ignored",)


def export_light(ob: Any) -> tuple[Light, tuple[str, ...]]:
    """A light object's lamp, at the origin, and its problems."""
    data = ob.data
    emission, problems = _node_emission(data)
    color = np.array(data.color) * emission
    if data.use_temperature:
        color *= data.temperature_color
    light = Light(
        kind=data.type,
        to_world=np.eye(4),
        color=tuple(color.tolist()),
        power=0.0 if _is_portal(data) else data.energy * 2.0**data.exposure,
        casts_shadow=data.use_shadow,
        normalize=data.normalize,
        diffuse_factor=float(ob.visible_diffuse),
        specular_factor=float(ob.visible_glossy),
        **_shape(data),
    )
    return light, problems


def _is_portal(data: Any) -> bool:
    """A portal only guides Cycles' rays to the world. `cycles` is absent while that is disabled."""
    return data.type == "AREA" and hasattr(data, "cycles") and bool(data.cycles.is_portal)


def _shape(data: Any) -> dict[str, Any]:
    if data.type == "SUN":
        return {"angle": data.angle}
    if data.type == "AREA":
        size_y = data.size_y if data.shape in ("RECTANGLE", "ELLIPSE") else data.size
        elliptic = data.shape in ("DISK", "ELLIPSE")
        return {"size": (data.size, size_y), "elliptic": elliptic, "spread": data.spread}
    shape = {"radius": data.shadow_soft_size, "soft_falloff": data.use_soft_falloff}
    if data.type == "SPOT":
        shape |= {"spot_angle": data.spot_size, "spot_blend": data.spot_blend}
    return shape


def _node_emission(data: Any) -> tuple[Any, tuple[str, ...]]:
    """The Emission node at a light's output, and its problems. What varies counts as 1."""
    output = data.node_tree and data.node_tree.get_output_node("CYCLES")
    if not output:
        return 1.0, ()
    if output.target == "ALL" and len(data.node_tree.links) > 1:
        # This folds Blackbody, Math, groups and the like. Its tree lives as long as `flat`.
        flat = bpy.types.InlineShaderNodes.from_light(data)
        output = flat.node_tree.get_output_node("CYCLES")
    links = output.inputs["Surface"].links
    if not links or links[0].is_muted or links[0].from_node.mute:
        return 0.0, ()
    if links[0].from_node.type != "EMISSION":
        return 1.0, _IGNORED
    color, strength = (links[0].from_node.inputs[name] for name in ("Color", "Strength"))
    tint = np.ones(3) if color.is_linked else np.array(color.default_value[:3])
    problems = _IGNORED if color.is_linked or strength.is_linked else ()
    return tint * (1.0 if strength.is_linked else strength.default_value), problems
