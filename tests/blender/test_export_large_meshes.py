"""The quicker ways in which large arrays are read give what Blender's own would."""

import bpy
import numpy as np
import pytest

from meshlet_renderer.addon.export import byte_colors
from meshlet_renderer.addon.export.arrays import read, read_attribute


@pytest.mark.parametrize("space", ["Linear Rec.709", "ACEScg"])
def test_many_byte_colours_are_decoded_as_blender_decodes_them(space):
    mesh = bpy.data.meshes.new("Scan")
    mesh.vertices.add(byte_colors.MANY)
    colors = mesh.color_attributes.new("Col", "BYTE_COLOR", "POINT")
    values = np.random.default_rng(0).random(4 * byte_colors.MANY, np.float32)
    colors.data.foreach_set("color_srgb", values)
    bpy.ops.wm.set_working_color_space(working_space=space, convert_colors=False)
    try:
        assert (byte_colors.read_byte_colors(colors.data) is None) is (space == "ACEScg")
        expected = read(colors.data, "color", np.float32, 4)
        np.testing.assert_allclose(read_attribute(colors), expected, atol=1e-6)
    finally:
        bpy.ops.wm.set_working_color_space(working_space="Linear Rec.709", convert_colors=False)
