"""Makes Blender's own tools land on what the picture shows.

The 3D cursor, Auto Depth, the ruler and snapping know only Blender's geometry, which lacks scans
and still has what a section removes. So just before one of them hears of an event, those objects
are masked from it, and a patch of the true surface is laid under the mouse.
"""

import time
from contextlib import ExitStack
from itertools import product
from typing import Any

import bpy

from ...ui.stand_ins import is_stand_in
from .. import live
from ..operators import bound_to
from . import patch, readout, view_fitting

# Tools of the toolbar that snap, or read depth, while the mouse only hovers
_HOVERING_TOOLS = ("builtin.measure", "builtin.primitive_", "builtin.poly_build")
_CURSOR = "view3d.cursor3d"
_AT_ONCE = ("view3d.view_center_pick",)
_WITH_AUTO_DEPTH = ("view3d.rotate", "view3d.move", "view3d.zoom", "view3d.dolly")
_BUTTONS = ("LEFTMOUSE", "MIDDLEMOUSE", "RIGHTMOUSE")
_GESTURES = ("MOUSEMOVE", "WHEELUPMOUSE", "WHEELDOWNMOUSE", "TRACKPADPAN", "TRACKPADZOOM")
_TRANSFORM = "TRANSFORM_OT_"
_DRAGS = (_TRANSFORM, "GIZMOGROUP_OT_gizmo_tweak", "VIEW3D_OT_interactive_add")
_SNAP_KEYS = ("LEFT_CTRL", "RIGHT_CTRL", "TAB", "B")  # which turn snapping on in a transform
_REST_SECONDS = 10.0


def _drag(window: bpy.types.Window) -> Any:
    """The running operator that may snap, or None. An extrusion or a duplication ends in one."""
    steps = (step for it in window.modal_operators if it for step in (it, *it.macros))
    return next((it for it in steps if it.bl_idname.startswith(_DRAGS)), None)


def _is_needed(context: bpy.types.Context) -> bool:
    if not context.region_data:
        return False
    session = live.session_of(context)
    return session.differs_from_blender if session else any(map(is_stand_in, bpy.data.collections))


def _tool(context: bpy.types.Context) -> str:
    tool = context.workspace.tools.from_space_view3d_mode(context.mode)
    return tool.idname if tool else ""


def _hovers(context: bpy.types.Context) -> bool:
    return _tool(context).startswith(_HOVERING_TOOLS)


def _is_followed(window: bpy.types.Window) -> bool:
    return "MESHLET_OT_follow_mouse" in window.modal_operators


def _places_cursor(context: bpy.types.Context, event: bpy.types.Event) -> bool:
    if (event.type, event.value, _tool(context)) == ("LEFTMOUSE", "PRESS", "builtin.cursor"):
        tool = context.workspace.tools.from_space_view3d_mode(context.mode)
        return bool(tool.operator_properties(_CURSOR).use_depth)
    return any(it.idname == _CURSOR and it.properties.use_depth for it in bound_to(context, event))


def _wants_depth(context: bpy.types.Context, event: bpy.types.Event) -> bool:
    wanted = _AT_ONCE + _WITH_AUTO_DEPTH * context.preferences.inputs.use_mouse_depth_navigate
    return any(it.idname in wanted for it in bound_to(context, event))


class MESHLET_OT_lay_patch(bpy.types.Operator):
    bl_idname = "meshlet.lay_patch"
    bl_label = "Land on the Picture"
    bl_description = "Let the tool that follows find scans, and pass by what a section removes"
    bl_options = {"INTERNAL"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return _is_needed(context)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        at = event.mouse_region_x, event.mouse_region_y
        if event.type == "MOUSEMOVE":
            if _hovers(context) and not _is_followed(context.window):
                bpy.ops.meshlet.follow_mouse("INVOKE_DEFAULT")
        elif _places_cursor(context, event):
            if found := patch.lay(context, at):
                readout.place_cursor(context, at, found)
        elif _wants_depth(context, event):
            patch.lay(context, at)
        return {"PASS_THROUGH"}


class MESHLET_OT_follow_mouse(bpy.types.Operator):
    """A running tool, or a hovering one's gizmo, takes events before any keymap, but after this.

    It ends with the tool, or once the mouse rests: Blender does not autosave while it runs.
    """

    bl_idname = "meshlet.follow_mouse"
    bl_label = "Snap to the Picture"
    bl_description = "Let the tool snap to scans, and pass by what a section removes"
    bl_options = {"INTERNAL", "MODAL_PRIORITY"}
    _may_snap: bool
    _heard_at: float
    _timer: bpy.types.Timer

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        self._may_snap, self._heard_at = context.tool_settings.use_snap, time.monotonic()
        self._timer = context.window_manager.event_timer_add(0.5, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        drag, region = _drag(context.window), context.region
        if not (region and _is_needed(context) and (drag or self._is_hovering(context, event))):
            self.cancel(context)
            return {"CANCELLED", "PASS_THROUGH"}
        is_transform = bool(drag) and drag.bl_idname.startswith(_TRANSFORM)
        self._may_snap |= not is_transform or event.ctrl or event.type in _SNAP_KEYS
        if self._may_snap and not event.type.startswith(("INBETWEEN_MOUSEMOVE", "TIMER")):
            self._heard_at = time.monotonic()
            moves_objects = is_transform and not getattr(drag.properties, "cursor_transform", False)
            at = event.mouse_x - region.x, event.mouse_y - region.y
            patch.lay(context, at, moves_objects and context.mode == "OBJECT")
        return {"PASS_THROUGH"}

    def cancel(self, context: bpy.types.Context) -> None:
        context.window_manager.event_timer_remove(self._timer)

    def _is_hovering(self, context: bpy.types.Context, event: bpy.types.Event) -> bool:
        region, is_awake = context.region, time.monotonic() < self._heard_at + _REST_SECONDS
        x, y = event.mouse_x - region.x, event.mouse_y - region.y
        return is_awake and _hovers(context) and 0 <= x < region.width and 0 <= y < region.height


def _notice_drag() -> None:
    """A draw handler, since nothing announces that an operator has started."""
    context = bpy.context
    window, area, region = context.window, context.area, context.region

    def is_unfollowed() -> bool:
        return bool(_drag(window)) and not _is_followed(window)

    def follow() -> None:
        if window in bpy.context.window_manager.windows[:] and is_unfollowed():
            with bpy.context.temp_override(window=window, area=area, region=region):
                bpy.ops.meshlet.follow_mouse("INVOKE_DEFAULT")

    if _is_needed(context) and region.as_pointer() == live.under_mouse and is_unfollowed():
        bpy.app.timers.register(follow)


def register(undo: ExitStack) -> None:
    for cls in MESHLET_OT_lay_patch, MESHLET_OT_follow_mouse:
        bpy.utils.register_class(cls)
        undo.callback(bpy.utils.unregister_class, cls)
    for part in patch, readout, view_fitting:
        part.register(undo)
    live.add_draw_handler(undo, _notice_drag, "WINDOW", "POST_PIXEL")
    name = MESHLET_OT_lay_patch.bl_idname
    for event, value in product(_BUTTONS, ("PRESS", "CLICK")):
        live.add_key(undo, "3D View", name, event, value, any=True)
    for event in _GESTURES:
        live.add_key(undo, "3D View", name, event, "ANY", any=True)
    live.add_key(undo, "3D View Tool: Cursor", name, "LEFTMOUSE", "PRESS", any=True)
