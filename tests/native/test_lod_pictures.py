from dataclasses import replace

import numpy as np
import pytest
from drawing import UNLIT, mesh_of
from meshes import foliage, torus

from meshlet_renderer.native_bridge.geometry.hierarchy.build import build_hierarchy
from meshlet_renderer.native_bridge.geometry.meshlets.build import build_geometry
from meshlet_renderer.native_bridge.materials import inputs, shaders
from meshlet_renderer.native_bridge.materials.build import build_material
from meshlet_renderer.native_bridge.scene.procedural import (
    bumpy_sphere,
    look_at,
    make_scene,
    translations,
)

HUNDRED = [(2.4 * (x - 4.5), 0, 2.4 * (z - 4.5)) for x in range(10) for z in range(10)]
MESHES = {
    "sphere": lambda: bumpy_sphere(400),
    "foliage": lambda: foliage(np.random.default_rng(0), 160_000, 0.006, 0.006),
}


def normals():
    return [build_material("Normals", shaders.emission(inputs.normal() * 0.5 + 0.5))]


@pytest.mark.parametrize("kind", MESHES)
def test_a_hundred_instances_keep_their_area_with_few_of_their_triangles(renderer, kind):
    scene = make_scene(
        [build_hierarchy(MESHES[kind]())], translations(HUNDRED), materials=normals()
    )
    camera = look_at((0, 22, 20), (0, 0, 0), 640, 360)
    full, reduced = (
        renderer.render(scene, camera, replace(UNLIT, lod_error=error, use_culling=False))
        for error in (0.0, 1.0)
    )
    counts = reduced.stats["triangles"]
    assert counts["total"] == 32_000_000
    assert 1 - counts["culled"] / counts["total"] < 0.05
    # Leaves keep their area. But fewer and wider ones overlap less, and stick out of a small bush.
    bound = 0.06 if kind == "foliage" else 0.03
    assert reduced.color[..., 3].sum() == pytest.approx(full.color[..., 3].sum(), rel=bound)


def test_a_hierarchy_at_no_error_draws_as_the_plain_meshlets(renderer):
    mesh = torus(np.random.default_rng(0), 150, 100)
    hierarchy, camera = build_hierarchy(mesh), look_at((0, 2, 2), (0, 0, 0), 96, 96)
    usual, finest = (
        renderer.render(make_scene([geometry], materials=normals()), camera, UNLIT).color
        for geometry in (build_geometry(mesh), hierarchy)
    )
    np.testing.assert_array_equal(finest, usual)


def test_a_crown_of_mixed_leaves_thins_out_and_keeps_its_cover(renderer):
    centres, u, v = np.random.default_rng(1).normal(size=(3, 20_000, 1, 3))
    signs = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    corners = centres + 0.04 * (signs[:, :1] * u + signs[:, 1:] * v)
    triangles = 4 * np.arange(20_000)[:, None] + [0, 1, 2, 0, 2, 3]
    crown = build_hierarchy(mesh_of(corners, triangles))
    places = [(9 * x, 9 * y, 0) for x in range(-2, 3) for y in (-1, 0, 1)]
    scene = make_scene([crown], translations(places), materials=normals())
    camera = look_at((0, 0, 200), (0, 0, 0), 320, 192, half_width=0.12)  # a leaf is a pixel wide
    full, thinned = (
        renderer.render(scene, camera, replace(UNLIT, lod_error=error, use_culling=False))
        for error in (0.0, 1.0)
    )
    counts = thinned.stats["triangles"]
    assert counts["total"] > 4 * (counts["total"] - counts["culled"])
    np.testing.assert_allclose(thinned.color.sum((0, 1)), full.color.sum((0, 1)), rtol=0.05)
