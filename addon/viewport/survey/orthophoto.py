"""Renders what a view shows from above, and writes it with its world file."""

from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np

from ....native_bridge.drawing import picture
from ....native_bridge.drawing.orthophoto import world_file, world_file_path
from ...export.maps import Map
from ...export.scene_probe import built_probe, planes_of
from ...export.sync import SceneSync
from ...files import replacing
from .. import framing
from ..pictures import png_file, showing_progress


def save(context: bpy.types.Context, path: Path, pixel_size: float) -> str:
    depsgraph, space = context.evaluated_depsgraph_get(), framing.view_of(context)
    planes, beside = planes_of(depsgraph), world_file_path(path)
    with ExitStack() as stack:
        sync = stack.enter_context(closing(SceneSync()))
        sync.update(depsgraph, space)
        on_map = Map.of(probe := built_probe(sync))
        camera = on_map.camera(probe, planes, pixel_size)
        camera = replace(camera, clip_planes=tuple(map(tuple, planes.tolist())))
        scene, settings = framing.as_shown(sync.scene(wait=True), depsgraph.scene_eval, space)
        settings = replace(settings, transparent_film=True)
        stack.enter_context(replacing(beside)).write_text(world_file(camera, on_map.from_world))
        image = stack.enter_context(png_file(path, camera.width, camera.height))
        with showing_progress() as progress, image.with_buffer(write=True) as buffer:
            picture.render_bytes(scene, camera, settings, progress, np.asarray(buffer))
    return f"Wrote {path} and {beside.name}: {on_map.describe(camera)}"
