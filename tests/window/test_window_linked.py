"""A linked model in a real viewport."""

import numpy as np

SQUARE = """ply
format ascii 1.0
element vertex 4
property float x
property float y
property float z
property uchar red
property uchar green
property uchar blue
element face 1
property list uchar int vertex_indices
end_header
1 0 -1 {0}
3 0 -1 {0}
3 0 1 {0}
1 0 1 {0}
4 0 1 2 3
"""


def test_a_linked_model_shows_can_be_clicked_and_follows_its_file(blender, tmp_path):
    def color():
        column, row = blender.run("pixel_of((2.3, 0, 0.5))")
        return np.argmax(blender.picture()[row, column, :3])

    (path := tmp_path / "scan.ply").write_text(SQUARE.format("0 255 0"))
    blender.do(f"""
        bpy.ops.meshlet.link_model(filepath={str(path)!r})
        bpy.context.object.select_set(False)
        add_ballast()
        set_world((1, 1, 1))
        space().overlay.show_overlays = True
    """)
    assert color() == 1
    assert blender.click((2.3, 0, 0.5)) == {"scan"}
    path.write_text(SQUARE.format("0 0 255") + "\n")
    watched = "module('addon.ui.linked_models').watched.values()"
    blender.wait(f"[stamp[0] for stamp in {watched}] == [{path.stat().st_size}]")
    blender.wait("is_settled()")
    assert color() == 2
