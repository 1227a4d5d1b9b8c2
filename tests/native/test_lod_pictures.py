from dataclasses import replace

import numpy as np
import pytest
from drawing import UNLIT
from meshes import foliage, torus

from meshlet_renderer.native_bridge.geometry.hierarchy.build import build_hierarchy
from meshlet_renderer.native_bridge.geometry.hierarchy.coarsen import coarsened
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
    assert reduced.color[..., 3].sum() == pytest.approx(full.color[..., 3].sum(), rel=0.03)


def test_a_hierarchy_at_no_error_and_a_coarsened_one_draw_as_they_should(renderer):
    mesh = torus(np.random.default_rng(0), 150, 100)
    hierarchy, camera = build_hierarchy(mesh), look_at((0, 2, 2), (0, 0, 0), 96, 96)
    usual, finest, coarse = (
        renderer.render(make_scene([geometry], materials=normals()), camera, UNLIT).color
        for geometry in (build_geometry(mesh), hierarchy, coarsened(hierarchy, 100_000))
    )
    np.testing.assert_array_equal(finest, usual)
    assert 0 < np.abs(coarse - usual).mean() < 0.005
