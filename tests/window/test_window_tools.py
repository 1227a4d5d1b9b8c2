"""Blender's own tools, driven by simulated input, against the shapes that were written."""

import numpy as np
import pytest
from model_files import ply_bytes, split

SPACING, SIDE = 0.05, 201
MAP = np.array([512_000.0, 5_403_000.0, 300.0])
A, B = np.array([-3.0, -1.0]), np.array([2.5, 1.5])


def hill(x, y):
    """With ripples that no coarse shape has."""
    return 1.5 * np.cos(x / 2) * np.cos(y / 3) + 0.1 * np.sin(9 * x) * np.sin(7 * y)


def on_hill(place):
    return (*place.tolist(), float(hill(*place)))


def grid():
    x, y = (np.indices((SIDE, SIDE)).reshape(2, -1) - SIDE // 2) * SPACING
    corner = np.arange(SIDE**2).reshape(SIDE, SIDE)[:-1, :-1].reshape(-1, 1)
    faces = split(corner + np.array([0, SIDE, SIDE + 1, 1]))
    return np.c_[x, y, hill(x, y)], faces


@pytest.fixture(params=["cloud", "mesh"])
def scan(request, blender, tmp_path):
    """In map coordinates, which are the world's less MAP."""
    points, faces = grid()
    content = ply_bytes(points + MAP, faces if request.param == "mesh" else (), real="f8")
    (path := tmp_path / "hill.ply").write_bytes(content)
    blender.do(
        """
        bpy.ops.meshlet.link_model(filepath=path)
        bpy.context.object.meshlet.origin = origin
        bpy.context.object.select_set(False)
        bpy.context.scene.meshlet.view = "SOLID"
        space().overlay.show_overlays = space().show_gizmo = True
        space().show_gizmo_navigate = False
        look((0, -8, 12))
        bpy.ops.ed.undo_push()
        """,
        path=str(path),
        origin=MAP.tolist(),
    )
    blender.wait("is_settled() and session().display.picture is not None")
    blender.wait("bpy.data.objects['hill'].instance_collection['meshlet_box'] == 3")
    yield points
    blender.do("bpy.ops.wm.tool_set_by_id(name='builtin.select_box')")
    blender.wait("'.Meshlet Patch' not in bpy.data.objects and not window().modal_operators")


def send(blender, kind, value, point, **held):
    """Each once all is drawn. A real event is never drawn before it is handled, as these may be."""
    blender.run("send(kind, value, pixel_of(point), **held)", **locals() | {"blender": None})
    blender.wait("is_settled()")
    for _ in range(10):  # Solid mode smooths its edges over 8 draws
        blender.run("None")


def tap(blender, kind, point, **held):
    for event in ("MOUSEMOVE", "NOTHING"), (kind, "PRESS"), (kind, "RELEASE"):
        send(blender, *event, point, **held)


def miss(found, wanted):
    return np.linalg.norm(np.subtract(found, wanted))


def is_on_hill_at(found, place):
    """At the nearest point of the grid, or the next."""
    return miss(found[:2], place) < 1.01 * SPACING and abs(found[2] - hill(*found[:2])) < 0.01


def cursor_at(blender, point):
    tap(blender, "RIGHTMOUSE", point, shift=True)
    return blender.run("bpy.context.scene.cursor.location[:]")


@pytest.fixture(params=["RENDERED", "SOLID"])
def mode(request, blender, scan):
    blender.do("space().shading.type = mode", mode=request.param)


def test_the_cursor_lands_on_a_scan_and_gives_its_map_coordinates(blender, scan, mode):
    assert is_on_hill_at(cursor := cursor_at(blender, on_hill(A)), A)
    blender.do("bpy.ops.meshlet.copy_point()")
    copied = blender.run("bpy.context.window_manager.clipboard")
    assert miss(list(map(float, copied.split(","))), MAP + cursor) < 1e-3
    blender.do("bpy.ops.wm.tool_set_by_id(name='builtin.cursor')")
    tap(blender, "LEFTMOUSE", on_hill(B))
    assert is_on_hill_at(blender.run("bpy.context.scene.cursor.location[:]"), B)


def test_the_cursor_is_exact_from_afar_and_stops_at_what_is_in_front(blender, scan):
    blender.do("space().lens, space().clip_end = 250, 9000; look((0, 0, 300))")
    x, y, z = cursor_at(blender, on_hill(A))
    assert abs(z - hill(x, y)) < SPACING / 5 and miss((x, y), A) < 0.25  # which is a pixel
    blender.do("add_primitive('cube', size=8, location=(0, 0, 100)); look((0, 0, 150))")
    assert abs(cursor_at(blender, (0, 0, 0))[2] - 104) < 0.1


def test_the_ruler_measures_a_scan(blender, scan, mode):
    blender.do("bpy.ops.wm.tool_set_by_id(name='builtin.measure')")
    start, end = on_hill(A), on_hill(B)
    for place in end, start:
        send(blender, "MOUSEMOVE", "NOTHING", place)
    send(blender, "LEFT_CTRL", "PRESS", start, ctrl=True)  # which makes the ruler snap
    send(blender, "LEFTMOUSE", "PRESS", start, ctrl=True)
    for share in 0.3, 0.6, 1:
        send(blender, "MOUSEMOVE", "NOTHING", on_hill(A + share * (B - A)), ctrl=True)
    send(blender, "LEFTMOUSE", "RELEASE", end, ctrl=True)
    send(blender, "LEFT_CTRL", "RELEASE", end)
    ends = blender.run("""
        (stroke,) = bpy.context.scene.annotation.layers[0].frames[0].strokes
        [it.co[:] for it in stroke.points]
    """)
    assert is_on_hill_at(ends[0], A) and is_on_hill_at(ends[-1], B)


def test_the_patch_is_not_drawn(blender, scan, mode):
    blender.do("bpy.ops.wm.tool_set_by_id(name='builtin.measure')")
    before = blender.picture().astype(int)
    for place in A / 2, A:
        send(blender, "MOUSEMOVE", "NOTHING", on_hill(place))
    assert blender.run("'.Meshlet Patch' in bpy.data.objects")
    assert (np.abs(blender.picture() - before).max(axis=2) > 30).mean() < 0.005


def test_a_vertex_snaps_to_a_point_of_a_scan_and_undo_leaves_no_patch(blender, scan, mode):
    blender.do("""
        wall = add_mesh("Wall", [(0, 0, 5), (1, 0, 5), (0, 0, 6)], [(0, 1, 2)])
        for vertex in wall.data.vertices:
            vertex.select = vertex.index == 0
        wall.data.edges.foreach_set("select", [False] * 3)
        wall.data.polygons[0].select = False
        bpy.context.view_layer.objects.active = wall
        bpy.ops.object.mode_set(mode="EDIT")
        bpy.context.tool_settings.use_snap = True
        bpy.context.tool_settings.snap_elements = {"VERTEX"}
    """)
    tap(blender, "G", (0, 0, 5))
    for place in (0 * A, A / 2, A):
        send(blender, "MOUSEMOVE", "NOTHING", on_hill(place))
    tap(blender, "LEFTMOUSE", on_hill(A))
    blender.do("bpy.ops.object.mode_set(mode='OBJECT'); bpy.ops.ed.undo_push()")
    vertex = blender.run("wall.data.vertices[0].co[:]")
    assert miss(vertex, on_hill(A)) <= 1.5 * SPACING
    assert np.linalg.norm(scan - vertex, axis=1).min() < 1e-3
    blender.do("bpy.ops.ed.undo(); bpy.ops.ed.redo()")
    assert blender.run("sorted(bpy.context.scene.objects.keys())") == ["Wall", "hill"]
    send(blender, "MOUSEMOVE", "NOTHING", on_hill(B))


def test_auto_depth_orbits_the_point_under_the_mouse(blender, scan):
    blender.do("bpy.context.preferences.inputs.use_mouse_depth_navigate = True")
    pivot = on_hill(A)
    before = blender.run("pixel_of(pivot), view().data.view_rotation[:]", pivot=pivot)
    send(blender, "MOUSEMOVE", "NOTHING", pivot)
    send(blender, "MIDDLEMOUSE", "PRESS", pivot)
    for event in ("MOUSEMOVE", "NOTHING"), ("MIDDLEMOUSE", "RELEASE"):
        blender.run("send(*event, (at[0] + 120, at[1]))", event=event, at=before[0])
        blender.wait("is_settled()")
    after = blender.run("pixel_of(pivot), view().data.view_rotation[:]")
    blender.do("bpy.context.preferences.inputs.use_mouse_depth_navigate = False")
    assert miss(after[0], before[0]) < 3 and miss(after[1], before[1]) > 0.2


def test_zoom_to_mouse_closes_in_on_the_point_under_it(blender, scan):
    switch = "inputs = bpy.context.preferences.inputs\n"
    switch += "inputs.use_mouse_depth_navigate = inputs.use_zoom_to_mouse = on"
    blender.do(switch, on=True)
    send(blender, "MOUSEMOVE", "NOTHING", on_hill(A))
    send(blender, "WHEELUPMOUSE", "PRESS", on_hill(A))
    blender.do(switch, on=False)
    depth, distance = blender.run(
        "-(view().data.view_matrix @ Vector(point)).z, view().data.view_distance", point=on_hill(A)
    )
    assert abs(depth - distance) < 2 * SPACING and distance < 13


def shown_share(blender, corners, inside="xyz"):
    """How much of the view they span. All must lie inside it along these axes."""
    blender.wait("is_settled()")
    blender.wait("space().clip_end > 2 * view().data.view_distance")
    matrix = np.array(blender.run("[it[:] for it in view().data.perspective_matrix]"))
    seen = np.c_[corners, np.ones(len(corners))] @ matrix.T
    seen = seen[:, :3] / seen[:, 3:]
    assert np.abs(seen[:, ["xyz".index(axis) for axis in inside]]).max() < 1
    return np.ptp(seen[:, :2], axis=0).max() / 2


@pytest.mark.parametrize("shading", ["RENDERED", "SOLID"])
def test_framing_leaves_out_a_stray_point_and_follows_a_section(blender, tmp_path, shading):
    points = 300 * grid()[0]
    (path := tmp_path / "wide.ply").write_bytes(ply_bytes(np.vstack([points, (9e5, 4e5, 7e4)])))
    blender.do(
        "bpy.ops.meshlet.link_model(filepath=path); space().shading.type = shading",
        path=str(path),
        shading=shading,
    )
    for key in "HOME", "NUMPAD_PERIOD":
        blender.do("space().clip_end = 1000; look((0, -8, 12))")
        tap(blender, key, (0, 0, 0))
        assert shown_share(blender, points) > 0.4
    if shading == "RENDERED":
        blender.do("bpy.context.scene.meshlet.section = add_object('Box', scale=(90, 90, 900))")
        tap(blender, "NUMPAD_PERIOD", (0, 0, 0))
        assert shown_share(blender, points[np.abs(points[:, :2]).max(axis=1) < 90]) > 0.3


def test_a_model_in_millimetres_is_within_clip_end_once_framed(blender):
    blender.do("add_card('Card', RED, size=3000); add_card('Back', RED, (0, 3000, 0), 3000)")
    corners = [(x, y, z) for x in (-1500, 1500) for y in (0, 3000) for z in (-1500, 1500)]
    tap(blender, "HOME", (0, 0, 0))
    # Blender frames these itself, and lets the nearest corners leave the view.
    assert shown_share(blender, corners, "z") > 0.4 and blender.color_at((0, 0, 0)) == ["red"]
    blender.do("space().clip_end = 1000; look((0, -10, 0))")
    blender.picture()
    blender.do("bpy.ops.view3d.view_all()")  # as the menu does
    assert shown_share(blender, corners, "z") > 0.4
    blender.do("space().clip_end = 2000")
    blender.picture()
    assert blender.run("space().clip_end") == 2000


def test_the_cursor_passes_what_a_section_removes_and_lands_on_its_cap(blender):
    blender.do("""
        add_primitive("cube", location=(0, 0, 0))
        add_primitive("cube", location=(0, -4, 0))
        bpy.ops.meshlet.add_section(shape="PLANE")
        bpy.context.object.location = 0, 0.25, 0
        space().overlay.show_overlays = True
    """)
    blender.wait("is_settled() and session().differs_from_blender")
    assert miss(cursor_at(blender, (0.5, 0.25, 0.4)), (0.5, 0.25, 0.4)) < 0.03
