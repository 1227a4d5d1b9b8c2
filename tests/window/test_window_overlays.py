"""Overlays, selection and the user's file, with Blender's pass over the meshes and without it."""

import numpy as np
import pytest

RED = (255, 0, 0)


@pytest.fixture
def overlaid(blender):
    blender.do("space().overlay.show_overlays = True; skipped = watch_meshes_skipped()")
    return blender


def patch(blender, low, high):
    picture = blender.picture()
    left, bottom, right, top = blender.run("pixel_of(low) + pixel_of(high)", low=low, high=high)
    return picture[bottom:top, left:right].astype(int)


def not_red(pixels):
    return (pixels != RED).any(axis=2).sum()


def test_geometry_hides_the_grid_behind_it_and_not_the_grid_before_it(overlaid, weight):
    overlaid.do("""
        add_card("Wall", RED, size=5)
        space().overlay.show_cursor = False
        look((0, -10, 3))
    """)
    assert not_red(patch(overlaid, (-2, 0, 0.15), (2, 0, 2))) == 0
    assert not_red(patch(overlaid, (-2, 0, -2), (2, 0, -0.2))) > 300
    assert overlaid.run("skipped[-1]") == (weight == "heavy")


@pytest.mark.display
def test_a_draft_hides_the_grid_and_shows_outlines_too(overlaid):
    overlaid.do("""
        add_ballast(), add_card("Wall", RED, size=5).select_set(True)
        space().overlay.show_cursor = space().overlay.show_object_origins = False
        painter = module("addon.viewport.painter").Painter
        methods = painter.refine, painter.is_busy
        painter.refine, painter.is_busy = lambda *_: None, property(lambda it: it._working)
        look((0, -10, 3))
    """)
    try:
        assert not_red(patch(overlaid, (-2, 0, 0.15), (2, 0, 2))) == 0
        assert not_red(patch(overlaid, (-2, 0, -2), (2, 0, -0.2))) > 300
        red, green, blue = patch(overlaid, (-2, 0, 2.2), (2, 0, 2.8)).T
        assert ((red > 200) & (green > 60) & (blue < 90)).sum() > 150
        assert "Draft" in overlaid.run("session().status")
    finally:
        overlaid.run("painter.refine, painter.is_busy = methods; view().tag_redraw()")


@pytest.mark.display
@pytest.mark.parametrize("projection", ["PERSP", "ORTHO"])
def test_geometry_hides_empties_behind_it_but_never_the_cursor(overlaid, projection):
    overlaid.do(
        """
        add_card("Wall", RED, size=6), add_ballast()
        add_object("Behind", None, (-2, 1, 1.5), empty_display_type="CUBE", empty_display_size=0.4)
        add_object("Before", None, (2, -1, 1.5), empty_display_type="CUBE", empty_display_size=0.4)
        bpy.context.scene.cursor.location = (-2, 1, -1.5)
        space().overlay.show_floor = space().overlay.show_ortho_grid = False
        space().overlay.show_axis_x = space().overlay.show_axis_y = False
        view().data.view_perspective = projection
        """,
        projection=projection,
    )
    assert not_red(patch(overlaid, (-2.9, 0, 0.5), (-1, 0, 2.9))) == 0
    assert not_red(patch(overlaid, (1, 0, 0.5), (2.9, 0, 2.9))) > 80
    assert not_red(patch(overlaid, (-2.9, 0, -2.9), (-1, 0, -0.5))) > 40
    assert overlaid.run("skipped[-1]")


def test_a_first_picture_skips_blenders_pass_only_if_the_scene_may_be_heavy(overlaid, weight):
    overlaid.do("add_card('Card', RED)")
    overlaid.run("space().shading.type = 'SOLID'")
    overlaid.wait("not module('addon.viewport.live').sessions")
    overlaid.run("skipped.clear(); space().shading.type = 'RENDERED'")
    assert overlaid.wait("skipped")[0] == (weight == "heavy")


def test_blenders_pass_is_skipped_in_every_layout_but_not_where_it_is_needed(overlaid):
    def skips_after(change):
        overlaid.do(change)
        overlaid.wait("is_settled()")
        overlaid.run("skipped.clear(); view().tag_redraw()")
        assert overlaid.run("nothing_is_left_hidden()")
        return overlaid.run("set(skipped)")

    overlaid.do("bpy.context.view_layer.objects.active = add_card('Card', RED); add_ballast()")
    overlaid.do("here = area(); here.type = 'CONSOLE'; here.type = 'VIEW_3D'")
    assert skips_after("space().shading.type = 'RENDERED'") == {True}
    assert skips_after("space().show_region_header = False") == {True}
    assert skips_after("bpy.ops.screen.screen_full_area(use_hide_panels=True)") == {True}
    assert skips_after("bpy.ops.screen.screen_full_area(use_hide_panels=True)") == {True}
    assert skips_after("space().overlay.show_face_orientation = True") == {False}
    assert skips_after("space().overlay.show_face_orientation = False") == {True}
    assert skips_after("bpy.ops.object.mode_set(mode='EDIT')") == {True}
    assert skips_after("bpy.ops.object.mode_set(mode='WEIGHT_PAINT')") == {False}
    assert skips_after("bpy.ops.object.mode_set(mode='OBJECT')") == {True}
    assert skips_after("bpy.context.scene.meshlet.use_fast_overlays = False") == {False}


def test_no_saved_file_autosave_or_undo_step_has_meshes_switched_off(overlaid, tmp_path):
    overlaid.do("add_card('Card', RED), add_ballast(), bpy.ops.ed.undo_push()")
    overlaid.picture()
    steps = overlaid.run("bpy.data.is_dirty, len(bpy.context.window_manager.operators)")
    for step in range(5):
        overlaid.run("look((step, -10, 2))", step=step)
        assert overlaid.run("skipped[-1] and nothing_is_left_hidden()")
    assert overlaid.run("bpy.data.is_dirty, len(bpy.context.window_manager.operators)") == steps
    overlaid.do(
        """
        bpy.context.preferences.filepaths.temporary_directory = folder
        bpy.ops.wm.save_as_mainfile(filepath=folder + "/saved.blend", copy=True)
        bpy.ops.wm.save_auto_save()
        bpy.ops.ed.undo_push(), bpy.ops.ed.undo()
        """,
        folder=str(tmp_path),
    )
    assert overlaid.run("nothing_is_left_hidden()")
    files = list(tmp_path.glob("*.blend"))
    assert len(files) == 2
    for path in files:
        overlaid.do("bpy.ops.wm.open_mainfile(filepath=path)", path=str(path))
        assert overlaid.run("nothing_is_left_hidden() and 'Card' in bpy.data.objects")


def test_what_only_blender_can_show_stays_in_a_heavy_scene(overlaid):
    overlaid.do("""
        add_card("Wall", RED, (0, 3, 0), size=20), add_ballast()
        plan = bpy.data.meshes.new("Plan")
        plan.from_pydata([(-1, 0, -0.5), (1, 0, 0.5)], [(0, 1)], [])
        add_object("Plan", plan, (-3, 0, 1.5))
        add_card("Cutter", GREEN, (3, 0, 1.5)).display_type = "WIRE"
        add_card("Proxy", GREEN, (3, 0, -1.5)).display_type = "BOUNDS"
        space().overlay.show_floor = space().overlay.show_cursor = False
        space().overlay.show_axis_x = space().overlay.show_axis_y = False
    """)
    for x, z in (-3, 1.5), (3, 1.5), (3, -1.5):
        assert not_red(patch(overlaid, (x - 1.3, 0, z - 1.3), (x + 1.3, 0, z + 1.3))) > 50
    assert overlaid.color_at((3.5, 0, 1.2), (3.5, 0, -1.2)) == ["red", "red"]
    assert overlaid.run("skipped[-1]")


@pytest.mark.parametrize("projection", ["PERSP", "ORTHO"])
def test_bones_and_an_edited_mesh_show_in_a_heavy_scene(overlaid, projection):
    overlaid.do(
        """
        add_card("Wall", RED, (0, -1, 0), size=20), add_ballast()
        bpy.ops.object.armature_add(location=(-3, 0, 0.5), radius=2)
        bpy.context.object.show_in_front = True
        bpy.ops.object.mode_set(mode="POSE")
        space().overlay.show_floor = space().overlay.show_ortho_grid = False
        bpy.ops.view3d.view_axis(type="FRONT")
        view().data.view_perspective = projection
        """,
        projection=projection,
    )
    assert overlaid.color_at((-3.05, 0, 1)) != ["red"]
    assert overlaid.run("skipped[-1]")
    overlaid.do("""
        bpy.ops.object.mode_set(mode="OBJECT")
        bpy.context.view_layer.objects.active = add_card("Edited", RED, (2, -2, 1.5))
        bpy.ops.object.mode_set(mode="EDIT")
        bpy.ops.mesh.select_all(action="SELECT")
    """)
    assert [color == "red" for color in overlaid.color_at((2.3, -2, 1.3), (0, -2, 2))] == [0, 1]
    assert overlaid.run("skipped[-1]")


@pytest.mark.display
def test_a_bone_in_front_stays_whole_over_a_hidden_grid(overlaid):
    overlaid.do("""
        add_card("Wall", RED, (0, -1, 0), size=20), add_ballast()
        bpy.ops.object.armature_add(location=(0, 0, 0.5), radius=3)
        bpy.context.object.show_in_front = True
        space().overlay.show_cursor = False
        look((0, -10, 3), (0, 0, 2))
    """)
    assert "red" not in overlaid.color_at(*((0, 0, z) for z in np.linspace(0.8, 2.8, 50).tolist()))
    assert not_red(patch(overlaid, (1, 0, 0.8), (4, 0, 2.8))) < 5
    assert overlaid.run("skipped[-1]")


@pytest.fixture
def cards(overlaid):
    overlaid.do("""
        add_card("Left", RED, (-3, 0, 0)), add_card("Right", RED, (3, 0, 0))
        add_instancer("Scatter", add_card("Leaf", RED), [(-3, 0, 3), (0, 0, 3)])
        add_object("Before", None, (3.3, -1, 0), empty_display_size=0.2)
        add_object("Behind", None, (-3.3, 1, 0), empty_display_size=0.2)
        space().overlay.show_floor = space().overlay.show_object_origins = False
        space().overlay.show_axis_x = space().overlay.show_axis_y = False
    """)
    return overlaid


def test_clicks_select_objects_and_instances(cards, weight):
    assert cards.click((-2.5, 0, 0.5)) == {"Left"}
    assert cards.click((0, 0, 3)) == {"Scatter"}
    assert cards.click((2.5, 0, 0.5), shift=True) == {"Scatter", "Right"}
    assert cards.run("bpy.context.view_layer.objects.active.name") == "Right"
    assert cards.click((2.5, 0, -0.5), shift=True) == {"Scatter"}
    assert cards.click((3.3, -1, 0)) == {"Before"}
    assert cards.click((3.3, -1, 0.1)) == {"Before"}
    assert cards.click((-3.3, 1, 0)) == {"Left"}
    assert cards.click((0, 0, -2)) == set()
    cards.do("bpy.ops.ed.undo()")
    assert cards.selected() == {"Left"}
    cards.do("bpy.data.objects['Right'].hide_select = True")
    assert cards.click((2.5, 0, 0.5)) == set()


def test_a_click_goes_through_a_culled_back_face_as_the_picture_does(cards):
    cards.do("""
        wall = add_card("Wall", GREEN, (-3, -1, 0), 3)
        wall.rotation_euler.z, wall.active_material.use_backface_culling = math.pi, True
    """)
    assert cards.click((-2.5, 0, 0.5)) == {"Left"}


def test_other_tools_and_modes_keep_their_clicks(cards):
    cards.do("add_ballast(); bpy.ops.wm.tool_set_by_id(name='builtin.cursor')")
    assert cards.click((2.5, 0, 0.5)) == set()
    assert cards.run("bpy.context.scene.cursor.location.x") == pytest.approx(2.5, abs=0.1)
    cards.do("bpy.ops.wm.tool_set_by_id(name='builtin.select_box')")
    cards.run("start, end = pixel_of((-4.5, 0, -1.5)), pixel_of((-1.5, 0, 1.5))")
    cards.run("send('MOUSEMOVE', 'NOTHING', start); send('LEFTMOUSE', 'PRESS', start)")
    for _ in range(2):  # the first move starts the drag
        cards.run("send('MOUSEMOVE', 'NOTHING', end)")
    cards.run("send('LEFTMOUSE', 'RELEASE', end)")
    assert cards.selected() == {"Left", "Behind"}
    cards.do("""
        bpy.context.view_layer.objects.active = bpy.data.objects["Left"]
        bpy.ops.object.mode_set(mode="EDIT")
        bpy.ops.mesh.select_all(action="DESELECT")
    """)
    cards.click((-2, 0, 1))
    assert cards.run("bpy.data.objects['Left'].data.total_vert_sel") == 1


@pytest.mark.display
def test_outlines_mark_the_selection_and_the_object_under_the_cursor(cards):
    def outline(x, z):
        """How many pixels round a card are orange, and how many are pale."""
        red, green, blue = patch(cards, (x - 1.3, 0, z - 1.3), (x + 1.3, 0, z + 1.3)).T
        return ((red > 200) & (green > 60) & (blue < 90)).sum(), (blue > 150).sum()

    cards.do("add_ballast(); bpy.data.objects['Scatter'].select_set(True)")
    assert outline(0, 3)[0] > 300 and outline(-3, 3)[0] > 300
    assert cards.run("len(session().display.picture.highlights.selected)") == 1  # it is ours
    assert outline(-3, 0) == (0, 0)
    cards.run("send('MOUSEMOVE', 'NOTHING', pixel_of((-2.5, 0, 0.5)))")
    assert outline(-3, 0)[1] > 300
    cards.run("send('MOUSEMOVE', 'NOTHING', (view().width + 40, 60))")
    cards.do("bpy.data.objects['Scatter'].select_set(False)")
    assert outline(-3, 0) == outline(0, 3) == (0, 0)


@pytest.mark.display
def test_the_depth_for_blender_5_3_is_that_of_its_own_projection(blender):
    blender.do("""
        import gpu
        add_card("Card", RED, (0, 2, 0))
        module("addon.viewport.session").KEEPS_DEPTH = True
        engine = module("addon.engine").MeshletEngine
        view_draw, depths = engine.view_draw, []
        def spy(self, context, depsgraph):
            view_draw(self, context, depsgraph)
            read = gpu.state.active_framebuffer_get().read_depth
            depths[:] = [read(*pixel_of(at), 1, 1)[0][0] for at in ((0, 2, 0), (4, 2, 0))]
        engine.view_draw = spy
    """)
    try:
        assert blender.color_at((0, 2, 0)) == ["red"]
        _, _, z, w = blender.run("(view().data.perspective_matrix @ Vector((0, 2, 0, 1)))[:]")
        assert np.allclose(blender.run("depths"), [(z / w + 1) / 2, 1], rtol=0, atol=1e-6)
    finally:
        blender.run("engine.view_draw = view_draw")
        blender.run("module('addon.viewport.session').KEEPS_DEPTH = False")
