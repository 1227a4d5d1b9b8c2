"""From one Blender material or world to a Material."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import bpy

from ....native_bridge.errors import LimitError
from ....native_bridge.materials import inputs, plain
from ....native_bridge.materials.build import build_material, with_displacement
from ....native_bridge.materials.functions import mix
from ....native_bridge.materials.graph import Value, value
from ....native_bridge.materials.lamps import LampShape, build_lamp, build_sun
from ....native_bridge.materials.model import Displacement, Material
from ....native_bridge.materials.scans import without_classes
from ....native_bridge.materials.shaders import Shader
from ....native_bridge.materials.volumes import build_volume, with_volume
from .images import ImageCache
from .nodes import (  # noqa: F401 (handlers)
    color_nodes,
    image_nodes,
    lamp_nodes,
    math_nodes,
    point_and_hair_nodes,
    relay_nodes,
    sky_node,
    volume_nodes,
    wireframe_node,
)
from .nodes.shader_nodes import surface_of
from .tree import NodeView, TreeReader

_DISPLACEMENT_NODES = "DISPLACEMENT", "VECTOR_DISPLACEMENT"


def compile_material(
    material: Any, images: ImageCache, hidden: frozenset[int] = frozenset()
) -> Material:
    """It is clear on a scan's `hidden` classes."""

    def from_viewport_display() -> Material:
        *color, alpha = material.diffuse_color
        finish = {"roughness": material.roughness, "metallic": material.metallic}
        return plain.principled(material.name, color, alpha, **finish)

    try:
        made = (
            _compile_material(material, images, hidden)
            if material.node_tree
            else from_viewport_display()
        )
    except LimitError as error:
        made = replace(from_viewport_display(), problems=(_too_large(error),))
    return replace(
        made, backface_culling=material.use_backface_culling, pass_index=material.pass_index
    )


def compile_world(world: Any, images: ImageCache) -> Material:
    try:
        return _compile_world(world, images) if world.node_tree else plain.world(world.color)
    except LimitError as error:
        return replace(plain.world(world.color), name=world.name, problems=(_too_large(error),))


def compile_lamp(light: Any, images: ImageCache) -> Material:
    """What its nodes multiply its light by."""
    reader = TreeReader(images, light)
    with _flat_output(light) as output:
        emission = _surface(reader, output).amount("emission")
    try:
        made = build_lamp(light.name, emission, _lamp_shape(light))
    except LimitError as error:
        return replace(plain.world((1, 1, 1)), problems=(f"its nodes are ignored, as {error}",))
    return replace(made, problems=tuple(reader.problems), strand_width=reader.strand_width)


def _lamp_shape(light: Any) -> LampShape:
    if light.type == "SUN":
        return LampShape("SUN", angle=light.angle)
    if light.type == "AREA":
        return LampShape("AREA", size=area_size(light))
    is_sphere = light.shadow_soft_size > 0 and not light.use_soft_falloff
    return LampShape(light.type, is_sphere, angle=getattr(light, "spot_size", 0.0))


def area_size(light: Any) -> tuple[float, float]:
    return light.size, light.size_y if light.shape in ("RECTANGLE", "ELLIPSE") else light.size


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


@contextmanager
def _flat_output(owner: Any) -> Iterator[Any]:
    """Blender flattens groups, zones, bundles and closures as it does for Cycles, but it drops
    outputs that are meant for one engine. The flat tree lasts until the block ends."""
    output = _output_of(owner.node_tree)
    if output is None or output.target == "ALL":
        flat = getattr(bpy.types.InlineShaderNodes, f"from_{owner.id_type.lower()}")(owner)
        output = _output_of(flat.node_tree)
    yield output


def _compile_material(material: Any, images: ImageCache, hidden: frozenset[int]) -> Material:
    reader = TreeReader(images, material)
    with _flat_output(material) as output:
        displacement = _displacement(NodeView(reader, output)) if output else None
        shader = without_classes(_surface(reader, output), hidden)
        volume = _volume(reader, output)
    solid_shadow = not material.use_transparent_shadow
    made = build_material(material.name, shader, False, solid_shadow, reader.occlusion_distance)
    made = with_displacement(made, displacement) if displacement else made
    made = with_volume(made, volume) if volume.amounts else made
    return replace(made, problems=tuple(reader.problems))


def _displacement(output: NodeView) -> Displacement | None:
    """Call this before anything else is read."""
    reader = output.reader
    offset = None if reader.displacement_method == "BUMP" else output.linked("Displacement")
    if offset is None or offset.equals(0.0):
        return None
    sockets = reader.sockets_read()
    in_object_space = any(it.node.type in _DISPLACEMENT_NODES for it in sockets)
    return Displacement(offset.xyz, not in_object_space or any(map(_is_in_world_space, sockets)))


def _is_in_world_space(socket: Any) -> bool:
    node = socket.node
    if node.type == "TEX_COORD":
        return node.object is not None or socket.identifier not in (
            "Generated",
            "Normal",
            "UV",
            "Object",
        )
    if node.type in _DISPLACEMENT_NODES:
        return bool(node.space == "WORLD")
    return node.type in ("NEW_GEOMETRY", "OBJECT_INFO", "VECT_TRANSFORM", "TANGENT", "NORMAL_MAP")


def _compile_world(world: Any, images: ImageCache) -> Material:
    reader, visibility = TreeReader(images, world), _ray_visibility(world)

    def light_with(sunlight: dict[Any, Value]) -> Value:
        again = TreeReader(images, world)
        again.sunlight = sunlight
        return _surface(again, output).amount("emission") * visibility

    with _flat_output(world) as output:
        shader = _surface(reader, output) * visibility
        # Whatever the tree does to a Sky Texture's colour, it does to its sun's light.
        suns = tuple(
            build_sun(world.name, light_with({node: disc.radiance}), light_with({}), *disc[:2])
            for node, disc in reader.suns.items()
        )
        # Its nodes read a point of space, as a material's do, and no direction.
        in_space = TreeReader(images, world)
        in_space.is_world = False
        volume = build_volume(world.name, _volume(in_space, output), is_world=True)
    made = build_material(world.name, shader, is_world=True)
    problems = tuple(reader.problems | in_space.problems)
    return replace(made, problems=problems, suns=suns, volume=volume)


def _volume(reader: TreeReader, output: Any) -> Shader:
    view = NodeView(reader, output) if output else None
    return view.shader("Volume") if view and view.is_linked("Volume") else Shader()


def _surface(reader: TreeReader, output: Any) -> Shader:
    return surface_of(NodeView(reader, output)) if output else Shader()
