"""`--ortho`: a camera above the scene, and the picture's world file."""

import argparse

import bpy
from mathutils import Matrix

from ..addon.export.camera import render_camera
from ..addon.export.maps import Map
from ..addon.export.scene_probe import built_probe, planes_of
from ..addon.export.sync import SceneSync
from ..addon.files import write_text
from ..native_bridge.drawing.orthophoto import world_file, world_file_path
from ..native_bridge.scene.camera import Camera
from . import framing
from .camera_and_lights import add_camera
from .frames import chosen_frames, numbered


def aim(scene: bpy.types.Scene, arguments: argparse.Namespace) -> Map:
    """Gives the scene a new camera, and sets the picture's size."""

    def look(sync: SceneSync, depsgraph: bpy.types.Depsgraph) -> tuple[Map, Camera]:
        on_map = Map.of(probe := built_probe(sync))
        return on_map, on_map.camera(probe, planes_of(depsgraph), arguments.ortho)

    add_camera(scene)
    on_map, above = framing.survey(scene, chosen_frames(scene, arguments), arguments.file, look)[0]
    data, render = scene.camera.data, scene.render
    scene.camera.matrix_world = Matrix(above.to_world.tolist())
    data.type, data.ortho_scale = "ORTHO", 2 * max(above.window)
    data.clip_start, data.clip_end = above.near, above.far
    render.resolution_x, render.resolution_y = above.width, above.height
    render.resolution_percentage, render.use_multiview = 100, False
    render.pixel_aspect_x = render.pixel_aspect_y = 1
    return on_map


def write_world_file(scene: bpy.types.Scene, arguments: argparse.Namespace, on_map: Map) -> None:
    """From where the camera really is, since Blender has rounded its place to floats."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    camera = render_camera(scene.camera.evaluated_get(depsgraph), depsgraph.scene_eval.render)
    path = world_file_path(arguments.output)
    if arguments.frames:
        path = numbered(path, arguments.frames[0], always=False)
    write_text(path, world_file(camera, on_map.from_world))
    print(f"Wrote {path}: {on_map.describe(camera)}")
