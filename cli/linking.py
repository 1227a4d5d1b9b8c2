"""Links a model file in place of importing it."""

import argparse
import math
import sys

import bpy

from ..addon.export.sync import SceneSync
from ..addon.ui import preferences
from ..addon.ui.link_model import link_model
from ..native_bridge.errors import MeshletError
from ..native_bridge.geometry.files.survey import has_colors

_built: list[SceneSync] = []  # keeps the geometry for the render, also with the cache turned off


def link(arguments: argparse.Namespace) -> None:
    """Into the open scene. It is built at once, so that a fault in the file stops the command."""
    scene = bpy.context.scene
    empty = link_model(arguments.file, scene.collection)
    empty.rotation_euler.x = math.pi / 2 if arguments.up == "Y" else 0
    if has_colors(arguments.file):  # so that it is dressed as its import would be
        empty.instance_collection.objects[0].data.color_attributes.new("Col", "BYTE_COLOR", "POINT")
    preferences.current()
    _built[:] = [sync := SceneSync()]
    sync.update(bpy.context.evaluated_depsgraph_get())
    built = sync.scene(wait=True, progress=_show_progress)
    if sys.stderr.isatty():
        print(" " * 20, end="\r", file=sys.stderr)
    if not built.geometries:
        problem = sync.problems[0].removeprefix(f"{empty.name}: ")
        raise MeshletError(f"{problem[0].upper()}{problem[1:]}.")


def _show_progress(fraction: float) -> bool:
    if sys.stderr.isatty():
        print(f"Building: {fraction:.0%}", end="\r", file=sys.stderr)
    return True
