"""How a linked model is coloured: its legend, its class switches, and what its tiles share."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import bpy
from bpy.props import IntProperty
from mathutils import Color

from .source_paths import source_path

if TYPE_CHECKING:
    from ...native_bridge.geometry.files.census import Summary

COLOR_BY = [
    ("AUTO", "Automatic", "The file's images or colors, or else its intensities", 0),
    ("RGB", "RGB", "The file's images or colors", 1),
    ("INTENSITY", "Intensity", "The strength of each return, from dark to light", 2),
    ("HEIGHT", "Height", "The Z coordinate in the file, from blue to red", 3),
    ("CLASSIFICATION", "Class", "A color for ground, vegetation, buildings and so on", 4),
]
SHARED_SETTINGS = "color_by", "hidden_classes", "material", "point_size"
_LEGEND_STEPS = 5

summaries: dict[Path, "Summary"] = {}  # of each file that was drawn, with its survey's ranges
_copying = False  # while settings are handed on, which their tiles must not do in turn


class LegendRow(NamedTuple):
    color: tuple[float, ...]  # linear
    text: str


def hidden_classes(empty: bpy.types.Object) -> frozenset[int]:
    return frozenset(map(int, re.findall(r"\d{1,3}", empty.meshlet.hidden_classes)))


def tiles_of(survey: str) -> Iterator[bpy.types.Object]:
    linked = (ob for ob in bpy.data.objects if ob.type == "EMPTY" and ob.meshlet.source)
    return (ob for ob in linked if survey and ob.meshlet.survey == survey)


def share_settings(own: Any, _context: object) -> None:
    """Hands an Empty's settings on to the other tiles of its survey."""
    own.id_data.update_tag()
    if not _copying:
        _copy_settings(own, tiles_of(own.survey))


def join_survey(own: Any, _context: object) -> None:
    own.id_data.update_tag()
    if other := next((tile for tile in tiles_of(own.survey) if tile != own.id_data), None):
        _copy_settings(other.meshlet, [own.id_data])


def _copy_settings(source: Any, tiles: Iterable[bpy.types.Object]) -> None:
    global _copying
    _copying = True
    try:
        for tile, name in product(tiles, SHARED_SETTINGS):
            if tile.is_editable and getattr(tile.meshlet, name) != getattr(source, name):
                setattr(tile.meshlet, name, getattr(source, name))
    finally:
        _copying = False


def summary_of(empty: bpy.types.Object) -> "Summary | None":
    """None until it has been drawn."""
    path = source_path(empty)
    return summaries.get(path.parent.resolve() / path.name)


def class_row(number: int) -> LegendRow:
    from ...native_bridge.materials.ramps import CLASSES, colors_of

    name = CLASSES[number][0] if number in CLASSES else "User Defined"
    return LegendRow(tuple(colors_of("CLASSIFICATION")[number].tolist()), f"{number} {name}")


def legend(empty: bpy.types.Object) -> tuple[str, list[LegendRow]]:
    """What its colours stand for, and rows from the top down. The file's own have no rows."""
    from ...native_bridge.materials.ramps import RAMP_SIZE, Ramp, colors_of

    summary = summary_of(empty)
    ramp = Ramp.of(empty.meshlet.color_by, summary) if summary else None
    if not (summary and ramp):
        return "", []
    if ramp.quantity == "CLASSIFICATION":
        shown = set(summary.classes or [0]) - hidden_classes(empty)
        return "Class", list(map(class_row, sorted(shown)))
    span, rows = ramp.high - ramp.low, []
    decimals = sum(span < it for it in (100, 10, 1, 0.1, 0.01))
    for step in reversed(range(_LEGEND_STEPS)):
        share = step / (_LEGEND_STEPS - 1)
        color = colors_of(ramp.quantity)[round(share * (RAMP_SIZE - 1))]
        rows.append(LegendRow(tuple(color.tolist()), f"{ramp.low + share * span:,.{decimals}f}"))
    return ramp.quantity.title(), rows


class MESHLET_OT_toggle_class(bpy.types.Operator):
    bl_idname = "meshlet.toggle_class"
    bl_label = "Show Class"
    bl_description = "Show or hide the points of this class, in all tiles of the survey"
    bl_options = {"INTERNAL", "UNDO"}
    number: IntProperty(min=0, max=255)  # type: ignore[valid-type]

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return bool(context.object and context.object.meshlet.source)

    def execute(self, context: bpy.types.Context) -> set[str]:
        hidden = hidden_classes(context.object) ^ {self.number}
        context.object.meshlet.hidden_classes = ", ".join(map(str, sorted(hidden)))
        return {"FINISHED"}


class MESHLET_PT_scan_colors(bpy.types.Panel):
    bl_label = "Colors"
    bl_space_type = "PROPERTIES"
    bl_region_type = "WINDOW"
    bl_parent_id = "MESHLET_PT_linked_model"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return bool(context.object.meshlet.source)

    def draw(self, context: bpy.types.Context) -> None:
        layout, empty = self.layout, context.object
        layout.use_property_split, layout.use_property_decorate = True, False
        layout.prop(empty.meshlet, "color_by")
        layout.prop(empty.meshlet, "survey")
        summary = summary_of(empty)
        title, rows = legend(empty)
        column = layout.column(align=True)
        for it in rows if title != "Class" else ():
            _draw_row(column.row(), it)
        hidden = hidden_classes(empty)
        classes = sorted({*(summary.classes if summary else ()), *hidden} & set(range(256)))
        column = layout.column(align=True)
        for number in classes if len(classes) > 1 or hidden else ():
            row, icon = column.row(), "HIDE_ON" if number in hidden else "HIDE_OFF"
            switch = row.operator(
                MESHLET_OT_toggle_class.bl_idname, text="", icon=icon, emboss=False
            )
            switch.number = number
            _draw_row(row, class_row(number))


def _draw_row(layout: bpy.types.UILayout, row: LegendRow) -> None:
    layout.template_node_socket(color=(*Color(row.color).from_scene_linear_to_srgb(), 1.0))
    layout.label(text=row.text, translate=False)


def register(undo: ExitStack) -> None:
    for cls in (MESHLET_OT_toggle_class, MESHLET_PT_scan_colors):
        bpy.utils.register_class(cls)
        undo.callback(bpy.utils.unregister_class, cls)
