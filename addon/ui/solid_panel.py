"""Solid mode's settings, which Blender shows only for its own engine and outside Rendered mode."""

import bpy


def draw_shading(
    layout: bpy.types.UILayout, shading: bpy.types.View3DShading, light_owner: object, light: str
) -> None:
    """`light` names the property of `light_owner` that picks the studio light or the matcap."""
    layout.prop(shading, "light")
    if shading.light != "FLAT":
        layout.template_icon_view(light_owner, light, scale=3.0, scale_popup=3.0)
        layout.prop(shading, "show_specular_highlight")
    if shading.light == "MATCAP":
        layout.prop(shading.meshlet, "use_matcap_flip")
    if shading.light == "STUDIO":
        _optional(layout, shading, "use_world_space_lighting", "studiolight_rotate_z")
    layout.prop(shading, "color_type")
    if shading.color_type == "SINGLE":
        layout.prop(shading, "single_color")
    layout.prop(shading, "show_backface_culling")
    _optional(layout, shading, "show_object_outline", "object_outline_color")
    _optional(layout, shading, "show_xray", "xray_alpha")
    _optional(layout, shading, "show_shadows", "shadow_intensity")
    _optional(layout, shading, "show_cavity", "cavity_type")
    for kind, prefix in (("World", "cavity"), ("Screen", "curvature")):
        if shading.show_cavity and shading.cavity_type in (kind.upper(), "BOTH"):
            column = layout.column(align=True)
            column.prop(shading, f"{prefix}_ridge_factor", text=f"{kind} Ridge")
            column.prop(shading, f"{prefix}_valley_factor", text="Valley")
    layout.prop(shading, "use_dof")


def draw_edges(layout: bpy.types.UILayout, own: bpy.types.PropertyGroup) -> None:
    layout.prop(own, "show_silhouettes")
    layout.prop(own, "show_creases")
    angle = layout.row()
    angle.active = own.show_creases
    angle.prop(own, "crease_angle")
    layout.prop(own, "show_wires")
    layout.prop(own, "line_width")


def _optional(layout: bpy.types.UILayout, owner: object, switch: str, detail: str) -> None:
    layout.prop(owner, switch)
    if getattr(owner, switch):
        layout.prop(owner, detail)
