"""The Solid view, sections and playblasts, by the keys and the switches of a real window."""

import numpy as np
import pytest

MIDDLE = (0, 0, 0)


@pytest.fixture
def nested(blender):
    """A blue cube inside a red one, in flat object colours."""
    blender.do("""
        add_primitive("cube", emissive(GREEN), size=4).color = (*RED, 1)
        add_primitive("cube", emissive(GREEN), size=1).color = (*BLUE, 1)
        bpy.ops.object.select_all(action="DESELECT")
        space().shading.light, space().shading.color_type = "FLAT", "OBJECT"
        bpy.ops.meshlet.toggle_solid()
    """)
    return blender


def test_the_view_follows_its_solid_settings_and_alt_z(nested):
    assert nested.color_at(MIDDLE) == ["red"]
    nested.run("press('Z', (100, 100), alt=True)")
    ((red, _, blue),) = nested.color_at(MIDDLE)
    assert red > 100 and blue > 100
    nested.run("press('Z', (100, 100), alt=True)")
    nested.do("bpy.ops.meshlet.add_section(shape='PLANE')")
    assert nested.color_at(MIDDLE, (1.2, 0, 0)) == ["blue", "red"]
    nested.do("bpy.ops.meshlet.toggle_solid()")
    assert nested.color_at(MIDDLE) == ["green"]


def test_solid_modes_studio_light_carries_over_and_can_be_changed_and_saved(nested, tmp_path):
    nested.do("space().shading.type, space().shading.light = 'SOLID', 'STUDIO'")
    nested.do("space().shading.studio_light = 'rim.sl'")
    in_solid_mode = nested.color_at(MIDDLE)
    nested.do("space().shading.type = 'RENDERED'")
    nested.wait("session()")
    assert np.allclose(nested.color_at(MIDDLE), in_solid_mode, atol=3)
    nested.do("bpy.context.window_manager.meshlet_studio_light = 'paint.sl'")
    chosen = nested.color_at(MIDDLE)
    assert not np.allclose(chosen, in_solid_mode, atol=20)
    nested.do("bpy.ops.wm.save_as_mainfile(filepath=path)", path=str(tmp_path / "lit.blend"))
    nested.do("bpy.ops.wm.open_mainfile(filepath=path)")
    nested.do("space().shading.type = 'RENDERED'")
    assert nested.color_at(MIDDLE) == chosen


@pytest.mark.display
def test_only_the_solid_view_skips_the_scenes_view_transform(nested, weight):
    nested.do("look_of = bpy.context.scene.view_settings; look_of.view_transform = 'AgX'")
    assert nested.color_at(MIDDLE) == ["red"]
    nested.do("look_of.exposure = -1")
    assert nested.color_at(MIDDLE) == ["red"]
    assert nested.run("look_of.view_transform, look_of.exposure") == ("AgX", -1)
    nested.do("bpy.ops.meshlet.toggle_solid()")
    ((red, green, _),) = nested.color_at(MIDDLE)
    assert 30 < red < green < 200
    nested.do("bpy.ops.meshlet.toggle_solid()")
    assert nested.color_at(MIDDLE) == ["red"]
    nested.do("space().shading.type = 'SOLID'")
    nested.wait("bpy.context.view_layer.depsgraph.scene_eval.view_settings.exposure == -1")


def test_a_scan_without_materials_or_lamps_shows_its_colours(blender):
    blender.do("""
        colors = add_primitive("cube").data.color_attributes.new("Col", "FLOAT_COLOR", "POINT")
        colors.data.foreach_set("color", (*GREEN, 1) * 8)
    """)
    ((red, green, blue),) = blender.color_at(MIDDLE)
    assert green > 150 and max(red, blue) < 0.5 * green


def test_esc_ends_a_playblast_and_leaves_no_video(nested, home):
    nested.do(
        """
        scene = bpy.context.scene
        scene.render.image_settings.media_type, scene.render.filepath = "VIDEO", path
        scene.frame_end = 100_000
        bpy.ops.meshlet.playblast("INVOKE_DEFAULT")
        """,
        path=str(home / "playblast" / "shot"),
    )
    nested.wait("window().scene.frame_current > 2")
    nested.run("press('ESC', (100, 100))")
    nested.wait("not len(window().modal_operators)")
    assert nested.run("window().scene.frame_current, len(bpy.data.scenes)") == (1, 1)
    assert not list(home.glob("playblast/*"))  # Blender makes the folder when asked for the name


def test_fog_shows_in_the_view(blender):
    blender.do("""
        air = emissive(RED)
        tree = air.node_tree
        tree.links.clear()
        tree.links.new(tree.nodes["Emission"].outputs[0], tree.nodes["Material Output"].inputs[1])
        add_primitive("cube", air)
        add_light()
    """)
    assert blender.color_at(MIDDLE, (3, 0, 0)) == ["red", "black"]
