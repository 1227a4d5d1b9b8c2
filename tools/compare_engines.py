"""Compares our finished picture of each model with Cycles', both with 8 samples and denoised.

    ./run python tools/compare_engines.py FILES... [-o FOLDER]

A model stands on a plane, under a sun and a grey world. Error is the mean difference from Cycles
with 256 samples at 320x240, after clipping to 1 and a gamma of 2.2. FOLDER gets the pictures.
"""

import argparse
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


def stage(path: Path) -> None:
    bpy.ops.wm.read_homefile(use_empty=True)
    IMPORTERS[path.suffix.lower()](filepath=str(path))
    bpy.data.batch_remove([it for it in bpy.data.objects if it.type in ("LIGHT", "CAMERA")])
    for material in bpy.data.materials:
        material.use_backface_culling = False  # which Cycles ignores
    scene = bpy.context.scene
    corners = np.array([
        it.matrix_world @ Vector(corner)
        for it in bpy.context.evaluated_depsgraph_get().object_instances
        if it.object.type == "MESH" and not it.object.hide_render
        for corner in it.object.bound_box
    ])  # fmt: skip
    low, high = corners.min(axis=0), corners.max(axis=0)
    center, radius = Vector((low + high) / 2), float(np.linalg.norm(high - low)) / 2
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
    scene.render.image_settings.file_format = "OPEN_EXR"


def render(engine: str, path: Path) -> Picture:
    bpy.context.scene.render.engine = engine
    bpy.ops.render.render()
    bpy.data.images["Render Result"].save_render(str(path))
    image = bpy.data.images.load(str(path))
    pixels = np.empty((image.size[1], image.size[0], 4), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    pixels[..., :3] = pixels[..., :3].clip(0, 1) ** (1 / 2.2)
    return pixels


def mean_error(picture: Picture, reference: Picture) -> float:
    return float(np.abs(picture - reference)[..., :3].mean())


def save_row(pictures: list[Picture], path: Path) -> None:
    row = np.hstack(pictures)
    row[..., 3] = 1
    image = bpy.data.images.new(path.name, row.shape[1], row.shape[0])
    image.pixels.foreach_set(row.ravel())
    image.save(filepath=str(path))


def compare(path: Path, folder: Path) -> str:
    stage(path)
    cycles, pictures = bpy.context.scene.cycles, []
    for engine, samples in (OURS, 8), (CYCLES, 8), (CYCLES, 256):
        cycles.samples = cycles.seed = samples
        pictures.append(render(engine, folder / f"{path.stem}-{engine}-{samples}.exr"))
    save_row(pictures, folder / f"{path.stem}.png")
    ours, theirs = (mean_error(it, pictures[2]) for it in pictures[:2])
    return f"{path.stem:32} ours {ours:.4f}, Cycles {theirs:.4f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path, help=", ".join(IMPORTERS))
    parser.add_argument("-o", "--output", type=Path, help="a folder for the pictures")
    options = parser.parse_args()
    if unknown := [path for path in options.files if path.suffix.lower() not in IMPORTERS]:
        parser.error(f"{unknown[0]} is none of {', '.join(IMPORTERS)}")
    meshlet_renderer.register()
    with TemporaryDirectory() as scratch:
        folder = (options.output or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        lines = [compare(path, folder) for path in options.files]
    print("\n".join(lines))  # after the importers' and the engines' own output


if __name__ == "__main__":
    main()
