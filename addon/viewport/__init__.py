"""Rendered viewport mode. Start at session.ViewportSession; this module only hooks Blender up."""

from contextlib import ExitStack

import bpy

from . import live, operators, suspension


class MESHLET_PT_viewport_lighting(bpy.types.Panel):
    """Blender shows these two switches of the shading popover for its own engines only."""

    bl_label = "Lighting"
    bl_space_type = "VIEW_3D"
    bl_region_type = "HEADER"
    bl_parent_id = "VIEW3D_PT_shading"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return live.is_ours(context)

    def draw(self, context: bpy.types.Context) -> None:
        column = self.layout.column()
        column.prop(context.space_data.shading, "use_scene_lights_render")
        column.prop(context.space_data.shading, "use_scene_world_render")


def _draw_overlays() -> None:
    if session := live.session_of(bpy.context):
        session.draw_overlays(bpy.context)


def register(undo: ExitStack) -> None:
    for cls in (MESHLET_PT_viewport_lighting, *operators.CLASSES):
        bpy.utils.register_class(cls)
        undo.callback(bpy.utils.unregister_class, cls)
    operators.add_keys(undo)
    suspension.register(undo)
    live.add_draw_handler(undo, _draw_overlays, "WINDOW", "POST_VIEW")
    undo.callback(live.close_all)
