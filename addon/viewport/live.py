"""The sessions that Blender's regions are showing."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from weakref import WeakValueDictionary

import bpy

_POLL_SECONDS = 0.01

# By the region's address, since Blender makes a new Python object for it each time.
sessions: WeakValueDictionary[int, Any] = WeakValueDictionary()
under_mouse = 0  # the address of a region, as of the last move that no operator took


def is_ours(context: bpy.types.Context) -> bool:
    space = context.space_data
    is_view = space is not None and space.type == "VIEW_3D"
    return bool(is_view and space.shading.type == "RENDERED" and context.engine == "MESHLET")


def session_of(context: bpy.types.Context) -> Any:
    """The region's ViewportSession, or None."""
    return sessions.get(context.region.as_pointer()) if is_ours(context) else None


def views(area: bpy.types.Area) -> list[bpy.types.Region]:
    """One region, or the four of a quad view, in the order that Blender draws them."""
    return [region for region in area.regions if region.type == "WINDOW" and is_shown(region)]


def shows_solid(area: bpy.types.Area) -> bool:
    """Whether its picture is the Solid view, by choice or for want of materials and lamps."""
    found = (sessions.get(view.as_pointer()) for view in views(area))
    pictures = (session.display.picture for session in found if session)
    return any(picture.request.still.view == "SOLID" for picture in pictures if picture)


def is_shown(region: bpy.types.Region) -> bool:
    return bool(region.width > 1 and region.height > 1)


def add_draw_handler(undo: ExitStack, draw: Callable[[], None], region: str, stage: str) -> None:
    handle = bpy.types.SpaceView3D.draw_handler_add(draw, (), region, stage)
    undo.callback(bpy.types.SpaceView3D.draw_handler_remove, handle, region)


def add_key(
    undo: ExitStack, keymap: str, operator: str, event: str, value: str, **modifiers: bool
) -> None:
    """It comes before the user's own keys. Without a window there are none."""
    if keyconfig := bpy.context.window_manager.keyconfigs.addon:
        space = "VIEW_3D" if keymap.startswith("3D View") else "EMPTY"
        items = keyconfig.keymaps.new(keymap, space_type=space).keymap_items
        undo.callback(items.remove, items.new(operator, event, value, **modifiers))


def stop_timer(function: Callable[[], float | None]) -> None:
    if bpy.app.timers.is_registered(function):
        bpy.app.timers.unregister(function)


def watch() -> None:
    """Polls the sessions until all are idle, because their threads may not ask for a redraw."""
    if not bpy.app.timers.is_registered(_poll):
        bpy.app.timers.register(_poll)


def _poll() -> float | None:
    busy = [session.poll() for session in list(sessions.values())]
    return _POLL_SECONDS if any(busy) else None


def close_all() -> None:
    for session in list(sessions.values()):
        session.close()
    stop_timer(_poll)
