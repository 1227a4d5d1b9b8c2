"""Shows the Solid view without the scene's view transform, as Blender shows Solid mode.

A view in Rendered mode takes its transform from the evaluated scene. So that copy is changed, and
nothing that is saved or undone. All views share it, so it is left alone while any of them is lit.
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress

import bpy

from . import echo, live

# In the order of writing, since each transform has its own looks
STANDARD = {
    "view_transform": "Standard",
    "look": "None",
    "exposure": 0.0,
    "gamma": 1.0,
    "use_curve_mapping": False,
    "use_white_balance": False,
}
_changed_graphs: set[int] = set()  # by address


def read(scene: bpy.types.Scene) -> dict[str, object]:
    return {name: getattr(scene.view_settings, name) for name in STANDARD}


def write(scene: bpy.types.Scene, values: Mapping[str, object]) -> bool:
    """Returns whether that changed anything."""
    settings, changed = scene.view_settings, False
    with suppress(TypeError):  # a studio's own colour configuration may have no Standard
        for name, value in values.items():
            if getattr(settings, name) != value:
                setattr(settings, name, value)
                changed = True
    return changed


def follow(depsgraph: bpy.types.Depsgraph) -> bool:
    """Call it after each evaluation, which may have copied the scene again. True if it wrote."""
    graph = depsgraph.as_pointer()
    if set(_are_solid(depsgraph.view_layer)) == {True}:
        _changed_graphs.add(graph)
        return write(depsgraph.scene_eval, STANDARD)
    if graph not in _changed_graphs:
        return False
    _changed_graphs.remove(graph)
    return write(depsgraph.scene_eval, read(depsgraph.scene))


def _areas(view_layer: bpy.types.ViewLayer) -> Iterator[bpy.types.Area]:
    for window in bpy.context.window_manager.windows:
        if window.view_layer == view_layer:
            yield from (area for area in window.screen.areas if area.type == "VIEW_3D")


def _are_solid(view_layer: bpy.types.ViewLayer) -> Iterator[bool]:
    """For each view that takes the scene's transform, whether it shows the Solid view."""
    for area in _areas(view_layer):
        if area.spaces.active.shading.type in ("MATERIAL", "RENDERED"):
            yield live.shows_solid(area)


def _after_view() -> None:
    layer = bpy.context.view_layer
    if (live.sessions or _changed_graphs) and follow(layer.depsgraph):
        echo.absorb(layer)
        bpy.app.timers.register(_redraw)  # Blender forgets a tag that is set while it draws


def _redraw() -> None:
    for window in bpy.context.window_manager.windows:
        for area in _areas(window.view_layer):
            area.tag_redraw()


def _restore() -> None:
    if _changed_graphs:
        _changed_graphs.clear()
        for scene in bpy.data.scenes:
            scene.update_tag()


def register(undo: ExitStack) -> None:
    undo.callback(_restore)
    undo.callback(live.stop_timer, _redraw)
    live.add_draw_handler(undo, _after_view, "WINDOW", "POST_PIXEL")
