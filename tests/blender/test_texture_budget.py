"""Images that together exceed the memory budget."""

import gc
import tracemalloc
from dataclasses import replace

import bpy
import imbuf
import numpy as np
import pytest
import support
from export_support import exported

import meshlet_renderer
from meshlet_renderer.native_bridge.materials import texels
from meshlet_renderer.native_bridge.scene.procedural import look_at
from meshlet_renderer.native_bridge.scene.settings import Settings

SIDE, MIB = 1024, 1 << 20
WARNING = "of the textures look blurred"


@pytest.fixture(autouse=True)
def budget(device, monkeypatch):
    """It leaves 24 MiB for images, where each of ours needs 5.3."""
    monkeypatch.setattr(texels, "_ALWAYS_KEPT", 0)
    gc.collect()
    device.finish()
    monkeypatch.setattr(device.memory, "budget", 40 * MIB + device.memory.held)
    return device.memory.budget


def color_of(number):
    return np.array([number * 37 % 200 + 40, number * 91 % 200 + 40, 255])


def striped(number):
    """Stripes of its own colour and black, each one texel wide."""
    pixels = np.zeros((SIDE, SIDE, 4), np.uint8)
    pixels[:, ::2, :3], pixels[..., 3] = color_of(number), 255
    return pixels


def from_file(folder, number):
    made = imbuf.new((SIDE, SIDE))
    with made.with_buffer(write=True) as view:
        np.asarray(view)[:] = striped(number)
    made.file_type = "TGA"
    imbuf.write(made, filepath=str(folder / f"{number}.tga"))
    return bpy.data.images.load(str(folder / f"{number}.tga"))


def packed(folder, number):
    (image := from_file(folder, number)).pack()
    (folder / f"{number}.tga").unlink()
    return image


def painted(_, number):
    image = bpy.data.images.new("Painted", SIDE, SIDE)
    image.pixels.foreach_set(striped(number).ravel() / np.float32(255))
    return image


def gallery(scene, folder, count, make=from_file):
    """Pictures side by side. Each is one unit wide, and the first is at the origin."""
    for number in range(count):
        material = support.showing("ShaderNodeTexImage", "Color", image=make(folder, number))
        support.add_plane(material, 1.0, location=(number, 0, 0))
    scene.render.use_persistent_data = True
    (camera := support.add_camera(type="ORTHO")).rotation_euler.zero()
    return camera


def look(scene, camera, first, count, width):
    camera.location.x, camera.data.ortho_scale = first + (count - 1) / 2, count
    scene.render.resolution_x, scene.render.resolution_y = width, 8
    return support.render()[4, :, :3]


def linear(number):
    return ((color_of(number) / 255 + 0.055) / 1.055) ** 2.4


def test_distant_images_keep_their_mean_light_and_no_copy_on_the_host(
    scene, tmp_path, budget, capfd
):
    camera = gallery(scene, tmp_path, 24)
    tracemalloc.start()
    row = look(scene, camera, 0, 24, 96)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert row[2::4] == pytest.approx(np.array([*map(linear, range(24))]) / 2, abs=0.01)
    assert meshlet_renderer.last_stats()["memory_bytes"] <= budget
    assert kept < 12 * MIB and peak < 64 * MIB  # all of them are 96
    assert WARNING not in "".join(capfd.readouterr())


def test_images_give_way_when_the_rest_of_the_budget_is_taken(scene, tmp_path, device):
    camera = gallery(scene, tmp_path, 8)
    with device.buffer(20 * MIB):  # as another view's frame does
        row = look(scene, camera, 0, 8, 32)
    assert row[2::4] == pytest.approx(np.array([*map(linear, range(8))]) / 2, abs=0.01)


@pytest.mark.parametrize("make", [from_file, packed, painted])
def test_the_image_that_is_seen_closely_keeps_every_texel(scene, tmp_path, make):
    camera = gallery(scene, tmp_path, 10, make)
    for number in 0, 7, 0:
        row = look(scene, camera, number, 1, SIDE)
        assert np.abs(row[::2] - linear(number)).max() < 0.02 and row[1::2].max() < 0.02
        assert meshlet_renderer.last_stats()["blurred_textures"] == 0


def test_blur_that_shows_is_reported(scene, tmp_path, capfd):
    row = look(scene, gallery(scene, tmp_path, 8), 0, 8, 8 * SIDE).reshape(8, SIDE, 3)
    blurred = int((row[:, 1::2, 2].mean(axis=1) > 0.1).sum())
    assert 0 < blurred == meshlet_renderer.last_stats()["blurred_textures"] < 8
    assert f"{blurred} {WARNING}" in "".join(capfd.readouterr())


def test_a_file_that_has_gone_since_is_named(scene, tmp_path):
    camera = gallery(scene, tmp_path, 8)
    look(scene, camera, 0, 1, SIDE)
    for file in tmp_path.iterdir():
        file.unlink()
    with pytest.raises(RuntimeError, match=r"'\d\.tga' has changed or gone"):
        for number in range(8):
            look(scene, camera, number, 1, SIDE)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float16, np.float32])
def test_an_image_of_odd_size_shrinks_without_shifting(dtype):
    ramp = np.broadcast_to(np.arange(255.0)[None, :, None], (3, 255, 1)).astype(dtype)
    small = texels.shrunk(ramp, 2, srgb=False)
    assert (small.shape, small.dtype) == ((1, 63, 1), dtype)
    assert small.ravel() == pytest.approx((np.arange(63) + 0.5) * 255 / 63 - 0.5, abs=255 / 63 / 2)


def test_a_viewport_at_rest_fetches_the_detail_that_it_shows(scene, tmp_path, renderer):
    gallery(scene, tmp_path, 10)
    drawn = exported(bpy.context.evaluated_depsgraph_get())
    still = Settings(use_shadows=False, use_ambient_occlusion=False)
    for number in 0, 9:
        camera = look_at((number, 0, 5), (number, 0, 0), SIDE, 8, half_width=0.5, orthographic=True)
        renderer.refine(drawn, camera, replace(still, is_draft=True), 0)
        row = renderer.refine(drawn, camera, still, 0).color[4, :, 2]
        assert row[::2].min() > 0.98 and row[1::2].max() < 0.02
