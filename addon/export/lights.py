"""Blender's lights, as the renderer's."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from mathutils import Vector

from ...native_bridge.materials.model import Material
from ...native_bridge.scene.lights import Light
from .materials.compiler import area_size


def export_light(
    ob: Any, compile_nodes: Callable[[Any], Material]
) -> tuple[Light, tuple[str, ...]]:
    """A light object's lamp, at the origin, and its problems."""
    data = ob.data
    color = np.array(data.color)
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
        transmission_factor=float(ob.visible_transmission),
        seen_by_camera=ob.visible_camera,
        volume_factor=float(ob.visible_volume_scatter),
        **_shape(data),
    )
    nodes = _node_emission(data, compile_nodes)
    return (_with_nodes(light, nodes), nodes.problems) if nodes else (light, ())


def _is_portal(data: Any) -> bool:
    """A portal only guides Cycles' rays to the world. `cycles` is absent while that is disabled."""
    return data.type == "AREA" and hasattr(data, "cycles") and bool(data.cycles.is_portal)


def _shape(data: Any) -> dict[str, Any]:
    if data.type == "SUN":
        return {"angle": data.angle}
    if data.type == "AREA":
        elliptic = data.shape in ("DISK", "ELLIPSE")
        return {"size": area_size(data), "elliptic": elliptic, "spread": data.spread}
    shape = {"radius": data.shadow_soft_size, "soft_falloff": data.use_soft_falloff}
    if data.type == "SPOT":
        shape |= {"spot_angle": data.spot_size, "spot_blend": data.spot_blend}
    return shape


def _node_emission(data: Any, compile_nodes: Callable[[Any], Material]) -> Material | None:
    """None if its nodes leave its light as it is, which most lamps show at a glance."""
    output = data.node_tree and data.node_tree.get_output_node("CYCLES")
    if not output:
        return None
    links = data.node_tree.links
    if len(links) == 1 and links[0].to_node == output and not links[0].is_muted:
        node = links[0].from_node
        if node.type == "EMISSION" and not node.mute:
            color, strength = (node.inputs[name].default_value for name in ("Color", "Strength"))
            if (*color[:3], strength) == (1, 1, 1, 1):
                return None
    return compile_nodes(data)


def _with_nodes(light: Light, nodes: Material) -> Light:
    red, green, blue = np.multiply(
        light.color, nodes.constant_emission or nodes.emission_scale
    ).tolist()
    return replace(
        light, color=(red, green, blue), emission=None if nodes.constant_emission else nodes
    )


def world_lights(world: Material) -> list[Light]:
    """The suns of its Sky Textures."""
    lights = []
    for sun in world.suns:
        to_world = Vector(sun.direction).to_track_quat("Z", "Y").to_matrix().to_4x4()
        light = Light("SUN", np.array(to_world), angle=sun.angle, of_world=True)
        lights.append(_with_nodes(light, sun.light))
    return [light for light in lights if any(light.color)]
