"""Renders a living room with this engine, Cycles and EEVEE, side by side, for the README.

    ./run python -m meshlet_renderer.tools.room [-o docs/images/room.png] [--width 480]

Ours and Cycles keep their defaults, but for Cycles' 128 samples. EEVEE has ray tracing on.
"""

import argparse
import math
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import bpy
import numpy as np
from mathutils import Vector

from .. import register
from .compare_engines import CYCLES, EEVEE, OURS, mean_error, render, save_row

type Span = tuple[float, float]

DEPTH, HEIGHT = (-3.5, 2.5), (0.0, 2.6)
WINDOWS, GLAZED = [(-1.9, -0.4), (0.2, 1.7)], (0.7, 2.3)  # in the right wall: along y, and z


def _material(color: tuple[float, ...], **inputs: float) -> bpy.types.Material:
    material = bpy.data.materials.new("Room")
    sockets = material.node_tree.nodes["Principled BSDF"].inputs
    sockets["Base Color"].default_value = sockets["Emission Color"].default_value = (*color, 1)
    for name, value in inputs.items():
        sockets[name.replace("_", " ").title()].default_value = value
    return material


def _block(x: Span, y: Span, z: Span, material: bpy.types.Material) -> None:
    low, high = np.transpose([x, y, z])
    bpy.ops.mesh.primitive_cube_add(location=(low + high) / 2, scale=(high - low) / 2)
    bpy.context.object.data.materials.append(material)


def _ball(place: tuple[float, float, float], radius: float, material: bpy.types.Material) -> None:
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=5, radius=radius, location=place)
    bpy.context.object.data.shade_smooth()
    bpy.context.object.data.materials.append(material)


def _add_shell() -> None:
    plaster, green = _material((0.75, 0.73, 0.7), roughness=1), _material((0.15, 0.35, 0.28))
    outer, long, right = (-2.7, 2.7), (-3.7, 2.7), (2.5, 2.7)
    _block(outer, long, (-0.2, 0), _material((0.42, 0.27, 0.15), roughness=0.3))
    _block(outer, long, (2.6, 2.8), plaster)
    _block(outer, (2.5, 2.7), HEIGHT, plaster)
    _block(outer, (-3.7, -3.5), HEIGHT, plaster)
    _block((-2.7, -2.5), DEPTH, HEIGHT, green)
    for z in (0, GLAZED[0]), (GLAZED[1], HEIGHT[1]):
        _block(right, DEPTH, z, plaster)
    for pier in np.reshape([DEPTH[0], *np.ravel(WINDOWS), DEPTH[1]], (-1, 2)):
        _block(right, pier, GLAZED, plaster)
    for y in np.mean(WINDOWS, axis=1):
        _block((2.58, 2.62), (y - 0.025, y + 0.025), GLAZED, plaster)


def _add_furniture() -> None:
    cloth, oak = _material((0.55, 0.12, 0.06), roughness=0.9), _material((0.2, 0.1, 0.04))
    _block((-2.45, -1.6), (-0.6, 1.7), (0.12, 0.48), cloth)
    _block((-2.45, -2.2), (-0.6, 1.7), (0.48, 0.95), cloth)
    _block((-0.9, 0.5), (-0.3, 0.6), (0.42, 0.47), oak)
    for x, y in np.ndindex(2, 2):
        left, front = 1.3 * x - 0.88, 0.8 * y - 0.28
        _block((left, left + 0.06), (front, front + 0.06), (0, 0.42), oak)
    _ball((0.1, 0.1, 0.69), 0.22, _material((1, 1, 1), transmission_weight=1, roughness=0))
    _ball((-0.55, 0.2, 0.62), 0.15, _material((0.9, 0.65, 0.25), metallic=1, roughness=0.2))
    _block((0.3, 1.9), (2.47, 2.5), (0.3, 2.2), _material((0.9, 0.9, 0.9), metallic=1, roughness=0))
    _block((-2.2, -0.2), (2.2, 2.5), (1.6, 1.65), oak)
    _block((-2.1, -0.3), (2.3, 2.33), (1.58, 1.6), _material((1, 0.6, 0.3), emission_strength=40))


def build_scene(width: int) -> None:
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    scene = bpy.context.scene
    _add_shell()
    _add_furniture()
    scene.world = bpy.data.worlds.new("Sky")
    scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (1.5, 2, 3, 1)
    bpy.ops.object.light_add(type="SUN", rotation=(0, math.radians(58), math.radians(-20)))
    bpy.context.object.data.energy = 9
    bpy.ops.object.camera_add(location=(0.3, -3.2, 1.35))
    camera = scene.camera = bpy.context.object
    camera.rotation_euler = Vector((0.02, -1, 0.06)).to_track_quat("Z", "Y").to_euler()
    camera.data.lens = 22
    scene.render.resolution_x, scene.render.resolution_y = width, width * 2 // 3
    scene.render.image_settings.file_format = "OPEN_EXR"
    scene.cycles.samples, scene.eevee.use_raytracing = 128, True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-o", "--output", type=Path, default=Path("docs/images/room.png"))
    parser.add_argument("--width", type=int, default=480, help="of each of the three pictures")
    options = parser.parse_args()
    register()
    build_scene(options.width)
    pictures, seconds = {}, {}
    with TemporaryDirectory() as folder:
        for engine in OURS, CYCLES, EEVEE:
            started = time.perf_counter()
            pictures[engine] = render(engine, Path(folder) / f"{engine}.exr")
            seconds[engine] = time.perf_counter() - started
    save_row(list(pictures.values()), options.output.resolve())
    for engine, picture in pictures.items():
        error = mean_error(picture, pictures[CYCLES])
        print(f"{engine:14} {seconds[engine]:6.1f} s, mean error {error:.3f}")


if __name__ == "__main__":
    main()
