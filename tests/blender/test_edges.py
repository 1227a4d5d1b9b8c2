"""Silhouettes, creases and wires, at the pixels where the geometry puts them."""

import numpy as np
import pytest
import support


@pytest.fixture(autouse=True)
def from_above(scene):
    """White on white, 20 pixels to a unit."""
    scene.meshlet.view = "SOLID"
    shading = scene.display.shading
    shading.light, shading.color_type, shading.single_color = "FLAT", "SINGLE", (1, 1, 1)
    scene.world.color = (1, 1, 1)
    camera = support.add_camera((0.01, 0.01, 5), type="ORTHO", ortho_scale=4.8)
    camera.rotation_euler = (0, 0, 0)


def lines_across(y=0.3):
    """Where lines cross a row of the picture, to the nearest quarter of a unit."""
    row = support.render()[int(32 + 20 * y), :, 0]
    return sorted(set((np.round((np.flatnonzero(row < 0.75) - 47.5) / 5) / 4).tolist()))


def add_profile(points, material=None):
    """A strip along y, through these (x, z)."""
    vertices = [(x, y, z) for x, z in points for y in (-1, 1)]
    faces = [(i, i + 2, i + 3, i + 1) for i in range(0, len(vertices) - 2, 2)]
    return support.add_mesh("Profile", vertices, faces, material)


def test_silhouettes_mark_where_a_surface_ends_or_hides_itself(scene):
    add_profile([(-2, 0), (0.5, 0), (-0.5, 0.5), (1, 0.5), (2, 0.1)])
    scene.meshlet.show_silhouettes = True
    assert lines_across() == [-2, -0.5, 2]


@pytest.mark.parametrize(("degrees", "expected"), [(30, [-1, 1]), (10, [-1, 0, 1]), (80, [])])
def test_creases_follow_their_angle(scene, degrees, expected):
    add_profile([(-2, -1), (-1, 0), (0, 0), (1, 0.3), (2, 2.3)])
    scene.meshlet.show_creases, scene.meshlet.crease_angle = True, np.radians(degrees)
    assert lines_across() == expected


def test_a_smooth_ball_has_only_its_rim(scene):
    support.add_primitive("uv_sphere", smooth=True, radius=1.5, segments=64, ring_count=32)
    scene.meshlet.show_silhouettes = scene.meshlet.show_creases = True
    assert lines_across(0) == [-1.5, 1.5]


@pytest.mark.parametrize("view", ["SOLID", "SHADED"])
def test_wires_leave_out_the_diagonals_of_quads_and_ngons(scene, view):
    white = support.emissive((1, 1, 1))
    support.set_world((1, 1, 1)).color = (1, 1, 1)
    add_profile([(-2, 0), (-1, 0), (0, 0)], white)
    corners = [(0.5, -1), (1.2, -1.2), (2, -1), (2, 1), (1.4, 1.4), (1, 1.3), (0.5, 1)]
    support.add_mesh("Ngon", [(*corner, 0) for corner in corners], [range(7)], white)
    scene.meshlet.view, scene.meshlet.show_wires = view, True
    assert lines_across() == [-2, -1, 0, 0.5, 2]


def test_wires_show_every_edge_of_triangles(scene):
    corners = [(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]
    support.add_mesh("Pair", corners, [(0, 1, 2), (0, 2, 3)])
    scene.meshlet.show_wires = True
    assert lines_across(0.5) == [-1, 0.5, 1]


@pytest.mark.parametrize("kind", ["silhouettes", "wires"])
def test_x_ray_shows_the_edges_of_what_is_inside(scene, kind):
    support.add_primitive("cube").scale.x = 2
    support.add_primitive("cube", size=1)
    setattr(scene.meshlet, f"show_{kind}", True)
    assert lines_across() == [-2, 2]
    scene.display.shading.show_xray = True
    assert lines_across() == [-2, -0.5, 0.5, 2]


@pytest.mark.parametrize(("size", "in_pixels"), [(0.12, False), (3.0, True)])
def test_the_wireframe_node_matches_cycles(scene, size, in_pixels):
    scene.meshlet.view = "SHADED"
    material = support.showing("ShaderNodeWireframe", 0, use_pixel_size=in_pixels)
    material.node_tree.nodes["Wireframe"].inputs["Size"].default_value = size
    support.add_primitive("ico_sphere", material, subdivisions=1).scale = (2, 1, 1)
    support.add_camera((2, -4, 3))
    assert support.agreement(support.render(), support.render("CYCLES")) > 0.97


def test_pointiness_matches_cycles(scene):
    scene.meshlet.view = "SHADED"
    support.add_primitive("monkey", support.showing("ShaderNodeNewGeometry", "Pointiness"))
    support.add_camera((1, -4, 1))
    assert support.agreement(support.render(), support.render("CYCLES")) > 0.99


def test_a_rough_scan_is_not_speckled_with_silhouettes(scene):
    ground = support.add_primitive("grid", x_subdivisions=100, y_subdivisions=100, size=12)
    heights = np.random.default_rng(0).normal(0, 0.015, len(ground.data.vertices))
    for vertex, height in zip(ground.data.vertices, heights, strict=True):
        vertex.co.z = height
    support.add_camera((0, -5, 2), type="ORTHO", ortho_scale=4.8)
    scene.meshlet.show_silhouettes = True
    assert (support.render()[..., 0] < 1).mean() < 0.001  # the highest peaks do hide a little
