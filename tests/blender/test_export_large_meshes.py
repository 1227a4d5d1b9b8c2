"""The quicker ways in which large arrays are read give what Blender's own would."""

import bpy
import numpy as np
import pytest
import support
from export_support import exported, in_render

from meshlet_renderer.addon.export.arrays import MANY, read, read_attribute, read_stored
from meshlet_renderer.native_bridge.geometry.meshlets.packing import unpack_normals
from meshlet_renderer.native_bridge.geometry.meshlets.topology import triangle_corners


@pytest.mark.parametrize("space", ["Linear Rec.709", "ACEScg"])
def test_many_byte_colours_are_decoded_as_blender_decodes_them(space):
    mesh = bpy.data.meshes.new("Scan")
    mesh.vertices.add(MANY)
    colors = mesh.color_attributes.new("Col", "BYTE_COLOR", "POINT")
    values = np.random.default_rng(0).random(4 * MANY, np.float32)
    colors.data.foreach_set("color_srgb", values)
    bpy.ops.wm.set_working_color_space(working_space=space, convert_colors=False)
    try:
        assert (read_stored(colors).dtype == np.uint8) is (space != "ACEScg")
        expected = read(colors.data, "color", np.float32, 4)
        np.testing.assert_allclose(read_attribute(colors), expected, atol=1e-6)
    finally:
        bpy.ops.wm.set_working_color_space(working_space="Linear Rec.709", convert_colors=False)


@pytest.mark.parametrize("faces", ["quads", "triangles", "triangles and pentagons"])
@pytest.mark.parametrize("side", [20, 260])
def test_triangles_and_smooth_normals_are_blenders_own(scene, faces, side):
    """Most quads are concave or bent. The mixed faces have as many corners as quads would."""
    points = np.indices((side, side, 1)).reshape(3, -1).T
    points = points + np.random.default_rng(0).normal(0, 0.3, points.shape)
    grid = np.arange(side * side).reshape(side, side)
    quads = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], -1).reshape(
        -1, 4
    )
    polygons = quads[:, :3].tolist() if faces == "triangles" else quads.tolist()
    if faces == "triangles and pentagons":
        polygons[-2:] = [0, side, 1], [2, side + 2, side + 3, 4, 3]
    mesh = bpy.data.meshes.new("Sheet")
    mesh.from_pydata(points.tolist(), [], polygons, shade_flat=False)
    support.add_object("Sheet", mesh)
    support.add_camera()
    (geometry,) = in_render(exported).geometries

    found = triangle_corners(geometry.arrays["meshlets"], geometry)[2].reshape(-1, 9)
    triangles = read(mesh.loop_triangles, "vertices", np.uint32, 3)
    wanted = points.astype(np.float32)[triangles].reshape(-1, 9)
    np.testing.assert_array_equal(found[np.lexsort(found.T)], wanted[np.lexsort(wanted.T)])
    used = np.unique(triangles)
    normals = unpack_normals(geometry.arrays["shading"][geometry.header["normals"][0] + used])
    cosines = (normals * read(mesh.vertex_normals, "vector", np.float32, 3)[used]).sum(axis=1)
    assert np.degrees(np.arccos(np.quantile(cosines, 0.001))) < 0.3  # a few nearly cancel
