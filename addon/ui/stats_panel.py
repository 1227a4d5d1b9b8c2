"""Draws the last frame's statistics, and keeps them live."""

from collections.abc import Mapping
from typing import Any

import bpy

from .. import last_frame
from ..reports import counted_groups, memory_text
from . import status

_REFRESH_SECONDS = 0.25
_MAX_PROBLEMS = 5
_TITLES = {"lod": "Level of Detail", "segments": "Curve Segments"}

_shown: last_frame.Report | None = None


def redraw_when_stale() -> float:
    """A timer, because reports come from the render thread too, which cannot tag a redraw."""
    global _shown
    if (report := last_frame.latest()) is not _shown:
        _shown = report
        for window in bpy.context.window_manager.windows:
            for area in window.screen.areas:
                if area.type == "PROPERTIES" and area.spaces.active.context == "RENDER":
                    area.tag_redraw()
                elif area.type == "VIEW_3D":  # only the sidebar, or each frame would cause another
                    next(region for region in area.regions if region.type == "UI").tag_redraw()
    return _REFRESH_SECONDS


def _title(key: str) -> str:
    return _TITLES.get(key, key.replace("_", " ").capitalize())


def _bars(
    layout: bpy.types.UILayout, parts: Mapping[str, float], total: float, form: str = "{:,}"
) -> None:
    column = layout.column(align=True)
    for key, value in parts.items():
        if key != "total":
            row = column.split(factor=0.4, align=True)
            row.label(text=_title(key))
            row.progress(factor=value / total if total else 0.0, text=form.format(value))


def _value(layout: bpy.types.UILayout, title: str, text: str) -> None:
    row = layout.split(factor=0.4)
    row.label(text=title)
    row.alignment = "RIGHT"
    row.label(text=text)


def _section(
    layout: bpy.types.UILayout, title: str, text: str = "", closed: bool = True
) -> bpy.types.UILayout | None:
    header, body = layout.panel(f"MESHLET_stats_{title}", default_closed=closed)
    header.label(text=f"{title}:  {text}" if text else title)
    return body


def _draw_counts(layout: bpy.types.UILayout, stats: Mapping[str, Any]) -> None:
    for key in counted_groups(stats):
        counts = stats[key]
        if body := _section(layout, _title(key), f"{counts['total']:,}", key == "instances"):
            _bars(body, counts, counts["total"])
    culled = stats["triangles"]["culled"]
    if body := _section(layout, "Culled Triangles", f"{culled:,}"):
        _bars(body, stats["culled_triangles"], culled)
    if stats["translucency"]["passes"] and (body := _section(layout, "Translucency")):
        for key, count in stats["translucency"].items():
            _value(body, _title(key), f"{count:,}")
    times = stats["ms"]
    total = sum(times.values())
    if body := _section(layout, "Time", f"{total:,.1f} ms"):
        _bars(body, times, total, "{:,.2f} ms")
        _value(body, "Meshes built", f"{stats['meshes_built']:,}")
    layout.label(text=f"First hits:  {_title(stats['first_hits'])}", icon="CAMERA_DATA")
    layout.label(text=f"Memory:  {memory_text(stats['memory_bytes'])}", icon="MEMORY")
    if streamed := stats["streamed_bytes"]:
        layout.label(text=f"Streamed geometry:  {memory_text(streamed)}", icon="INFO")


def _draw_costliest(layout: bpy.types.UILayout, report: last_frame.Report) -> None:
    drawn = max(sum(count for _, count in report.costliest), 1)
    column = layout.column(align=True)
    for name, count in report.costliest:
        row = column.split(factor=0.5, align=True)
        row.operator("meshlet.select_object", text=name, translate=False).name = name
        row.progress(factor=count / drawn, text=f"{count:,}")


def draw(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    report = last_frame.latest()
    if report is None:
        layout.label(text="No frame has been rendered yet", icon="INFO")
        return
    for problem in report.problems[:_MAX_PROBLEMS]:
        status.draw_message(layout, context, problem)
    if (more := len(report.problems) - _MAX_PROBLEMS) > 0:
        layout.label(text=f"and {more:,} more", icon="BLANK1")
    _draw_counts(layout, report.stats)
    if report.costliest and (body := _section(layout, "Costliest Objects", closed=False)):
        _draw_costliest(body, report)
    row = layout.row(align=True)
    row.operator("meshlet.export_json", text="JSON", icon="EXPORT")
    row.operator("meshlet.export_csv", text="CSV", icon="EXPORT")
    row.operator("meshlet.clear_history", text="", icon="TRASH")
