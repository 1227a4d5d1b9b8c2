"""From one Blender material or world to a Material."""

from dataclasses import replace
from typing import Any

import bpy

from ....native_bridge.errors import LimitError
from ....native_bridge.materials import inputs, plain
from ....native_bridge.materials.build import build_material
from ....native_bridge.materials.functions import mix
from ....native_bridge.materials.graph import Value, value
from ....native_bridge.materials.model import Material
from ....native_bridge.materials.shaders import Shader
from .images import ImageCache
from .nodes import color_nodes, image_nodes, math_nodes, relay_nodes, sky_node  # noqa: F401 (handlers)
from .nodes.shader_nodes import surface_of
from .tree import NodeView, TreeReader


def compile_material(material: Any, images: ImageCache) -> Material:
    def from_viewport_display() -> Material:
        *color, alpha = material.diffuse_color
        finish = {"roughness": material.roughness, "metallic": material.metallic}
        return plain.principled(material.name, color, alpha, **finish)

    try:
        made = _compile(material, images) if material.node_tree else from_viewport_display()
    except LimitError as error:
        made = replace(from_viewport_display(), problems=(_too_large(error),))
    return replace(
        made, backface_culling=material.use_backface_culling, pass_index=material.pass_index
    )


def compile_world(world: Any, images: ImageCache) -> Material:
    try:
        return _compile(world, images) if world.node_tree else plain.world(world.color)
    except LimitError as error:
        return replace(plain.world(world.color), name=world.name, problems=(_too_large(error),))


def _too_large(error: LimitError) -> str:
    return f"its viewport colour stands in, as {error}"


def _output_of(tree: Any) -> Any:
    return tree.get_output_node("CYCLES") or tree.get_output_node("EEVEE")


def _ray_visibility(world: Any) -> Value:
    """Cycles' switches, which are absent while that is disabled."""
    rays = getattr(world, "cycles_visibility", None)
    if rays is None:
        return value(1.0)
    return mix(float(rays.diffuse or rays.glossy), float(rays.camera), inputs.camera_ray())


def _compile(owner: Any, images: ImageCache) -> Material:
    is_world = isinstance(owner, bpy.types.World)
    output = _output_of(owner.node_tree)
    # Blender flattens groups, zones, bundles and closures as it does for Cycles, but it drops
    # outputs that are meant for one engine. The flat tree lives as long as `flat`.
    if output is None or output.target == "ALL":
        inline = bpy.types.InlineShaderNodes
        flat = inline.from_world(owner) if is_world else inline.from_material(owner)
        output = _output_of(flat.node_tree)
    reader = TreeReader(images, is_world, 0 if is_world else owner.pass_index)
    shader = surface_of(NodeView(reader, output)) if output else Shader()
    if is_world:
        shader *= _ray_visibility(owner)
    solid_shadow = not is_world and not owner.use_transparent_shadow
    made = build_material(owner.name, shader, is_world, solid_shadow)
    return replace(made, problems=tuple(reader.problems))
