"""Keeps Blender from drawing every mesh again for its overlays.

The objects are hidden just before Blender lists what to draw, and shown again just after, all
within one redraw. Blender then does not even expand their instances.

Blender has no callback before that list is made. But it polls asset shelves before it draws a
window, and it draws an area's other regions before the view. So a shelf that never shows asks for
one of those regions, the cue, whose draw handler hides the objects.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import bpy

from . import echo, live

if TYPE_CHECKING:
    from .listing import Listing

_CUES = ("HEADER", "TOOL_HEADER", "TOOLS", "UI")
_MODES = ("OBJECT", "POSE", "EDIT_")  # in the others, Blender paints on its own drawing of a mesh
_FEW_OBJECTS, _FEW_CORNERS = 100, 100_000

_applied: "Listing | None" = None
_skipped_meshes = _is_picking = False


def skipped_meshes() -> bool:
    """Whether Blender left objects out of the region that it is drawing."""
    return _skipped_meshes


def is_picking() -> bool:
    """Whether the objects must stay hidden, though Blender announces an update.

    It does so before and after every operator. Only one that has found an object leaves something
    to evaluate, and evaluating hidden objects would deselect them.
    """
    return _is_picking and bpy.context.view_layer.objects.active is None


@contextmanager
def picking(context: bpy.types.Context) -> Iterator[None]:
    """Hides the picture's objects from a selecting operator. No object may be active."""
    global _is_picking
    context.view_layer.update()
    _suspend(context)
    _is_picking = True
    try:
        yield
    finally:
        _is_picking = False
        resume()


def _is_worthwhile(context: bpy.types.Context) -> bool:
    if not (live.is_ours(context) and context.mode.startswith(_MODES)):
        return False
    overlay = context.space_data.overlay
    if not (context.scene.meshlet.use_fast_overlays and context.view_layer.depsgraph):
        return False
    if overlay.show_overlays and overlay.show_face_orientation:  # which only Blender can draw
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
    return sum(map(_corners, objects)) < _FEW_CORNERS


def _corners(ob: bpy.types.Object) -> int:
    """Or its points, if it has no faces."""
    if ob.type == "MESH":
        return len(ob.data.loops) or len(ob.data.vertices)
    return len(ob.data.points) if ob.type in ("POINTCLOUD", "CURVES") else 0


def _suspend(context: bpy.types.Context) -> None:
    from .listing import Listing

    global _applied
    resume()
    depsgraph, views = context.view_layer.depsgraph, live.views(context.area)
    session = next(filter(None, (live.sessions.get(view.as_pointer()) for view in views)), None)
    _applied = session.listing(depsgraph) if session else Listing(depsgraph, None)
    _applied.apply(depsgraph, leaves_out=True)
    if not bpy.app.timers.is_registered(resume):
        bpy.app.timers.register(resume)


@bpy.app.handlers.persistent
def resume(*_: object) -> None:
    """Also runs where no view was drawn after all, as when a script redraws a header alone."""
    global _applied
    if _applied is not None and not is_picking():
        listing, _applied = _applied, None
        graphs = (layer.depsgraph for scene in bpy.data.scenes for layer in scene.view_layers)
        for depsgraph in filter(None, graphs):
            if depsgraph.as_pointer() == listing.graph:
                listing.apply(depsgraph, leaves_out=False)


def _on_cue() -> None:
    if _is_worthwhile(bpy.context):
        # Each view must now be drawn, for that is what shows the objects again.
        for view in live.views(bpy.context.area):
            view.tag_redraw()
        _suspend(bpy.context)


def _after_listing() -> None:
    global _skipped_meshes
    _skipped_meshes = _applied is not None
    resume()


def _after_view() -> None:
    if not _skipped_meshes:
        return
    if bpy.context.region in live.views(bpy.context.area)[-1:]:
        echo.absorb(bpy.context.view_layer)
    else:
        _suspend(bpy.context)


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


def _move_to_front() -> None:
    """Blender polls shelves in turn until one shows, as the pose library's does in Pose Mode."""
    for shelf in bpy.types.AssetShelf.__subclasses__():
        # Blender's own hold brushes, for modes in which its overlays are needed anyway.
        stays = shelf is MESHLET_AST_before_drawing or shelf.__module__.startswith("bl_ui")
        if not stays and shelf.is_registered and shelf.bl_space_type == "VIEW_3D":
            bpy.utils.unregister_class(shelf)
            bpy.utils.register_class(shelf)


def register(undo: ExitStack) -> None:
    undo.callback(resume)
    undo.callback(live.stop_timer, resume)
    bpy.utils.register_class(MESHLET_AST_before_drawing)
    undo.callback(bpy.utils.unregister_class, MESHLET_AST_before_drawing)
    _move_to_front()
    for cue in _CUES:
        live.add_draw_handler(undo, _on_cue, cue, "POST_PIXEL")
    live.add_draw_handler(undo, _after_listing, "WINDOW", "PRE_VIEW")
    live.add_draw_handler(undo, _after_view, "WINDOW", "POST_PIXEL")
    for event in ("depsgraph_update_pre", "frame_change_pre", "load_pre", "undo_pre", "redo_pre"):
        handlers = getattr(bpy.app.handlers, event)
        handlers.append(resume)
        undo.callback(handlers.remove, resume)
