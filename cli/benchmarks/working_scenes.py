"""Scenes of the kinds that people work on, built in Blender. `scale` multiplies their size."""

from collections.abc import Callable
from typing import Any

import bpy
import numpy as np
from mathutils import Vector

from ...native_bridge.geometry.model import CURVES, Mesh, Rounds
from ...native_bridge.scene.procedural import bumpy_sphere, grid_triangles
from .blender_scene import add_instancer, link, make_mesh
from .scenes import cloud


def _material(color: tuple[float, ...], **sockets: float) -> bpy.types.Material:
    material = bpy.data.materials.new("Paint")
    inputs = material.node_tree.nodes["Principled BSDF"].inputs
    inputs["Base Color"].default_value = (*color, 1.0)
    for name, value in sockets.items():
        inputs[name].default_value = value
    return material


def _feed(material: bpy.types.Material, socket: str, kind: str, output: str) -> Any:
    """Links a new node to the Principled BSDF, and returns that node."""
    tree = material.node_tree
    node = tree.nodes.new(kind)
    tree.links.new(node.outputs[output], tree.nodes["Principled BSDF"].inputs[socket])
    return node


def _add(name: str, source: Mesh, material: bpy.types.Material) -> bpy.types.Object:
    mesh = make_mesh(name, source)
    mesh.materials.append(material)
    return link(name, mesh)


def _ball(triangles: float, material: bpy.types.Material) -> bpy.types.Object:
    return _add("Ball", bumpy_sphere(max(round((triangles / 2) ** 0.5), 3)), material)


def _ground(half_width: float) -> None:
    corners = np.float32([(-1, -1, 0), (-1, 1, 0), (1, -1, 0), (1, 1, 0)]) * half_width
    _add("Ground", Mesh(corners, grid_triangles(1, 1)), _material((0.25, 0.22, 0.15)))


def _look(eye: tuple[float, ...], target: tuple[float, ...]) -> None:
    camera = bpy.context.scene.camera = link("Camera", bpy.data.cameras.new("Camera"))
    camera.location, camera.data.lens, camera.data.clip_end = eye, 32, 4000
    camera.rotation_euler = (Vector(eye) - Vector(target)).to_track_quat("Z", "Y").to_euler()


def _animate(thing: bpy.types.Object, path: str, axis: int, by: float) -> None:
    """Over a hundred frames."""
    thing.keyframe_insert(path, index=axis, frame=0)
    getattr(thing, path)[axis] += by
    thing.keyframe_insert(path, index=axis, frame=100)


def _orchard(scale: float) -> bpy.types.Object:
    """Returns the tree, which every instance follows."""
    random, leaves, count = np.random.default_rng(1), 40_000, max(int(10_000 * scale), 1)
    corners = random.normal((0, 0, 5), 1.2, (leaves, 1, 3)) + random.normal(0, 0.1, (leaves, 3, 3))
    triangles = np.arange(3 * leaves, dtype=np.uint32).reshape(-1, 3)
    leaf = _material((0.1, 0.35, 0.06))
    _feed(leaf, "Alpha", "ShaderNodeTexChecker", "Factor").inputs["Scale"].default_value = 200
    tree = _add("Tree", Mesh(corners.reshape(-1, 3).astype(np.float32), triangles), leaf)
    reach = 3 * count**0.5
    planter = add_instancer("Trees", tree, random.uniform(-reach, reach, (count, 3)) * (1, 1, 0))
    _ground(3 * reach)
    _look((0, -reach - 5, 22), (0, 0, 0))
    return planter


def forest(scale: float) -> None:
    """10,000 trees of 40,000 cut-out leaves."""
    _orchard(scale)


def wind(scale: float) -> None:
    """The forest, with every tree moving in every frame."""
    _animate(_orchard(scale), "rotation_euler", 2, 0.2)


def lamps(scale: float) -> None:
    """1,000 balls under 200 lamps, of which one moves."""
    random, reach = np.random.default_rng(2), 40 * scale**0.5 + 2
    ball = _ball(20_000, _material((0.7, 0.7, 0.7)))
    places = random.uniform(-reach, reach, (max(int(1000 * scale), 1), 3))
    add_instancer("Balls", ball, places * (1, 1, 0) + (0, 0, 1))
    bpy.data.objects.remove(bpy.data.objects["Sun"])
    for x, y in random.uniform(-reach, reach, (max(int(200 * scale), 1), 2)):
        lamp = link("Lamp", bpy.data.lights.new("Lamp", "POINT"))
        lamp.location, lamp.data.energy, lamp.data.color = (x, y, 4.5), 250, random.random(3)
    _animate(lamp, "location", 0, 20)
    _ground(4 * reach)
    _look((0, -reach - 8, 10), (0, -reach / 2, 0))


def deform(scale: float) -> None:
    """Two million triangles under a Wave modifier."""
    ball = _ball(2e6 * scale, _material((0.6, 0.3, 0.2)))
    ball.location.z = 1.2
    ball.modifiers.new("Wave", "WAVE").height = 0.1
    _ground(20)
    _look((0, -5, 2.5), (0, 0, 1))


def parts(scale: float) -> None:
    """20,000 objects, each with a mesh of its own."""
    random = np.random.default_rng(3)
    materials = [_material(tuple(color)) for color in random.random((40, 3))]
    models = [make_mesh("Part", bumpy_sphere(quads)) for quads in (4, 9, 15, 24)]
    for number in range(max(int(20_000 * scale), 1)):
        mesh = models[number % len(models)].copy()
        mesh.vertices[0].co.y += 1e-5 * number  # or equal meshes would be built once
        mesh.materials.append(materials[number % len(materials)])
        link("Part", mesh).location = random.uniform((-50, 0, 0), (50, 80, 40))
    _look((0, -70, 25), (0, 0, 20))


def scan(scale: float) -> None:
    """One mesh of 50 million triangles, with vertex colours."""
    material = _material((1.0, 1.0, 1.0))
    _feed(material, "Base Color", "ShaderNodeVertexColor", "Color").layer_name = "Scan"
    mesh = _ball(50e6 * scale, material).data
    colors = np.random.default_rng(4).random(4 * len(mesh.vertices), np.float32)
    mesh.color_attributes.new("Scan", "BYTE_COLOR", "POINT").data.foreach_set("color", colors)
    _look((0, -4, 1), (0, 0, 0))


def haze(scale: float) -> None:
    """20,000 faint blobs, many layers deep."""
    material = _material((0.8, 0.8, 0.8))
    _feed(material, "Alpha", "ShaderNodeFresnel", "Factor").inputs["IOR"].default_value = 1.2
    blob = _ball(32, material)
    blob.scale = (0.08,) * 3
    places = np.random.default_rng(5).normal(0, 0.7, (max(int(20_000 * scale), 1), 3))
    add_instancer("Blobs", blob, places)
    _look((2, -5, 3), (0, 0, 0))


def points(scale: float) -> None:
    """A cloud of 50 million coloured points."""
    material = _material((1.0, 1.0, 1.0))
    _feed(material, "Base Color", "ShaderNodeAttribute", "Color").attribute_name = "Scan"
    data = _add("Cloud", cloud(int(50e6 * scale)), material).data
    colors = np.random.default_rng(6).random(4 * len(data.points), np.float32)
    data.attributes.new("Scan", "BYTE_COLOR", "POINT").data.foreach_set("color", colors)
    _look((0, -4, 1), (0, 0, 0))


def meadow(scale: float) -> None:
    """Two million blades of grass, as hair curves of five points."""
    count, random = max(int(2e6 * scale), 1), np.random.default_rng(7)
    roots = random.uniform((-20, -20, 0), (20, 20, 0), (count, 1, 3))
    heights = np.linspace(0, 1, 5)[:, None]
    places = roots + heights * (0, 0, 0.4) + heights**2 * random.normal(0, 0.1, (count, 1, 3))
    blades = Rounds(
        places.reshape(-1, 3).astype(np.float32),
        np.zeros((0, 3), np.uint32),
        kind=CURVES,
        radii=0.003,
        curve_starts=np.arange(0, 5 * count + 1, 5, dtype=np.int32),
    )
    _add("Grass", blades, _material((0.15, 0.3, 0.05)))
    _ground(40)
    _look((0, -20, 3), (0, -6, 0))


WORKING_SCENES: dict[str, Callable[[float], None]] = {
    build.__name__: build
    for build in (forest, wind, lamps, deform, parts, scan, haze, points, meadow)
}
