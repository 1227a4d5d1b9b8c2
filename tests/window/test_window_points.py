"""Scans, point clouds and hair in a real viewport."""

import numpy as np


def test_scans_clouds_and_hair_show_and_can_be_clicked(blender):
    blender.do("""
        import numpy as np
        x, z = np.indices((150, 150)).reshape(2, -1) / 75 - 1
        scan = bpy.data.meshes.new("Scan")
        scan.from_pydata(np.c_[x, 0 * x, z].tolist(), [], [])
        colors = scan.color_attributes.new("Col", "BYTE_COLOR", "POINT")
        colors.data.foreach_set("color", [1, 0, 0, 1] * len(x))
        cloud, hair = bpy.data.pointclouds.new("Cloud"), bpy.data.hair_curves.new("Hair")
        cloud.resize(1), hair.add_curves([2])
        cloud.attributes["position"].data.foreach_set("vector", (0, 0, 0))
        hair.attributes["position"].data.foreach_set("vector", (0, 0, -1, 0, 0, 1))
        for data in cloud, hair:
            radii = data.attributes.new("radius", "FLOAT", "POINT").data
            radii.foreach_set("value", [0.5] * len(radii))
        for data, place in (scan, -3), (cloud, 0), (hair, 3):
            add_object(data.name, data, (place, 0, 0))
        add_ballast()
        space().overlay.show_overlays = True
    """)
    column, row = blender.run("pixel_of((-3.3, 0, 0.5))")
    around = blender.picture()[row - 4 : row + 4, column - 4 : column + 4].astype(int)
    red, green, _ = np.median(around, axis=(0, 1))
    assert red > green + 100
    for name, x in ("Scan", -3.3), ("Cloud", 0.2), ("Hair", 3.2):
        assert blender.click((x, 0, 0.2)) == {name}
