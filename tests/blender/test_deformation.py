"""A mesh that the device poses looks as Blender has it, whatever frames came before."""

import bmesh
import bpy
import numpy as np
import pytest
import support
from export_support import Nodes, live_sync

import meshlet_renderer
from meshlet_renderer.addon.export.camera import render_camera
from meshlet_renderer.native_bridge.geometry.poses.model import Pose
from meshlet_renderer.native_bridge.scene.settings import Settings


def add_sheet(shading="smooth", bends_hexagons=False):
    """Quads, triangles and hexagons with two materials and UV seams. Some quads fold by frame 3."""
    rng = np.random.default_rng(0)
    ob = support.add_primitive(
        "grid", support.showing("ShaderNodeNewGeometry", "Normal"), x_subdivisions=40,
        y_subdivisions=40, size=3,
    )  # fmt: skip
    mesh, edited = ob.data, bmesh.new()
    mesh.materials.append(support.showing("ShaderNodeTexCoord", "UV"))
    edited.from_mesh(mesh)
    faces = list(edited.faces)
    bmesh.ops.triangulate(edited, faces=faces[5:200:7])
    for first in range(1402, 1590, 10):
        bmesh.ops.dissolve_faces(edited, faces=faces[first : first + 2])
    edited.to_mesh(mesh)
    mesh.uv_layers[0].uv.foreach_set("vector", rng.random(2 * len(mesh.loops)).round(1))
    mesh.polygons.foreach_set("material_index", rng.integers(2, size=len(mesh.polygons)))
    if shading != "flat":
        mesh.shade_smooth()
    if shading == "creased":
        mesh.polygons.foreach_set("use_smooth", rng.random(len(mesh.polygons)) < 0.9)
        mesh.edges.foreach_set("use_edge_sharp", rng.random(len(mesh.edges)) < 0.3)
    if shading == "custom":
        mesh.normals_split_custom_set_from_vertices(
            rng.normal((0, 0, 3), 1, (len(mesh.vertices), 3))
        )
    if shading == "normal map":
        mesh.materials[0] = support.showing("ShaderNodeNormalMap", "Normal")
        mesh.materials[0].node_tree.nodes["Normal Map"].inputs["Color"].default_value[0] = 0.9
    ob.shape_key_add()
    key, points = ob.shape_key_add(), np.array([vertex.co for vertex in mesh.vertices])
    steps = rng.normal(0, 0.02, points.shape) + np.sin(3 * points[:, :1]) * (0, 0, 0.3)
    key.data.foreach_set("co", (points + steps * ((points[:, 1:2] < 1) | bends_hexagons)).ravel())
    for frame, key.value in (0, 0.0), (3, 1.0):
        key.keyframe_insert("value", frame=frame)
    support.add_camera((1, -2, 4))
    return ob


def baked(ob):
    """Swaps the object for one whose mesh is this pose, which Blender splits and smooths."""
    mesh = bpy.data.meshes.new_from_object(ob.evaluated_get(bpy.context.evaluated_depsgraph_get()))
    bpy.data.objects.remove(ob)
    support.add_object("Baked", mesh)


@pytest.mark.parametrize("shading", ["smooth", "flat", "creased", "custom", "normal map"])
def test_a_later_pose_builds_nothing_and_looks_as_if_baked(shading, scene):
    scene.render.use_persistent_data = True
    ob = add_sheet(shading)
    for frame in (1, 3):
        scene.frame_set(frame)
        posed = support.render()
    assert meshlet_renderer.last_stats()["meshes_built"] == 0
    baked(ob)
    assert support.agreement(posed, support.render(), 0.012) > 0.998


def test_polygons_are_split_as_blender_splits_them_in_each_pose(scene):
    scene.render.use_persistent_data = True
    ob = add_sheet("flat", bends_hexagons=True)
    for frame in (1, 3):
        scene.frame_set(frame)
        posed = support.render()
    baked(ob)
    assert support.agreement(posed, support.render(), 0.012) > 0.998


def test_a_pose_with_levels_looks_as_if_baked(scene):
    scene.meshlet.lod_error, ob = 1e-4, add_sheet("creased")
    scene.frame_set(3)
    posed = support.render()
    baked(ob)
    assert support.agreement(posed, support.render(), 0.012) > 0.998


def test_a_frame_is_the_same_alone_and_in_a_range_even_where_depths_tie(scene):
    ob = add_sheet("creased")
    ob.modifiers.new("Finer", "SUBSURF").render_levels = 1
    twice = ob.modifiers.new("Twice", "ARRAY")
    twice.use_relative_offset, twice.offset_u = False, 0.5

    def frames(persistent):
        scene.render.use_persistent_data, built = persistent, []
        for frame in (1, 2, 3):
            scene.frame_set(frame)
            yield support.render()
            built.append(meshlet_renderer.last_stats()["meshes_built"])
        assert built == [1, not persistent, not persistent]

    np.testing.assert_array_equal(list(frames(True)), list(frames(False)))


def test_a_rigged_mesh_with_traced_light_is_the_same_alone_and_in_a_range(scene):
    bpy.ops.object.armature_add()
    armature = bpy.context.object
    bone = armature.pose.bones[0]
    for frame, bone.location.x in (0, 0.0), (3, 1.0):
        bone.keyframe_insert("location", frame=frame)
    head = support.add_primitive("monkey", support.principled(), smooth=True)
    upper = [vertex.index for vertex in head.data.vertices if vertex.co.y < -0.4]
    head.vertex_groups.new(name=bone.name).add(upper, 1.0, "REPLACE")
    head.modifiers.new("Rig", "ARMATURE").object = armature
    head.modifiers.new("Finer", "SUBSURF").render_levels = 1
    support.add_plane(size=8, location=(0, 0, -1))
    support.add_light("POINT", (2, -2, 3), energy=300)
    support.add_camera((2, -4, 2))
    scene.meshlet.bounces = 1

    scene.render.use_persistent_data = True
    for frame in (1, 3):
        scene.frame_set(frame)
        in_range = support.render()
    assert meshlet_renderer.last_stats()["meshes_built"] == 0
    scene.render.use_persistent_data = False
    np.testing.assert_array_equal(in_range, support.render())
    baked(head)
    assert support.agreement(in_range, support.render(), 0.02) > 0.99


def test_an_edit_of_the_rest_pose_between_renders_cuts_it_anew(scene):
    scene.render.use_persistent_data = True
    ob = support.add_primitive("grid", x_subdivisions=40, y_subdivisions=40)
    ob.modifiers.new("Wave", "WAVE")
    support.add_camera()
    support.render()
    ob.data.vertices[1].co.x += 1
    support.render()
    assert meshlet_renderer.last_stats()["meshes_built"] == 1


@pytest.mark.parametrize("by", ["edit", "modifier"])
def test_faces_may_change_between_poses_though_their_counts_stay(by, scene):
    scene.render.use_persistent_data = True
    facing = support.showing("ShaderNodeNewGeometry", "Backfacing")
    ob = support.add_primitive("grid", facing, x_subdivisions=40, y_subdivisions=40)
    ob.modifiers.new("Wave", "WAVE")
    support.add_camera()
    if by == "modifier":
        nodes = Nodes(ob)
        nodes.output(nodes.FlipFaces(Mesh=nodes.input))
    before = support.render()[..., 0].mean()
    if by == "edit":
        ob.data.flip_normals()
    else:
        ob.modifiers.remove(ob.modifiers["Nodes"])
    scene.frame_set(2)
    assert abs(support.render()[..., 0].mean() - before) > 0.2


def test_a_pose_with_nan_loses_only_those_triangles(scene):
    scene.render.use_persistent_data = True
    ob = add_sheet()
    scene.frame_set(2)
    before = support.render()
    ob.data.shape_keys.key_blocks[1].data[800].co.x = np.nan
    assert 0.95 < support.agreement(before, support.render()) < 1


@pytest.mark.parametrize("how", ["playback", "edit mode"])
def test_a_viewport_shows_each_pose_at_once_with_the_same_meshlets(how, scene, renderer):
    ob = add_sheet()
    if how == "edit mode":
        ob.active_shape_key_index = 1
        bpy.ops.object.mode_set(mode="EDIT")

    def step(number):
        if how == "playback":
            scene.frame_set(number)
        else:
            for vertex in list(bmesh.from_edit_mesh(ob.data).verts)[300:500]:
                vertex.co.z += 0.1
            bmesh.update_edit_mesh(ob.data)
        return current(wait=False)

    with live_sync() as (sync, current):
        current()
        first = step(2)
        sync.take_stats()
        second = step(3)
        assert (sync.pending, sync.take_stats()[0]) == (0, 0)
    assert isinstance(second.geometries[0], Pose)
    assert second.geometries[0].rig is first.geometries[0].rig
    camera = render_camera(scene.camera, scene.render)
    posed = renderer.render(second, camera, Settings()).color
    bpy.ops.object.mode_set(mode="OBJECT")
    baked(ob)
    assert support.agreement(posed, support.render(), 0.012) > 0.998
