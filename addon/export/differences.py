"""All that changes Cycles' picture and not ours, and how each is recognized.

The tests hold this list to the one in docs/differences.md.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import bpy


class Difference(NamedTuple):
    name: str
    outcome: str  # what happens here. It follows the name, in a warning.
    places: str  # where to look: types of node, or (VIEWPORT_)OBJECT, LAMP, RENDER or VIEWPORT
    # Takes a node's NodeView, an evaluated object, or the graph of a render or a viewport
    applies: Callable[[Any], object] = lambda _: True


def warnings_for(place: str, subject: Any) -> tuple[str, ...]:
    return tuple(f"{it.name} {it.outcome}" for it in listed_for(place) if it.applies(subject))


@cache
def listed_for(place: str) -> list[Difference]:
    return [it for it in DIFFERENCES if place in it.places.split()]


def _cycles(block: Any, setting: str, default: object = False) -> Any:
    """Cycles' own settings are absent while it is disabled."""
    return getattr(getattr(block, "cycles", None), setting, default)


def _camera(graph: Any) -> Any:
    camera = graph.scene_eval.camera
    return camera.data if camera and camera.type == "CAMERA" else None


def _sculpts_multires(graph: Any) -> bool:
    ob = graph.view_layer.objects.active
    return bool(ob and ob.mode == "SCULPT" and any(it.type == "MULTIRES" for it in ob.modifiers))


def _has_filter_for_lens(graph: Any) -> bool:
    camera, own = _camera(graph), graph.scene_eval.meshlet
    traces = own.use_shadows or own.use_ambient_occlusion
    has_lines = own.show_silhouettes or own.show_creases
    return bool(camera and camera.dof.use_dof and (has_lines or not traces))


def _composites_passes(graph: Any) -> bool:
    """Blender lets no engine but EEVEE hand passes to the viewport."""
    tree = graph.scene.compositing_node_group
    reads = tree and any(
        socket.is_linked and socket.name not in ("Image", "Alpha")
        for node in tree.nodes
        if node.type == "R_LAYERS"
        for socket in node.outputs
    )
    return bool(reads) and any(
        area.spaces[0].shading.use_compositor != "DISABLED"
        for window in bpy.context.window_manager.windows
        for area in window.screen.areas
        if area.type == "VIEW_3D"
    )


def _simplifies(graph: Any) -> bool:
    scene = graph.scene_eval
    limit = _cycles(scene, "texture_limit_render", "OFF") != "OFF"
    culls = _cycles(scene, "use_camera_cull") or _cycles(scene, "use_distance_cull")
    return bool(scene.render.use_simplify and (limit or culls))


def _tints_metal(view: Any) -> bool:
    if "Edge Tint" in view:
        return bool(view.node.fresnel_type == "F82" and view.is_set("Edge Tint", 1.0))
    return bool(view.is_set("Metallic") and view.is_set("Specular Tint", 1.0))


_COUNTED_BOUNCES = "Diffuse Depth", "Glossy Depth", "Transmission Depth", "Transparent Depth"
_UNWRITTEN_PASSES = "use_pass_volume_indirect", "denoising_store_passes", "pass_debug_sample_count"

DIFFERENCES = (
    # Shaders
    Difference("A metal's edge tint", "is ignored", "BSDF_PRINCIPLED BSDF_METALLIC", _tints_metal),
    Difference("A Beckmann or Ashikhmin-Shirley distribution", "is drawn as GGX",
               "BSDF_GLOSSY BSDF_METALLIC BSDF_GLASS BSDF_REFRACTION",
               lambda view: "GGX" not in view.node.distribution and view.is_set("Roughness")),
    Difference("Ashikhmin sheen", "is drawn as Microfiber", "BSDF_SHEEN",
               lambda view: view.node.distribution != "MICROFIBER"),
    Difference("The Toon BSDF", "is drawn as diffuse", "BSDF_TOON"),
    Difference("The Ray Portal BSDF", "is drawn as diffuse", "BSDF_RAY_PORTAL"),
    Difference("The Specular BSDF", "is drawn as grey diffuse", "EEVEE_SPECULAR"),
    Difference("Shader to RGB", "gives the unlit colour", "SHADERTORGB"),
    Difference("A phase function other than Henyey-Greenstein", "is drawn as that",
               "VOLUME_SCATTER VOLUME_COEFFICIENTS",
               lambda view: view.node.phase != "HENYEY_GREENSTEIN"),
    # Other nodes
    Difference("More than one Bevel radius", "counts as the greatest, or 0.05 if linked", "BEVEL",
               lambda view: not view["Radius"].is_constant or len(view.reader.bevel_radii) > 1),
    Difference("The Radial Tiling node", "passes its vector on, and else gives 0.5",
               "ShaderNodeRadialTiling"),
    Difference("The Raycast node", "gives no hits", "MATERIAL_RAYCAST"),
    Difference("The Hosek / Wilkie sky", "is drawn as Preetham's, at about its own brightness",
               "TEX_SKY", lambda view: view.node.sky_type == "HOSEK_WILKIE"),
    Difference("An attribute of the view layer", "gives 0", "ATTRIBUTE",
               lambda view: view.node.attribute_type == "VIEW_LAYER"),
    Difference("An attribute named N, uv or generated", "is read only if the mesh has one",
               "ATTRIBUTE", lambda view: view.node.attribute_name in ("N", "uv", "generated")),
    Difference("A Normal Map on the original base", "follows the displaced surface", "NORMAL_MAP",
               lambda view: view.node.base == "ORIGINAL"
               and view.reader.displacement_method != "BUMP"),
    Difference("Ambient Occlusion's Inside, Only Local or Normal", "is ignored",
               "AMBIENT_OCCLUSION",
               lambda view: view.node.inside or view.node.only_local or view.is_linked("Normal")),
    Difference("More than one Ambient Occlusion distance", "counts as the longest, or 1 if linked",
               "AMBIENT_OCCLUSION",
               lambda view: view.is_linked("Distance") or len(view.reader.occlusion_distances) > 1),
    Difference("Light Path's Singular, Volume Scatter and depth of one kind", "give 0",
               "LIGHT_PATH",
               lambda view: view.wanted
               in ("Is Singular Ray", "Is Volume Scatter Ray", "Portal Depth", *_COUNTED_BOUNCES)),
    Difference("Light Path in a world", "takes all but camera rays as diffuse", "LIGHT_PATH",
               lambda view: view.reader.is_world and view.wanted != "Is Camera Ray"),
    Difference("A world's Window or Camera coordinates", "light it as from a fixed camera",
               "TEX_COORD",
               lambda view: view.reader.is_world and view.wanted in ("Window", "Camera")),
    # Objects and lamps
    Difference("Shadow Catcher", "is an ordinary object in the viewport", "VIEWPORT_OBJECT",
               lambda ob: ob.is_shadow_catcher),
    Difference("The shadow terminator's Shading Offset", "is ignored", "OBJECT",
               lambda ob: ob.shadow_terminator_shading_offset),
    Difference("Adaptive Subdivision", "uses the modifier's fixed levels", "OBJECT",
               lambda ob: any(it.type == "SUBSURF" and it.show_render
                              and it.use_adaptive_subdivision for it in ob.modifiers)),
    Difference("Shadow Caustics", "are ignored", "LAMP",
               lambda ob: _cycles(ob.data, "is_caustics_light")),
    # The scene
    Difference("Rolling Shutter", "is ignored", "RENDER",
               lambda graph: graph.scene_eval.render.use_motion_blur
               and _cycles(graph.scene_eval, "rolling_shutter_type", "NONE") != "NONE"),
    Difference("A custom camera", "shows in perspective, and cannot render", "VIEWPORT",
               lambda graph: _camera(graph) and _camera(graph).type == "CUSTOM"),
    Difference("Multires in Sculpt Mode", "shows its strokes only once the mode is left",
               "VIEWPORT", _sculpts_multires),
    Difference("Transparent Glass", "stays opaque on the film", "RENDER VIEWPORT",
               lambda graph: graph.scene_eval.render.film_transparent
               and _cycles(graph.scene_eval, "film_transparent_glass")),
    Difference("Fast GI Approximation", "is ignored", "RENDER VIEWPORT",
               lambda graph: _cycles(graph.scene_eval, "use_fast_gi")),
    Difference("Simplify's culling and texture limit", "are ignored", "RENDER", _simplifies),
    Difference("A world that casts no shadows", "casts them", "RENDER VIEWPORT",
               lambda graph: not _cycles(graph.scene_eval.world, "use_shadows", True)),
    Difference("A world's AOV Output", "is not written", "OUTPUT_AOV",
               lambda view: view.reader.is_world),
    Difference("Light groups", "are not written", "RENDER",
               lambda graph: graph.view_layer_eval.lightgroups),
    Difference("Volume Indirect, Denoising Data and Sample Count", "are not written", "RENDER",
               lambda graph: any(_cycles(graph.view_layer_eval, it) for it in _UNWRITTEN_PASSES)),
    Difference("Depth of field with lines or without rays", "is a round blur of Combined alone",
               "RENDER", _has_filter_for_lens),
    Difference("A pass in the viewport's compositor", "is empty, as under Cycles", "VIEWPORT",
               _composites_passes),
)  # fmt: skip
