"""Edits, defaults and fallbacks."""

import bpy
import numpy as np
import pytest
import support
from node_cases import COLORS, SHARE, UV
from node_trees import Sheet, group, material, node, plug

import meshlet_renderer
from meshlet_renderer.addon.export.materials import MaterialExporter


def test_an_edit_shows_at_once_and_rebuilds_no_geometry(scene):
    scene.render.use_persistent_data = True
    tree = group(lambda tint: node("Invert", 0, tint), "Color")
    shown = material(node("Emission", node("Group", (1, 0, 0), node_tree=tree)))
    nodes = shown.node_tree.nodes
    Sheet([shown])

    def shows(color, meshes_built=0):
        assert support.render()[4, 4, :3] == pytest.approx(color, abs=0.005)
        assert meshlet_renderer.last_stats()["meshes_built"] == meshes_built

    shows((1, 0, 0), meshes_built=1)
    nodes["Emission"].inputs["Strength"].default_value = 0.5
    shows((0.5, 0, 0))
    tree.nodes["Invert Color"].inputs[0].default_value = 1
    shows((0, 0.5, 0.5))
    plug(shown.node_tree, node("NewGeometry")["Normal"], nodes["Emission"].inputs["Color"])
    shows((0, 0, 0.5))
    clear = node("MixShader", 0.25, node("BsdfTransparent"), node("Emission"))
    plug(shown.node_tree, clear, nodes["Material Output"].inputs["Surface"])
    shows((0.25, 0.25, 0.25))


def test_coordinates_follow_the_object_that_they_name(scene):
    scene.render.use_persistent_data = True
    anchor = support.add_object("Anchor", location=(-1, -1, -1))
    Sheet([material(node("Emission", node("TexCoord", object=anchor)["Object"]))], pixels=9)
    assert support.render()[4, 4, :3] == pytest.approx((1, 1, 1), abs=0.005)
    anchor.location.x = -2
    assert support.render()[4, 4, :3] == pytest.approx((2, 1, 1), abs=0.005)


def test_an_edit_that_changes_nothing_keeps_the_material():
    exporter, shown = MaterialExporter(), material(node("Emission", UV))
    compiled = exporter.material(shown)
    shown.node_tree.nodes["Emission"].location.x += 100
    exporter.invalidate(shown)
    assert exporter.material(shown) is compiled


def test_constant_materials_need_no_program():
    rough = node("BsdfGlossy", node("Gamma", (0.5, 0.2, 0.1), 2), node("Math", 0.1, 0.2))
    for shader in (node("BsdfPrincipled"), node("MixShader", 0.3, node("BsdfDiffuse"), rough)):
        assert len(MaterialExporter().material(material(shader)).program.code) == 0


def test_shaders_match_cycles_under_a_sun():
    tint, tilt = COLORS[0], node("NormalMap", 1, (0.7, 0.4, 0.9))
    diffuse, glossy = node("BsdfDiffuse", tint), node("BsdfGlossy", COLORS[1], 0.6)
    inputs = {
        "Base_Color": tint,
        "Metallic": SHARE,
        "Roughness": node("Math", SHARE, 0.4),
        "IOR": node("Math", SHARE, 1.2),
        "Specular_IOR_Level": SHARE,
        "Specular_Tint": tint,
        "Normal": tilt,
        "Coat_Weight": SHARE,
        "Sheen_Weight": SHARE,
        "Emission_Strength": SHARE,
    }
    shaders = {name: node("BsdfPrincipled", **{name: it}) for name, it in inputs.items()}
    shaders |= {
        "Diffuse": diffuse,
        "Glossy": glossy,
        "Metallic BSDF": node("BsdfMetallic", tint, Roughness=0.6),
        "Mix": node("MixShader", SHARE, diffuse, glossy),
        "Add": node("AddShader", diffuse, node("Emission", tint)),
        "half a Mix": node("MixShader", SHARE, diffuse),
        "a colour": tint,
        "nothing": None,
    }
    materials = [material(shader, name) for name, shader in shaders.items()]
    materials.append(material(diffuse, "displaced", node("Displacement", SHARE, Scale=0.4)))
    sheet = Sheet([*materials, material(None, "empty slot")])
    sheet.objects[-1].data.materials[0] = None
    support.add_light("SUN", (2, 1, 4), energy=2)
    assert sheet.differences(tolerance=0.03, cycles_samples=32) == {}


def test_an_unsupported_node_is_named_with_its_material(capfd):
    shader = node("Emission", node("RadialTiling", node("TexCoord"))["Segment ID"])
    Sheet([material(shader, "Grime")])
    assert support.render()[4, 4, :3] == pytest.approx((0.5, 0.5, 0.5), abs=0.005)
    log = "".join(capfd.readouterr())
    assert "Radial Tiling" in log and "Grime" in log


def test_an_unsupported_node_that_is_not_used_goes_unmentioned():
    shown = material(node("MixShader", 0, node("Emission"), node("BsdfHair")))
    assert MaterialExporter().material(shown).problems == ()


def test_a_chain_of_600_nodes_renders():
    shown = material(node("Emission", SHARE))
    tree, socket = shown.node_tree, shown.node_tree.nodes["Separate XYZ"].outputs["Y"]
    steps = [tree.nodes.new("ShaderNodeMath") for _ in range(600)]
    for step in steps:
        step.inputs[1].default_value = 0.001
        tree.links.new(socket, step.inputs[0])
        socket = step.outputs[0]
    tree.links.new(socket, tree.nodes["Emission"].inputs["Color"])
    Sheet([shown])
    assert support.render()[:, 0, 0] == pytest.approx((np.arange(8) + 0.5) / 8 + 0.6, abs=0.005)


def test_past_the_limit_the_viewport_colour_stands_in(monkeypatch):
    monkeypatch.setattr("meshlet_renderer.native_bridge.materials.assembler.MAX_INSTRUCTIONS", 2)
    shown = material(node("Emission", node("TexChecker")))
    shown.diffuse_color = (0.25, 0.5, 0.75, 1)
    compiled = MaterialExporter().material(shown)
    assert "more than 2 instructions" in compiled.problems[0]
    assert compiled.program.record["closure"]["base"].tolist() == [[0.25, 0.5, 0.75]]


def test_a_loop_of_links_compiles():
    shown = material(node("Emission", node("Invert", 1, node("Gamma"))))
    nodes = shown.node_tree.nodes
    shown.node_tree.links.new(nodes["Invert Color"].outputs[0], nodes["Gamma"].inputs[0])
    bpy.context.view_layer.update()
    assert MaterialExporter().material(shown).coverage == "OPAQUE"


def test_the_output_for_cycles_wins():
    shown = material(node("Emission", (1, 0, 0)))
    tree = shown.node_tree
    tree.nodes["Material Output"].target = "EEVEE"
    other = tree.nodes.new("ShaderNodeOutputMaterial")
    other.target = "CYCLES"
    plug(tree, node("Emission", (0, 1, 0)), other.inputs["Surface"])
    Sheet([shown])
    assert support.render()[4, 4, :3] == pytest.approx((0, 1, 0))


def test_a_repeat_zone_matches_cycles():
    shown = material(node("Emission", UV))
    nodes, links = shown.node_tree.nodes, shown.node_tree.links
    start, end = nodes.new("GeometryNodeRepeatInput"), nodes.new("GeometryNodeRepeatOutput")
    start.pair_with_output(end)
    end.repeat_items.clear()
    end.repeat_items.new("RGBA", "Color")
    start.inputs["Iterations"].default_value = 3
    step = nodes.new("ShaderNodeGamma")
    step.inputs["Gamma"].default_value = 1.3
    links.new(nodes["Texture Coordinate"].outputs["UV"], start.inputs["Color"])
    links.new(start.outputs["Color"], step.inputs["Color"])
    links.new(step.outputs[0], end.inputs["Color"])
    links.new(end.outputs["Color"], nodes["Emission"].inputs["Color"])
    assert Sheet([shown]).differences() == {}
