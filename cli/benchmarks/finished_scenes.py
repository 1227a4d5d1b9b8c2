"""The scenes whose finished pictures are timed."""

from collections.abc import Callable
from math import radians
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix
from numpy.typing import ArrayLike

from . import working_scenes
from .blender_scene import link, make_faces
from .working_scenes import add_ground, add_node, add_painted, look_at, make_ring, paint

_BOX_CORNERS = np.array(list(np.ndindex(2, 2, 2)), bool)
_BOX_FACES = (0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)
_CEILING, _WALL = 2.7, 0.2  # metres


def _add_box(x: ArrayLike, y: ArrayLike, z: ArrayLike, material: bpy.types.Material) -> None:
    low, high = np.transpose(np.array([x, y, z]))
    mesh = make_faces("Box", np.where(_BOX_CORNERS, high, low), _BOX_FACES)
    mesh.shade_flat()
    add_painted(mesh, material)


def _add_ball(x: float, y: float, radius: float, material: bpy.types.Material) -> None:
    bpy.ops.mesh.primitive_uv_sphere_add(
        segments=48, ring_count=24, radius=radius, location=(x, y, radius)
    )
    bpy.context.object.data.shade_smooth()
    bpy.context.object.data.materials.append(material)


def _add_shell(
    x: tuple[float, float],
    y: tuple[float, float],
    window: tuple[float, float, float, float],
    plaster: bpy.types.Material,
    floor_roughness: float,
) -> None:
    """`window` is in the left wall: its span along y, its sill and its top."""
    wide, long = np.add([x, y], (-_WALL, _WALL))
    left, height = (wide[0], x[0]), (0, _CEILING)
    _add_box(wide, long, (-_WALL, 0), paint((0.35, 0.2, 0.1), roughness=floor_roughness))
    _add_box(wide, long, (_CEILING, _CEILING + _WALL), plaster)
    _add_box((x[1], wide[1]), y, height, plaster)
    for end in zip(y, long, strict=True):
        _add_box(wide, sorted(end), height, plaster)
    for pier in (y[0], window[0]), (window[1], y[1]):
        _add_box(left, pier, height, plaster)
    for below_or_above in (0, window[2]), (window[3], _CEILING):
        if below_or_above[0] < below_or_above[1]:
            _add_box(left, window[:2], below_or_above, plaster)


def _light_by_world(kind: str, output: int = 0) -> Any:
    """Takes the sun away, and returns a node that now gives the world's colour."""
    bpy.data.objects.remove(bpy.data.objects["Sun"])
    tree = bpy.context.scene.world.node_tree
    return add_node(tree, kind, output, tree.nodes["Background"].inputs["Color"])


def _light_by_sky(elevation: float, rotation: float) -> None:
    sky = _light_by_world("ShaderNodeTexSky")
    sky.sun_elevation, sky.sun_rotation = radians(elevation), radians(rotation)
    sky.id_data.nodes["Background"].inputs["Strength"].default_value = 0.25


def room(_scale: float) -> None:
    """Daylit through a window, with a mirror, a glass ball and a glossy floor."""
    plaster = paint((0.8, 0.78, 0.74), roughness=0.9)
    chrome = paint((0.9, 0.9, 0.9), metallic=1, roughness=0.05)
    _add_shell((-3, 3), (-4, 3), (-1.5, 2.2, 0.5, 2.4), plaster, 0.25)
    _add_box((-0.6, 2.2), (2.97, 2.999), (0.9, 2.2), chrome)
    _add_box((2, 2.95), (-0.8, 1.8), (0.1, 0.6), paint((0.05, 0.15, 0.3)))
    _add_ball(-0.3, 0.3, 0.45, paint((1, 1, 1), transmission_weight=1, roughness=0))
    _add_ball(0.9, 0.9, 0.35, chrome)
    add_ground(60, paint((0.15, 0.2, 0.1))).location.z = -0.3
    _light_by_sky(28, -105)
    look_at((1.2, -3.6, 1.45), (-0.2, 2, 1.15), lens=20)


def furnished(_scale: float) -> None:
    """One mesh that lies askew, as imports do, with huge walls, long slats and fine furniture."""
    random = np.random.default_rng(11)
    colors = random.uniform(0.1, 0.8, (8, 3))
    finishes = [paint(tuple(it), roughness=random.uniform(0.2, 0.9)) for it in colors]
    _add_shell((-4, 4), (-5, 5), (-1, 3, 0.6, _CEILING), paint((0.75, 0.72, 0.68)), 0.3)
    for y in np.arange(-5, 5, 0.25):
        _add_box((-4, 4), (y, y + 0.05), (_CEILING - 0.1, _CEILING), finishes[0])
    for number in range(60):
        size, steps = random.uniform(0.05, 0.4), random.integers(10, 50)
        piece = add_painted(make_ring(2.0 * steps**2), finishes[number % 8])
        piece.location = *random.uniform((-3.5, -1), (3.5, 4.5)), 1.4 * size
        piece.rotation_euler.z, piece.scale = number, (size, size, size)
    _light_by_sky(30, -100)
    whole, *_ = pieces = list(bpy.context.scene.objects)
    with bpy.context.temp_override(active_object=whole, selected_editable_objects=pieces):
        bpy.ops.object.join()
    whole.data.transform(Matrix.Rotation(0.5, 4, "Z"))
    look_at((3.5, -2.2, 1.5), (-1.5, 1.5, 0.9), lens=20)


def showroom(_scale: float) -> None:
    """Rings of lacquer, metal and glass on a glossy floor, in a world with bright patches."""
    patches = _light_by_world("ShaderNodeMapRange")
    for socket, value in zip(patches.inputs[1:5], (0.25, 0.2, 0.15, 12), strict=True):
        socket.default_value = value
    cells = add_node(patches.id_data, "ShaderNodeTexVoronoi", 0, patches.inputs["Value"])
    cells.inputs["Scale"].default_value = 2
    add_ground(30, paint((0.3, 0.3, 0.3), roughness=0.2))
    finishes: list[dict[str, float]] = [
        {"coat_weight": 1, "metallic": 0.5},
        {"metallic": 1, "roughness": 0.15},
        {"transmission_weight": 1, "roughness": 0},
    ]
    for row, column in np.ndindex(3, 3):
        color = tuple(np.roll((0.9, 0.7, 0.4), row))
        ring = add_painted(make_ring(20_000), paint(color, **finishes[column]))
        ring.location, ring.rotation_euler.z = (3 * column - 3, 3 * row - 3, 1.45), 3 * row + column
    lamp = link("Lamp", bpy.data.lights.new("Lamp", "AREA"))
    lamp.data.energy, lamp.data.size = 600, 2
    working_scenes.aim(lamp, (4, -3, 7), (0, 0, 0))
    look_at((5, -12, 5), (0, 0, 1), lens=45)


def meadow(scale: float) -> None:
    """A million blades of grass."""
    working_scenes.meadow(scale / 2)


FINISHED_SCENES: dict[str, Callable[[float], None]] = {
    build.__name__: build
    for build in (furnished, showroom, room, working_scenes.forest, meadow, working_scenes.lamps)
}
