"""Each node, wired to emission, against Cycles."""

from functools import partial

import bpy
import node_cases
import numpy as np
import pytest
import support
from node_trees import Sheet, glowing, material, node


def _materials(*families):
    return [material(glowing(shown), name) for family in families for name, shown in family()]


def test_nodes_match_cycles():
    families = node_cases.math, node_cases.vectors, node_cases.colors, node_cases.structure
    assert Sheet(_materials(*families, node_cases.procedural)).differences() == {}


def test_groups_work_under_an_output_that_is_for_cycles_only():
    # Cycles skips a group socket's conversion, which only the flattened tree reproduces.
    materials = [it for it in _materials(node_cases.structure) if "socket" not in it.name]
    for each in materials:
        each.node_tree.nodes["Material Output"].target = "CYCLES"
    assert Sheet(materials).differences() == {}


def test_image_nodes_match_cycles():
    assert Sheet(_materials(node_cases.images), pixels=12).differences(tolerance=0.02) == {}


def _dome(scale):
    def make(shown, size, location):
        made = support.add_primitive(
            "grid", shown, True, x_subdivisions=6, y_subdivisions=6, size=size
        )
        mesh = made.data
        for vertex in mesh.vertices:
            vertex.co.z = -0.7 * vertex.co.xy.length_squared
        uvs = np.array([each.vector for each in mesh.uv_layers[0].uv])
        mesh.uv_layers.new(name="Second").uv.foreach_set(
            "vector", (uvs @ [[0, 1], [0.5, 0]]).ravel()
        )
        rng = np.random.default_rng(1)
        count = len(mesh.vertices)
        paint = mesh.color_attributes.new("Paint", "FLOAT_COLOR", "POINT")
        paint.data.foreach_set("color", rng.random(4 * count))
        mesh.color_attributes.render_color_index = 0
        mesh.attributes.new("weight", "FLOAT", "POINT").data.foreach_set("value", rng.random(count))
        made.location, made.rotation_euler, made.scale = location, (0.3, 0.2, 0.1), scale
        made.color, made.pass_index, made["tint"] = (0.2, 0.4, 0.6, 0.8), 3, (0.9, 0.5, 0.1)
        shown.pass_index = 2
        return made

    return make


@pytest.mark.parametrize("scale", [(0.9, 0.8, 1.1), (-0.9, 0.8, -1.1), (0.9, 0.8, -1.1)], ids=str)
def test_surface_nodes_match_cycles(scale):
    sheet = Sheet(_materials(node_cases.on_a_curved_surface), pixels=12, make=_dome(scale))
    assert sheet.differences(tolerance=0.02) == {}


def test_a_normal_map_on_a_second_uv_map_is_near_cycles():
    """Its tangents are each triangle's own, where Cycles smooths them."""
    mapped = node("NormalMap", 1, (0.7, 0.3, 0.9), uv_map="Second")
    sheet = Sheet([material(glowing(mapped))], pixels=32, make=_dome((-0.9, 0.8, 1.1)))
    assert sheet.differences(tolerance=0.05) == {}


def test_a_normal_map_on_a_uv_map_that_is_missing_does_nothing():
    mapped = node("NormalMap", 1, (0.7, 0.3, 0.9), uv_map="Renamed")
    assert Sheet([material(glowing(mapped))], 32, _dome((1, 1, 1))).differences(0.02) == {}


def test_parametric_coordinates_match_cycles():
    parametric = node("NewGeometry")["Parametric"]
    assert Sheet([material(glowing(parametric))], 32, _dome((1, 1, 1))).differences() == {}


def test_instancer_attributes_match_cycles():
    tint = node("Attribute", attribute_type="INSTANCER", attribute_name="tint")
    sheet = Sheet([material(node("Emission", tint))], pixels=32)
    points = support.add_mesh(
        "Points", [(x, y, 0) for x in (-0.25, 0.25) for y in (-0.25, 0.25)], []
    )
    colors = points.data.attributes.new("tint", "FLOAT_COLOR", "POINT")
    colors.data.foreach_set("color", np.random.default_rng(0).random(16))
    tree = bpy.data.node_groups.new("Scatter", "GeometryNodeTree")
    for side in "INPUT", "OUTPUT":
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    given, result = tree.nodes.new("NodeGroupInput"), tree.nodes.new("NodeGroupOutput")
    source, scatter = (
        tree.nodes.new(f"GeometryNode{it}") for it in ("ObjectInfo", "InstanceOnPoints")
    )
    source.inputs["Object"].default_value = sheet.objects[0]
    scatter.inputs["Scale"].default_value = (0.5, 0.5, 0.5)
    tree.links.new(given.outputs[0], scatter.inputs["Points"])
    tree.links.new(source.outputs["Geometry"], scatter.inputs["Instance"])
    tree.links.new(scatter.outputs[0], result.inputs[0])
    points.modifiers.new("Scatter", "NODES").node_group = tree
    sheet.objects[0].hide_render = True
    assert sheet.differences() == {}
    assert len(np.unique(support.render()[..., 0])) == 4


@pytest.mark.parametrize("kind", ["FACES", "HAIR"])
def test_coordinates_from_the_instancer_match_cycles(kind):
    place = node("TexCoord", from_instancer=True)["Generated"]
    place = node("VectorMath", place, node("UVMap", from_instancer=True))
    sheet = Sheet([material(glowing(place))], pixels=32)
    tile = sheet.objects[0]
    ground = support.add_primitive("grid", x_subdivisions=3, y_subdivisions=3, size=1)
    ground.show_instancer_for_render = False
    if kind == "FACES":
        tile.parent, ground.instance_type, ground.use_instance_faces_scale = ground, kind, True
    else:
        tile.location.x, tile.rotation_euler.y = 9, 1
        ground.modifiers.new("", "PARTICLE_SYSTEM")
        grass = ground.particle_systems[0].settings
        grass.type, grass.render_type, grass.instance_object = kind, "OBJECT", tile
        grass.count, grass.use_rotation_instance, grass.particle_size = 9, True, 0.08
    assert sheet.differences() == {}
    assert len(np.unique(support.render()[..., 0].round(3))) >= 3


def test_a_bevel_rounds_only_its_own_mesh_as_in_cycles():
    scene = support.reset(40, 40)
    scene.cycles.filter_width = 1.5
    cube = support.add_primitive("cube", material(glowing(node("Bevel", 0.5, samples=8))))
    cube.scale, cube.rotation_euler.z = (-1, 1.2, 0.8), 0.3
    support.add_plane(support.emissive((2, 2, 2)), 9)
    support.add_camera((2.5, -3.5, 3))
    ours, theirs = support.render(samples=16), support.render("CYCLES", 64)
    cube.active_material.node_tree.nodes["Bevel"].inputs["Radius"].default_value = 0
    assert np.abs(ours - theirs).mean() < 0.3 * np.abs(support.render() - theirs).mean()


def test_window_coordinates_span_the_whole_frame_in_a_border_render(scene):
    Sheet([material(node("Emission", node("TexCoord")["Window"]))], pixels=32)
    scene.render.use_border = True
    scene.render.border_min_x, scene.render.border_max_y = 0.5, 0.75
    assert support.agreement(support.render(), support.render("CYCLES")) == 1


@pytest.mark.parametrize("output", ["Normal", "True Normal", "Position", "Incoming"])
def test_a_vector_wired_straight_to_emission_matches_cycles(scene, output):
    support.add_primitive("uv_sphere", support.showing("ShaderNodeNewGeometry", output), True)
    support.add_camera((1, -2, 4))  # from above, edges would run through pixel centres
    assert support.agreement(support.render(), support.render("CYCLES")) > 0.995


def test_camera_coordinates_give_a_bump():
    waves = node("TexNoise", node("TexCoord")["Camera"], Scale=2, Detail=0)
    bumpy = material(glowing(node("Bump", Distance=0.3, Height=waves)))
    assert Sheet([bumpy], pixels=32).differences(tolerance=0.02) == {}


def test_grey_follows_the_working_space():
    choose = partial(bpy.ops.wm.set_working_color_space, convert_colors=False)
    choose(working_space="ACEScg")
    try:
        grey = material(glowing(node("RGBToBW", node("TexCoord")["UV"])))
        assert Sheet([grey]).differences() == {}
    finally:
        choose(working_space="Linear Rec.709")
