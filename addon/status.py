"""Whether this machine can render, as the panels and the preferences show it."""

import textwrap
from functools import cache
from typing import TYPE_CHECKING

import bpy

from . import preferences

if TYPE_CHECKING:
    from ..cli.doctor import Health

_CHARACTER_WIDTH = 6.4  # pixels, at an interface scale of 1


@cache
def _examine(device: str) -> "Health":
    """Drawing a panel must not ask the drivers again, unless another device was chosen."""
    from ..cli import doctor, libraries

    libraries.find_blender_libraries()
    return doctor.examine(device)


def health() -> "Health":
    return _examine(preferences.read().device)


def draw_message(layout: bpy.types.UILayout, context: bpy.types.Context, message: str) -> None:
    width = context.region.width / (context.preferences.system.ui_scale or 1)
    column = layout.column(align=True)
    for index, line in enumerate(
        textwrap.wrap(message, max(16, int(width / _CHARACTER_WIDTH) - 13))
    ):
        column.label(text=line, icon="BLANK1" if index else "ERROR", translate=False)


def draw(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    found = health()
    for problem in found.problems:
        box = layout.box()
        box.alert = True
        draw_message(box, context, problem)
    if found.chosen and not found.problems:
        layout.label(text=found.chosen.name, icon="SYSTEM", translate=False)
