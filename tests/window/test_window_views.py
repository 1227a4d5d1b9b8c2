"""Each kind of view shows things where Blender's own projection puts them."""

import numpy as np
import pytest

LEFT, MIDDLE, RIGHT = (-3, 0, 0), (0, 0, 0), (3, 0, 0)
ALL_THREE = ["red", "green", "blue"]


@pytest.fixture
def cards(blender):
    blender.do("""
        for name, color, x in (("Red", RED, -3), ("Green", GREEN, 0), ("Blue", BLUE, 3)):
            add_card(name, color, (x, 0, 0))
    """)
    return blender


def bounds(picture, color):
    rows, columns = np.nonzero((picture == color).all(axis=2))
    return np.array([columns.min(), rows.min(), columns.max(), rows.max()])


def meshes_built(blender):
    counts = blender.run(
        "[it.stats['meshes_built'] for it in module('addon.last_frame').history()]"
    )
    assert counts
    return sum(counts)


def assert_green_card_is_in_place(blender, tolerance=1):
    picture = blender.picture()
    expected = blender.run("pixel_of((-1, 0, -1)) + pixel_of((1, 0, 1))")
    assert np.abs(bounds(picture, (0, 255, 0)) - expected).max() <= tolerance


@pytest.mark.display
def test_perspective_and_orthographic_views(cards):
    cards.do("look((1, -10, 2), (1, 0, 2))")
    assert cards.color_at(LEFT, MIDDLE, RIGHT) == ALL_THREE
    assert_green_card_is_in_place(cards)
    cards.do("view().data.view_perspective = 'ORTHO'; bpy.data.objects['Red'].location.y = -20")
    assert_green_card_is_in_place(cards)
    assert cards.color_at(LEFT) == ["red"]  # an orthographic view sees behind its eye


@pytest.mark.parametrize("kind", ["PERSP", "ORTHO"])
def test_camera_view_with_zoom_pan_and_shift(cards, kind):
    cards.do(
        """
        add_camera((0, -12, 0), type=kind, shift_x=0.1, ortho_scale=9)
        view().data.view_perspective = "CAMERA"
        view().data.view_camera_zoom, view().data.view_camera_offset = 12, (-0.05, 0.04)
        """,
        kind=kind,
    )
    assert_green_card_is_in_place(cards)


@pytest.mark.display
def test_render_region_limits_the_picture(cards):
    cards.do("""
        space().use_render_border = True
        space().render_border_min_x, space().render_border_max_x = 0.36, 0.64
        space().render_border_min_y, space().render_border_max_y = 0.2, 0.9
    """)
    assert_green_card_is_in_place(cards)
    assert not {"red", "blue"} & set(cards.color_at(LEFT, RIGHT))
    cards.do("""
        add_camera((0, -14, 0))
        view().data.view_perspective = "CAMERA"
        bpy.context.scene.render.use_border, bpy.context.scene.render.border_min_x = True, 0.5
    """)
    left, right = cards.color_at((-0.2, 0, 0), (0.2, 0, 0))
    assert left != "green" and right == "green"


@pytest.mark.display
def test_high_dpi(cards):
    cards.do("bpy.context.preferences.view.ui_scale = 2")
    cards.wait("bpy.context.preferences.system.pixel_size == 2")
    assert_green_card_is_in_place(cards)
    assert cards.run("session().display.picture.preview.color.shape[1] == view().width")
    cards.do("bpy.context.scene.render.preview_pixel_size = '2'")
    assert_green_card_is_in_place(cards, tolerance=2)
    assert cards.run("session().display.picture.preview.color.shape[1] == (view().width + 1) // 2")


def test_local_view_and_the_mesh_switch(cards, weight):
    cards.do("bpy.data.objects['Green'].select_set(True)")
    cards.do("bpy.ops.view3d.localview(frame_selected=False)")
    assert cards.color_at(LEFT, MIDDLE, RIGHT) == ["black", "green", "black"]
    cards.do("bpy.ops.view3d.localview(frame_selected=False)")
    assert cards.color_at(LEFT, MIDDLE, RIGHT) == ALL_THREE
    cards.do("space().show_object_viewport_mesh = False")
    assert cards.color_at(MIDDLE) == ["black"]
    cards.do("space().show_object_viewport_mesh = True")
    assert cards.color_at(MIDDLE) == ["green"]


def test_clipping_region_cuts_a_section(cards):
    cards.picture()
    cards.run("start, end = pixel_of((-3, 0, -2)), pixel_of((0.5, 0, 2))")
    cards.run("module('addon.last_frame').clear(); press('B', start, alt=True)")
    cards.run("send('LEFTMOUSE', 'PRESS', start); send('MOUSEMOVE', 'NOTHING', end)")
    cards.run("send('LEFTMOUSE', 'RELEASE', end)")
    cards.run("look((2, -10, 1))")
    points = (-3.5, 0, 0), (-2.5, 0, 0), (0.2, 0, 0), (0.8, 0, 0)
    assert cards.color_at(*points) == ["black", "red", "green", "black"]
    assert meshes_built(cards) == 0
    assert cards.click(points[3]) == set() and cards.click(points[2]) == {"Green"}
    cards.run("press('B', start, alt=True)")
    assert cards.color_at(*points) == ["red", "red", "green", "green"]


@pytest.mark.display
def test_quad_view_draws_four_views_and_skips_blenders_pass_in_each(blender):
    blender.do("""
        add_primitive("uv_sphere", emissive(RED), location=(2, 1, 2))
        add_ballast()
        space().overlay.show_overlays = True
        space().overlay.show_object_origins = False
        skipped = watch_meshes_skipped()
        bpy.ops.screen.region_quadview()
    """)
    for index in range(4):
        picture = blender.picture(f"views()[{index}]")
        x, y = blender.run(f"pixel_of((2, 1, 2), views()[{index}])")
        assert (picture[y - 2 : y + 3, x - 2 : x + 3] == (255, 0, 0)).all()
    assert blender.run("len(skipped) >= 4 and all(skipped)")
    blender.do("bpy.ops.screen.region_quadview()")
    blender.wait("len(sessions()) == 1")


@pytest.mark.display
def test_two_windows_follow_an_edit_and_share_geometry(cards):
    cards.do("add_primitive('grid', x_subdivisions=200, y_subdivisions=200, location=(0, 0, 99))")
    cards.picture()
    cards.run("module('addon.last_frame').clear()")
    cards.do("bpy.ops.screen.area_dupli('INVOKE_DEFAULT')")
    cards.run("space(1).shading.type = 'RENDERED'")
    cards.wait("len(sessions()) == 2 and is_settled()")
    assert meshes_built(cards) == 0
    cards.do("bpy.data.objects['Green'].active_material = emissive(BLUE)")
    cards.wait("is_settled()")
    x, y, width, height = cards.run("rectangle(view(1), 1)")
    assert tuple(cards.screen()[y + height // 2, x + width // 2]) == (0, 0, 255)
    cards.run("with in_view(1): bpy.ops.wm.window_close()")
    cards.wait("len(sessions()) == 1")
    cards.run("area().tag_redraw()")
    assert cards.color_at(MIDDLE) == ["blue"]
