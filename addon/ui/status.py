"""Whether this machine can render, as the panels and the preferences show it."""

import textwrap
from functools import cache
from typing import TYPE_CHECKING

import bpy

if TYPE_CHECKING:
    from ...native_bridge.health import Health

_CHARACTER_WIDTH = 6.4  # pixels, at an interface scale of 1


@cache
def health(device: str) -> "Health":
    """Drawing a panel must not ask the drivers again, unless another device was chosen."""
    from ...native_bridge.geometry.blender_libraries import find_blender_libraries
    from ...native_bridge.health import examine

    find_blender_libraries()
    return examine(device)


def draw_message(layout: bpy.types.UILayout, context: bpy.types.Context, message: str) -> None:
    width = context.region.width / (context.preferences.system.ui_scale or 1)
    column = layout.column(align=True)
    for index, line in enumerate(
        textwrap.wrap(message, max(16, int(width / _CHARACTER_WIDTH) - 13))
    ):
        column.label(text=line, icon="BLANK1" if index else "ERROR", translate=False)


def draw(layout: bpy.types.UILayout, context: bpy.types.Context, device: str) -> None:
    found = health(device)
    for problem in found.problems:
        box = layout.box()
        box.alert = True
        draw_message(box, context, problem)
    if found.chosen and not found.problems:
        layout.label(text=found.chosen.name, icon="SYSTEM", translate=False)
