"""Finds the libraries that come with Blender, without having to start Blender."""

import importlib.util
import sys
from pathlib import Path

from . import meshopt


def blender_library_folders() -> list[Path]:
    if bpy := sys.modules.get("bpy"):
        program = Path(bpy.utils.resource_path("LOCAL")).parent
    elif (spec := importlib.util.find_spec("bpy")) and spec.origin:
        program = Path(spec.origin).parent
    else:
        return []
    # Linux, then Windows' Blender, then Windows' bpy module
    return [program / "lib", program / "blender.shared", program]


def find_blender_libraries() -> None:
    for folder in blender_library_folders():
        meshopt.add_library_folder(folder)
