"""Cameras that are no pinhole, and what mirrors and glass show, against Cycles."""

import bpy
import numpy as np
import pytest
import support
from test_lighting_cycles import matte, shown
from test_lighting_traced import add_block, allow_bounces

import meshlet_renderer

GLASS = {"base_color": (1, 1, 1, 1), "transmission_weight": 1, "roughness": 0}


@pytest.fixture(autouse=True)
def finished(scene):
    scene.render.resolution_x, scene.render.resolution_y = 48, 32
    scene.meshlet.samples, scene.cycles.filter_width = 8, 1.5
    allow_bounces(4)
    scene.cycles.max_bounces = 12


def error(samples=256):
    return np.abs(shown(support.render()) - shown(support.render("CYCLES", samples))).mean()


def add_chart(height, squares=12):
    chart = support.showing("ShaderNodeTexChecker", "Color")
    chart.node_tree.nodes["Checker Texture"].inputs["Scale"].default_value = squares
    return support.add_plane(chart, 6, "Chart", location=(0, 0, height))


def focus(distance, stop, **settings):
    lens = support.add_camera((0, 0, 1)).data.dof
    lens.use_dof, lens.focus_distance, lens.aperture_fstop = True, distance, stop
    for name, value in settings.items():
        setattr(lens, name, value)


def test_the_statistics_say_how_the_camera_saw():
    add_chart(-5)
    focus(6, 1)
    for bpy.context.scene.camera.data.dof.use_dof, way in (True, "RAYS"), (False, "RASTERIZER"):
        support.render()
        assert meshlet_renderer.last_stats()["first_hits"] == way


@pytest.mark.parametrize("between", ["window", "mirror"])
def test_what_is_in_focus_behind_a_near_surface_is_sharp(between):
    focus(6, 0.5)
    if between == "window":
        add_chart(-5)
        add_block((-1, -1, 0.69), (1, 1, 0.7), support.principled(**GLASS))
    else:
        add_chart(6.4)
        mirror = support.principled(base_color=(1, 1, 1, 1), metallic=1, roughness=0)
        support.add_plane(mirror, location=(0, 0, 0.7))
    assert error() < 0.02


@pytest.mark.parametrize(
    "aperture",
    [{}, {"aperture_blades": 3, "aperture_rotation": 0.4}, {"aperture_ratio": 2}],
    ids=["round", "blades", "ratio"],
)
def test_a_light_out_of_focus_takes_the_shape_of_the_aperture(scene, aperture):
    scene.meshlet.samples, scene.meshlet.use_denoising = 64, False
    support.add_plane(support.emissive((20, 20, 20)), 0.4, location=(0, 0, -5))
    focus(1, 0.15, **aperture)
    ours, theirs = (it[..., 0] for it in (support.render(), support.render("CYCLES", 1024)))
    assert (theirs > 0).mean() > 0.15
    assert np.abs(ours - theirs).sum() < 0.15 * theirs.sum()


PANORAMAS = [it.identifier for it in bpy.types.Camera.bl_rna.properties["panorama_type"].enum_items]


@pytest.mark.parametrize("kind", PANORAMAS)
def test_a_panorama_looks_the_way_that_cycles_does(scene, kind):
    scene.meshlet.samples, scene.cycles.filter_width = 1, 0.01
    room = support.showing("ShaderNodeTexCoord", "Generated")
    support.add_primitive("cube", room, size=6)
    support.add_camera((0.5, -1, 0.3), (1, 2, 0), type="PANO", panorama_type=kind)
    assert support.agreement(support.render(), support.render("CYCLES")) > 0.98


@pytest.mark.parametrize("camera", ["lens", "panorama"])
def test_passes_and_sections_follow_camera_rays_in_tiles_too(scene, emulate, camera):
    scene.meshlet.use_denoising = False
    layer = bpy.context.view_layer
    layer.use_pass_emit = layer.use_pass_normal = layer.use_pass_cryptomatte_object = True
    add_chart(-5)
    block = support.add_primitive("cube", support.emissive((1, 0, 0)), location=(0, 0, -3))
    focus(6, 0.2)
    if camera == "panorama":
        scene.camera.data.type, scene.camera.data.dof.use_dof = "PANO", False
    names = ["Image", "Emission", "Normal", "CryptoObject00"]
    scene.meshlet.section = support.add_primitive("cube", location=(5, 0, -3))
    scene.meshlet.section.scale = 5, 5, 5
    whole = support.render_passes(names)
    emulate(tile_pixels=700)
    tiled = support.render_passes(names)
    assert meshlet_renderer.last_stats()["tiles"] > 1

    scene.meshlet.section.hide_render = True
    block.location.x, block.scale.x = 0.5, 0.5
    theirs = support.render_passes(names, "CYCLES", 128)
    kept = np.s_[:, :20]  # the section takes the right half
    assert not whole["Image"][:, 28:, :3].any()
    for name in names[:3]:
        assert np.allclose(tiled[name], whole[name], atol=1e-3), name
        assert np.abs(whole[name] - theirs[name])[kept].mean() < 0.02, name
    coverages = whole["CryptoObject00"][..., 1], theirs["CryptoObject00"][..., 1]
    assert np.abs(np.subtract(*coverages))[kept].mean() < 0.02


def test_five_panes_are_clear():
    add_chart(-5, 3)
    for pane in range(5):
        add_block((-2, -2, -0.3 * pane - 0.01), (2, 2, -0.3 * pane), support.principled(**GLASS))
    support.add_camera((0, 0, 1))
    assert error() < 0.015


def test_a_mirror_shows_the_world_at_full_detail():
    tree = bpy.context.scene.world.node_tree
    squares = tree.nodes.new("ShaderNodeTexChecker")
    squares.inputs["Scale"].default_value = 400
    tree.links.new(squares.outputs["Color"], tree.nodes["Background"].inputs["Color"])
    support.add_plane(support.principled(base_color=(1, 1, 1, 1), metallic=1, roughness=0))
    support.add_camera((1, 2, 5), lens=1800)
    assert error() < 0.02


@pytest.mark.parametrize("way", ["directly", "through glass"])
def test_the_camera_sees_small_lamps_as_in_cycles(way):
    support.add_plane(matte(), 20, location=(0, 0, -6))
    for x in range(-5, 6):
        lamp = support.add_light("POINT", (0.3 * x, 0, -4), energy=0.3, shadow_soft_size=0.1)
        lamp.visible_camera = way == "directly"
    if way == "through glass":
        add_block((-1, -1, 0), (1, 1, 0.01), support.principled(**GLASS))
    support.add_camera((0, 0, 1))
    ours, theirs = support.render()[..., 0], support.render("CYCLES", 256)[..., 0]
    assert theirs.max() > 0.3
    assert np.abs(ours - theirs).sum() < 0.15 * theirs.sum()


def test_a_glowing_wire_is_as_bright_all_along():
    wire = support.add_plane(support.emissive((30, 30, 30)), 1, scale=(5, 0.02, 1))
    wire.rotation_euler.z = 0.1
    support.add_camera()
    along = support.render()[..., 0].sum(axis=0)
    assert along.min() > 0
    assert along.std() < 0.5 * along.mean()
