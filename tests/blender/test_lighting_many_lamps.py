"""Many lamps of any brightness, and large ones behind windows, against Cycles with no bounces."""

import itertools

import bpy
import numpy as np
import pytest
import support
from test_lighting_cycles import matte, shown

from meshlet_renderer.native_bridge.passes.post import open_image_denoise


def assert_lit_as_in_cycles(share, error, samples=128):
    assert_lit_as(support.render("CYCLES", samples), share, error)


def assert_lit_as(reference, share, error):
    """Compares at the exposure that makes the reference a middle grey."""
    ours, theirs = support.render()[..., :3], reference[..., :3]
    assert ours.sum() == pytest.approx(theirs.sum(), rel=share)
    gain = 0.18 / theirs.mean()
    assert np.abs(shown(gain * ours) - shown(gain * theirs)).mean() < error


def add_lamps(side, width, height, kind="POINT", **settings):
    for x, y in itertools.product(np.linspace(-width / 2, width / 2, side), repeat=2):
        support.add_light(kind, (x, y, height), (x, y, 0), **settings)


FIELDS = {  # lamps a side, the field's width and height, and watts
    "100 dim": (10, 8, 3, 0.15),
    "400 dim": (20, 20, 4, 0.6),
    "400 low": (20, 40, 1, 0.6),
    "a cluster": (10, 0.5, 4, 0.15),
    "starlight": (10, 8, 3, 1e-5),
    "tiny": (10, 0.08, 0.01, 1e-6),
    "huge": (10, 800, 100, 100),
}


@pytest.mark.parametrize("name", FIELDS)
def test_dim_lamps_add_up(name):
    side, width, height, watts = FIELDS[name]
    size = max(width, 2 * height)
    support.add_plane(matte(), 100 * size)
    support.add_primitive("monkey", matte(), size=height / 2, location=(0, 0, height / 4))
    support.add_camera((0, -size, size), clip_start=size / 100, clip_end=100 * size)
    add_lamps(side, width, height, energy=watts)
    assert_lit_as_in_cycles(0.02, 0.02)


@pytest.mark.parametrize("kind", ["POINT", "SPOT", "AREA"])
def test_dim_lamps_just_under_a_ceiling_reach_the_floor(kind):
    support.add_primitive("cube", matte(), size=8, location=(0, 0, 4))
    support.add_camera((0, -3.9, 3), lens=20)
    add_lamps(7, 1, 7.9, kind, energy=0.01)
    assert_lit_as_in_cycles(0.02, 0.01)


def test_a_bright_lamp_elsewhere_does_not_put_out_dim_ones():
    support.add_plane(matte(), 200)
    support.add_camera((0, -8, 8))
    add_lamps(10, 8, 3, energy=0.15)
    support.add_light("POINT", (60, 0, 2), energy=1000)
    assert_lit_as_in_cycles(0.02, 0.01)


def add_room(windows, sill=0.9, lintel=2.4):
    """8 wide, 6 deep and 3 high. Its wall at y = 3 has windows between these pairs of x."""

    def block(*spans):
        low, high = np.transpose(spans)
        support.add_primitive("cube", matte(), location=(low + high) / 2, scale=(high - low) / 2)

    wide, deep, high, wall = (-4.2, 4.2), (-3.2, 3.2), (0, 3), (3, 3.2)
    for z in (-0.2, 0), (3, 3.2):
        block(wide, deep, z)
    for x in (-4.2, -4), (4, 4.2):
        block(x, deep, high)
    block(wide, (-3.2, -3), high)
    for z in (0, sill), (lintel, 3):
        block(wide, wall, z)
    for x in np.reshape([-4, *np.ravel(windows), 4], (-1, 2)):
        block(x, wall, (sill, lintel))
    block((-1.5, -0.5), (0, 1), (0, 0.8))
    support.add_camera((3.5, -2.5, 1.7), (-1, 1, 0.8), lens=18)


def add_window_lamp(gap, width=7, height=2.5, shape="RECTANGLE"):
    place = (0, 3.2 + gap, 1.65)
    sizes = {"shape": shape, "size": width, "size_y": height}
    return support.add_light("AREA", place, (0, 0, 1.65), energy=300, **sizes)


TWO = [(-3, -1), (1, 3)]
FOUR = [(-3.4, -2.3), (-1.5, -0.4), (0.4, 1.5), (2.3, 3.4)]
WALLS = {  # windows, and the lamp's gap, width, height and shape
    "two, near": (TWO, 0.1),
    "two": (TWO, 0.5),
    "two, far": (TWO, 2),
    "four, near": (FOUR, 0.1),
    "four": (FOUR, 0.5),
    "four, far": (FOUR, 2),
    "ellipse": (TWO, 0.5, 7, 3, "ELLIPSE"),
    "one aside": ([(1.5, 3)], 0.3),
    "one ahead": ([(-0.8, 0.8)], 0.3),
    "mullion": ([(-1, -0.06), (0.06, 1)], 0.05, 2, 1.5),
    "square": (TWO, 1, 8, 8),
}


@pytest.mark.parametrize("name", WALLS)
def test_a_large_lamp_shines_through_windows(name):
    windows, *lamp = WALLS[name]
    add_room(windows)
    add_window_lamp(*lamp)
    assert_lit_as_in_cycles(0.05, 0.02 if open_image_denoise.is_available() else 0.025)


def test_a_tilted_lamp_shines_through_windows():
    add_room(TWO)
    add_window_lamp(1).rotation_euler.x -= 0.5
    assert_lit_as_in_cycles(0.05, 0.02)


def test_many_lamps_with_nothing_to_light():
    support.add_camera()
    add_lamps(4, 0, 3, "AREA")
    hidden = support.add_plane(matte(), visible_camera=False)
    assert not support.render()[..., :3].any()
    bpy.data.objects.remove(hidden)
    assert not support.render()[..., :3].any()
