"""Compares our picture of each model with Cycles', beside EEVEE's, and times a frame.

    ./run python tools/compare_engines.py FILES... -o FOLDER [--eevee] [--time]

A model stands under a sun and a grey world. Error is the mean difference over covered pixels at
320x240, after clipping to 1 and a gamma of 2.2. FOLDER gets the pictures side by side, and keeps
the other engines' renders for the next run.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import bpy
import numpy as np
from mathutils import Vector
from numpy.typing import NDArray

import meshlet_renderer

Picture = NDArray[np.float32]

OURS, CYCLES, EEVEE = "MESHLET", "CYCLES", "BLENDER_EEVEE"
IMPORTERS = {
    ".glb": bpy.ops.import_scene.gltf,
    ".gltf": bpy.ops.import_scene.gltf,
    ".obj": bpy.ops.wm.obj_import,
    ".ply": bpy.ops.wm.ply_import,
    ".stl": bpy.ops.wm.stl_import,
    ".usd": bpy.ops.wm.usd_import,
}
TOWARD_CAMERA = Vector((0.45, -1.0, 0.45)).normalized()
TOWARD_SUN = Vector((-0.4, -0.6, 0.8))


def stage(path: Path, ground: bool) -> None:
    bpy.ops.wm.read_homefile(use_empty=True)
    IMPORTERS[path.suffix.lower()](filepath=str(path))
    bpy.data.batch_remove([it for it in bpy.data.objects if it.type in ("LIGHT", "CAMERA")])
    scene = bpy.context.scene
    corners = np.array([
        it.matrix_world @ Vector(corner)
        for it in bpy.context.evaluated_depsgraph_get().object_instances
        if it.object.type == "MESH" and not it.object.hide_render
        for corner in it.object.bound_box
    ])  # fmt: skip
    low, high = corners.min(axis=0), corners.max(axis=0)
    center, radius = Vector((low + high) / 2), float(np.linalg.norm(high - low)) / 2
    if ground:
        bpy.ops.mesh.primitive_plane_add(size=100 * radius, location=(*center.xy, low[2]))
    camera, sun = bpy.data.cameras.new("Camera"), bpy.data.lights.new("Sun", "SUN")
    camera.clip_start, camera.clip_end, sun.energy = radius / 100, radius * 100, 3
    for data, toward in (sun, TOWARD_SUN), (camera, TOWARD_CAMERA):
        made = bpy.data.objects.new(data.name, data)
        made.location = center + toward * 3 * radius
        made.rotation_euler = toward.to_track_quat("Z", "Y").to_euler()
        scene.collection.objects.link(made)
    scene.camera = made
    scene.world = bpy.data.worlds.new("Grey")
    scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (0.5, 0.5, 0.5, 1)
    scene.render.resolution_x, scene.render.resolution_y = 320, 240
    scene.render.film_transparent = True
    scene.render.image_settings.file_format = "OPEN_EXR"
    scene.meshlet.samples = scene.eevee.taa_render_samples = 1
    scene.cycles.samples, scene.cycles.max_bounces, scene.cycles.filter_width = 128, 0, 0.01
    scene.cycles.use_denoising, scene.meshlet.bounces = False, 0


def render(engine: str, path: Path, reuse: bool = False) -> Picture:
    if not (reuse and path.exists()):
        bpy.context.scene.render.engine = engine
        bpy.ops.render.render()
        bpy.data.images["Render Result"].save_render(str(path))
    image = bpy.data.images.load(str(path))
    pixels = np.empty((image.size[1], image.size[0], 4), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    pixels[..., :3] = pixels[..., :3].clip(0, 1) ** (1 / 2.2)
    return pixels


def mean_error(picture: Picture, reference: Picture) -> float:
    return float(np.abs(picture - reference)[reference[..., 3] > 0.5, :3].mean())


def save_row(pictures: list[Picture], path: Path) -> None:
    row = np.hstack(pictures)
    row[..., 3] = 1
    image = bpy.data.images.new(path.name, row.shape[1], row.shape[0])
    image.pixels.foreach_set(row.ravel())
    image.save(filepath=str(path))


def frame_seconds(engine: str) -> float:
    """The median of three 1080p frames with a moving camera, after one to compile shaders."""
    scene = bpy.context.scene
    scene.render.engine, scene.render.use_persistent_data = engine, True
    scene.render.resolution_x, scene.render.resolution_y = 1920, 1080
    seconds = []
    for step in 1, -1, 1, -1:
        scene.camera.location.x += step * scene.camera.data.clip_start
        start = time.perf_counter()
        bpy.ops.render.render()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds[1:]))


def compare(path: Path, folder: Path, options: argparse.Namespace) -> str:
    stage(path, options.ground)
    name = path.stem + "-ground" * options.ground
    pictures = {
        engine: render(engine, folder / f"{name}-{engine}.exr", reuse=engine != OURS)
        for engine in [CYCLES, OURS, *[EEVEE] * options.eevee]
    }
    save_row(list(pictures.values()), folder / f"{name}.png")
    reference = pictures.pop(CYCLES)
    line = f"{path.stem:32}"
    for engine, picture in pictures.items():
        line += f"  {engine} {mean_error(picture, reference):.4f}"
    if options.time:
        ours, theirs = frame_seconds(OURS), frame_seconds(EEVEE)
        line += f"  1080p {ours:.3f} s, EEVEE {theirs:.3f} s, {theirs / ours:.1f}x"
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path, help=", ".join(IMPORTERS))
    parser.add_argument("-o", "--output", type=Path, help="a folder for the pictures")
    parser.add_argument("--eevee", action="store_true", help="also measure EEVEE's error")
    parser.add_argument("--time", action="store_true", help="time a frame beside EEVEE")
    parser.add_argument("--ground", action="store_true", help="stand each model on a plane")
    options = parser.parse_args()
    if unknown := [path for path in options.files if path.suffix.lower() not in IMPORTERS]:
        parser.error(f"{unknown[0]} is none of {', '.join(IMPORTERS)}")
    meshlet_renderer.register()
    with TemporaryDirectory() as scratch:
        folder = (options.output or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        lines = [compare(path, folder, options) for path in options.files]
    print("\n".join(lines))  # after the importers' and the engines' own output


if __name__ == "__main__":
    main()
