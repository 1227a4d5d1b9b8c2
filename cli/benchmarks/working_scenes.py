"""Scenes of the kinds that people work on, built in Blender. `scale` multiplies their size.

Their sizes and views are those that Cycles' times in docs/performance.md were taken with.
"""

from collections.abc import Callable
from typing import Any

import bpy
import numpy as np
from mathutils import Vector
from numpy.typing import NDArray

from ...native_bridge.geometry.model import Curves, PointCloud
from .blender_scene import add_instancer, link, make_faces, make_mesh

_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


def _count(full: float, scale: float) -> int:
    return max(int(full * scale), 2)


def paint(color: tuple[float, ...], **inputs: float) -> bpy.types.Material:
    """`inputs` are the Principled BSDF's, like coat_weight."""
    material = bpy.data.materials.new("Paint")
    sockets = material.node_tree.nodes["Principled BSDF"].inputs
    sockets["Base Color"].default_value = (*color, 1.0)
    for name, value in inputs.items():
        sockets[name.replace("_", " ").title()].default_value = value
    return material


def add_node(tree: Any, kind: str, output: int | str, target: bpy.types.NodeSocket) -> Any:
    """A new node, whose output feeds `target`."""
    node = tree.nodes.new(kind)
    tree.links.new(node.outputs[output], target)
    return node


def _feed(material: bpy.types.Material, socket: str, kind: str, output: int | str) -> Any:
    tree = material.node_tree
    return add_node(tree, kind, output, tree.nodes["Principled BSDF"].inputs[socket])


def add_painted(data: Any, material: bpy.types.Material) -> bpy.types.Object:
    data.materials.append(material)
    return link(data.name, data)


def _ring_points(steps: int) -> NDArray[np.float32]:
    """A grid on an upright torus with bumps."""
    angles = np.linspace(0, 2 * np.pi, steps, endpoint=False, dtype=np.float64)
    along, around = angles[:, None], angles[None, :]
    thickness = 0.4 + 0.04 * np.sin(11 * along) * np.cos(7 * around)
    radius = 1 + thickness * np.cos(around)
    axes = radius * np.cos(along), thickness * np.sin(around), radius * np.sin(along)
    points: NDArray[np.float32] = np.stack(axes, axis=-1, dtype=np.float32).reshape(-1, 3)
    return points


def make_ring(triangles: float) -> bpy.types.Mesh:
    """Of smooth quads."""
    steps = max(int((triangles / 2) ** 0.5), 3)
    this, following = np.arange(steps, dtype=np.int32), np.arange(1, steps + 1, dtype=np.int32)
    following[-1] = 0
    pairs = (this, this), (this, following), (following, following), (following, this)
    quads = np.stack([np.add.outer(steps * row, column) for row, column in pairs], axis=-1)
    return make_faces("Ring", _ring_points(steps), quads.reshape(-1, 4))


def add_ground(half_width: float, material: bpy.types.Material | None = None) -> bpy.types.Object:
    corners = np.pad(_SQUARE * half_width, ((0, 0), (0, 1)))
    mesh = make_faces("Ground", corners, [(0, 1, 2, 3)])
    return add_painted(mesh, material or paint((0.2, 0.17, 0.1)))


def _look(eye: tuple[float, ...], tilt: float, lens: float = 50.0) -> None:
    camera = bpy.context.scene.camera = link("Camera", bpy.data.cameras.new("Camera"))
    camera.location, camera.rotation_euler = eye, (tilt, 0, 0)
    camera.data.lens, camera.data.clip_end = lens, 5000


def aim(made: bpy.types.Object, eye: tuple[float, ...], target: tuple[float, ...]) -> None:
    made.location = eye
    made.rotation_euler = (Vector(eye) - Vector(target)).to_track_quat("Z", "Y").to_euler()


def look_at(eye: tuple[float, ...], target: tuple[float, ...], lens: float = 50.0) -> None:
    _look(eye, 0, lens)
    aim(bpy.context.scene.camera, eye, target)


def _show_scan(data: Any, count: int) -> None:
    """With a random colour at each of its points."""
    material = paint((1.0, 1.0, 1.0))
    _feed(material, "Base Color", "ShaderNodeAttribute", "Color").attribute_name = "Scan"
    colors = np.random.default_rng(4).random(4 * count, np.float32)
    data.attributes.new("Scan", "BYTE_COLOR", "POINT").data.foreach_set("color", colors)
    add_painted(data, material).rotation_euler = 0.4, 0, 0.3
    _look((0, -6, 1.3), 1.35)


def _leaf_material() -> bpy.types.Material:
    pixels = np.empty((256, 256, 4), np.float32)
    up, across = np.linspace(-1, 1, 256)[:, None], np.linspace(-1, 1, 256)
    pixels[..., :3] = 0.1, 0.4, 0.05
    pixels[..., 1] += 0.1 * np.cos(20 * up)
    pixels[..., 3] = across**2 + 2.5 * up**2 < 0.9
    material = paint((1.0, 1.0, 1.0))
    texture = _feed(material, "Base Color", "ShaderNodeTexImage", "Color")
    texture.image = bpy.data.images.new("Leaf", 256, 256, alpha=True)
    texture.image.pixels.foreach_set(pixels.ravel())
    texture.image.pack()
    tree = material.node_tree
    tree.links.new(texture.outputs["Alpha"], tree.nodes["Principled BSDF"].inputs["Alpha"])
    return material


def _plant(scale: float) -> tuple[Any, bpy.types.NodeSocket]:
    """Returns the planter's node tree, and a socket that adds to each tree's angle."""
    leaves, count = 20_000, _count(10_000, scale)
    middles, *sides = np.random.default_rng(1).normal(size=(3, leaves, 3))
    cards = 0.06 * np.einsum("cs,slx->lcx", _SQUARE, sides)
    cards += (middles * (1.1, 1.1, 1.6) + (0, 0, 6))[:, None]
    crown = make_faces("Crown", cards, np.arange(4 * leaves).reshape(-1, 4))
    crown.shade_flat()
    crown.uv_layers.new()
    reach = 3 * count**0.5
    places = np.random.default_rng(2).uniform(-reach, reach, (count, 3)) * (1, 1, 0)
    tree = (
        add_instancer("Trees", add_painted(crown, _leaf_material()), places).modifiers[0].node_group
    )
    turn = add_node(
        tree, "ShaderNodeCombineXYZ", 0, tree.nodes["Instance on Points"].inputs["Rotation"]
    )
    angle = add_node(tree, "ShaderNodeMath", 0, turn.inputs["Z"])
    add_node(tree, "GeometryNodeInputIndex", 0, angle.inputs[0])
    add_ground(2 * reach)
    _look((0, -reach, 25), 1.35, lens=30)
    return tree, angle.inputs[1]


def forest(scale: float) -> None:
    """10,000 trees of 20,000 cut-out leaves."""
    _plant(scale)[1].default_value = 0


def wind(scale: float) -> None:
    """The forest, with every tree turning in every frame."""
    tree, angle = _plant(scale)
    add_node(tree, "GeometryNodeInputSceneTime", "Seconds", angle)


def lamps(scale: float, lamp_count: int = 200) -> None:
    """1,000 rings under 200 lamps, of which one moves."""
    random, ring = np.random.default_rng(5), make_ring(20_000)
    ring.materials.append(paint((0.7, 0.7, 0.7)))
    for _ in range(_count(1000, scale)):
        made = link("Ring", ring)
        made.location = random.uniform((-40, 0, 1), (40, 80, 1))
        made.rotation_euler.z = random.uniform(0, 3)
    bpy.data.objects.remove(bpy.data.objects["Sun"])
    bpy.context.scene.world.node_tree.nodes["Background"].inputs["Strength"].default_value = 0
    for _ in range(_count(lamp_count, scale)):
        lamp = link("Lamp", bpy.data.lights.new("Lamp", "POINT"))
        lamp.location = random.uniform((-40, 0, 4), (40, 80, 5))
        lamp.data.energy, lamp.data.color = 60_000 / lamp_count, random.random(3)
    for frame in 0, 100:
        lamp.keyframe_insert("location", index=0, frame=frame)
        lamp.location.x += 20
    add_ground(200)
    _look((0, -8, 9), 1.25, lens=30)


def few_lamps(scale: float) -> None:
    lamps(scale, 20)


def many_lamps(scale: float) -> None:
    lamps(scale, 2000)


def deform(scale: float) -> None:
    """Two million triangles under a Wave modifier."""
    ring = add_painted(make_ring(2e6 * scale), paint((0.6, 0.3, 0.2)))
    ring.location.z = 1.6
    ring.modifiers.new("Wave", "WAVE").height = 0.1
    add_ground(20)
    _look((0, -7, 3), 1.35)


def parts(scale: float) -> None:
    """20,000 objects, each with a mesh of its own."""
    random = np.random.default_rng(3)
    materials = [paint(tuple(color)) for color in random.random((50, 3))]
    models = [make_ring(2 * steps**2) for steps in (4, 8, 16, 24)]
    for number in range(_count(20_000, scale)):
        mesh = models[number % len(models)].copy()
        mesh.vertices[0].co.x += 1e-5 * number  # or equal meshes would be built once
        part = add_painted(mesh, materials[number % len(materials)])
        part.location = random.uniform((-60, 0, 0), (60, 80, 40))
        part.rotation_euler = random.uniform(0, 3, 3)
    _look((0, -70, 30), 1.5, lens=30)


def scan(scale: float) -> None:
    """One mesh of 50 million triangles, with vertex colours."""
    mesh = make_ring(50e6 * scale)
    _show_scan(mesh, len(mesh.vertices))


def haze(scale: float) -> None:
    """20,000 blobs that fade toward their outlines, many layers deep."""
    material = paint((0.8, 0.8, 0.8))
    fade = _feed(material, "Alpha", "ShaderNodeMapRange", 0)
    fade.inputs["To Min"].default_value, fade.inputs["To Max"].default_value = 0.15, 0
    add_node(material.node_tree, "ShaderNodeLayerWeight", "Facing", fade.inputs["Value"])
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=1, radius=0.08)
    blob = bpy.context.object
    blob.data.materials.append(material)
    add_instancer("Blobs", blob, np.random.default_rng(6).normal(0, 0.7, (_count(2e4, scale), 3)))
    look_at((3, -7, 4), (0, 0, 0))
    bpy.context.scene.cycles.transparent_max_bounces = 1024


def points(scale: float) -> None:
    """A cloud of 50 million coloured points."""
    places = _ring_points(int(_count(50e6, scale) ** 0.5))
    cloud = PointCloud(places, radii=5 / len(places) ** 0.5)
    _show_scan(make_mesh("Cloud", cloud), len(places))


def meadow(scale: float) -> None:
    """Two million blades of grass, as hair curves of five points."""
    count, random = _count(2e6, scale), np.random.default_rng(8)
    roots = random.uniform((-20, -20, 0), (20, 20, 0), (count, 1, 3))
    heights = np.linspace(0, 1, 5)[:, None]
    places = roots + heights * (0, 0, 0.4) + heights**2 * random.normal(0, 0.1, (count, 1, 3))
    blades = Curves(
        places.reshape(-1, 3).astype(np.float32),
        radii=0.003,
        starts=np.arange(0, 5 * count + 1, 5, dtype=np.int32),
    )
    add_painted(make_mesh("Grass", blades), paint((0.15, 0.3, 0.05)))
    add_ground(40)
    _look((0, -20, 3), 1.35, lens=30)


WORKING_SCENES: dict[str, Callable[[float], None]] = {
    build.__name__: build
    for build in (
        *(forest, wind, lamps, few_lamps, many_lamps, deform),
        *(parts, scan, haze, points, meadow),
    )
}
