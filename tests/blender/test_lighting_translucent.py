"""Surfaces that are lit from behind, against Cycles with no bounces."""

import bpy
import numpy as np
import pytest
import support
from node_trees import material, node
from test_lighting_cycles import LAMPS, error_against_cycles, matte, set_sky

from meshlet_renderer.native_bridge.passes.post import open_image_denoise

GREEN, YELLOW = (0.1, 0.4, 0.05), (0.5, 0.6, 0.1)
BEHIND = node("BsdfTranslucent", YELLOW)
TILTED = node("CombineXYZ", 0.3, -1.0, 0.2)
LEAVES = {
    "alone": BEHIND,
    "added": node("AddShader", node("BsdfPrincipled", GREEN), BEHIND),
    "mixed": node("MixShader", 0.4, node("BsdfDiffuse", GREEN), BEHIND),
    "own normal": node(
        "AddShader", node("BsdfDiffuse", GREEN), node("BsdfTranslucent", YELLOW, TILTED)
    ),
    "thin wall": node(
        "BsdfPrincipled", YELLOW, Thin_Wall=True, Subsurface_Weight=0.8, Subsurface_Anisotropy=0.4
    ),
}


def add_leaf(surface):
    """It stands upright, and faces the camera."""
    support.add_camera((0.5, -4, 0.5))
    return support.add_plane(material(surface), rotation_euler=(np.pi / 2, 0, 0))


@pytest.mark.parametrize("name", LEAVES)
def test_a_leaf_between_two_suns(name):
    add_leaf(LEAVES[name])
    support.add_light("SUN", (1, -2, 1), energy=2, color=(1, 0.2, 1))
    support.add_light("SUN", (-2, 2, 1), energy=3, color=(0.2, 1, 1))
    assert error_against_cycles(256) < 0.002


@pytest.mark.parametrize("name", ["sun", "point", "spot", "rectangle"])
def test_a_shadow_shows_through_a_leaf(name):
    kind, settings = LAMPS[name]
    add_leaf(LEAVES["mixed"])
    support.add_primitive("cube", matte(), size=0.4, location=(0.2, 0.4, 0.1))
    support.add_light(kind, (-0.5, 2, 0.8), **settings)
    assert error_against_cycles() < (0.015 if name == "rectangle" else 0.002)


def test_a_lamp_glows_through_its_shade():
    shade = material(LEAVES["added"])
    support.add_primitive("cylinder", shade, True, end_fill_type="NOTHING")
    support.add_light("POINT", (0.2, 0, 0), energy=40)
    support.add_light("SUN", (3, 2, 2), energy=2)
    support.add_camera((0, -5, 3))
    assert error_against_cycles(16) < 0.003


@pytest.mark.parametrize("tilt", [0.3, 1.5, 2.4])
def test_the_world_lights_a_leaf_from_behind(tilt):
    add_leaf(LEAVES["added"]).rotation_euler.x = tilt
    set_sky()
    assert error_against_cycles(128) < 0.003


@pytest.mark.parametrize("tilt", [0.3, 1.5, 2.4])
def test_the_floor_hides_the_world_from_the_back_of_a_leaf(tilt):
    add_leaf(LEAVES["added"]).rotation_euler.x = tilt
    support.add_plane(matte(), 30, location=(0, 0, -1.5))
    support.set_world((0.6, 0.6, 0.6))
    assert error_against_cycles(256) < 0.01


def test_a_crown_of_cut_out_leaves(scene, monkeypatch):
    random = np.random.default_rng(1)
    outline = node("TexChecker", node("TexCoord")["UV"], Scale=2.0)[1]
    leaf = material(node("MixShader", outline, node("BsdfTransparent"), LEAVES["added"]))
    for place, turn in zip(random.normal(0, 0.5, (60, 3)), random.random((60, 3)), strict=True):
        support.add_plane(leaf, 0.7, location=place, rotation_euler=6 * turn)
    support.add_plane(matte(), 30, location=(0, 0, -2))
    support.add_camera((0, -5, 0.5))
    support.add_light("SUN", (1, 3, 2), energy=3)
    support.set_world((0.4, 0.5, 0.7))
    with monkeypatch.context() as patch:  # the library takes one sample's jagged edges for noise
        patch.setattr(open_image_denoise, "is_available", lambda: False)
        assert error_against_cycles(128) < 0.01
    scene.meshlet.samples, scene.cycles.filter_width = 8, scene.render.filter_size
    assert error_against_cycles(128) < 0.01


@pytest.mark.parametrize("name", ["added", "thin wall"])
def test_the_diffuse_colour_pass_holds_both_sides(name):
    add_leaf(LEAVES[name])
    bpy.context.view_layer.use_pass_diffuse_color = True
    ours, theirs = (
        support.render_passes(["Diffuse Color"], engine)["Diffuse Color"]
        for engine in ("MESHLET", "CYCLES")
    )
    assert support.agreement(ours, theirs) > 0.98
