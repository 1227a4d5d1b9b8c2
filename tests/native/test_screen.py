"""A viewport's picture as it is packed for Blender's screen."""

from dataclasses import replace

import numpy as np
import pytest
from drawing import UNLIT, pixel_camera, square

from meshlet_renderer.native_bridge import devices
from meshlet_renderer.native_bridge.errors import DeviceLostError
from meshlet_renderer.native_bridge.materials import plain
from meshlet_renderer.native_bridge.passes.post.screen import Outlines
from meshlet_renderer.native_bridge.scene.procedural import make_scene, translations

CAMERA = pixel_camera(41, 23)
DRAFT = replace(UNLIT, is_draft=True, max_peels=1)
COLORS = [(0, 0, 0), (1, 0, 0), (0, 0, 1e-7), (0.2, 0.5, 0.9), (3e4, 1e4, 2e4), (0.004, 0.002, 0)]


def swatches():
    """Squares of 5 pixels in a row, each an object of its own, at depths 1, 2 and so on."""
    count = len(COLORS)
    return make_scene(
        [square(5)] * count,
        translations([(3 + 5 * index, 9, -1 - index) for index in range(count)]),
        geometry=np.arange(count),
        materials=[plain.emissive("Glow", color) for color in COLORS],
        material=np.arange(count),
    )


def outline_ranks(preview):
    words = preview.packed.surface.copy()[..., 0]
    if not preview.packed.is_draft:
        return words & 3
    rows, columns = np.indices(preview.depth.shape)
    return words[rows // 2, columns // 2] >> 2 * (columns % 2) + 4 * (rows % 2) & 3


@pytest.mark.parametrize("settings", [UNLIT, DRAFT], ids=["still", "draft"])
def test_every_word_is_a_normal_float_and_the_colours_survive(renderer, settings):
    preview = renderer.refine(swatches(), CAMERA, settings, 0, with_instances=True)
    for words in preview.packed.colors, preview.packed.surface:
        exponents = words.copy() >> 23 & 0xFF
        assert 0 < exponents.min() <= exponents.max() < 255
    shown, expected = preview.color[11, 5:33:5].astype(float), np.array(COLORS)
    error = np.abs(np.sqrt(shown[:, :3]) - np.sqrt(expected)).max(axis=1)  # near enough to sRGB
    assert (
        error <= np.sqrt(expected).max(axis=1) * (3 if settings.is_draft else 0.2) / 255 + 4e-4
    ).all()
    assert (shown[:, 3] == 1).all() and not preview.color[0].any()


def test_a_draft_takes_three_bytes_a_pixel(renderer):
    packed = renderer.refine(swatches(), pixel_camera(40, 20), DRAFT, 0).packed
    assert packed.colors.copy().nbytes + packed.surface.copy().nbytes == 3 * 40 * 20


def test_a_drafts_brightness_and_coverage_keep_every_pixel(renderer):
    still, draft = (renderer.refine(swatches(), CAMERA, it, 0).color for it in (UNLIT, DRAFT))
    assert np.array_equal(draft[..., 3], still[..., 3])
    assert np.allclose(draft[..., :3].max(axis=2), still[..., :3].max(axis=2), 0.01, 1e-4)


def test_a_drafts_depth_is_never_in_front_of_the_surface(renderer):
    preview = renderer.refine(swatches(), CAMERA, DRAFT, 0)
    blocks = preview.packed.surface.copy()[..., 0].view(np.float32)
    spread = blocks.repeat(2, 0).repeat(2, 1)[:23, :41]
    assert (spread >= preview.depth * (1 - 1e-4)).all()
    assert np.allclose(spread[10:14, 4:8], 1, atol=1e-4)


@pytest.mark.parametrize("settings", [UNLIT, DRAFT], ids=["still", "draft"])
def test_outlines_go_round_groups_and_change_without_rendering(renderer, settings):
    groups = np.uint32([1, 2, 2, 3, 4, 5]) << 2 | np.uint32([0, 3, 3, 0, 0, 0])
    plain_picture = renderer.refine(swatches(), CAMERA, settings, 0, with_instances=True)
    outlined = renderer.outline(plain_picture, Outlines(groups, 1))
    inside = np.zeros((23, 41), bool)
    inside[9:14, 8:18] = True
    beside = [np.roll(inside, step, axis) != inside for step in (-1, 1) for axis in (0, 1)]
    assert np.array_equal(outline_ranks(outlined), 3 * np.any(beside, axis=0))
    assert not outline_ranks(plain_picture).any()
    assert outlined.packed.colors is plain_picture.packed.colors


def test_a_picture_that_is_held_outlasts_later_frames_but_not_the_device(renderer):
    held = renderer.refine(swatches(), CAMERA, DRAFT, 0, with_instances=True)
    color, instances = held.color, held.instances
    for _ in range(5):
        renderer.refine(make_scene([square(50)], translations([0, 0, -1])), CAMERA, DRAFT, 0, True)
    assert np.array_equal(held.color, color) and np.array_equal(held.instances, instances)
    devices.close_shared()
    with pytest.raises(DeviceLostError):
        held.packed.colors.copy()


@pytest.mark.parametrize("settings", [UNLIT, DRAFT], ids=["still", "draft"])
def test_a_selected_object_is_outlined_behind_another_and_a_hovered_one_is_not(renderer, settings):
    places = translations([(0, 0, -1), (8, 9, -3), (20, 9, -3)])
    scene = make_scene([square(50), square(5), square(5)], places, geometry=np.arange(3))
    outlines = Outlines(np.uint32([1, 2, 3]) << 2 | np.uint32([0, 2, 1]), 1)
    expected = np.zeros((23, 41))
    expected[9:14, 8:13], expected[10:13, 9:12] = 2, 0
    preview = renderer.refine(scene, CAMERA, settings, 0, True, outlines=outlines)
    assert np.array_equal(outline_ranks(preview), expected)
    other = renderer.outline(preview, Outlines(np.uint32([1, 2, 3]) << 2 | np.uint32([0, 0, 2]), 1))
    assert np.array_equal(outline_ranks(other), np.roll(expected, 12, axis=1))
