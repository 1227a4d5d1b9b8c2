"""What a surveyor hands over: an orthophoto with its world file, and a profile as points."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import bpy
from bpy.props import FloatProperty, StringProperty
from bpy_extras.io_utils import ExportHelper


def _saved(operator: Any, save: Callable[[Path], str]) -> set[str]:
    """`save` returns what it wrote, for a message."""
    from ...failures import describe

    path = Path(bpy.path.abspath(operator.filepath))
    if not path.stem or path.is_dir():
        operator.report({"ERROR"}, "Give the file a name.")
        return {"CANCELLED"}
    try:
        message = save(Path(bpy.path.ensure_ext(str(path), operator.filename_ext)))
    except Exception as error:
        operator.report({"ERROR"}, describe(error))
        return {"CANCELLED"}
    operator.report({"INFO"}, message)
    return {"FINISHED"}


class MESHLET_OT_save_orthophoto(ExportHelper, bpy.types.Operator):
    bl_idname = "meshlet.save_orthophoto"
    bl_label = "Save Orthophoto"
    bl_description = "Save what this view shows, from above and to scale, with a world file for GIS"
    filename_ext = ".png"
    filter_glob: StringProperty(default="*.png", options={"HIDDEN"})  # type: ignore[valid-type]
    pixel_size: FloatProperty(  # type: ignore[valid-type]
        name="Pixel Size",
        description="In the map's units. 0 takes a round size that gives up to 4,000 pixels a side",
        min=0.0,
        precision=4,
        step=1,
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .orthophoto import save

        pixel_size = float(f"{self.pixel_size:.6g}")  # as it was typed
        return _saved(self, lambda path: save(context, path, pixel_size))


class MESHLET_OT_save_profile(ExportHelper, bpy.types.Operator):
    bl_idname = "meshlet.save_profile"
    bl_label = "Save Profile"
    bl_description = "Save the points on the section's plane, or in its box, as CSV"
    filename_ext = ".csv"
    filter_glob: StringProperty(default="*.csv", options={"HIDDEN"})  # type: ignore[valid-type]
    width: FloatProperty(  # type: ignore[valid-type]
        name="Width",
        description="Of the strip along a plane from which a cloud's points are taken",
        default=0.2,
        min=0.0,
        unit="LENGTH",
    )

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Add a section plane or box first")
        return context.scene.meshlet.section is not None

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .profile import save

        return _saved(self, lambda path: save(context, path, self.width))


def register(undo: ExitStack) -> None:
    for cls in MESHLET_OT_save_orthophoto, MESHLET_OT_save_profile:
        bpy.utils.register_class(cls)
        undo.callback(bpy.utils.unregister_class, cls)
