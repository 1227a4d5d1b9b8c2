"""Rendered viewport mode. Start at session.ViewportSession; this module only hooks Blender up."""

from contextlib import ExitStack

import bpy

from . import (
    drawing,
    legend,
    live,
    operators,
    playblast,
    shading_controls,
    survey,
    suspension,
    tools,
    view_transform,
)


def _draw_overlays() -> None:
    if session := live.session_of(bpy.context):
        session.draw_overlays(bpy.context)


def register(undo: ExitStack) -> None:
    for cls in operators.CLASSES:
        bpy.utils.register_class(cls)
        undo.callback(bpy.utils.unregister_class, cls)
    operators.add_keys(undo)
    shading_controls.register(undo)
    playblast.register(undo)
    drawing.register(undo)
    survey.register(undo)
    tools.register(undo)
    view_transform.register(undo)  # its handler must run while no object is hidden
    suspension.register(undo)
    live.add_draw_handler(undo, _draw_overlays, "WINDOW", "POST_VIEW")
    live.add_draw_handler(undo, legend.draw, "WINDOW", "POST_PIXEL")
    undo.callback(live.close_all)
