"""What the picture holds, and how it follows the scene."""

import numpy as np
import pytest

from meshlet_renderer.tools.window import driver


@pytest.mark.display
def test_colors_equal_a_final_render_under_the_view_transform(blender, tmp_path):
    blender.do("""
        scene = bpy.context.scene
        scene.view_settings.view_transform, scene.view_settings.exposure = "AgX", 0.5
        scene.meshlet.samples = scene.meshlet.viewport_samples = 2
        add_primitive("monkey", principled(base_color=(0.8, 0.3, 0.1, 1)), smooth=True, size=4)
        add_card("Bright", (9, 2, 0), (3, 0, 0))
        add_light("SUN", (3, -5, 5), energy=3)
        set_world((0.1, 0.2, 0.4))
        add_camera((0, -12, 0))
        view().data.view_perspective = "CAMERA"
        view().data.view_camera_zoom = (2 - 2**0.5) * 50  # the frame fills the region
    """)
    shown = blender.picture()
    blender.do(
        """
        scene.render.resolution_x, scene.render.resolution_y = view().width, view().height
        rendered = displayed_render(folder)
        """,
        folder=str(tmp_path),
    )
    rendered = blender.run("rendered")
    assert rendered.std() > 10
    inside = np.s_[8:-8, 8:-8]  # Blender rounds an area's corners
    assert (np.abs(shown - rendered)[inside].max(axis=2) <= 2).mean() > 0.995


def test_samples_accumulate_and_then_nothing_is_drawn(blender):
    blender.do("add_card('Card', RED).rotation_euler.y = 0.3")
    assert len(np.unique(blender.picture()[20:-20, 20:-20, 0])) == 2
    blender.do("""
        bpy.context.scene.meshlet.viewport_samples = 8
        add_ballast()
        space().overlay.show_overlays = True
    """)
    blender.picture()
    blender.do("space().overlay.show_overlays = False; draws = watch_meshes_skipped()")
    assert len(np.unique(blender.picture()[20:-20, 20:-20, 0])) > 6
    blender.wait("module('addon.ui.stats_panel')._shown is module('addon.last_frame').latest()")
    before = blender.run("draws.clear(); len(module('addon.last_frame').history())")
    for _ in range(50):
        assert blender.run("len(module('addon.last_frame').history()), draws") == (before, [])
    assert blender.run("session().status") == ""
    assert blender.run("module().last_stats()['triangles']['total']") == 2 + 2 * 2500


def test_turning_the_view_of_a_heavy_scene_exports_nothing(blender):
    blender.do("add_card('Card', RED); add_ballast(); space().overlay.show_overlays = True")
    blender.picture()
    blender.run("listing = session().listing(bpy.context.view_layer.depsgraph)")
    blender.run("look((1, -10, 0))")
    blender.picture()
    assert blender.run("session().listing(bpy.context.view_layer.depsgraph) is listing")


def test_a_setting_that_a_script_changes_shows_at_once(blender):
    blender.do("add_card('Card', RED)")
    assert blender.color_at((0, 0, 0)) == ["red"]
    blender.run("bpy.context.scene.meshlet.view = 'NORMAL'")
    assert blender.color_at((0, 0, 0))[0] == pytest.approx((188, 0, 188), abs=2)


def test_a_moving_view_is_coarse_and_a_still_one_has_full_detail(blender):
    blender.do("""
        ball = add_primitive("ico_sphere", emissive(RED), subdivisions=6, radius=0.2)
        add_instancer("Balls", ball, np.random.default_rng(1).uniform(-3, 3, (60, 3)))
    """)
    blender.picture()
    blender.run("module('addon.last_frame').clear(); look((1, -10, 0))")
    blender.picture()
    stats = blender.run("[it.stats for it in module('addon.last_frame').history()]")
    assert stats[0]["culled_triangles"]["lod"] > 0.8 * stats[0]["triangles"]["total"]
    assert stats[-1]["culled_triangles"]["lod"] == 0
    assert not any(each["meshes_built"] for each in stats)


def test_the_interface_answers_while_a_frame_takes_long(blender):
    blender.do("add_card('Card', RED)")
    blender.picture()
    blender.run("""
        import threading
        taken, release = threading.Event(), threading.Event()
        def hold_device():
            with module("native_bridge.devices").shared().lock:
                taken.set()
                release.wait()
        threading.Thread(target=hold_device).start()
        taken.wait()
    """)
    try:
        for x in (1, 2, 3):
            blender.run("look((x, -10, 0), (x, 0, 0))", x=x)
            assert not blender.run("session().is_current")
    finally:
        blender.run("release.set()")
    assert blender.color_at((0, 0, 0), (3, 0, 0)) == ["red", "black"]


def test_frozen_culling_shows_what_was_dropped(blender):
    blender.do("add_card('Seen', RED); add_card('Dropped', GREEN, (14, 0, 0))")
    blender.picture()
    blender.do("bpy.context.scene.meshlet.freeze_culling = True")
    blender.picture()
    blender.do("look((7, -25, 0), (7, 0, 0))")
    assert blender.color_at((0, 0, 0), (14, 0, 0)) == ["red", "black"]
    assert "Culling frozen" in blender.run("session().status")
    blender.do("bpy.context.scene.meshlet.freeze_culling = False")
    assert blender.color_at((0, 0, 0), (14, 0, 0)) == ["red", "green"]


def test_studio_light_stands_in_for_missing_or_switched_off_lights(blender):
    blender.do("add_primitive('cube', principled())")
    assert min(blender.color_at((0, -1, 0))[0]) > 80
    assert "Studio light" in blender.run("session().status")
    blender.do("add_light('SUN', (0, 9, 0))")
    assert blender.color_at((0, -1, 0)) == ["black"]
    blender.do("space().shading.use_scene_lights_render = False; set_world(BLUE)")
    cube, sky = blender.color_at((0, -1, 0), (3, 0, 0))
    assert min(cube) > 80 and sky == "blue"
    blender.do("space().shading.use_scene_world_render = False")
    assert len(set(blender.color_at((3, 0, 0))[0])) == 1


def test_an_error_is_named_in_the_status_line_and_passes(blender):
    blender.do("add_card('Card', RED)")
    blender.picture()
    blender.run("import os; os.environ['MESHLET_DEVICE'] = 'Abacus'")
    try:
        blender.run("module('native_bridge.devices').close_shared(); look((0, -9, 0))")
        assert blender.color_at((0, 0, 0)) != ["red"]
        assert "Abacus" in blender.run("session().status")
    finally:
        blender.run("del os.environ['MESHLET_DEVICE']; look((0, -8, 0))")
    assert blender.color_at((0, 0, 0)) == ["red"]
    assert blender.run("session().status") == ""


@pytest.mark.display
def test_edit_mode_and_undo(blender, weight):
    blender.do("""
        bpy.context.view_layer.objects.active = add_card("Card", RED)
        bpy.ops.ed.undo_push()
        bpy.ops.object.mode_set(mode="EDIT")
        bpy.ops.mesh.select_all(action="SELECT")
        bpy.ops.ed.undo_push()
    """)
    assert blender.color_at((0, 0, 0), (3, 0, 0)) == ["red", "black"]
    blender.do("bpy.ops.transform.translate(value=(3, 0, 0)); bpy.ops.ed.undo_push()")
    assert blender.color_at((0, 0, 0), (3, 0, 0)) == ["black", "red"]
    blender.do("bpy.ops.ed.undo()")
    assert blender.color_at((0, 0, 0), (3, 0, 0)) == ["red", "black"]
    blender.do("space().overlay.show_overlays = True")
    assert blender.color_at((0.5, 0, 0.5)) != ["red"]  # Blender tints the selected face


@pytest.mark.display
def test_loading_a_file_while_rendering(blender, tmp_path):
    blender.do(
        """
        add_card("Card", GREEN)
        bpy.ops.wm.save_as_mainfile(filepath=path, copy=True)
        bpy.data.objects["Card"].active_material = emissive(RED)
        bpy.context.scene.meshlet.viewport_samples = 4096
        """,
        path=str(tmp_path / "green.blend"),
    )
    blender.wait("session().status.startswith('Sample')")
    blender.do("bpy.ops.wm.open_mainfile(filepath=path)")
    blender.do("space().shading.type = 'RENDERED'")
    assert blender.color_at((0, 0, 0)) == ["green"]
    assert blender.run("painter_count()") == 1


@pytest.mark.display
def test_f12_during_a_live_viewport(blender, tmp_path):
    blender.do(
        """
        add_card("Card", RED)
        add_camera((0, -5, 0))
        bpy.context.scene.meshlet.samples = 64
        bpy.context.scene.render.filepath = path
        bpy.ops.render.render("INVOKE_DEFAULT", write_still=True)
        """,
        path=str(tmp_path / "f12.png"),
    )
    blender.wait("view().data.view_distance += 0.01; not bpy.app.is_job_running('RENDER')")
    assert blender.run("read_image(path)[32, 48].tolist()") == [1, 0, 0, 1]
    assert blender.color_at((0, 0, 0)) == ["red"]


@pytest.mark.parametrize("seed", [1, 2])
def test_random_edits_and_undos_settle_on_a_fresh_exports_picture(blender, seed):
    blender.do(
        """
        random = np.random.default_rng(seed)
        for kind in ("cube", "cone", "monkey", "torus"):
            add_primitive(kind, emissive(random.random(3)), location=random.uniform(-3, 3, 3))
        bpy.ops.ed.undo_push()
        bpy.ops.ed.undo_push()
        done = []
        """,
        seed=seed,
    )
    for _ in range(3):
        for _ in range(12):
            blender.do("done.append(edit_at_random(random))")
        followed = blender.picture()
        blender.do("space().shading.type = 'SOLID'")
        blender.wait("not sessions()")
        blender.do("module('addon.export').shutdown(); space().shading.type = 'RENDERED'")
        fresh = blender.picture()
        assert fresh[20:-20, 20:-20].any()
        assert np.array_equal(followed, fresh), blender.run("done")
    assert blender.run("'undo' in done and len(set(done)) > 8")


def test_switching_engine_and_disabling_the_add_on_stop_everything(blender):
    blender.do("""
        add_card("Card", RED), add_ballast()
        space().overlay.show_overlays = True
        bpy.context.scene.meshlet.viewport_samples = 4096
    """)
    blender.wait("session().status.startswith('Sample')")
    blender.do("bpy.context.scene.render.engine = 'BLENDER_WORKBENCH'")
    assert blender.run("painter_count(), nothing_is_left_hidden()") == (0, True)
    blender.do("bpy.context.scene.render.engine = 'MESHLET'")
    blender.wait("session().status.startswith('Sample')")
    blender.do("space().shading.type = 'SOLID'; space().shading.type = 'RENDERED'")
    blender.do("bpy.ops.preferences.addon_disable(module=PACKAGE)")
    assert blender.run("painter_count(), nothing_is_left_hidden()") == (0, True)
    blender.do("""
        bpy.ops.preferences.addon_enable(module=PACKAGE)
        bpy.context.scene.meshlet.viewport_samples = 1
        bpy.context.scene.render.engine = "MESHLET"
    """)
    assert blender.color_at((0.5, 0, 0.5)) == ["red"]


def test_quitting_while_rendering_is_clean(home):
    with driver.window(home, (480, 360)) as blender:
        blender.run("""
            bpy.context.scene.render.engine = "MESHLET"
            bpy.context.scene.meshlet.viewport_samples = 4096
            space().shading.type = "RENDERED"
        """)
        blender.wait("session().status.startswith('Sample')")
        blender.run("with in_view(): bpy.ops.wm.quit_blender()")
        assert blender.process.wait(driver.TIMEOUT) == 0, blender.log()
        assert "Traceback" not in blender.log()
