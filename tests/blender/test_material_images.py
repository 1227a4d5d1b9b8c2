"""Where images come from, and how they are kept."""

import bpy
import numpy as np
import pytest
import support
from export_support import exported, live_sync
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


def test_alpha_in_16_bit_files_darkens_as_in_cycles(tmp_path):
    pixels = random_pixels()
    pixels[..., :3] *= pixels[..., 3:]
    materials = []
    for kind in "TIFF", "PNG":
        source = bpy.data.images.load(_saved(tmp_path / f"deep.{kind}", pixels, kind, "16"))
        materials += [material(glowing(shown), label) for label, shown in with_alpha(kind, source)]
        materials.append(_showing(source, f"{kind} interpolated"))
    assert Sheet(materials).differences() == {}


@pytest.mark.parametrize("options", ["", "-s 2 2 1"])
def test_an_obj_with_one_image_for_colour_and_alpha_matches_cycles(tmp_path, options):
    _saved(tmp_path / "leaf.png", random_pixels())
    maps = [f"map_{kind} {options} leaf.png" for kind in ("Kd", "d")]
    (tmp_path / "leaf.mtl").write_text("\n".join(["newmtl Leaf", *maps, ""]))
    (tmp_path / "leaf.obj").write_text("mtllib leaf.mtl\nusemtl Leaf\nv 0 0 0\nf 1 1 1\n")
    bpy.ops.wm.obj_import(filepath=str(tmp_path / "leaf.obj"))
    Sheet([bpy.data.materials["Leaf"]], 32)
    name, bpy.context.view_layer.use_pass_diffuse_color = "Diffuse Color", True
    ours, theirs = (support.render_passes([name], it)[name] for it in ("MESHLET", "CYCLES"))
    assert support.agreement(ours, theirs) >= 0.95


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(("depth", "space"), [("8", "sRGB"), ("16", "sRGB"), ("16", "Non-Color")])
def test_udim_tiles_match_cycles(tmp_path, depth, space, packed):
    for number in (1001, 1002, 1012):
        pixels = random_pixels(2 + number % 3, 2, opaque=True, seed=number)
        path = _saved(tmp_path / f"skin.{number}.png", pixels, depth=depth)
    tiled = bpy.data.images.load(path)
    tiled.colorspace_settings.name = space
    tiled.source, tiled.filepath = "TILED", str(tmp_path / "skin.<UDIM>.png")
    tiled.reload()
    assert len(tiled.tiles) == 3
    if packed:
        tiled.pack()
        for file in tmp_path.iterdir():
            file.unlink()
    # Cycles interpolates 16-bit sRGB before it makes it linear.
    interpolation = "Closest" if (depth, space) == ("16", "sRGB") else "Linear"
    shown = _showing(
        tiled, vector=node("Mapping", UV, Scale=(3, 2, 1)), interpolation=interpolation
    )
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


def _sequence(folder, suffix="png", frames=range(12), **settings):
    """A plane whose red is a twentieth of its image's number."""
    kind = {"png": ("PNG", "8"), "exr": ("OPEN_EXR", "32")}[suffix]
    for frame in frames:
        pixels = np.full((2, 2, 4), (frame / 20, 0, 0, 1))
        path = _saved(folder / f"take2_{frame:02}b.{suffix}", pixels, *kind)
    sequence = bpy.data.images.load(path)
    sequence.source = "SEQUENCE"
    shown = support.showing("ShaderNodeTexImage", "Color", image=sequence)
    for name, value in settings.items():
        setattr(shown.node_tree.nodes["Image Texture"].image_user, name, value)
    support.add_plane(shown), support.add_camera()


@pytest.mark.parametrize("cyclic", [False, True])
def test_a_sequence_without_auto_refresh_shows_the_frame_of_cycles(cyclic, scene, tmp_path):
    timing = {"frame_start": 3, "frame_duration": 4, "frame_offset": 7, "use_cyclic": cyclic}
    _sequence(tmp_path, "exr", use_auto_refresh=False, **timing)
    with live_sync() as (_, current):
        for frame in (1, 2, 3, 6, 7, 12):
            scene.frame_set(frame)
            (in_viewport,) = _images_of(current().materials[0])
            expected = pytest.approx(support.render("CYCLES")[32, 48, 0], abs=1e-3)
            assert in_viewport.pixels[0, 0, 0] == expected
            assert support.render()[32, 48, 0] == expected


@pytest.mark.parametrize("stretch", [50, 200])
def test_a_sequence_ignores_time_remapping_as_in_cycles(stretch, scene, tmp_path):
    _sequence(tmp_path, "exr", frame_duration=11)
    scene.render.frame_map_new = stretch
    scene.frame_set(4)
    assert support.agreement(support.render(), support.render("CYCLES")) >= 0.99


@pytest.mark.parametrize("suffix", ["png", "exr"])
def test_reading_a_sequence_leaves_the_users_graph_alone(suffix, tmp_path):
    _sequence(tmp_path, suffix, [1], frame_duration=1)
    depsgraph, updates = bpy.context.evaluated_depsgraph_get(), []
    assert exported(depsgraph).materials[0].problems == ()
    handlers = bpy.app.handlers.depsgraph_update_post
    handlers.append(lambda _, graph: updates.extend(it.id.name for it in graph.updates))
    depsgraph.update()
    handlers.pop()
    assert updates == []


def test_a_missing_frame_is_named(tmp_path):
    _sequence(tmp_path, frames=[2], frame_duration=2)
    (problem,) = exported(bpy.context.evaluated_depsgraph_get()).materials[0].problems
    assert problem == "the image 'take2_01b.png' is missing or cannot be read"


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
