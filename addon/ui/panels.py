"""The same two panels, in Render Properties and in the viewport's sidebar."""

import bpy
from bl_ui.properties_view_layer import ViewLayerAOVPanelHelper

from . import preferences, solid_panel, stats_panel, status
from .render_passes import MATTES, blender_pass, switch_owners


def _section(layout: bpy.types.UILayout, title: str) -> bpy.types.UILayout | None:
    header, body = layout.panel(f"MESHLET_{title}", default_closed=True)
    header.label(text=title)
    return body


def _prop_if(layout: bpy.types.UILayout, active: bool, owner: object, name: str) -> None:
    row = layout.row()
    row.active = active
    row.prop(owner, name)


def _draw_settings(layout: bpy.types.UILayout, scene: bpy.types.Scene) -> None:
    own = scene.meshlet
    layout.prop(own, "view")
    samples = layout.column(align=True)
    samples.prop(own, "samples", text="Samples")
    samples.prop(own, "viewport_samples", text="Viewport")
    if body := _section(layout, "Solid View in Renders"):
        shading = scene.display.shading
        solid_panel.draw_shading(body, shading, shading, "studio_light")
    if body := _section(layout, "Edges"):
        solid_panel.draw_edges(body, own)
    if body := _section(layout, "Point Clouds"):
        body.prop(own, "depth_shading")
        if active := bpy.context.object:
            body.prop(active.meshlet, "point_size")
    if body := _section(layout, "Section"):
        body.prop(own, "section", text="Object")
        if own.section:
            body.prop(own.section.meshlet, "is_section_plane")
        row = body.row(align=True)
        row.operator("meshlet.add_section", text="Add Box", icon="MESH_CUBE").shape = "BOX"
        row.operator("meshlet.add_section", text="Add Plane", icon="MESH_PLANE").shape = "PLANE"
        body.prop(own, "cap_style")
        _prop_if(body, own.cap_style != "OWN", own, "cap_color")
        body.operator("meshlet.save_drawing", text="Save Drawing...", icon="EXPORT")
        body.operator("meshlet.save_profile", text="Save Profile...", icon="EXPORT")
    if body := _section(layout, "Survey"):
        body.operator("meshlet.copy_point", icon="COPYDOWN")
        body.operator("meshlet.save_orthophoto", text="Save Orthophoto...", icon="EXPORT")
    if body := _section(layout, "Level of Detail"):
        body.prop(own, "lod_error")
        body.prop(own, "viewport_lod_error")
        body.operator("meshlet.clear_cache", icon="TRASH")
    if body := _section(layout, "Lighting"):
        for name in (
            "use_shadows",
            "use_ambient_occlusion",
            "bounces",
            "volume_bounces",
            "use_denoising",
        ):
            body.prop(own, name)
        body.prop(own, "use_depth_of_field")
    if body := _section(layout, "Translucency"):
        for name in ("layers", "max_peels", "xray_alpha"):
            body.prop(own, name)
    if body := _section(layout, "Motion Blur"):
        render = scene.render
        body.prop(render, "use_motion_blur")
        for name in ("motion_blur_position", "motion_blur_shutter"):
            _prop_if(body, render.use_motion_blur, render, name)
        if render.use_motion_blur:
            body.template_curve_mapping(render, "motion_blur_shutter_curve")
    if body := _section(layout, "Film"):
        body.prop(scene.render, "filter_size")
        body.prop(scene.render, "film_transparent", text="Transparent")
        if hasattr(scene, "cycles"):
            body.prop(scene.cycles, "film_exposure")
    if body := _section(layout, "Culling"):
        body.prop(own, "use_culling")
        _prop_if(body, own.use_culling, own, "occlusion")
        if own.occlusion == "ID_PREPASS":
            _prop_if(body, own.use_culling, own, "prepass_resolution")
        _prop_if(body, own.use_culling, own, "min_size")
        _prop_if(body, own.use_culling, own, "freeze_culling")
    if body := _section(layout, "Performance"):
        body.prop(own, "raster")
        _prop_if(body, own.raster == "AUTO", own, "software_limit")
        body.prop(own, "hardware_path")
        body.prop(own, "tracer")
        body.prop(scene.render, "use_persistent_data")
    if body := _section(layout, "Viewport"):
        body.prop(own, "use_fast_overlays")
        body.prop(own, "use_hover")


class _Panel:
    layout: bpy.types.UILayout
    bl_space_type = "PROPERTIES"
    bl_region_type = "WINDOW"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return bool(context.engine == "MESHLET")

    def split_layout(self) -> bpy.types.UILayout:
        self.layout.use_property_split = True
        self.layout.use_property_decorate = False
        return self.layout


class _Settings(_Panel):
    bl_label = "Meshlet Renderer"

    def draw(self, context: bpy.types.Context) -> None:
        status.draw(self.layout, context, preferences.read().device)
        _draw_settings(self.split_layout(), context.scene)


class _Statistics(_Panel):
    bl_label = "Statistics"

    def draw(self, context: bpy.types.Context) -> None:
        stats_panel.draw(self.layout, context)


class _Sidebar:
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Meshlet"


class MESHLET_PT_settings(_Settings, bpy.types.Panel):
    bl_context = "render"


class MESHLET_PT_statistics(_Statistics, bpy.types.Panel):
    bl_context = "render"


class MESHLET_PT_sidebar_settings(_Sidebar, _Settings, bpy.types.Panel):
    pass


class MESHLET_PT_sidebar_statistics(_Sidebar, _Statistics, bpy.types.Panel):
    pass


class MESHLET_PT_passes(_Panel, bpy.types.Panel):
    bl_label = "Passes"
    bl_context = "view_layer"

    def draw(self, context: bpy.types.Context) -> None:
        column = self.split_layout().column(heading="Include")
        for key, owner in switch_owners(context.view_layer).items():
            column.prop(owner, blender_pass(key).switch, text=blender_pass(key).name)
        self.split_layout().prop(context.view_layer, "pass_alpha_threshold")
        column = self.split_layout().column(heading="Cryptomatte")
        for entry in MATTES.values():
            column.prop(context.view_layer, entry.switch, text=entry.name.removeprefix("Crypto"))
        column.prop(context.view_layer, "pass_cryptomatte_depth", text="Levels")


class MESHLET_PT_aovs(_Panel, ViewLayerAOVPanelHelper, bpy.types.Panel):
    bl_parent_id = "MESHLET_PT_passes"


class MESHLET_PT_ray_visibility(_Panel, bpy.types.Panel):
    bl_label = "Ray Visibility"
    bl_context = "object"
    bl_parent_id = "OBJECT_PT_visibility"

    def draw(self, context: bpy.types.Context) -> None:
        column = self.split_layout().column()
        for ray in ("Camera", "Diffuse", "Glossy", "Transmission", "Shadow"):
            column.prop(context.object, f"visible_{ray.lower()}", text=ray)
        if context.object.type != "LIGHT":
            self.split_layout().prop(context.object, "is_shadow_catcher")


class MESHLET_PT_object_motion_blur(_Panel, bpy.types.Panel):
    """The switches are Cycles', whose own panel shows only under that engine."""

    bl_label = "Motion Blur"
    bl_context = "object"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        ob = context.object
        return super().poll(context) and hasattr(ob, "cycles") and ob.type != "LIGHT"

    def draw(self, context: bpy.types.Context) -> None:
        layout, own = self.split_layout(), context.object.cycles
        layout.active = context.scene.render.use_motion_blur
        layout.prop(own, "use_motion_blur")
        if context.object.type != "CAMERA":
            _prop_if(layout, own.use_motion_blur, own, "use_deform_motion")


class MESHLET_PT_world_preview(_Panel, bpy.types.Panel):
    bl_label = "Preview"
    bl_context = "world"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        if context.world:
            self.layout.template_preview(context.world)


CLASSES = (
    MESHLET_PT_settings,
    MESHLET_PT_statistics,
    MESHLET_PT_sidebar_settings,
    MESHLET_PT_sidebar_statistics,
    MESHLET_PT_passes,
    MESHLET_PT_aovs,
    MESHLET_PT_ray_visibility,
    MESHLET_PT_object_motion_blur,
    MESHLET_PT_world_preview,
)
