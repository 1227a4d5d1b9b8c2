"""Makes a model that has no materials readable."""

import bpy
import numpy as np

from ..addon.export.meshes.islands import random_per_island

_MOST_CORNERS = 6_000_000  # of a mesh that is searched for parts; a larger one is likely a scan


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


def dress(scene: bpy.types.Scene, is_unlit: bool) -> None:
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
        if not scene.meshlet.is_property_set("show_silhouettes"):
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
