"""Subsurface scattering, hair and thin films, against Cycles."""

import bpy
import numpy as np
import pytest
import support
from node_trees import Sheet, material, node

import meshlet_renderer

ORANGE = 0.8, 0.5, 0.2


def ball(shown, size, location):
    return support.add_primitive(
        "uv_sphere", shown, True, radius=0.45 * size, location=location, segments=24, ring_count=12
    )


def lock(shown, size, location):
    along = np.linspace(-0.45, 0.45, 5)
    roots = np.random.default_rng(0).uniform(-1, 1, (60, 1, 3)) * (0.4, 0, 0.1)
    curves = bpy.data.hair_curves.new("Lock")
    curves.add_curves([len(along)] * len(roots))
    points = roots + np.stack([0 * along, along, -along * along], axis=1)
    curves.attributes["position"].data.foreach_set("vector", size * points.ravel())
    curves.attributes.new("radius", "FLOAT", "POINT").data.foreach_set("value", [0.012] * 300)
    curves.materials.append(shown)
    return support.add_object("Lock", curves, location)


def mean_colors(sheet, engine, samples):
    tiles = sheet.tiles(support.render(engine, samples))
    return np.array([tile[..., :3].mean(axis=(0, 1)) for tile in tiles.values()])


def lit_from_both_sides(scene, shaders, make):
    sheet = Sheet([material(it) for it in shaders], 12, make)
    support.add_light("SUN", (0, 2, -3), energy=2, angle=0.4)
    support.add_light("SUN", (1, 2, 3), energy=1, angle=0.4)
    scene.meshlet.bounces, scene.cycles.max_bounces, scene.cycles.filter_width = 4, 12, 1.5
    scene.meshlet.use_denoising = False
    return sheet


def skin(method, **inputs):
    inputs = {"Subsurface_Weight": 1, "Subsurface_Scale": 0.2} | inputs
    return node("BsdfPrincipled", ORANGE, subsurface_method=method, **inputs)


def test_light_goes_under_surfaces_as_in_cycles(scene):
    shaders = [
        skin("RANDOM_WALK", Subsurface_Anisotropy=0.6),
        skin("RANDOM_WALK_SKIN", Subsurface_Anisotropy=0.8),
        skin("RANDOM_WALK_LEGACY", Subsurface_Weight=0.5, Subsurface_Radius=(9, 3, 0)),
        node("SubsurfaceScattering", ORANGE, Scale=0.3),
    ]
    sheet = lit_from_both_sides(scene, shaders, ball)
    # A walk meets only its own mesh.
    support.add_primitive("cube", support.principled(), size=0.4)
    expected = mean_colors(sheet, "CYCLES", 256)
    np.testing.assert_allclose(mean_colors(sheet, "MESHLET", 16), expected, rtol=0.05)


def test_a_walk_starts_at_the_true_surface_under_a_coarse_level(scene):
    def fine_ball(shown, size, location):
        return support.add_primitive("ico_sphere", shown, True, radius=0.45 * size, subdivisions=6)

    sheet = lit_from_both_sides(scene, [skin("RANDOM_WALK", Subsurface_Scale=0.001)], fine_ball)
    expected = mean_colors(sheet, "MESHLET", 8)
    scene.meshlet.lod_error = 0.1
    np.testing.assert_allclose(mean_colors(sheet, "MESHLET", 8), expected, rtol=0.08)
    assert meshlet_renderer.last_stats()["meshlets"]["lod"] > 0


def test_light_from_under_a_surface_is_in_the_direct_diffuse_pass(scene):
    lit_from_both_sides(scene, [node("SubsurfaceScattering", ORANGE, Scale=0.3)], ball)
    layer = bpy.context.view_layer
    layer.use_pass_diffuse_direct = layer.use_pass_diffuse_color = True
    passes = support.render_passes(["Image", "Diffuse Direct", "Diffuse Color"], samples=4)
    image, direct, color = (it[..., :3] for it in passes.values())
    assert (direct * color).mean() == pytest.approx(image.mean(), rel=0.03)


def hair(model, **inputs):
    return node("BsdfHairPrincipled", model=model, parametrization="MELANIN", **inputs)


def test_hair_returns_as_much_light_as_in_cycles(scene):
    shaders = [
        hair("CHIANG", Melanin=0.1),
        hair("CHIANG", Melanin=0.6, Roughness=0.5, Radial_Roughness=0.7, Offset=0.15),
        node("MixShader", 0.4, hair("CHIANG", Melanin=0.3), node("BsdfDiffuse", ORANGE)),
        hair("HUANG", Melanin=0.2, Aspect_Ratio=0.7),
    ]
    sheet = lit_from_both_sides(scene, shaders, lock)
    ours, theirs = mean_colors(sheet, "MESHLET", 32), mean_colors(sheet, "CYCLES", 256)
    np.testing.assert_allclose(ours ** (1 / 2.2), theirs ** (1 / 2.2), atol=0.015)


def test_thin_films_have_the_colours_of_cycles(scene):
    film = {"Thin_Film_Thickness": 250, "Thin_Film_IOR": 2.0}
    shaders = [
        node("BsdfPrincipled", (0, 0, 0), Roughness=0.2, **film),
        node("BsdfPrincipled", (0.5, 0.5, 0.5), Metallic=1, Roughness=0.2, **film),
        node("BsdfMetallic", fresnel_type="PHYSICAL_CONDUCTOR", Roughness=0.2, **film),
        node(
            "MixShader",
            0.5,
            node("BsdfPrincipled", (0, 0, 0), **film),
            node("BsdfPrincipled", Metallic=1),
        ),
    ]
    sheet = Sheet([material(it) for it in shaders], 4)
    support.set_world((1, 1, 1))
    expected = mean_colors(sheet, "CYCLES", 64)
    assert np.ptp(expected[:3], axis=1).min() > 0.1
    np.testing.assert_allclose(mean_colors(sheet, "MESHLET", 1), expected, atol=0.04)
