"""Puts the 3D cursor exactly on a point, and says beside it what the file knows of that point."""

import math
from contextlib import ExitStack
from typing import TYPE_CHECKING, NamedTuple

import bpy
from bpy_extras.view3d_utils import location_3d_to_region_2d
from mathutils import Vector

from ...ui.scan_colors import class_row
from .. import live
from ..text import writing

if TYPE_CHECKING:
    from ...export.probe import Found

_BESIDE_CURSOR = 24  # pixels, at a resolution scale of 1


class _Point(NamedTuple):
    cursor: Vector
    coordinates: list[str]
    lines: list[str]


_point: _Point | None = None


def _shown(context: bpy.types.Context) -> _Point | None:
    """Until the cursor moves on."""
    return _point if _point and _point.cursor == context.scene.cursor.location else None


def place_cursor(context: bpy.types.Context, at: tuple[int, int], found: "Found") -> None:
    """After Blender has, whose depth buffer is metres out on a survey seen whole."""
    from .surface import is_hidden

    if is_hidden(context, at, found):
        return
    scene, position = context.scene, Vector(found.placed.to_world(found.hit.position))
    point = _describe(found, position, _shown(context)) if found.placed.file else None

    def place() -> None:
        global _point
        scene.cursor.location, _point = position, point

    bpy.app.timers.register(place)


def _describe(found: "Found", position: Vector, last: _Point | None) -> _Point:
    hit, decimals = found.described(), 9 if found.placed.units.in_degrees else 4
    x, y, z = hit.file_position
    coordinates = [f"{x:.{decimals}f}", f"{y:.{decimals}f}", f"{z:.4f}"]
    lines = [hit.object.name, *map(" ".join, zip("XYZ", coordinates, strict=True))]
    for name, value in hit.attributes.items():
        if name == "classification":
            lines.append(f"Class {class_row(value).text}")
        elif name == "color":
            lines.append("RGB {} {} {}".format(*value))
        else:
            lines.append(f"{name.replace('_', ' ').capitalize()} {value:g}")
    if last:
        east, north, up = step = position - last.cursor
        level = math.hypot(east, north)
        lines.append(f"From the last point {step.length:.3f} (level {level:.3f}, up {up:.3f})")
    return _Point(position, coordinates, lines)


def _draw() -> None:
    context = bpy.context
    overlay, point = context.space_data.overlay, _shown(context)
    if not (point and overlay.show_overlays and overlay.show_cursor):
        return
    if at := location_3d_to_region_2d(context.region, context.region_data, point.cursor):
        with writing(*at) as write:
            for line, text in enumerate(point.lines):
                write(-line, _BESIDE_CURSOR, text)


class MESHLET_OT_copy_point(bpy.types.Operator):
    bl_idname = "meshlet.copy_point"
    bl_label = "Copy Coordinates"
    bl_description = "Copy the map coordinates of the point that the 3D cursor is on"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Put the 3D cursor on a linked model first (Shift+Right Click)")
        return _shown(context) is not None

    def execute(self, context: bpy.types.Context) -> set[str]:
        assert _point
        context.window_manager.clipboard = text = ", ".join(_point.coordinates)
        self.report({"INFO"}, f"Copied {text}")
        return {"FINISHED"}


def register(undo: ExitStack) -> None:
    bpy.utils.register_class(MESHLET_OT_copy_point)
    undo.callback(bpy.utils.unregister_class, MESHLET_OT_copy_point)
    live.add_draw_handler(undo, _draw, "WINDOW", "POST_PIXEL")
