"""Splats in a real viewport."""

import numpy as np
from splat_reference import plain, write_ply


def test_a_linked_capture_shows_in_both_views_and_can_be_clicked(blender, tmp_path):
    x, z = np.indices((40, 40)).reshape(2, -1) / 20 - 1
    path = write_ply(tmp_path / "Wall.ply", plain(np.c_[x, 0 * x, z], 0.05, (0.8, 0.4, 0.2), 0.9))
    blender.do(f"""
        bpy.context.scene.view_settings.view_transform = "Standard"
        bpy.ops.meshlet.link_model(filepath={str(path)!r})
        add_card("Behind", (0, 0, 1), (0, 1, 0), 4)
        add_ballast()
    """)
    column, row = blender.run("pixel_of((0.3, 0, 0.3))")
    for view in "SOLID", "SHADED":
        blender.do(f"bpy.context.scene.meshlet.view = {view!r}")
        around = blender.picture()[row - 4 : row + 4, column - 4 : column + 4]
        assert np.abs(np.median(around, axis=(0, 1)) - (204, 102, 51)).max() <= 3
    blender.do("space().overlay.show_overlays = True")
    assert blender.click((1.6, 1, 0.3)) == {"Behind"}
    assert blender.click((0.3, 0, 0.3)) == {"Wall"}
