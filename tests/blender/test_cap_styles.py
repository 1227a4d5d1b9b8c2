"""Filled and hatched caps, and the weight of lines."""

import numpy as np
import pytest
import support

from meshlet_renderer.native_bridge import tiling


@pytest.fixture(autouse=True)
def plan(scene):
    """White on white from above, cut at a height of 0, with 40 pixels to a unit."""
    scene.render.resolution_x, scene.render.resolution_y = 192, 128
    scene.meshlet.view, scene.world.color = "SOLID", (1, 1, 1)
    shading = scene.display.shading
    shading.light, shading.color_type, shading.single_color = "FLAT", "SINGLE", (1, 1, 1)
    support.add_camera((0, 0, 5), type="ORTHO", ortho_scale=4.8).rotation_euler = (0, 0, 0)
    scene.meshlet.section = support.add_object("Cut", None, (0, 0, -10), scale=(10, 10, 10))


def test_a_filled_cap_has_the_cap_colour_and_an_outline(scene):
    support.add_primitive("cube")
    scene.meshlet.cap_style, scene.meshlet.cap_color = "COLOR", (1, 0.2, 0)
    expected = np.ones((128, 192, 3))
    expected[24:104, 56:136], expected[25:103, 57:135] = 0, (1, 0.2, 0)
    assert np.abs(support.render()[..., :3] - expected).max() < 0.005


def hatch_angle(patch):
    """In degrees, from the structure tensor."""
    dy, dx = np.gradient(patch)
    return np.degrees(np.angle(((dx + 1j * dy) ** 2).sum())) / 2


def test_neighbours_are_hatched_in_different_directions_in_every_tile(scene, monkeypatch):
    for index in range(12):
        support.add_primitive("cube", size=1, location=(index % 4 - 1.5, index // 4 - 1, 0))
    scene.meshlet.cap_style = "HATCH"
    picture = support.render()[..., 0]
    patches = picture[4:124, 16:176].reshape(3, 40, 4, 40)[:, 4:-4, :, 4:-4].swapaxes(1, 2)
    assert (np.abs(patches.mean(axis=(2, 3)) - 0.8) < 0.02).all()
    angles = np.array([[hatch_angle(it) for it in row] for row in patches])
    for axis in (0, 1):
        assert np.abs(np.sin(np.radians(np.diff(angles, axis=axis)))).min() > np.sin(np.radians(15))
    cut = tiling.cut
    monkeypatch.setattr(tiling, "cut", lambda w, h, _, margin: cut(w, h, 7000, margin))
    assert np.abs(support.render()[..., 0] - picture).max() < 0.01


@pytest.mark.parametrize(("height", "width", "degrees"), [(540, 5, 0), (540, 5, 40), (270, 8, 0)])
def test_lines_grow_with_the_picture_and_weigh_the_same_at_any_angle(scene, height, width, degrees):
    scene.render.resolution_x = scene.render.resolution_y = height
    support.add_plane(location=(0, 0, -1), rotation_euler=(0, 0, np.radians(degrees)))
    scene.meshlet.show_silhouettes, scene.meshlet.line_width = True, width
    weight = (1 - support.render()[..., 0]).sum() / (8 * height / 4.8)
    assert weight == pytest.approx(width * height / 1080, abs=0.3)


def test_a_lit_cap_keeps_its_colour(scene):
    support.add_primitive("cube")
    support.set_world((1, 1, 1))
    own = scene.meshlet
    own.view, own.samples, own.cap_style, own.cap_color = "SHADED", 2, "COLOR", (1, 0.2, 0)
    assert np.abs(support.render()[30:98, 62:130, :3] - (1, 0.2, 0)).max() < 0.005
