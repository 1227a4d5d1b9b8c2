"""Where images come from, and how they are kept."""

import bpy
import numpy as np
import pytest
import support
from node_cases import UV, random_pixels, with_alpha
from node_trees import Sheet, glowing, image, material, node

from meshlet_renderer.addon.export.materials import MaterialExporter


def _showing(source, name="Material", vector=UV, **settings):
    return material(node("Emission", node("TexImage", vector, image=source, **settings)), name)


def _saved(path, pixels, file_format="PNG", depth="8", mode="RGBA"):
    scene = bpy.context.scene
    settings = scene.render.image_settings
    settings.file_format, settings.color_mode, settings.color_depth = file_format, mode, depth
    made = image("saved", pixels, "Linear Rec.709", True)
    made.save_render(str(path), scene=scene)
    bpy.data.images.remove(made)
    return str(path)


def _images_of(compiled):
    return [each for _, texture in compiled.program.links for each in texture.images]


def test_files_and_generated_images_match_cycles(tmp_path):
    formats = {
        "byte.png": ("PNG", "8", "RGB"),
        "deep.png": ("PNG", "16", "RGB"),
        "grey.png": ("PNG", "8", "BW"),
        "deep grey.png": ("PNG", "16", "BW"),
        "half.exr": ("OPEN_EXR", "16", "RGB"),
        "grey.exr": ("OPEN_EXR", "32", "BW"),
        "übung 图.tif": ("TIFF", "16", "RGB"),
    }
    materials = []
    for name, kind in formats.items():
        path = _saved(tmp_path / name, random_pixels(opaque=True), *kind)
        color, data = bpy.data.images.load(path), bpy.data.images.load(path)
        data.colorspace_settings.name = "Non-Color"
        materials += (
            _showing(color, name, interpolation="Closest"),
            _showing(data, f"{name} as data"),
        )
    for is_float in (False, True):
        generated = bpy.data.images.new("generated", 4, 4, float_buffer=is_float)
        generated.generated_color = (0.2, 0.5, 0.7, 1)
        painted = bpy.data.images.new("painted", 3, 2, float_buffer=is_float)
        painted.pixels = random_pixels(opaque=True).ravel()
        materials += _showing(generated, "generated"), _showing(painted, "painted")
    assert Sheet(materials).differences(tolerance=0.02) == {}


def test_alpha_modes_match_cycles(tmp_path):
    files = {"byte.png": ("PNG", "8"), "deep.png": ("PNG", "16"), "half.exr": ("OPEN_EXR", "16")}
    pixels = random_pixels()
    pixels[..., :3] *= 0.2 * pixels[..., 3:] ** 3  # valid even when read as premultiplied sRGB
    materials = []
    for name, kind in files.items():
        path = _saved(tmp_path / name, pixels, *kind)
        for mode in "STRAIGHT", "PREMUL", "CHANNEL_PACKED", "NONE":
            if (name, mode) == ("deep.png", "PREMUL"):
                continue  # Blender and Cycles decode it differently
            source = bpy.data.images.load(path)
            source.alpha_mode = mode
            cases = with_alpha(f"{name} {mode}", source)
            materials += [material(glowing(shown), label) for label, shown in cases]
    assert Sheet(materials).differences(tolerance=0.02) == {}


@pytest.mark.parametrize("packed", [False, True])
def test_udim_tiles_match_cycles(tmp_path, packed):
    for number in (1001, 1002, 1012):
        pixels = random_pixels(2 + number % 3, 2, opaque=True, seed=number)
        path = _saved(tmp_path / f"skin.{number}.png", pixels)
    tiled = bpy.data.images.load(path)
    tiled.source, tiled.filepath = "TILED", str(tmp_path / "skin.<UDIM>.png")
    tiled.reload()
    assert len(tiled.tiles) == 3
    if packed:
        tiled.pack()
        for file in tmp_path.iterdir():
            file.unlink()
    shown = _showing(tiled, vector=node("Mapping", UV, Scale=(3, 2, 1)))
    assert Sheet([shown], pixels=48).differences(tolerance=0.02) == {}
    assert tiled.name in bpy.data.images and "tile" not in bpy.data.images


def test_a_sequence_follows_the_frame(scene, tmp_path):
    for frame in (1, 2):
        path = _saved(
            tmp_path / f"{frame:04}.exr", np.full((2, 2, 4), (frame / 4, 0, 0, 1)), "OPEN_EXR", "32"
        )
    sequence = bpy.data.images.load(path)
    sequence.source = "SEQUENCE"
    frames = {"image_user__frame_duration": 2, "image_user__use_auto_refresh": True}
    Sheet([material(node("Emission", node("TexImage", image=sequence, **frames)))])
    scene.render.use_persistent_data = True
    for frame in (1, 2, 1):
        scene.frame_set(frame)
        assert support.render()[4, 4, 0] == pytest.approx(frame / 4)


def test_a_missing_image_is_magenta_and_named(tmp_path, capfd):
    lost = bpy.data.images.load(_saved(tmp_path / "lost.png", random_pixels()))
    (tmp_path / "lost.png").unlink()
    Sheet([_showing(lost, "Wallpaper")])
    assert support.render()[4, 4, :3] == pytest.approx((1, 0, 1))
    log = "".join(capfd.readouterr())
    assert "lost.png" in log and "Wallpaper" in log


@pytest.mark.parametrize("space", ["sRGB", "Non-Color"])
def test_mipmaps_follow_the_mapping_and_average_in_linear_light(space):
    pixels = np.ones((64, 64, 4))
    pixels[..., :3] = (np.indices((64, 64)).sum(axis=0) % 2)[..., None]
    fine = node("Mapping", UV, Rotation=(0, 0, 0.3), Scale=(17.3, 17.3, 1))
    Sheet([_showing(image("checks", pixels, space), vector=fine)], pixels=64)
    assert np.abs(support.render()[..., :3] - 0.5).max() < 0.02


def test_many_samples_tend_to_cycles(scene):
    pixels = random_pixels(48, 48, opaque=True)
    Sheet([_showing(image("grain", pixels))], pixels=20)
    scene.cycles.filter_width = 1.5
    theirs = support.render("CYCLES", 256)
    assert np.abs(support.render(samples=64) - theirs)[2:-2, 2:-2, :3].mean() < 0.01


def test_images_are_stored_as_small_as_they_came():
    def stored(*arguments):
        (decoded,) = _images_of(MaterialExporter().material(_showing(image("it", *arguments))))
        return decoded.pixels.dtype.name, decoded.pixels.shape[2]

    pixels = random_pixels(opaque=True)
    assert stored(pixels) == ("uint8", 4)
    assert stored(pixels[..., [0, 0, 0, 3]], "Non-Color") == ("uint8", 1)
    assert stored(pixels, "Non-Color", True) == ("uint16", 4)
    assert stored(pixels, "Linear Rec.709", True) == ("float16", 4)
    assert stored(pixels * (1e6, 1, 1, 1), "Linear Rec.709", True) == ("float32", 4)


def test_an_image_is_decoded_once_until_it_changes():
    source = image("shared", random_pixels())
    first, second, exporter = _showing(source), _showing(source), MaterialExporter()
    held = exporter.material(first)
    assert _images_of(exporter.material(second)) == _images_of(held)
    first.node_tree.nodes["Emission"].inputs["Strength"].default_value = 2
    exporter.invalidate(first)
    edited = exporter.material(first)
    assert edited is not held and _images_of(edited) == _images_of(held)
    exporter.invalidate(source)
    assert _images_of(exporter.material(first)) != _images_of(held)
