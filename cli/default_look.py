"""Makes a model that has no materials readable."""

import bpy
import numpy as np
from mathutils import Vector

from ..addon.export.meshes.islands import random_per_island

_MOST_CORNERS = 6_000_000  # of a mesh that is searched for parts; a larger one is likely a scan
_LEAST_PIXELS = 8  # across a part; lines would black out a smaller one


def _material(name: str) -> tuple[bpy.types.Material, bpy.types.NodeSocket]:
    """A new one, and its base colour."""
    material = bpy.data.materials.new(name)
    surface = next(node for node in material.node_tree.nodes if node.type == "BSDF_PRINCIPLED")
    return material, surface.inputs["Base Color"]


def _show_vertex_colors(meshes: list[bpy.types.Mesh]) -> None:
    materials = {}
    for mesh in meshes:
        name = mesh.color_attributes[0].name
        if name not in materials:
            materials[name], base_color = _material(name)
            tree = materials[name].node_tree
            colors = tree.nodes.new("ShaderNodeVertexColor")
            colors.layer_name = name
            tree.links.new(colors.outputs["Color"], base_color)
        mesh.materials.append(materials[name])


def _is_an_assembly(mesh: bpy.types.Mesh) -> bool:
    """Whether it has loose parts, as an STL file may. Faces that are all unwelded do not count."""
    if not 0 < 2 * len(mesh.vertices) <= len(mesh.loops) <= _MOST_CORNERS:
        return False
    return bool(np.ptp(random_per_island(mesh).values))


def _tint_parts(meshes: list[bpy.types.Mesh], node_type: str, output: str) -> None:
    """That node's output gives the hue."""
    material, base_color = _material("Part")
    tree = material.node_tree
    info, color = tree.nodes.new(node_type), tree.nodes.new("ShaderNodeCombineColor")
    color.mode, color.inputs[1].default_value, color.inputs[2].default_value = "HSV", 0.5, 0.8
    tree.links.new(info.outputs[output], color.inputs[0])
    tree.links.new(color.outputs[0], base_color)
    for mesh in meshes:
        mesh.materials.append(material)


def _has_room_for_lines(scene: bpy.types.Scene) -> bool:
    """Whether any mesh that is rendered looks large enough to show between its silhouettes."""
    bpy.context.view_layer.update()
    camera, render = scene.camera, scene.render
    if camera.type != "CAMERA":
        return True
    left_bottom, right_top = (camera.data.view_frame(scene=scene)[i] for i in (2, 0))
    width = render.resolution_x * render.resolution_percentage / 100
    least = _LEAST_PIXELS * (right_top.x - left_bottom.x) / width

    def is_large(made: bpy.types.Object) -> bool:
        low, high = (made.matrix_world @ Vector(made.bound_box[i]) for i in (0, 6))
        distance = ((low + high) / 2 - camera.matrix_world.translation).length
        scale = 1.0 if camera.data.type == "ORTHO" else distance / abs(right_top.z)
        return bool((high - low).length >= least * scale)

    return any(
        is_large(made)
        for made in bpy.data.objects
        if made.type == "MESH" and not made.hide_render and (made.data.polygons or made.modifiers)
    )


def apply_default_look(scene: bpy.types.Scene, is_unlit: bool) -> None:
    """Shows the vertex colours of meshes without materials.

    If nothing has a material and the scene `is_unlit`, tints and lines also tell its parts apart.
    """
    is_bare = is_unlit and not any(material.users for material in bpy.data.materials)
    plain = [mesh for mesh in bpy.data.meshes if not mesh.materials]
    _show_vertex_colors([mesh for mesh in plain if mesh.color_attributes])
    grey = [mesh for mesh in plain if not mesh.materials]
    if is_bare and grey:
        if sum(mesh.users for mesh in bpy.data.meshes) > 1:
            _tint_parts(grey, "ShaderNodeObjectInfo", "Random")
        elif _is_an_assembly(grey[0]):
            _tint_parts(grey, "ShaderNodeNewGeometry", "Random Per Island")
        if not scene.meshlet.is_property_set("show_silhouettes") and _has_room_for_lines(scene):
            scene.meshlet.show_silhouettes = True


def choose_solid_look(scene: bpy.types.Scene) -> None:
    """For an import, which brings no Solid settings: the colours that say most, with outlines."""
    shading = scene.display.shading
    shading.show_object_outline = True
    if any(mesh.color_attributes for mesh in bpy.data.meshes):
        shading.color_type = "VERTEX"
    elif bpy.data.materials:
        shading.color_type = "TEXTURE"
    elif sum(mesh.users for mesh in bpy.data.meshes) > 1:
        shading.color_type = "RANDOM"
