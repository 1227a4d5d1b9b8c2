"""Keeps a linked model's path where Blender looks after it, as it does an image's.

Blender knows no path in an add-on's property. It does know an IES node's, and never packs that
file. So each Empty points to a hidden node group with one such node. Save As, Append, Make Local,
pasting and File > External Data then all work on it.
"""

from pathlib import Path
from typing import Any

import bpy


def read(own: Any, stored: str, _is_set: bool) -> str:
    return str(own.path_holder.nodes[0].filepath) if own.path_holder else stored


def write(own: Any, new: str, _stored: str, _is_set: bool) -> str:
    """Copies of an Empty share its holder, so one is never changed. `hold` makes the next."""
    old, own.path_holder = own.path_holder, None
    if old and not old.users and not own.id_data.override_library:
        bpy.data.node_groups.remove(old)
    return new


def hold(empty: bpy.types.Object) -> None:
    own = empty.meshlet
    if own.source and not own.path_holder and not empty.library and not _inherits(empty):
        holder = bpy.data.node_groups.new(".Linked Model Path", "ShaderNodeTree")
        node = holder.nodes.new("ShaderNodeTexIES")
        node.mode, node.filepath = "EXTERNAL", own.source
        own.path_holder = holder


def source_path(empty: bpy.types.Object) -> Path:
    owner = empty.override_library.reference if _inherits(empty) else empty
    library = (owner.meshlet.path_holder or owner).library
    return Path(bpy.path.abspath(empty.meshlet.source, library=library)).absolute()


def _inherits(empty: bpy.types.Object) -> bool:
    """Whether it overrides a library's Empty, and has left its path as it is."""
    reference = empty.override_library and empty.override_library.reference
    return bool(reference and reference.meshlet.source == empty.meshlet.source)
