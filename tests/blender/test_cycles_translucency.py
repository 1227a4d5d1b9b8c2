"""Translucent scenes with default settings, in every raster mode, against Cycles."""

import colorsys

import numpy as np
import pytest
import support


def tint(hue, alpha):
    return support.emissive(colorsys.hsv_to_rgb(hue, 0.9, 1), alpha)


def three_crossing_sheets():
    for index, turn in enumerate([(0.6, 0, 0.1), (0, 0.7, 0.5), (-0.5, -0.4, 0.9)]):
        support.add_plane(tint(index / 3, 0.5), 2.4, rotation_euler=turn)


def forty_shuffled_layers():
    random = np.random.default_rng(4)
    for index in random.permutation(40):
        place = (*random.uniform(-0.3, 0.3, 2), index * 0.02 - 0.4)
        support.add_plane(tint(random.random(), 0.08), location=place)


def a_fine_shell_round_a_coarse_one():
    support.add_primitive("ico_sphere", tint(0.6, 0.6), subdivisions=1, radius=0.7)
    shell = support.add_primitive("uv_sphere", tint(0.05, 0.3), segments=400, ring_count=200).data
    points = np.empty((len(shell.vertices), 3), np.float32)
    shell.vertices.foreach_get("co", points.ravel())
    points *= 1 + 0.15 * np.sin(9 * points[:, :1]) * np.sin(11 * points[:, 2:])
    shell.vertices.foreach_set("co", points.ravel())
    shell.update()


@pytest.mark.parametrize(
    "build", [three_crossing_sheets, forty_shuffled_layers, a_fine_shell_round_a_coarse_one]
)
def test_translucency_matches_cycles(scene, build):
    scene.render.resolution_x, scene.render.resolution_y = 160, 120
    scene.render.film_transparent = True
    scene.cycles.min_transparent_bounces = 256  # or it ends paths at random
    support.add_camera((0.7, -0.9, 5))
    build()
    expected = support.render("CYCLES")
    for scene.meshlet.raster in support.RASTER_MODES:
        assert support.agreement(support.render(), expected) >= 0.995, scene.meshlet.raster
