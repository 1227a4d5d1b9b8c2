"""A scan's points read as surfaces."""

import bpy
import numpy as np
import pytest
import support
from model_files import ply_bytes

GROUND = np.random.default_rng(0).random((40_000, 3)) * (40, 40, 0) - (20, 20, 0)


@pytest.fixture
def link(scene, tmp_path):
    scene.meshlet.view, scene.render.film_transparent = "SOLID", True
    scene.display.shading.color_type, scene.display.shading.show_object_outline = "VERTEX", False

    def linked(points, colors=None):
        path = tmp_path / f"{len(bpy.data.objects)}.ply"
        colors = np.full(points.shape, 255) if colors is None else colors
        path.write_bytes(ply_bytes(points, colors=colors.astype(np.uint8)))
        bpy.ops.meshlet.link_model(filepath=str(path))
        return bpy.context.object

    return linked


def from_above(width):
    camera = support.add_camera((0, 0, 50))
    camera.rotation_euler, camera.data.type, camera.data.ortho_scale = (0, 0, 0), "ORTHO", width


@pytest.mark.parametrize("target", [(0, 10, 1.7), (0, -13, 0)])
def test_ground_at_eye_level_has_no_holes_no_lines_and_no_black(scene, link, target):
    link(GROUND[GROUND[:, 0] < 0]), link(GROUND[GROUND[:, 0] >= 0])
    scene.meshlet.show_silhouettes = scene.meshlet.show_creases = True
    scene.display.shading.show_object_outline = True
    support.add_camera((0, -15, 1.7), target=target)
    ground = support.render()[:22]
    assert ground[..., 3].mean() > 0.995
    assert np.quantile(ground[..., 0], 0.01) > 0.4


def test_a_line_goes_round_a_cloud(scene, link):
    link(GROUND)
    from_above(80)
    scene.display.shading.light, scene.meshlet.show_silhouettes = "FLAT", True
    row = support.render()[32]
    (lines,) = np.nonzero((row[:, 3] > 0.5) & (row[:, 0] < 0.5))
    assert np.allclose(lines, (24, 71), atol=1)


def test_each_pixel_has_the_colour_of_the_nearest_point(scene, link):
    colors = np.random.default_rng(1).integers(0, 2, GROUND.shape) * 255
    link(GROUND, colors)
    from_above(6)
    scene.display.shading.light = "FLAT"
    y, x = (np.indices((64, 96)) + 0.5 - np.reshape((32, 48), (2, 1, 1))) / 16
    (near,) = np.nonzero(np.abs(GROUND).max(axis=1) < 3.5)
    distances = np.hypot(x[..., None] - GROUND[near, 0], y[..., None] - GROUND[near, 1])
    expected = colors[near[distances.argmin(axis=2)]] / 255
    assert (np.abs(support.render()[..., :3] - expected).max(axis=2) < 0.01).mean() > 0.95


def test_point_size_scales_the_dots_and_strays_stay_small(scene, link):
    strays = np.random.default_rng(2).random((300, 3)) * (40, 40, 30) + (-20, -20, 5)
    cloud = link(np.r_[GROUND, strays], np.r_[GROUND * 0, strays * 0 + 255])
    from_above(6)
    scene.display.shading.light, scene.render.use_persistent_data = "FLAT", True
    assert support.render()[..., 0].mean() < 0.2
    covers = []
    for cloud.meshlet.point_size in (0.2, 0.4):
        covers.append(support.render()[..., 3].mean())
    areas = -np.log(1 - np.array(covers))  # of dots that overlap at random
    assert areas[1] / areas[0] == pytest.approx(4, rel=0.15)
    cloud.meshlet.point_size = 6
    culled, scene.meshlet.use_culling = support.render(), False
    assert np.array_equal(culled, support.render())


def test_depth_shading_darkens_the_foot_of_a_step_by_its_strength(scene, link):
    link(GROUND + (GROUND[:, :1] > 0) * (0, 0, 5))
    from_above(30)
    feet = []
    for scene.meshlet.depth_shading in (0, 1, 2):
        row = support.render()[20:44, :, 0].mean(axis=0)
        feet.append(row[44:48].min() / row[20])
    assert feet[0] == pytest.approx(1) and feet[2] < feet[1] < 0.7
