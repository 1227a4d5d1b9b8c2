"""The thumbnails of materials and worlds."""

import bpy
import numpy as np
import pytest
import support

from meshlet_renderer.addon import last_frame


def thumbnail(block):
    return np.reshape(block.preview.image_pixels_float[:], (*block.preview.image_size, 4))


def test_thumbnails_show_their_material_and_world_and_leave_the_statistics_alone():
    red, world = support.principled(base_color=(0.8, 0, 0, 1)), support.set_world((0, 1, 0))
    support.add_plane(red)
    last_frame.clear()
    bpy.ops.wm.previews_ensure()

    ball = thumbnail(red)
    assert ball[64, 64, 0] > 0.5 > ball[64, 64, 1]
    assert (ball[64, 64, 3], ball[0, 0, 3]) == (1, 0)
    assert thumbnail(world)[64, 64] == pytest.approx((0, 1, 0, 1), abs=0.02)
    assert last_frame.latest() is None
