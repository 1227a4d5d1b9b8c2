"""The legend of the active linked model, in the corner of a view that this engine draws."""

import bpy
from mathutils import Color

from ..ui.scan_colors import legend
from .text import writing

_MARGIN = 20  # at a resolution scale of 1


def draw() -> None:
    context = bpy.context
    space, empty = context.space_data, context.object
    is_drawn = context.engine == "MESHLET" and space.shading.type == "RENDERED"
    if not (is_drawn and space.overlay.show_overlays and space.overlay.show_text):
        return
    if not (empty and empty.type == "EMPTY" and empty.meshlet.source and empty.visible_get()):
        return
    title, rows = legend(empty)
    if not rows or (empty.meshlet.material and context.scene.meshlet.view != "SOLID"):
        return
    scale = context.preferences.system.ui_scale
    tools = sum(it.width for it in context.area.regions if it.type == "TOOLS")
    left = tools * context.preferences.system.use_region_overlap + _MARGIN * scale
    with writing(left, _MARGIN * scale) as write:
        write(len(rows), 0, title)
        for line, row in enumerate(reversed(rows)):
            write(line, 0, "\N{FULL BLOCK}" * 2, Color(row.color).from_scene_linear_to_srgb())
            write(line, 24, row.text)
