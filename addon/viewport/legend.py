"""The legend of the active linked model, in the corner of a view that this engine draws."""

import blf
import bpy
from mathutils import Color

from ..ui.scan_colors import legend

_FONT, _TEXT_SIZE, _LINE, _MARGIN = 0, 11, 17, 20  # all but the first at a resolution scale of 1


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

    def write(line: int, indent: int, text: str, color: tuple[float, ...] = (1, 1, 1)) -> None:
        blf.color(_FONT, *color, 1)
        blf.position(_FONT, left + indent * scale, (_MARGIN + line * _LINE) * scale, 0)
        blf.draw(_FONT, text)

    blf.size(_FONT, _TEXT_SIZE * scale)
    blf.enable(_FONT, blf.SHADOW)
    blf.shadow(_FONT, 6, 0, 0, 0, 1)  # an outline
    blf.shadow_offset(_FONT, 0, 0)
    write(len(rows), 0, title)
    for line, row in enumerate(reversed(rows)):
        write(line, 0, "\N{FULL BLOCK}" * 2, tuple(Color(row.color).from_scene_linear_to_srgb()))
        write(line, 24, row.text)
    blf.disable(_FONT, blf.SHADOW)
