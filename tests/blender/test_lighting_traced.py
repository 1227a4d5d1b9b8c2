"""What only rays can light: rooms, bounces, mirrors, glass and glowing meshes, against Cycles."""

import itertools
import math

import bpy
import numpy as np
import pytest
import support
from test_lighting_cycles import GOLD, add_ball, add_still_life, matte, node_material, shown
from test_lighting_many_lamps import TWO, add_room, assert_lit_as, assert_lit_as_in_cycles

from meshlet_renderer.native_bridge.passes import path_plan
from meshlet_renderer.native_bridge.passes.post import open_image_denoise


@pytest.fixture(autouse=True)
def small(scene):
    scene.render.resolution_x, scene.render.resolution_y = 48, 32


def allow_bounces(count):
    scene = bpy.context.scene
    scene.meshlet.bounces = scene.cycles.max_bounces = count


def add_block(low, high, material):
    low, high = np.array(low), np.array(high)
    return support.add_primitive(
        "cube", material, location=(low + high) / 2, scale=(high - low) / 2
    )


@pytest.mark.parametrize(("turn", "width"), [(0.3, 48), (1.3, 480), (2.3, 480)])
def test_a_sealed_room_is_black(scene, turn, width):
    """A large picture has samples that fall on the very edge between two walls."""
    scene.render.resolution_x, scene.render.resolution_y = width, width * 2 // 3
    scene.meshlet.use_denoising = width < 100
    allow_bounces(4)
    support.add_primitive("cube", matte(), size=10, rotation=(turn, 0.5, 0.7))
    support.add_camera((2, -3, 1), lens=12)
    support.set_world((100, 100, 100))
    support.add_light("SUN", (1, 2, 3), energy=1000)
    assert not support.render(samples=4)[..., :3].any()


@pytest.mark.parametrize("bounces", [0, 1, 3])
def test_each_bounce_adds_the_next_power_of_the_albedo(bounces):
    allow_bounces(bounces)
    glowing = {"emission_color": (1, 1, 1, 1), "emission_strength": 1, "specular_ior_level": 0}
    support.add_primitive("cube", support.principled(base_color=(0.5, 0.5, 0.5, 1), **glowing))
    support.add_camera((0.2, -0.5, 0.1), lens=12)
    expected = sum(0.5**power for power in range(bounces + 2))
    assert support.render()[..., :3].mean() == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("source", ["daylight", "strip"])
def test_a_room_is_lit_by_its_bounces_under_both_denoisers(source, scene, monkeypatch):
    allow_bounces(3)
    add_room(TWO)
    if source == "strip":
        add_block((-3.8, 2.85, 2.85), (3.8, 2.88, 2.88), support.emissive((60, 40, 20)))
    else:
        support.set_world((0.6, 0.8, 1))
        support.add_light("SUN", (1, 3, 2), energy=4)
    scene.meshlet.samples, scene.render.filter_size = 4, 0.01
    assert_lit_as(reference := support.render("CYCLES", 2048), 0.05, 0.02)
    monkeypatch.setattr(open_image_denoise, "is_available", lambda: False)
    assert_lit_as(reference, 0.05, 0.02)


def test_daylight_through_a_small_window_has_less_noise_than_in_cycles(scene):
    scene.render.resolution_x, scene.render.resolution_y = 64, 48
    scene.meshlet.use_denoising, scene.render.filter_size = False, 0.01
    allow_bounces(1)
    add_room([(2, 3)])
    support.add_camera((0, 2.5, 2), (0, -1, 0.6), lens=18)  # with its back to the window
    support.set_world((5, 5, 5))
    ours = support.render(samples=8)[..., 0]
    theirs = support.render("CYCLES", 8 * path_plan.MAX_ROUNDS)[..., 0]
    scene.cycles.seed += 1
    again = support.render("CYCLES")[..., 0]
    assert ours.mean() == pytest.approx(theirs.mean(), rel=0.05)
    # Independent noise cancels out of the first product, which leaves our own squared error.
    assert np.mean((ours - theirs) * (ours - again)) < 0.8 * np.mean((theirs - again) ** 2) / 2


@pytest.mark.parametrize("roughness", [0, 0.3])
@pytest.mark.parametrize("lobe", ["metallic", "transmission_weight"])
def test_mirrors_and_glass_show_the_scene(lobe, roughness):
    allow_bounces(4)
    add_still_life()
    add_ball(support.principled(roughness=roughness, **{lobe: 1}), location=(0.4, -2, 1.6))
    support.add_light("SUN", (-2, 0.5, 2.5), energy=1, angle=0)
    support.set_world((0.2, 0.4, 0.8))
    assert_lit_as_in_cycles(0.05, 0.02)


@pytest.mark.parametrize("kind", ["AREA", "POINT", "SUN"])
def test_a_lamp_shines_through_a_pane_of_glass(kind):
    allow_bounces(4)
    support.add_plane(matte(), 10)
    size = {"size": 2} if kind == "AREA" else {"shadow_soft_size": 0.8, "use_soft_falloff": False}
    support.add_light(kind, (0, 0, 3), **{"energy": 1} if kind == "SUN" else {"energy": 60, **size})
    support.add_camera((0, -3, 1.5))
    add_block((-9, -9, 2), (9, 9, 2.02), support.principled(transmission_weight=1, roughness=0))
    assert_lit_as_in_cycles(0.05, 0.04, 2048)


def test_a_glass_ball_gathers_the_light_of_a_small_lamp_in_its_shadow():
    allow_bounces(4)
    support.add_plane(matte(), 10)
    glass = support.principled(base_color=(1, 1, 1, 1), transmission_weight=1, roughness=0)
    support.add_primitive("uv_sphere", glass, smooth=True, location=(0, 0, 1.5))
    support.add_light("AREA", (0, 0, 4), energy=100, size=0.25)
    support.add_camera((0, -3, 0.7), lens=150)
    ours, theirs = support.render(samples=8), support.render("CYCLES", 128)
    assert ours[..., :3].sum() == pytest.approx(theirs[..., :3].sum(), rel=0.2)


@pytest.mark.parametrize("switch", ["visible_diffuse", "visible_glossy"])
def test_an_object_can_hide_from_bounces(switch):
    allow_bounces(1)
    support.add_plane(support.principled(metallic=0.5, roughness=0.1), 20)
    setattr(add_block((-1, 0, 0.2), (1, 1, 2), support.emissive((2, 1, 0))), switch, False)
    support.add_camera((0, -5, 2))
    assert_lit_as_in_cycles(0.03, 0.015)


def test_a_textured_glow_lights_its_surroundings():
    support.add_plane(matte(), 20)
    add_block((-1, 0, 0.2), (1, 1, 2), support.showing("ShaderNodeTexChecker", "Color"))
    support.add_camera((0, -5, 2))
    assert_lit_as_in_cycles(0.03, 0.015)


def test_a_small_bright_screen_lights_as_smoothly_as_a_lamp():
    screen = support.principled(base_color=(0, 0, 0, 1), emission_strength=1000)
    tree = screen.node_tree
    picture = tree.nodes.new("ShaderNodeTexChecker")
    picture.inputs["Color1"].default_value = (1, 0.2, 0, 1)
    tree.links.new(picture.outputs["Color"], tree.nodes["Principled BSDF"].inputs["Emission Color"])
    support.add_plane(matte(), 20)
    support.add_plane(screen, 0.1, location=(0, 0, 3), scale=(-1, 2, 1))
    support.add_camera((0, -5, 2))
    assert_lit_as_in_cycles(0.03, 0.015)


def test_a_beam_hides_only_its_share_of_an_area_lamp():
    support.add_plane(matte(), 8)
    add_block((-0.05, -1.5, 2.92), (0.05, 1.5, 2.96), matte())
    support.add_light("AREA", (0, 0, 3), energy=100, size=2)
    support.add_camera((0, -3, 2.5))
    assert_lit_as_in_cycles(0.01, 0.005)


def test_none_of_hundreds_of_lamps_shines_through_a_wall():
    support.add_plane(matte(), 100)
    add_block((-0.1, -50, 0), (0.1, 50, 3), matte())
    for x, y in itertools.product(range(1, 21), range(-8, 8)):
        support.add_light("POINT", (x, y, 1.5), energy=20)
    support.add_camera((0, 0, 20), type="ORTHO", ortho_scale=12).rotation_euler = 0, 0, 0
    picture = support.render()[..., :3]
    assert picture[:, :23].max() < 0.01 * picture[:, 25:].min()
    assert picture[:, 25:].min() > 0.1


def test_a_tinted_roof_tints_the_light_under_it():
    allow_bounces(1)
    add_still_life()
    roof = node_material("ShaderNodeBsdfTransparent", Color=(1, 0.3, 0.05, 1))
    support.add_plane(roof, 12, location=(0, 0, 6))
    support.add_light("SUN", (0.1, 0, 4), energy=2)
    support.set_world((0.4, 0.4, 0.4))
    assert_lit_as_in_cycles(0.01, 0.01)


def test_shadows_are_exact_with_map_coordinates_in_the_vertices():
    def picture(origin):
        support.reset(48, 32)
        for low, high in ((-10, -10, -1), (10, 10, 0)), ((-1, -1, 0), (1, 1, 2)):
            block = add_block(low, high, matte())
            for vertex in block.data.vertices:
                vertex.co = np.add(vertex.co, block.location) + origin
            block.location = 0, 0, 0
        support.add_light("SUN", (-4, -2, 5), energy=3)
        support.add_camera((5, -8, 5)).location = np.add((5, -8, 5), origin)
        return support.render()

    assert support.agreement(picture((5e5, 5e5, 100)), picture((0, 0, 0))) > 0.99


def test_a_low_sun_behind_a_hill_puts_no_sparkles_on_the_grass():
    random = np.random.default_rng(1)
    hill = support.add_primitive("grid", matte(), True, size=200, x_subdivisions=60)
    for vertex in hill.data.vertices:
        vertex.co.z = 8 * math.exp(-(((vertex.co.x - 40) / 12) ** 2))
    blades = random.uniform(-3, 3, (3000, 1, 3)) * (1, 1, 0) + random.normal(0, 0.02, (3000, 3, 3))
    blades[:, 2, 2] = 0.3
    glossy = support.principled(roughness=0.2)
    support.add_mesh("Grass", blades.reshape(-1, 3), np.arange(9000).reshape(-1, 3), glossy)
    support.add_camera((-3, 0, 2))
    support.add_light("SUN", (1, 0, math.tan(math.radians(4))), energy=100)
    assert not support.render(samples=4)[..., :3].any()


def test_a_lamp_that_moves_behind_a_window_changes_the_light_smoothly():
    add_room(TWO)
    lamp = support.add_light("AREA", (0, 3.5, 1.65), (0, 0, 1.65), energy=300, size=3)
    means = []
    for lamp.location.x in 0.5 + 0.04 * np.arange(5):
        means.append(support.render()[..., :3].mean())
    assert np.abs(np.diff(means, 2)).max() < 0.01 * np.mean(means)


def test_denoising_keeps_textures_and_emission_exact():
    checks = support.showing("ShaderNodeTexChecker", "Color")
    nodes, links = checks.node_tree.nodes, checks.node_tree.links
    nodes["Checker Texture"].inputs["Scale"].default_value = 23
    support.add_plane(checks, 6)
    support.add_camera()
    support.set_world((1, 1, 1))
    glowing = support.render()
    diffuse = nodes.new("ShaderNodeBsdfDiffuse")
    links.new(nodes["Checker Texture"].outputs["Color"], diffuse.inputs["Color"])
    links.new(diffuse.outputs[0], nodes["Material Output"].inputs["Surface"])
    assert np.abs(support.render() - glowing).max() < 0.01


def test_the_ambient_occlusion_node_measures_what_is_near():
    material = support.showing("ShaderNodeAmbientOcclusion", "AO")
    material.node_tree.nodes["Ambient Occlusion"].inputs["Distance"].default_value = 1.5
    support.add_plane(material, 8)
    add_block((-1.5, -1.5, 0.6), (1.5, 1.5, 0.8), material)
    support.add_camera((3, -7, 2))
    ours, theirs = support.render(), support.render("CYCLES", 32)
    assert theirs[..., 0].std() > 0.1
    assert np.abs(shown(ours) - shown(theirs)).mean() < 0.01


LOBES = {
    "brushed": {"metallic": 1, "roughness": 0.4, "anisotropic": 0.9},
    "turned": {"metallic": 1, "roughness": 0.4, "anisotropic": 0.7, "anisotropic_rotation": 0.15},
    "dusty": {"diffuse_roughness": 1},
}


@pytest.mark.parametrize("name", LOBES)
def test_anisotropy_and_diffuse_roughness(name):
    add_ball(support.principled(base_color=GOLD, **LOBES[name]))
    support.add_camera((0, -4, 1), lens=55)
    support.add_light("SUN", (1, -3, 2), energy=2)
    support.set_world((0.1, 0.1, 0.1))
    assert_lit_as_in_cycles(0.02, 0.005)


def test_denoising_does_not_dim_specks_against_the_background(scene):
    random = np.random.default_rng(3)
    specks = random.uniform(-2, 2, (150, 1, 3)) + random.normal(0, 0.06, (150, 3, 3))
    shiny = support.principled(metallic=0.5)
    support.add_mesh("Specks", specks.reshape(-1, 3), np.arange(450).reshape(-1, 3), shiny)
    support.add_camera((0, 0, 8))
    support.set_world((1, 1, 1))
    scene.render.film_transparent = True
    denoised = support.render()[..., :3].sum()
    scene.meshlet.use_denoising = False
    assert denoised == pytest.approx(support.render()[..., :3].sum(), rel=0.02)


def test_a_sharp_shadow_behind_a_sunlit_pane_has_no_speckles(scene, monkeypatch):
    monkeypatch.setattr(path_plan, "MAX_ROUNDS", 1)  # as few paths as a large picture gets
    support.add_plane(matte(), size=20)
    support.add_plane(matte(), size=20, location=(0, 0, 0.5)).visible_camera = False
    support.add_plane(support.principled(alpha=0.3), size=20, location=(0, 0, 1))
    support.add_light("SUN", energy=3, angle=0)
    support.add_camera()
    ours = support.render(samples=2)[..., 0]
    assert ours.std() < 0.2 * ours.mean()
    assert ours.mean() == pytest.approx(support.render("CYCLES", 16)[..., 0].mean(), rel=0.15)
