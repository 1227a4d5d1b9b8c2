"""Renders 200 knots of rope, 39 million triangles in all, and prints the counts."""

import argparse
import math
import sys
from pathlib import Path

import bpy
import numpy as np

from .. import register
from ..cli import camera_and_lights, frames, render
from ..cli.ctrl_c import exit_on_ctrl_c
from ..cli.main import report_errors
from ..native_bridge.scene.procedural import grid_triangles

KNOTS = 200
TURN_FRAMES = 48
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_GLAZES = ((0.01, 0.22, 0.28), (0.75, 0.13, 0.05), (0.8, 0.74, 0.62), (0.02, 0.07, 0.2))
_GOLD = (1.0, 0.66, 0.26)
_SKY = {0: (0.25, 0.21, 0.17), 0.5: (0.8, 0.7, 0.6), 0.6: (0.4, 0.5, 0.65), 1: (0.2, 0.3, 0.55)}


def _knot(along: int, around: int) -> bpy.types.Mesh:
    """A trefoil, standing upright, of rope with three twisted strands. Sizes are in quads."""
    t = np.linspace(0, math.tau, along + 1)[:, None, None]
    v = np.linspace(0, math.tau, around + 1)[None, :, None]
    hub = np.concatenate([np.sin(2 * t), 0 * t, np.cos(2 * t)], axis=2)
    outward = np.cos(3 * t) * hub + np.sin(3 * t) * (0, 1, 0)
    sideways = np.cos(3 * t) * (0, 1, 0) - np.sin(3 * t) * hub
    forward = np.concatenate([np.cos(2 * t), 0 * t, -np.sin(2 * t)], axis=2)
    tangent = 2 * (0.62 + 0.27 * np.cos(3 * t)) * forward + 3 * 0.27 * sideways
    across = np.cross(outward, tangent / np.linalg.norm(tangent, axis=2, keepdims=True))
    strands = np.sqrt(np.cos(1.5 * v + 33 * t) ** 2 + 0.01)
    radius = 0.11 + 0.055 * strands + 0.002 * np.cos(12 * v - 300 * t)
    points = 0.62 * hub + 0.27 * outward + radius * (np.cos(v) * outward + np.sin(v) * across)

    mesh = bpy.data.meshes.new("Knot")
    mesh.from_pydata(points.reshape(-1, 3), [], grid_triangles(along, around).tolist())
    mesh.shade_smooth()
    mesh.materials.append(None)
    return mesh


def _material(
    color: tuple[float, ...], roughness: float, metallic: float = 0
) -> bpy.types.Material:
    material = bpy.data.materials.new("Glaze")
    inputs = material.node_tree.nodes["Principled BSDF"].inputs
    inputs["Base Color"].default_value = (*color, 1)
    inputs["Roughness"].default_value = roughness
    inputs["Metallic"].default_value = metallic
    return material


def _add_knots(scene: bpy.types.Scene, mesh: bpy.types.Mesh) -> None:
    """In a sunflower's spiral round a large golden one. Each turns once in TURN_FRAMES."""
    random = np.random.default_rng(3)
    gold, glazes = _material(_GOLD, 0.3, 1), [_material(color, 0.3) for color in _GLAZES]
    for index in range(KNOTS):
        knot = camera_and_lights.add_object(scene, mesh)
        size = random.uniform(0.55, 0.85) if index else 2.4
        distance = 1.12 * math.sqrt(index + 6) if index else 0
        angle = index * _GOLDEN_ANGLE
        knot.location = (distance * math.cos(angle), distance * math.sin(angle), 0.9 * size)
        knot.scale = (size, size, size)
        knot.material_slots[0].link = "OBJECT"
        knot.active_material = glazes[random.integers(len(glazes))] if index % 9 else gold
        start = random.uniform(-1.0, 1.0) if index else 0.3
        spin = knot.driver_add("rotation_euler", 2).driver
        spin.expression = f"{start:.4f} + (frame - 1) * 2 * pi / {TURN_FRAMES}"


def _add_surroundings(scene: bpy.types.Scene) -> None:
    bpy.ops.mesh.primitive_plane_add(size=400)
    bpy.context.object.data.materials.append(_material((0.42, 0.38, 0.33), 0.8))
    scene.world = camera_and_lights.gradient_world(_SKY)
    sun = camera_and_lights.add_sun(scene, "Sun", -55, 32)
    sun.energy, sun.color, sun.angle = 4.5, (1.0, 0.88, 0.72), math.radians(2)
    scene.view_settings.look = "AgX - Medium High Contrast"


def build_scene(spin: bool) -> bpy.types.Scene:
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    scene = bpy.context.scene
    scene.frame_end = TURN_FRAMES
    scene.render.resolution_x, scene.render.resolution_y = 1280, 720
    camera = scene.camera = camera_and_lights.add_object(scene, bpy.data.cameras.new("Camera"))
    camera.location = (-2.0, -17.5, 8.6)
    camera.rotation_euler = (math.radians(67), 0, 0)
    camera.data.lens = 45
    if spin:
        _add_knots(scene, _knot(512, 24))  # coarse enough for each meshlet to show
        scene.meshlet.view, scene.meshlet.samples = "MESHLET", 2
        scene.view_settings.view_transform = "Standard"
    else:
        _add_knots(scene, _knot(2048, 48))
        _add_surroundings(scene)
    return scene


def run(arguments: argparse.Namespace) -> int:
    arguments.output = arguments.output or Path("demo.mp4" if arguments.spin else "demo.png")
    render.check_outputs(arguments)
    register()
    scene = build_scene(arguments.spin)
    frames.configure(scene, arguments)
    if arguments.save:
        bpy.ops.wm.save_as_mainfile(filepath=str(arguments.save.absolute()), copy=True)
    frames.render_frames(scene, arguments, "the demo")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser("./run demo", description=__doc__)
    add = parser.add_argument
    add("--spin", action="store_true", help="a video of the knots spinning, coloured by meshlet")
    add("-o", "--output", type=Path, metavar="OUT", help="demo.png, or demo.mp4 with --spin")
    add("--save", type=Path, metavar="F.blend", help="keep the scene, to open it in Blender")
    render.add_picture_arguments(parser)
    arguments = parser.parse_args()
    return report_errors(parser.prog, lambda: run(arguments))


if __name__ == "__main__":
    exit_on_ctrl_c()
    sys.exit(main())
