"""Save Drawing: what the section cuts, at a stated scale, as a picture and as SVG."""

from contextlib import ExitStack
from pathlib import Path

import bpy
from bpy.props import FloatProperty, IntProperty, StringProperty
from bpy_extras.io_utils import ExportHelper


class MESHLET_OT_save_drawing(ExportHelper, bpy.types.Operator):
    bl_idname = "meshlet.save_drawing"
    bl_label = "Save Drawing"
    bl_description = "Save a plan or a section to scale as a picture, and its cut lines as SVG"
    filename_ext = ".png"
    filter_glob: StringProperty(default="*.png;*.svg", options={"HIDDEN"})  # type: ignore[valid-type]
    scale: FloatProperty(  # type: ignore[valid-type]
        name="Scale 1 to",
        description="50 gives 1:50, and 0.5 gives 2:1. "
        "0 takes the largest standard scale that fits on A4",
        min=0.0,
        precision=1,
        step=100,
    )
    dpi: IntProperty(  # type: ignore[valid-type]
        name="Resolution", description="Pixels to an inch of paper", default=300, min=36, max=1200
    )

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Add a section plane or box first")
        return context.scene.meshlet.section is not None

    def execute(self, context: bpy.types.Context) -> set[str]:
        from ...failures import describe
        from .saving import save

        try:
            message = save(context, Path(bpy.path.abspath(self.filepath)), self.scale, self.dpi)
        except Exception as error:
            self.report({"ERROR"}, describe(error))
            return {"CANCELLED"}
        self.report({"INFO"}, message)
        return {"FINISHED"}


def register(undo: ExitStack) -> None:
    bpy.utils.register_class(MESHLET_OT_save_drawing)
    undo.callback(bpy.utils.unregister_class, MESHLET_OT_save_drawing)
