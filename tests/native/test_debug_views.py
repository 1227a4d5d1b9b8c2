from dataclasses import replace

import numpy as np
import pytest
from drawing import UNLIT, pixel_camera, sphere_rows, square

from meshlet_renderer.native_bridge.geometry.hierarchy.build import build_hierarchy
from meshlet_renderer.native_bridge.materials import plain
from meshlet_renderer.native_bridge.scene.procedural import (
    bumpy_sphere,
    look_at,
    make_scene,
    translations,
)


def hues(renderer, scene, camera, view, **changes):
    """How many colours show, apart from the shading that gives them shape."""
    color = renderer.render(scene, camera, replace(UNLIT, view=view, **changes)).color
    covered = color[color[..., 3] > 0, :3].astype(float)
    shares = np.sort(covered @ (1, 2.7, 7.1) / covered.sum(axis=1))
    return 1 + np.count_nonzero(np.diff(shares) > 1e-5)


def test_instances_meshlets_and_triangles_each_get_a_colour(renderer):
    scene, camera = sphere_rows(1, quads=30), look_at((0, 0.7, 0), (0, 0.7, 1), 160, 120)
    assert hues(renderer, scene, camera, "INSTANCE") == 6
    assert 6 < hues(renderer, scene, camera, "MESHLET") <= 16
    assert hues(renderer, scene, camera, "TRIANGLE") > 300


def test_the_raster_view_splits_at_the_software_limit(renderer):
    scene = make_scene([square()], translations([(0, 0, -1), (10, 0, -1)], [4, 20]))
    settings = replace(UNLIT, view="RASTER", software_limit=100)
    color = renderer.render(scene, pixel_camera(32, 32), settings).color
    assert (color[1, 1, :3].argmax(), color[1, 20, :3].argmax()) == (0, 2)


@pytest.mark.parametrize("view", ["OVERDRAW", "LAYERS"])
def test_heat_rises_with_each_sheet(renderer, view):
    offsets = [(4 * index, 0, -1 - index) for index in range(8)]
    veil = plain.emissive("Veil", (1, 1, 1), 0.1)
    scene = make_scene([square(64)], translations(offsets), materials=[veil])
    row = renderer.render(scene, pixel_camera(32, 4), replace(UNLIT, view=view)).color[0, ::4]
    assert len(np.unique(row, axis=0)) == 8
    assert row[0, 2] > row[-1, 2]


def test_depth_and_normal_views_show_the_surface(renderer):
    scene, camera = make_scene([square(8)], translations([0, 0, -32])), pixel_camera(8, 8)
    assert np.allclose(
        renderer.render(scene, camera, replace(UNLIT, view="DEPTH")).color[..., :3], 0.75
    )
    normals = renderer.render(scene, camera, replace(UNLIT, view="NORMAL")).color
    assert np.allclose(normals, (0.5, 0.5, 1, 1))


def test_the_lod_view_shows_levels_only_when_they_are_used(renderer):
    scene = make_scene(
        [build_hierarchy(bumpy_sphere(120))], translations([(0, 0, 2.5), (15, 0, 25)])
    )
    camera = look_at((0, 0, 0), (0, 0, 1), 320, 240)
    assert (
        hues(renderer, scene, camera, "LOD")
        == 1
        < hues(renderer, scene, camera, "LOD", lod_error=1)
    )
