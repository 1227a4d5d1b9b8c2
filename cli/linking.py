"""Links a model file in place of importing it."""

import argparse
import math
import sys

import bpy

from ..addon.export.sync import SceneSync
from ..addon.ui import preferences
from ..addon.ui.link_model import link_model
from ..native_bridge.errors import MeshletError

_built: list[SceneSync] = []  # keeps the geometry for the render, also with the cache turned off


def link(arguments: argparse.Namespace) -> None:
    """Into the open scene. It is built at once, so that a fault in the file stops the command."""
    scene = bpy.context.scene
    empty = link_model(arguments.file, scene.collection)
    empty.rotation_euler.x = math.pi / 2 if arguments.up == "Y" else 0
    scene.display.shading.color_type = "VERTEX"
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
