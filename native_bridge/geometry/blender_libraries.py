"""Finds the meshoptimizer that comes with Blender, without having to start Blender."""

import importlib.util
import sys
from pathlib import Path

from . import meshopt


def find_blender_libraries() -> None:
    if bpy := sys.modules.get("bpy"):
        program = Path(bpy.utils.resource_path("LOCAL")).parent
    elif (spec := importlib.util.find_spec("bpy")) and spec.origin:
        program = Path(spec.origin).parent
    else:
        return
    # Linux, then Windows' Blender, then Windows' bpy module
    for folder in (program / "lib", program / "blender.shared", program):
        meshopt.add_library_folder(folder)
