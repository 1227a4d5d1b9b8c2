"""Links model files in place of importing them."""

import argparse
import math
import sys
from contextlib import suppress
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix

from ..addon.export.sync import SceneSync
from ..addon.ui import preferences
from ..addon.ui.link_model import link_models
from ..addon.ui.scan_colors import summary_of
from ..native_bridge.errors import MeshletError
from ..native_bridge.geometry.files.formats import reader_of
from ..native_bridge.geometry.files.spans import UnreadableFileError
from ..native_bridge.geometry.files.survey import glance, sampled_positions

_FAR = 4  # times its own size from zero, a model loses two bits of a float

_built: list[SceneSync] = []  # keeps the geometry for the render, also with the cache turned off


def is_better_linked(path: Path) -> bool:
    """Blender's importers round map coordinates to floats, and leave out a PLY's images.

    Before 5.3 they make bare vertices of splats.
    """
    with suppress(UnreadableFileError):  # the importer may do better, or says what is wrong
        if glance(path).is_splats or (reader_of(path) == "ply" and glance(path).materials):
            return True
        if offset := np.abs(glance(path).origin).max():
            low, high = np.quantile(sampled_positions(path), (0.01, 0.99), axis=0)
            return bool(offset > _FAR * (high - low).max())
    return False


def link(arguments: argparse.Namespace) -> None:
    """Into the open scene. They are built at once, so that a fault in a file stops the command."""
    empties, errors = link_models(arguments.files, bpy.context)
    if errors:
        raise MeshletError(errors[0])
    if (arguments.up or _usual_up(arguments.files[0])) == "Y":
        for empty in empties:
            empty.matrix_world = Matrix.Rotation(math.pi / 2, 4, "X") @ empty.matrix_world
    empties[0].meshlet.color_by = arguments.color_by or "AUTO"  # its survey follows
    empties[0].meshlet.hidden_classes = arguments.hide_classes or ""
    preferences.current()
    _built[:] = [sync := SceneSync()]
    sync.update(bpy.context.evaluated_depsgraph_get())
    sync.scene(wait=True, progress=_show_progress)
    if sys.stderr.isatty():
        print(" " * 20, end="\r", file=sys.stderr)
    for lost in sync.lost_files():
        problem = lost[lost.index("cannot ") :]
        raise MeshletError(f"{problem[0].upper()}{problem[1:]}.")
    _choose_look(bpy.context.scene, empties, arguments)


def _usual_up(path: Path) -> str:
    """An OBJ has Y up, unless that is a map's northing."""
    _, y, z = np.abs(glance(path).origin)
    return "Y" if reader_of(path) == "obj" and y <= z else "Z"


def _choose_look(
    scene: bpy.types.Scene, empties: list[bpy.types.Object], arguments: argparse.Namespace
) -> None:
    """As their imports would get."""
    shading, summaries = scene.display.shading, list(filter(None, map(summary_of, empties)))
    materials = [it for path in arguments.files for it in glance(path).materials]
    has_colors = any(it.has_colors or it.intensities.size for it in summaries)
    shading.show_object_outline = len(empties) == 1  # or each tile would have its own
    shading.color_type = (
        "VERTEX" if has_colors and not any(it.image for it in materials) else "TEXTURE"
    )
    if has_colors or materials or arguments.color_by or any(it.is_points for it in summaries):
        scene.meshlet.show_silhouettes = False
    if arguments.ortho:
        scene.meshlet.view, shading.show_object_outline = "SOLID", False
        if has_colors or arguments.color_by or any(it.image for it in materials):
            shading.light, scene.meshlet.depth_shading = "FLAT", 0  # the colours as measured
    if any(it.is_splats for it in summaries):
        scene.view_settings.view_transform = "Standard"  # their colours are a finished picture's


def _show_progress(fraction: float) -> bool:
    if sys.stderr.isatty():
        print(f"Building: {fraction:.0%}", end="\r", file=sys.stderr)
    return True
