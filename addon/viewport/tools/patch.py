"""The patch: an object that holds the true surface under the mouse, only while a tool needs it."""

import time
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

import bpy

from ...ui.stand_ins import PATCH_NAME
from .. import live

if TYPE_CHECKING:
    from ...export.probe import Found
    from ..listing import Listing, Mask

_LINGER_SECONDS = 0.3  # adding and removing an object makes Blender rebuild its relations

_mask: "Mask | None" = None
_listing: "Listing | None" = None
_used_at = 0.0


def lay(
    context: bpy.types.Context, at: tuple[int, int], moves_selection: bool = False
) -> "Found | None":
    """For the present event. What the tool moves must not snap to itself."""
    from ....native_bridge.errors import MeshletError
    from ..listing import Listing
    from .surface import surface_at

    global _mask, _listing, _used_at
    unmask()
    depsgraph, session = context.evaluated_depsgraph_get(), live.session_of(context)
    moving = list(context.selected_objects) if moves_selection else []
    moving += [child for ob in moving for child in ob.children_recursive]
    with suppress(MeshletError):  # the view's status line has it
        masked, vertices, faces, found = surface_at(context, at, {it.session_uid for it in moving})
        if faces or PATCH_NAME in bpy.data.objects:
            _fill(context, vertices, faces)
            _used_at = time.monotonic()
        listing = session.listing(depsgraph) if session else Listing(depsgraph, None)
        _mask, _listing = listing.mask(depsgraph, masked), listing
        if not bpy.app.timers.is_registered(_veil):
            bpy.app.timers.register(_veil)  # which runs before anything is drawn
        return found
    return None


def _fill(context: bpy.types.Context, vertices: list[Any], faces: list[Any]) -> None:
    patch = bpy.data.objects.get(PATCH_NAME)
    if patch is None:
        patch = bpy.data.objects.new(PATCH_NAME, bpy.data.meshes.new(PATCH_NAME))
        patch.is_runtime_data = patch.data.is_runtime_data = True  # so not even autosave keeps it
        patch.hide_render, patch.hide_select = True, not context.tool_settings.use_snap_selectable
    if context.scene.collection not in patch.users_collection:
        context.scene.collection.objects.link(patch)
        context.view_layer.update()
    if context.space_data.local_view:
        patch.local_view_set(context.space_data, True)
    patch.data.clear_geometry()
    patch.data.from_pydata(vertices, [], faces)
    context.view_layer.update()
    if not bpy.app.timers.is_registered(_expire):
        bpy.app.timers.register(_expire, first_interval=_LINGER_SECONDS)


def _veil() -> None:
    """Once the event is handled, the patch is masked in place of the scans, and so not drawn."""
    global _mask, _listing
    unmask()
    listing, _listing, patch = _listing, None, bpy.data.objects.get(PATCH_NAME)
    if listing and patch:
        depsgraph = bpy.context.evaluated_depsgraph_get()
        if listing.is_of(depsgraph):
            _mask = listing.mask(depsgraph, [patch.session_uid])


def _expire() -> float | None:
    is_busy = any(it.modal_operators for it in bpy.context.window_manager.windows)
    if is_busy or time.monotonic() < _used_at + _LINGER_SECONDS:
        return _LINGER_SECONDS
    _remove()
    return None


@bpy.app.handlers.persistent
def unmask(*_: object) -> None:
    global _mask
    mask, _mask = _mask, None
    if mask:
        mask.lift()


@bpy.app.handlers.persistent
def _remove(*_: object) -> None:
    """Also after an undo, since the step that a tool leaves has the patch in it."""
    unmask()
    if patch := bpy.data.objects.get(PATCH_NAME):
        bpy.data.batch_remove([patch, patch.data])


def register(undo: ExitStack) -> None:
    undo.callback(lambda: hasattr(bpy.data, "objects") and _remove())
    for timer in _expire, _veil:
        undo.callback(live.stop_timer, timer)
    for handler, events in (
        (unmask, ("depsgraph_update_pre", "frame_change_pre")),
        (_remove, ("save_pre", "load_pre", "undo_pre", "undo_post", "redo_pre", "redo_post")),
    ):
        for handlers in (getattr(bpy.app.handlers, event) for event in events):
            handlers.append(handler)
            undo.callback(handlers.remove, handler)
