"""Playblasts of a view, without a window."""

import wave
from pathlib import Path

import bpy
import numpy as np
import pytest
import support

from meshlet_renderer.native_bridge.renderer import Renderer


@pytest.fixture
def view(scene, tmp_path):
    """A view through the camera of a cube that crosses the picture in three frames."""
    cube = support.add_primitive("cube", support.emissive((0.9, 0.2, 0.05)))
    for frame in (1, 3):
        cube.location.x = frame - 2
        cube.keyframe_insert("location", frame=frame)
    support.add_camera((0, -8, 2))
    scene.frame_end, scene.meshlet.viewport_samples = 3, 1
    scene.view_settings.view_transform, scene.render.dither_intensity = "AgX", 0
    scene.render.filepath = str(tmp_path / "shot_")
    area = next(area for area in bpy.context.screen.areas if area.type == "VIEW_3D")
    region, space = area.regions[-1], area.spaces.active
    space.shading.type, space.region_3d.view_perspective = "RENDERED", "CAMERA"
    with bpy.context.temp_override(area=area, region=region):
        yield space
    space.shading.type, space.region_3d.view_perspective = "SOLID", "PERSP"


def rendered(scene, frame, folder):
    scene.frame_set(frame)
    scene.render.image_settings.media_type = "IMAGE"
    bpy.ops.render.render()
    bpy.data.images["Render Result"].save_render(str(folder / "render.png"))
    return support.read_image(folder / "render.png")


def test_images_match_renders_and_leave_out_what_the_view_hides(scene, view, tmp_path):
    hidden = support.add_primitive("monkey", location=(0, -3, 1))
    hidden.hide_set(True)
    scene.frame_set(2)
    assert bpy.ops.meshlet.playblast() == {"FINISHED"}
    assert scene.frame_current == 2
    hidden.hide_render = True
    for frame in (1, 2, 3):
        ours = support.read_image(tmp_path / f"playblast_shot_000{frame}.png")
        assert support.agreement(ours, rendered(scene, frame, tmp_path)) == 1


def test_the_solid_view_skips_the_scenes_view_transform(scene, view, tmp_path):
    scene.meshlet.view, scene.frame_end = "SOLID", 1
    view.shading.background_type, view.shading.background_color = "VIEWPORT", (1, 0, 0)
    bpy.ops.meshlet.playblast()
    assert support.read_image(tmp_path / "playblast_shot_0001.png")[0, 0].tolist() == [1, 0, 0, 1]
    assert scene.view_settings.view_transform == "AgX"


def test_a_video_has_every_frame_in_the_scenes_colours(scene, view, tmp_path):
    scene.render.image_settings.media_type = "VIDEO"
    scene.render.ffmpeg.format, scene.render.ffmpeg.constant_rate_factor = "MPEG4", "PERC_LOSSLESS"
    before = set(bpy.data.all_ids)
    bpy.ops.meshlet.playblast()
    assert {it for it in bpy.data.all_ids if it.name != "Render Result"} == before
    (path,) = tmp_path.iterdir()
    assert (path.name, bpy.data.images.load(str(path)).frame_duration) == (
        "playblast_shot_0001-0003.mp4",
        3,
    )
    assert np.abs(support.read_image(path) - rendered(scene, 1, tmp_path)).mean() < 0.01


def test_a_folder_that_cannot_be_written_is_reported(scene, view, tmp_path):
    (tmp_path / "file").touch()
    scene.render.filepath = str(tmp_path / "file" / "shot_")
    handlers = list(bpy.app.handlers.frame_change_post)
    with pytest.raises(RuntimeError, match="Cannot write"):
        bpy.ops.meshlet.playblast()
    assert bpy.app.handlers.frame_change_post == handlers


@pytest.mark.parametrize("media", ["IMAGE", "VIDEO"])
def test_it_replaces_only_its_own_files(scene, view, tmp_path, media):
    scene.render.image_settings.media_type, scene.render.ffmpeg.format = media, "MPEG4"
    scene.meshlet.view, scene.frame_end = "SOLID", 1
    finished = Path(scene.render.frame_path(frame=1))
    finished.write_text("finished")

    def takes():
        bpy.ops.meshlet.playblast()
        return sorted(it.name.split("_")[0] for it in tmp_path.glob("playblast*"))

    assert takes() == takes() == ["playblast"]
    (renamed := tmp_path / f"playblast_{finished.name}").write_text("finished")
    assert takes() == ["playblast", "playblast2"]
    scene.render.use_overwrite = False
    assert takes() == ["playblast", "playblast2", "playblast3"]
    assert finished.read_text() == renamed.read_text() == "finished"


def test_a_size_that_the_codec_refuses_fails_before_any_frame(scene, view, monkeypatch):
    scene.render.image_settings.media_type, scene.render.resolution_x = "VIDEO", 95
    scene.render.ffmpeg.format, scene.render.ffmpeg.codec = "MPEG4", "H264"
    monkeypatch.delattr(Renderer, "render")
    with pytest.raises(RuntimeError, match="divisible by 2"):
        bpy.ops.meshlet.playblast()
    assert len(bpy.data.scenes) == 1


def test_multilayer_exr_gives_a_plain_one(scene, view, tmp_path):
    scene.render.image_settings.media_type, scene.frame_end = "MULTI_LAYER_IMAGE", 1
    bpy.ops.meshlet.playblast()
    assert support.read_image(tmp_path / "playblast_shot_0001.exr")[..., 0].max() > 0.5


def add_beep(scene, frame, folder):
    """A tenth of a second, that starts at a frame."""
    with wave.open(str(folder / "beep.wav"), "wb") as file:
        file.setparams((1, 2, 48_000, 0, "NONE", ""))
        file.writeframes((np.sin(np.arange(4800) / 8) * 16_000).astype("<i2").tobytes())
    scene.sequence_editor_create().strips.new_sound("Beep", str(folder / "beep.wav"), 1, frame)


@pytest.mark.parametrize(("container", "first", "step"), [("MKV", 1, 1), ("MPEG4", 5, 3)])
def test_the_scenes_sound_is_in_step(scene, view, tmp_path, container, first, step):
    scene.meshlet.view, scene.frame_step, scene.use_preview_range = "SOLID", step, True
    scene.frame_preview_start, scene.frame_preview_end = first, 16
    scene.render.image_settings.media_type, scene.render.ffmpeg.format = "VIDEO", container
    add_beep(scene, 11, tmp_path)
    bpy.ops.meshlet.playblast()
    assert (scene.frame_start, scene.frame_end, len(bpy.data.sounds)) == (1, 3, 1)
    (path,) = tmp_path.glob("playblast*")
    if container == "MPEG4":  # Matroska stores no count of frames
        assert bpy.data.images.load(str(path)).frame_duration == 17 - first
    heard = np.abs(pytest.importorskip("aud").Sound(str(path)).data()[:, 0])
    assert heard.max() == pytest.approx(0.49, abs=0.15)
    assert np.argmax(heard > 0.2) / 48_000 * 24 == pytest.approx(11 - first, abs=0.25)


@pytest.mark.parametrize("media", ["IMAGE", "VIDEO"])
def test_the_stamp_is_a_renders(scene, view, tmp_path, media):
    render = scene.render
    render.resolution_x, render.use_stamp, render.stamp_font_size = 256, True, 12
    render.use_stamp_date = render.use_stamp_render_time = render.use_stamp_scene = False
    render.image_settings.media_type, render.ffmpeg.format = media, "MPEG4"
    render.ffmpeg.constant_rate_factor, scene.frame_start = "PERC_LOSSLESS", 2
    scene.view_settings.view_transform = "Standard"
    bpy.ops.meshlet.playblast()
    ours = support.read_image(min(tmp_path.glob("playblast*")))
    # A render blends its letters in linear light, so only their shapes are compared.
    right, wrong = (np.abs(ours - rendered(scene, it, tmp_path))[:16] > 0.4 for it in (2, 3))
    assert not right.any() and wrong.any()
