"""The viewport's input: clicks and hovering, answered from the picture's IDs, and Alt+B."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import bpy

from . import live, suspension

_MODIFIERS = ("shift", "ctrl", "alt", "oskey", "hyper")
_HANDOVER_SECONDS = 0.5  # long enough for the redraw that starts the next session


def bound_to(context: bpy.types.Context, event: bpy.types.Event) -> Iterator[Any]:
    """The items of the user's 3D View keymap for an event, apart from ours, in order."""
    # Blender binds the wheel by the way that it zooms, which a preference may turn round.
    kinds = (event.type, "WHEELINMOUSE") if event.type.startswith("WHEEL") else (event.type,)
    for item in context.window_manager.keyconfigs.user.keymaps["3D View"].keymap_items:
        if item.type in kinds and item.value in (event.value, "ANY") and item.active:
            are_held = all(getattr(item, key) in (-1, getattr(event, key)) for key in _MODIFIERS)
            if are_held and not item.idname.startswith("meshlet."):
                yield item


def _plain_select(context: bpy.types.Context, event: bpy.types.Event) -> Any:
    """The options of Blender's own click-select, if the user's keymap would run that now."""
    item = next(bound_to(context, event), None)
    if item is None or item.idname != "view3d.select":
        return None
    return None if item.properties.center or item.properties.enumerate else item.properties


def _object_with(context: bpy.types.Context, uid: int) -> bpy.types.Object | None:
    return next((it for it in context.view_layer.objects if it.session_uid == uid), None)


def _other_than_mesh(context: bpy.types.Context, at: tuple[int, int]) -> bpy.types.Object | None:
    """A light, camera, empty or the like under the cursor. Blender finds those quickly."""
    objects = context.view_layer.objects
    active, selected = objects.active, set(objects.selected)
    objects.active = None
    try:
        with suspension.picking(context):
            bpy.ops.view3d.select(location=at, extend=True)
    finally:
        found, objects.active = objects.active, active
    if found is not None:
        found.select_set(found in selected)
    return found


def _select(context: bpy.types.Context, chosen: bpy.types.Object | None, options: Any) -> None:
    objects = context.view_layer.objects
    adds_or_removes = options.extend or options.deselect or options.toggle
    if not adds_or_removes and (chosen or options.deselect_all):
        for each in list(objects.selected):
            each.select_set(False)
    if chosen is None:
        return
    if options.deselect or (options.toggle and chosen == objects.active and chosen.select_get()):
        chosen.select_set(False)
    else:
        chosen.select_set(True)
        objects.active = chosen


class MESHLET_OT_pick(bpy.types.Operator):
    bl_idname = "meshlet.pick"
    bl_label = "Select"
    bl_description = "Select the object that the picture shows under the cursor"
    bl_options = {"INTERNAL", "UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        # With modes unlocked, a click may also change the mode, which is left to Blender.
        selects_only = context.mode == "OBJECT" and context.tool_settings.lock_object_mode
        return bool(selects_only and context.region and live.session_of(context))

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        session, options = live.session_of(context), _plain_select(context, event)
        if session is None or options is None or not session.is_current:
            return {"PASS_THROUGH"}
        at = event.mouse_region_x, event.mouse_region_y
        chosen = _object_with(context, session.display.uid_at(*at))
        if chosen is not None:
            # Blender reaches through what is locked, and a second click cycles to what is behind.
            locked = chosen.hide_select or not context.space_data.show_object_select_mesh
            again = chosen == context.active_object and chosen.select_get()
            if (locked or again) and not session.stands_in:
                return {"PASS_THROUGH"}
            chosen = None if locked else chosen
        other = _other_than_mesh(context, at)
        if other is not None and (
            chosen is None
            or other.show_in_front
            or not session.display.hides(other.matrix_world.translation, *at)
        ):
            chosen = other
        _select(context, chosen, options)
        return {"FINISHED"}


class MESHLET_OT_hover(bpy.types.Operator):
    bl_idname = "meshlet.hover"
    bl_label = "Highlight Under Cursor"
    bl_description = "Outline the object that a click would select"
    bl_options = {"INTERNAL"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return bool(live.sessions or bpy.data.pointclouds)  # a linked model has one

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        region = context.region
        live.under_mouse = region.as_pointer() if region else 0
        wanted = region and context.mode == "OBJECT" and context.scene.meshlet.use_hover
        shown = wanted and live.is_ours(context) and context.space_data.overlay.show_overlays
        under = live.session_of(context) if shown else None
        for session in list(live.sessions.values()):
            at = event.mouse_region_x, event.mouse_region_y
            session.hover(at if session is under else None)
        return {"PASS_THROUGH"}


class MESHLET_OT_clip_border(bpy.types.Operator):
    bl_idname = "meshlet.clip_border"
    bl_label = "Clipping Region"
    bl_description = "Draw a box and cut away what is outside it, or show everything again"
    bl_options = {"INTERNAL"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return bool(context.region_data and live.session_of(context))

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        # Blender's operator starts in Solid mode only, and going there ends every view's session.
        kept = [session.keep_geometry() for session in live.sessions.values()]
        bpy.app.timers.register(kept.clear, first_interval=_HANDOVER_SECONDS)
        context.space_data.shading.type = "SOLID"
        try:
            bpy.ops.view3d.clip_border("INVOKE_DEFAULT")
        finally:
            context.space_data.shading.type = "RENDERED"
        return {"FINISHED"}


CLASSES = (MESHLET_OT_pick, MESHLET_OT_hover, MESHLET_OT_clip_border)


def add_keys(undo: ExitStack) -> None:
    for keymap, operator, event, value, modifier in (
        # Only clicks: to take a press would swallow the drag that may follow it.
        ("3D View", MESHLET_OT_pick, "LEFTMOUSE", "CLICK", "any"),
        ("3D View", MESHLET_OT_pick, "RIGHTMOUSE", "CLICK", "any"),
        ("3D View", MESHLET_OT_clip_border, "B", "PRESS", "alt"),
        ("Screen", MESHLET_OT_hover, "MOUSEMOVE", "ANY", "any"),  # it also hears of leaving a view
    ):
        live.add_key(undo, keymap, operator.bl_idname, event, value, **{modifier: True})
