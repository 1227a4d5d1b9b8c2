"""The panels' buttons."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import StringProperty
from bpy_extras.io_utils import ExportHelper

from .. import last_frame
from ..reports import as_csv, as_json, memory_text, spreadsheet_text
from . import preferences
from .add_section import MESHLET_OT_add_section


class _StatisticsExport(ExportHelper):
    encoding = "utf-8"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return last_frame.latest() is not None

    def text(self) -> str:
        raise NotImplementedError

    def execute(self, context: bpy.types.Context) -> set[str]:
        from ...native_bridge.errors import MeshletError
        from ..files import write_text

        try:
            write_text(Path(bpy.path.abspath(self.filepath)), self.text(), self.encoding)
        except MeshletError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        return {"FINISHED"}


class MESHLET_OT_export_json(_StatisticsExport, bpy.types.Operator):
    bl_idname = "meshlet.export_json"
    bl_label = "Export JSON"
    bl_description = "Save the last frame's statistics"
    filename_ext = ".json"
    filter_glob: StringProperty(default="*.json", options={"HIDDEN"})

    def text(self) -> str:
        return as_json(last_frame.stats())


class MESHLET_OT_export_csv(_StatisticsExport, bpy.types.Operator):
    bl_idname = "meshlet.export_csv"
    bl_label = "Export CSV"
    bl_description = f"Save a row for each of the last {last_frame.HISTORY_LENGTH:,} frames"
    filename_ext = ".csv"
    filter_glob: StringProperty(default="*.csv", options={"HIDDEN"})
    encoding = "utf-8-sig"  # without the mark, Excel garbles names in other scripts

    def text(self) -> str:
        def record(report: last_frame.Report) -> dict[str, Any]:
            name, triangles = report.costliest[0] if report.costliest else ("", None)
            return {
                "source": "viewport" if report.frame is None else "render",
                "frame": report.frame,
                "costliest": {"object": spreadsheet_text(name), "triangles": triangles},
                **report.stats,
            }

        return as_csv(map(record, last_frame.history()))


class MESHLET_OT_clear_history(bpy.types.Operator):
    bl_idname = "meshlet.clear_history"
    bl_label = "Clear Statistics"
    bl_description = "Forget the frames so far, so that the CSV starts with the next one"
    bl_options = {"INTERNAL"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        last_frame.clear()
        return {"FINISHED"}


class MESHLET_OT_select_object(bpy.types.Operator):
    bl_idname = "meshlet.select_object"
    bl_label = "Select Object"
    bl_description = "Select this object. The bar shows the triangles drawn for it"
    bl_options = {"INTERNAL", "UNDO"}
    name: StringProperty()

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Objects are selected in Object Mode")
        return bool(context.mode == "OBJECT")

    def execute(self, context: bpy.types.Context) -> set[str]:
        objects = context.view_layer.objects
        chosen = next((each for each in objects if each.name_full == self.name), None)
        if chosen is None or chosen.hide_select or not chosen.visible_get():
            self.report({"WARNING"}, f"{self.name} is hidden, locked or not in this view layer")
            return {"CANCELLED"}
        bpy.ops.object.select_all(action="DESELECT")
        chosen.select_set(True)
        objects.active = chosen
        return {"FINISHED"}


class MESHLET_OT_clear_cache(bpy.types.Operator):
    bl_idname = "meshlet.clear_cache"
    bl_label = "Clear Cache"
    bl_description = "Delete the cached geometry. It is built again when it is needed"
    bl_options = {"INTERNAL"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        cache = preferences.read().geometry_cache()
        before = cache.size()
        cache.clear()
        self.report({"INFO"}, f"Deleted {memory_text(before - cache.size())} of cached geometry")
        return {"FINISHED"}


CLASSES = (
    MESHLET_OT_add_section,
    MESHLET_OT_export_json,
    MESHLET_OT_export_csv,
    MESHLET_OT_clear_history,
    MESHLET_OT_select_object,
    MESHLET_OT_clear_cache,
)
