"""Keeps Blender from drawing every mesh again for its overlays.

The view's own switch for meshes is turned off just before Blender lists the objects to draw, and
on again just after, all within one redraw. No operator, script, save or undo step runs in between.

Blender has no callback before that list is made. But it polls asset shelves before it draws a
window, and it draws an area's other regions before the view. So a shelf that never shows asks for
one of those regions, the cue, whose draw handler turns the switch off.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import bpy

from . import live

_SWITCH = "show_object_viewport_mesh"
_CUES = ("HEADER", "TOOL_HEADER", "TOOLS", "UI")
# Each shows something of a mesh that only Blender can draw.
_MESH_OVERLAYS = ("show_wireframes", "show_face_orientation")
_FEW_OBJECTS, _FEW_CORNERS = 100, 100_000

_suspended: set[int] = set()  # addresses of the spaces whose switch is off
_skipped_meshes = False


def skipped_meshes() -> bool:
    """Whether Blender left meshes out of the region that it is drawing."""
    return _skipped_meshes


@contextmanager
def meshes_hidden(area: bpy.types.Area) -> Iterator[None]:
    shown = getattr(area.spaces.active, _SWITCH)
    _switch(area, False)
    try:
        yield
    finally:
        _switch(area, shown)


def _switch(area: bpy.types.Area, shown: bool) -> None:
    # Plain assignment would evaluate the scene and redraw, again and again.
    area.spaces.foreach_set(_SWITCH, [shown] * len(area.spaces))


def _is_worthwhile(context: bpy.types.Context) -> bool:
    if not live.is_ours(context) or context.mode != "OBJECT":
        return False
    space = context.space_data
    if not (context.scene.meshlet.use_fast_overlays and getattr(space, _SWITCH)):
        return False
    if not space.overlay.show_overlays:
        if not bpy.data.grease_pencils:  # which make Blender draw depth even so
            return False
    elif any(getattr(space.overlay, name) for name in _MESH_OVERLAYS):
        return False
    sessions = (live.sessions.get(view.as_pointer()) for view in live.views(context.area))
    return any(it.stands_in if it else not _is_plainly_light(context) for it in sessions)


def _is_plainly_light(context: bpy.types.Context) -> bool:
    """Before a first picture has counted the scene: a few small objects that generate nothing."""
    objects = context.view_layer.objects
    if len(objects) > _FEW_OBJECTS or context.scene.background_set:
        return False
    if any(ob.modifiers or ob.is_instancer for ob in objects):
        return False
    return sum(len(ob.data.loops) for ob in objects if ob.type == "MESH") < _FEW_CORNERS


def _suspend(area: bpy.types.Area) -> None:
    _suspended.add(area.spaces.active.as_pointer())
    _switch(area, False)
    if not bpy.app.timers.is_registered(_resume_all):
        bpy.app.timers.register(_resume_all)


def _resume(area: bpy.types.Area) -> bool:
    address = area.spaces.active.as_pointer()
    if address not in _suspended:
        return False
    _suspended.remove(address)
    _switch(area, True)
    return True


@bpy.app.handlers.persistent
def _resume_all(*_: object) -> None:
    """For when no view was drawn after all, as when a script redraws a header alone."""
    for screen in bpy.data.screens if _suspended else ():
        for area in screen.areas:
            if area.type == "VIEW_3D":
                _resume(area)
    _suspended.clear()


def _on_cue() -> None:
    if _is_worthwhile(bpy.context):
        # Each view must now be drawn, for that is what turns the switch on again.
        for view in live.views(bpy.context.area):
            view.tag_redraw()
        _suspend(bpy.context.area)


def _after_listing() -> None:
    global _skipped_meshes
    _skipped_meshes = _resume(bpy.context.area)


def _after_view() -> None:
    area = bpy.context.area
    if _skipped_meshes and bpy.context.region not in live.views(area)[-1:]:
        _suspend(area)


class MESHLET_AST_before_drawing(bpy.types.AssetShelf):
    bl_space_type = "VIEW_3D"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        # Headers poll shelves too, for their menus.
        if context.region and context.region.type == "ASSET_SHELF" and _is_worthwhile(context):
            regions = context.area.regions
            if cue := next((it for it in regions if it.type in _CUES and live.is_shown(it)), None):
                cue.tag_redraw()
            else:
                _on_cue()
        return False


def _pad_other_editors(undo: ExitStack) -> None:
    """An area keeps its earlier editors, and foreach_set fails unless they all have the switch."""
    for name in dir(bpy.types):
        if name.startswith("Space") and name != "SpaceView3D":
            editor = getattr(bpy.types, name)
            if bpy.types.Space in editor.__bases__:
                bpy.props.BoolProperty(editor, attr=_SWITCH, get=lambda _: True, options={"HIDDEN"})
                undo.callback(bpy.props.RemoveProperty, editor, attr=_SWITCH)


def register(undo: ExitStack) -> None:
    _pad_other_editors(undo)
    undo.callback(_resume_all)
    undo.callback(live.stop_timer, _resume_all)
    bpy.utils.register_class(MESHLET_AST_before_drawing)
    undo.callback(bpy.utils.unregister_class, MESHLET_AST_before_drawing)
    for cue in _CUES:
        live.add_draw_handler(undo, _on_cue, cue, "POST_PIXEL")
    live.add_draw_handler(undo, _after_listing, "WINDOW", "PRE_VIEW")
    live.add_draw_handler(undo, _after_view, "WINDOW", "POST_PIXEL")
    for handlers in (bpy.app.handlers.save_pre, bpy.app.handlers.load_pre):
        handlers.append(_resume_all)
        undo.callback(handlers.remove, _resume_all)
