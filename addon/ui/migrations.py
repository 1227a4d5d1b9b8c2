"""Brings what earlier releases saved up to date, as it is opened or appended."""

import os
from contextlib import ExitStack
from typing import Any

import bpy
from mathutils import Vector

from . import source_paths


def _is_cube_of_a_plane(cube: bpy.types.Object) -> bool:
    """Add Plane of 0.2.0 made a circle, with a hidden cube as its child and as the section."""
    circle = cube.parent
    return bool(
        circle
        and (cube.type, cube.empty_display_type, cube.hide_select) == ("EMPTY", "PLAIN_AXES", True)
        and (circle.type, circle.empty_display_type) == ("EMPTY", "CIRCLE")
        and cube.location == Vector((0, -cube.scale.y, 0))
        and not (any(cube.rotation_euler) or cube.animation_data or cube.constraints)
        and not (cube.library or circle.library or cube.children)
    )


def _update(empty: bpy.types.Object) -> None:
    source_paths.hold(empty)
    if _is_cube_of_a_plane(empty):
        empty.parent.meshlet.is_section_plane = True
        for scene in bpy.data.scenes:
            if scene.meshlet.section == empty and scene.is_editable:
                scene.meshlet.section = empty.parent
        for collection in empty.users_collection:  # removing it is not safe while Blender appends
            collection.objects.unlink(empty)


@bpy.app.handlers.persistent
def _update_all(*_: Any) -> None:
    for empty in [ob for ob in bpy.data.objects if ob.type == "EMPTY"]:
        _update(empty)


@bpy.app.handlers.persistent
def _update_appended(imported: bpy.types.BlendImportContext) -> None:
    """A new path only goes to its holder: refitting the box would free what Blender still lists."""
    for item in imported.import_items:
        ob = item.id
        if isinstance(ob, bpy.types.Object) and ob.type == "EMPTY" and not ob.library:
            own = ob.meshlet
            is_lost = own.source.startswith("//") and not own.path_holder and item.source_library
            _update(ob)
            if is_lost:
                path = bpy.path.abspath(own.source, library=item.source_library)
                own.path_holder.nodes[0].filepath = os.path.normpath(path)


def register(undo: ExitStack) -> None:
    for handlers, handler in (
        (bpy.app.handlers.load_post, _update_all),
        (bpy.app.handlers.save_pre, _update_all),  # the file may have opened before the add-on
        (bpy.app.handlers.blend_import_post, _update_appended),
    ):
        handlers.append(handler)
        undo.callback(handlers.remove, handler)
