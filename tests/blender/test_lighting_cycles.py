"""Lamps, lobes, shadows, the world and the lens, each against Cycles with no bounces."""

import math

import bpy
import numpy as np
import pytest
import support

import meshlet_renderer
from meshlet_renderer.addon import last_frame
from meshlet_renderer.native_bridge.passes.post import open_image_denoise


def shown(picture):
    return picture[..., :3].clip(0, 1) ** (1 / 2.2)


def error_against_cycles(samples=64):
    ours, theirs = support.render(), support.render("CYCLES", samples)
    assert shown(theirs).std() > 0.02, "the scene shows nothing"
    return np.abs(shown(ours) - shown(theirs)).mean()


def node_material(kind, **inputs):
    material = support.emissive((1, 1, 1))
    nodes = material.node_tree.nodes
    node = nodes.new(kind)
    for name, value in inputs.items():
        node.inputs[name].default_value = value
    material.node_tree.links.new(node.outputs[0], nodes["Material Output"].inputs["Surface"])
    return material


def matte():
    return node_material("ShaderNodeBsdfDiffuse")


def add_ball(material, **options):
    return support.add_primitive("uv_sphere", material, True, segments=64, ring_count=32, **options)


def add_still_life():
    support.add_plane(matte(), 1000)
    support.add_primitive("cube", matte(), size=1, location=(-0.8, 0, 0.5))
    add_ball(matte(), radius=0.5, location=(0.7, -0.3, 0.7))
    return support.add_camera((1, -5, 3.5), (0, 0, 0.3))


LAMPS = {
    "sun": ("SUN", {"energy": 2}),
    "wide sun": ("SUN", {"energy": 2, "angle": 0.8}),
    "unnormalized sun": ("SUN", {"energy": 8, "angle": 0.5, "normalize": False}),
    "point": ("POINT", {"energy": 60}),
    "soft point": ("POINT", {"energy": 60, "shadow_soft_size": 0.6}),
    "sphere": ("POINT", {"energy": 60, "shadow_soft_size": 0.6, "use_soft_falloff": False}),
    "unnormalized point": ("POINT", {"energy": 50, "shadow_soft_size": 0.3, "normalize": False}),
    "warm point": (
        "POINT",
        {"energy": 15, "exposure": 2, "use_temperature": True, "temperature": 3000},
    ),
    "spot": ("SPOT", {"energy": 90, "spot_size": 1.2, "spot_blend": 0.5}),
    "wide spot": (
        "SPOT",
        {"energy": 60, "spot_size": 2.6, "spot_blend": 0.1, "color": (1, 0.5, 0.2)},
    ),
    "large spot": ("SPOT", {"energy": 90, "shadow_soft_size": 0.3, "spot_blend": 0}),
    "with EEVEE's factors": ("SUN", {"energy": 2, "diffuse_factor": 0.2, "specular_factor": 0}),
    "small square": ("AREA", {"energy": 20, "size": 0.05}),
    "rectangle": ("AREA", {"energy": 20, "shape": "RECTANGLE", "size": 2, "size_y": 0.5}),
    "ellipse": ("AREA", {"energy": 20, "shape": "ELLIPSE", "size": 1, "size_y": 2}),
    "unnormalized disk": ("AREA", {"energy": 20, "shape": "DISK", "size": 1.2, "normalize": False}),
    "gridded square": ("AREA", {"energy": 8, "size": 1, "spread": 1.5}),
    "narrow disk": ("AREA", {"energy": 3, "shape": "DISK", "size": 1.5, "spread": 0.4}),
}
APPROXIMATE_HIGHLIGHTS = "wide sun", "unnormalized sun", "narrow disk"


@pytest.mark.parametrize("name", LAMPS)
def test_lamp_lights_a_glossy_floor(name):
    kind, settings = LAMPS[name]
    support.add_plane(support.principled(base_color=(0.4, 0.4, 0.4, 1), roughness=0.3), 20)
    support.add_camera((0, -4, 3))
    support.add_light(kind, (0.4, 1.5, 1.6), **settings)
    assert error_against_cycles() < (0.015 if name in APPROXIMATE_HIGHLIGHTS else 0.005)


def test_a_strip_lamp_beside_a_wall_lights_it_as_brightly():
    support.add_primitive("cube", matte(), size=6)
    strip = {"shape": "RECTANGLE", "size": 5, "size_y": 0.05}
    support.add_light("AREA", (0, 2.9, 2.8), (0, 2.9, 0), energy=300, **strip)
    support.add_camera((0, -2.5, 0), (0, 3, 0))
    assert error_against_cycles() < 0.005


@pytest.mark.parametrize("name", ["spot", "rectangle"])
def test_object_scale_stretches_a_lamp(name):
    kind, settings = LAMPS[name]
    support.add_plane(matte(), 20)
    support.add_camera((0, -4, 3))
    support.add_light(kind, (0.4, 1, 1.6), **settings).scale = (0.5, -1.5, 1.2)
    assert error_against_cycles() < 0.008


@pytest.mark.parametrize("scale", [(0, 1, 1), (1, 0, 1), (1, 1, 0), (0, 0, 1), (0, 0, 0)])
@pytest.mark.parametrize("name", ["sun", "point", "spot", "rectangle"])
def test_a_lamp_that_is_scaled_flat(name, scale):
    kind, settings = LAMPS[name]
    support.add_plane(matte(), 20)
    support.add_camera((0, -4, 3))
    support.add_light("POINT", (-2, 0, 1), energy=20)
    support.add_light(kind, (0.4, 1, 1.6), **settings).scale = scale
    assert error_against_cycles() < 0.005


RED, GOLD = (0.6, 0.1, 0.05, 1), (0.9, 0.6, 0.2, 1)
LOBES = {
    "diffuse": matte,
    "plastic": lambda: support.principled(base_color=RED, roughness=0.25),
    "rough plastic": lambda: support.principled(base_color=RED, roughness=0.9, ior=2.0),
    "tinted specular": lambda: support.principled(
        base_color=RED, specular_ior_level=1, specular_tint=(0.2, 0.5, 1, 1)
    ),
    "metal": lambda: support.principled(base_color=GOLD, metallic=1, roughness=0.3),
    "rough metal": lambda: support.principled(base_color=GOLD, metallic=1, roughness=1),
    "half metal": lambda: support.principled(base_color=GOLD, metallic=0.5),
    "glossy": lambda: node_material("ShaderNodeBsdfAnisotropic", Color=GOLD, Roughness=0.6),
    "coat": lambda: support.principled(
        base_color=GOLD, coat_weight=1, coat_roughness=0.2, coat_tint=(0.5, 0.8, 1, 1)
    ),
    "sheen": lambda: support.principled(base_color=RED, sheen_weight=1, sheen_roughness=0.4),
}


@pytest.mark.parametrize("name", LOBES)
def test_lobe_under_a_sun_and_a_grey_world(name):
    add_ball(LOBES[name]())
    support.add_camera((0, -4, 0), lens=60)
    support.add_light("SUN", (3, -2, 2), energy=2)
    support.set_world((0.3, 0.3, 0.3))
    assert error_against_cycles() < 0.004


def test_glass_reflects_by_fresnel_and_tints_the_rest():
    tint, ior, angle = np.array([0.9, 0.5, 0.2]), 1.5, math.radians(60)
    glass = node_material("ShaderNodeBsdfGlass", Color=(1, 1, 1, 1), Roughness=0, IOR=ior)
    pane = support.add_plane(glass, 100)
    support.add_plane(support.emissive((1, 0, 0)), 100, location=(0, 0, -1))
    support.add_camera((0, -5 * math.sin(angle), 5 * math.cos(angle)), type="ORTHO", ortho_scale=1)
    support.set_world((0, 1, 0))
    bpy.context.scene.meshlet.use_denoising = False
    inside = math.asin(math.sin(angle) / ior)
    across = math.sin(angle - inside) / math.sin(angle + inside)
    along = math.tan(angle - inside) / math.tan(angle + inside)
    fresnel = (across**2 + along**2) / 2
    assert support.render().mean((0, 1))[:2] == pytest.approx((1 - fresnel, fresnel), abs=0.001)
    pane.data.materials[0] = support.principled(
        base_color=(*tint, 1), transmission_weight=1, roughness=0
    )
    # Principled gives each of a solid's two faces the root of its colour.
    assert support.render()[..., 0].mean() == pytest.approx(
        (1 - fresnel) * tint[0] ** 0.5, abs=0.001
    )


SHARP_SHADOWS = "sun", "point", "spot"


@pytest.mark.parametrize("name", [*SHARP_SHADOWS, "wide sun", "sphere", "rectangle"])
def test_shadows(name, scene):
    kind, settings = LAMPS[name]
    add_still_life()
    support.add_light(kind, (-2, 0.5, 2.5), **settings)
    shadowed = error_against_cycles()
    scene.meshlet.use_shadows = False
    assert shadowed < min(0.002 if name in SHARP_SHADOWS else 0.015, error_against_cycles() / 3)


def test_a_large_spot_has_a_soft_edge_that_stays_behind_a_wall():
    support.add_plane(matte(), 20)
    support.add_camera((0, 0, 1.9), lens=14)
    support.add_light("SPOT", (0, 0, 3), energy=200, shadow_soft_size=0.3, spot_size=0.8)
    assert error_against_cycles() < (0.005 if open_image_denoise.is_available() else 0.01)
    support.add_primitive("cube", matte(), location=(0, 0, 2), scale=(5, 5, 0.02))
    assert support.render()[..., :3].max() < 1e-6


@pytest.mark.parametrize(("height", "radius"), [(2, 0.25), (2, 0.5), (2, 0.8), (0.05, 0.01)])
def test_a_spot_that_is_wider_than_its_beam_gives_as_much_light(height, radius):
    support.add_plane(matte(), 20)
    support.add_camera(type="ORTHO", ortho_scale=2 * height)
    support.add_light("SPOT", (0, 0, height), shadow_soft_size=radius, spot_size=0.3)
    theirs = support.render("CYCLES", 64)[..., :3].sum()
    assert support.render()[..., :3].sum() == pytest.approx(theirs, rel=0.1)


def test_point_lamp_shadows_in_every_direction():
    support.add_primitive("cube", matte(), size=6)
    for place in np.vstack([np.eye(3), -np.eye(3), [(0.7, 0.7, 0), (0, 0.7, -0.7)]]):
        support.add_primitive("cube", matte(), size=0.35, location=place)
    support.add_light("POINT", (0.05, 0, 0.1), energy=100)
    support.add_camera((-2.8, -2.5, 0.5), lens=12)
    assert error_against_cycles(4) < 0.006


def test_a_small_bulb_does_not_put_out_the_lamp_around_it():
    add_still_life()
    support.add_light("POINT", (-2, 0.5, 2.5), energy=100, shadow_soft_size=0.1)
    support.add_primitive("uv_sphere", matte(), radius=0.02, location=(-2, 0.5, 2.5))
    assert error_against_cycles() < 0.015


def test_a_low_sun_leaves_thick_ground_clear_of_its_own_shadow():
    support.add_primitive("cube", matte(), location=(0, 0, -0.1), scale=(6, 6, 0.1))
    support.add_primitive("cube", matte(), size=0.5, location=(0, 0, 0.25))
    support.add_camera((1, -4.5, 3))
    support.add_light("SUN", (10, 3, 0.5), energy=25, angle=0.2)
    assert error_against_cycles() < 0.015


def test_a_lamp_under_a_ceiling_does_not_light_the_next_room():
    support.add_primitive("cube", matte(), location=(0, 0, 3.1), scale=(6, 6, 0.1))
    support.add_primitive("cube", matte(), location=(2, 0, 1.5), scale=(0.08, 6, 1.5))
    support.add_light("POINT", (0, 0, 2.9), energy=1000, shadow_soft_size=0.25)
    support.add_camera((4, 0, 0), (3.5, 0, 3))
    assert shown(support.render()).mean() < 0.001


def test_shadows_stay_sharp_in_a_wide_scene():
    add_still_life()
    for x in -900, 900:
        support.add_primitive("cube", matte(), size=5, location=(x, x, 2.5))
    support.add_light("SUN", (-2, 0.5, 2.5), energy=2)
    assert error_against_cycles() < 0.008


@pytest.mark.parametrize("setting", ["room", "thick ground"])
def test_a_small_thing_keeps_its_shadow_beside_a_large_one(setting):
    height = 10 if setting == "room" else -10
    support.add_primitive("cube", matte(), size=20, location=(0, 0, height))
    support.add_primitive("monkey", matte(), size=0.2, location=(0, 0, 0.09))
    support.add_camera((0, -0.7, 0.4), (0, 0, 0.04))
    support.add_light("POINT", (4, 1, 6), energy=1500)
    assert error_against_cycles(4) < 0.006


def test_floor_shadows_what_lies_under_it():
    add_still_life()
    bpy.data.objects["Plane"].location.z = 4
    bpy.data.objects["Plane"].scale = (0.0012, 0.1, 1)
    support.add_light("SUN", (-0.1, -2, 2.5), energy=2)
    assert error_against_cycles() < 0.005


@pytest.mark.parametrize("alpha", [0.25, 0.7])
def test_translucent_surface_casts_a_partial_shadow(alpha):
    support.add_plane(matte(), 50)
    support.add_plane(support.emissive((0, 0, 0), alpha), location=(-3, 0, 3))
    support.add_camera((0, 0, 6))
    support.add_light("SUN", (-3, 0, 3), energy=2, angle=0)
    assert error_against_cycles() < 0.005


def test_objects_and_lamps_can_opt_out_of_shadows():
    add_still_life()
    bpy.data.objects["Cube"].visible_shadow = False
    bpy.data.objects["Sphere"].visible_camera = False
    support.add_light("SUN", (-2, 0.5, 2.5), energy=1)
    support.add_light("SUN", (2, -1, 1.5), energy=1, use_shadow=False)
    assert error_against_cycles() < 0.006


def test_occlusion_darkens_the_world_as_cycles_does(scene):
    add_still_life()
    support.set_world((0.8, 0.8, 0.8))
    occluded = error_against_cycles(256)
    scene.meshlet.use_ambient_occlusion = False
    assert occluded < min(0.015, error_against_cycles(256) / 2)


def test_editing_a_light_shows_at_once_and_builds_no_mesh(scene):
    scene.render.use_persistent_data = True
    add_still_life()
    light = support.add_light("POINT", (-2, 0.5, 2.5), energy=50)
    before = support.render()[..., :3]
    light.data.energy, light.data.color = 100, (1, 0.5, 0.25)
    assert np.allclose(support.render()[..., :3], before * (2, 1, 0.5), atol=1e-4)
    assert meshlet_renderer.last_stats()["meshes_built"] == 0


def test_emission_node_scales_a_light():
    add_still_life()
    emission = support.add_light("POINT", (-2, 0.5, 2.5)).data.node_tree.nodes["Emission"]
    emission.inputs["Color"].default_value, emission.inputs["Strength"].default_value = GOLD, 8
    assert error_against_cycles(4) < 0.002


def test_constant_nodes_colour_a_light(scene):
    add_still_life()
    scene.render.use_persistent_data = True
    tree = support.add_light("POINT", (-2, 0.5, 2.5), energy=100).data.node_tree
    blackbody, emission = tree.nodes.new("ShaderNodeBlackbody"), tree.nodes["Emission"]
    tree.links.new(blackbody.outputs[0], emission.inputs["Color"])
    support.render()
    blackbody.inputs[0].default_value = 2700
    assert error_against_cycles(4) < 0.003
    assert last_frame.latest().problems == ()


@pytest.mark.parametrize("switch", ["visible_diffuse", "visible_glossy", "is_portal"])
def test_a_lamp_can_be_kept_from_lighting(switch, scene):
    support.add_plane(support.principled(base_color=(0.2, 0.2, 0.2, 1), roughness=0.4), 20)
    support.add_camera((0, -5, 3))
    support.add_light("POINT", (-2, 0, 1), energy=30)
    lamp = support.add_light("AREA", (0, 4, 3), energy=100)
    scene.render.use_persistent_data = True
    support.render()
    if switch == "is_portal":
        lamp.data.cycles.is_portal = True
        lamp.data.update_tag()  # as the interface does
    else:
        setattr(lamp, switch, False)
    assert error_against_cycles() < 0.01


def test_hundreds_of_lamps():
    support.add_plane(matte(), 60)
    support.add_camera((0, -20, 16))
    random = np.random.default_rng(5)
    for index, (x, y) in enumerate(random.uniform(-14, 14, (240, 2))):
        kind = ("POINT", "SPOT", "AREA")[index % 3]
        support.add_light(kind, (x, y, 0.8), (x + 0.3, y, 0), energy=6, color=random.random(3))
    assert error_against_cycles(256) < 0.02


SKIES = {
    "default": (0.03, {}),
    "noon": (0.01, {"sun_elevation": 0.9, "sun_rotation": 2.0, "sun_intensity": 1.5}),
    "single": (0.02, {"sky_type": "SINGLE_SCATTERING", "sun_elevation": 0.6, "sun_rotation": -1}),
    "no disc": (0.1, {"sun_disc": False}),
    "dusk": (2.0, {"sun_elevation": -0.035}),
    "hosek": (3.0, {"sky_type": "HOSEK_WILKIE"}),
}


@pytest.mark.parametrize("name", SKIES)
def test_a_sky_texture_lights_about_as_in_cycles(name):
    strength, settings = SKIES[name]
    add_still_life()
    tree = support.set_world((0, 0, 0), strength).node_tree
    sky = tree.nodes.new("ShaderNodeTexSky")
    for key, value in settings.items():
        setattr(sky, key, value)
    tree.links.new(sky.outputs[0], tree.nodes["Background"].inputs["Color"])
    assert error_against_cycles() < 0.03


def set_sky(sun=0.0):
    """An image with a blue top, an orange side and perhaps a sun."""
    v, u = np.mgrid[0:1:128j, 0:1:256j]
    side = np.exp(-((u - 0.3) ** 2 + (v - 0.5) ** 2) * 60)
    pixels = np.stack(
        [0.05 + 1.5 * side, 0.1 + 0.3 * v + 0.6 * side, 0.05 + 0.6 * v**2, v * 0 + 1], 2
    )
    pixels[96:98, 200:202, :3] = sun or pixels[96, 200, :3]
    image = bpy.data.images.new("Sky", 256, 128, float_buffer=True)
    image.pixels.foreach_set(pixels.astype(np.float32).ravel())
    tree = support.set_world((0, 0, 0)).node_tree
    texture = tree.nodes.new("ShaderNodeTexEnvironment")
    texture.image = image
    tree.links.new(texture.outputs[0], tree.nodes["Background"].inputs["Color"])


@pytest.mark.parametrize("roughness", [0.0, 0.3, 0.6, None])
def test_image_world_lights_a_ball(roughness):
    shiny = support.principled(base_color=(0.9, 0.9, 0.9, 1), metallic=1, roughness=roughness or 0)
    add_ball(matte() if roughness is None else shiny)
    support.add_camera((0, -4, 1), lens=55)
    set_sky()
    assert error_against_cycles(128) < 0.012


def test_sun_in_an_image_world_casts_a_shadow():
    add_still_life()
    set_sky(sun=1200.0)
    assert error_against_cycles(256) < 0.02


@pytest.mark.parametrize("focus", [3.0, 5.0, 8.0])
def test_depth_of_field(focus, scene):
    for index, color in enumerate(np.eye(3) * 0.8 + 0.1):
        place = (0.6 * index - 0.5, 0.1 * index, 2 - 2.5 * index)
        support.add_plane(support.emissive(color), 0.7 + 0.4 * index, location=place)
    support.set_world((0.2, 0.2, 0.2))
    lens = support.add_camera().data.dof
    lens.use_dof, lens.focus_distance, lens.aperture_fstop = True, focus, 0.1
    blurred = error_against_cycles(256)
    scene.meshlet.use_depth_of_field = False
    assert blurred < min(0.008, error_against_cycles(256) / 3)
