"""The shading popover, the header's switch between the Solid view and the lit one, and Alt+Z."""

from contextlib import ExitStack

import bpy

from ..ui import solid_panel, studio_lights
from . import live


def _shows_solid(context: bpy.types.Context) -> bool:
    """Also where the Solid view stands in, for a scene with no materials and no lamps."""
    is_chosen = context.scene.meshlet.view == "SOLID"
    return live.is_ours(context) and (is_chosen or live.shows_solid(context.area))


class MESHLET_OT_toggle_solid(bpy.types.Operator):
    bl_idname = "meshlet.toggle_solid"
    bl_label = "Solid View"
    bl_description = "Switch between Solid mode's look and the lit picture, in renders too"

    def execute(self, context: bpy.types.Context) -> set[str]:
        own = context.scene.meshlet
        own.view = "SHADED" if own.view == "SOLID" else "SOLID"
        return {"FINISHED"}


class MESHLET_OT_toggle_xray(bpy.types.Operator):
    """Blender's own operator refuses in Rendered mode."""

    bl_idname = "meshlet.toggle_xray"
    bl_label = "Toggle X-Ray"
    bl_description = "See through the Solid view's surfaces"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return _shows_solid(context)

    def execute(self, context: bpy.types.Context) -> set[str]:
        context.space_data.shading.show_xray ^= True
        return {"FINISHED"}


class MESHLET_PT_viewport_shading(bpy.types.Panel):
    bl_label = "Meshlet"
    bl_space_type = "VIEW_3D"
    bl_region_type = "HEADER"
    bl_parent_id = "VIEW3D_PT_shading"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return live.is_ours(context)

    def draw(self, context: bpy.types.Context) -> None:
        column, shading, own = (
            self.layout.column(),
            context.space_data.shading,
            context.scene.meshlet,
        )
        if own.view != "SOLID":
            column.prop(shading, "use_scene_lights_render")
            column.prop(shading, "use_scene_world_render")
        if _shows_solid(context):
            solid_panel.draw_shading(column, shading, context.window_manager, studio_lights.PICKER)
            column.prop(shading, "background_type")
            if shading.background_type == "VIEWPORT":
                column.prop(shading, "background_color", text="")
        column.separator()
        solid_panel.draw_edges(column, own)


def _draw_header(header: bpy.types.Header, context: bpy.types.Context) -> None:
    if live.is_ours(context):
        is_solid, is_xray = (
            context.scene.meshlet.view == "SOLID",
            context.space_data.shading.show_xray,
        )
        row = header.layout.row(align=True)
        row.operator("meshlet.toggle_solid", text="Solid", depress=is_solid)
        row.operator("meshlet.toggle_xray", text="", icon="XRAY", depress=is_xray)


def register(undo: ExitStack) -> None:
    for cls in (MESHLET_OT_toggle_solid, MESHLET_OT_toggle_xray, MESHLET_PT_viewport_shading):
        bpy.utils.register_class(cls)
        undo.callback(bpy.utils.unregister_class, cls)
    studio_lights.register(undo)
    bpy.types.VIEW3D_HT_header.append(_draw_header)
    undo.callback(bpy.types.VIEW3D_HT_header.remove, _draw_header)
    if keyconfig := bpy.context.window_manager.keyconfigs.addon:
        keys = keyconfig.keymaps.new("3D View", space_type="VIEW_3D").keymap_items
        undo.callback(keys.remove, keys.new("meshlet.toggle_xray", "Z", "PRESS", alt=True))
