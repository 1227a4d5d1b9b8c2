"""`meshlet-render render` and `doctor`, on the files and the mistakes that users bring."""

import json
import os
from itertools import pairwise
from pathlib import Path

import bpy
import numpy as np
import pytest
import support
from export_support import Nodes, add_collection

from meshlet_renderer.addon.files import replacing
from meshlet_renderer.cli import frames
from meshlet_renderer.cli.benchmarks import finished
from meshlet_renderer.cli.main import main
from meshlet_renderer.native_bridge import devices
from meshlet_renderer.native_bridge.errors import UnsupportedError
from meshlet_renderer.native_bridge.vulkan import adapters
from meshlet_renderer.native_bridge.vulkan.commands import Commands

TETRAHEDRON = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
EXPORTERS = {
    "model.blend": lambda filepath: bpy.ops.wm.save_as_mainfile(filepath=filepath, copy=True),
    "model.glb": bpy.ops.export_scene.gltf,
    "model.obj": bpy.ops.wm.obj_export,
    "model.ply": bpy.ops.wm.ply_export,
    "model.stl": bpy.ops.wm.stl_export,
    "model.fbx": bpy.ops.export_scene.fbx,
    "model.usdc": bpy.ops.wm.usd_export,
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Each load would close the device, and the next render would compile its shaders again.
    monkeypatch.setattr(devices, "close_shared", lambda: None)
    Path("model.obj").write_text(TETRAHEDRON)
    yield tmp_path
    assert not list(tmp_path.rglob(".meshlet-*"))


def save(name="model.blend"):
    EXPORTERS[name](filepath=str(Path(name).absolute()))
    return name


def run(file, *options, output="out.png"):
    return main(["render", file, "-o", output, "--size", "64x48", "--samples", "1", *options])


def picture(file, *options):
    assert run(file, "--stats", "stats.json", *options) == 0
    return support.read_image(Path("out.png").absolute())


def triangles():
    return json.loads(Path("stats.json").read_text())["triangles"]["total"]


def assert_framed_and_lit(pixels):
    covered = pixels[..., 3] > 0.5
    rows, columns = np.flatnonzero(covered.any(axis=1)), np.flatnonzero(covered.any(axis=0))
    assert 0 < rows[0] < rows[-1] < 47 and 0 < columns[0] < columns[-1] < 63
    assert len(rows) > 0.75 * 48 or len(columns) > 0.75 * 64
    assert 0.35 < pixels[covered][:, :3].mean() < 0.9


def assert_refused(capfd, status, *words):
    error = capfd.readouterr().err
    assert status != 0 and "Traceback" not in error
    assert all(word in error.splitlines()[-1] for word in words), error


@pytest.mark.parametrize("name", EXPORTERS)
def test_each_format_is_framed_and_lit(name, scene):
    if name == "model.usdc" and not bpy.app.build_options.usd:
        pytest.skip("this Blender was built without USD")
    scene.world = None
    support.add_primitive("monkey", location=(30, -20, 10))
    assert_framed_and_lit(picture(save(name), "--transparent"))
    assert triangles() == 968


@pytest.mark.parametrize("size", [1e-3, 1e5])
def test_framing_suits_any_scale(size):
    support.add_primitive("monkey", size=size)
    assert_framed_and_lit(picture(save(), "--transparent"))


def test_framing_takes_in_text_and_instances_but_not_what_is_hidden(scene):
    scene.view_settings.view_transform = "AgX"  # Blender's default, which the lights are set for
    group = bpy.data.collections.new("Group")
    support.add_object(
        "Text", bpy.data.curves.new("Text", "FONT"), collection=group
    ).data.body = "H"
    for x in (5, 6):
        support.add_object(
            "Copy", None, (x, 0, 0), instance_type="COLLECTION"
        ).instance_collection = group
    support.add_primitive("cube", location=(100, 0, 0)).hide_render = True
    assert_framed_and_lit(picture(save(), "--transparent"))


@pytest.mark.parametrize("hide", ["hide_set", "hide_viewport"])
def test_framing_takes_in_what_only_the_viewport_hides(hide):
    cube = support.add_primitive("cube")
    cube.hide_set(hide == "hide_set")
    cube.hide_viewport = hide == "hide_viewport"
    assert_framed_and_lit(picture(save(), "--transparent"))


@pytest.mark.parametrize("frame", ["1", "2"])
def test_framing_follows_animated_visibility(frame):
    for x, shown in ((0, 1), (30, 2)):
        cube = support.add_primitive("cube", location=(x, 0, 0))
        for each in (1, 2):
            cube.hide_render = each != shown
            cube.keyframe_insert("hide_render", frame=each)
    assert_framed_and_lit(picture(save(), "--transparent", "--frames", frame))


def test_framing_leaves_out_what_the_camera_does_not_see():
    support.add_plane(size=40, location=(0, 0, -2), visible_camera=False)
    instancer = support.add_plane(size=40, instance_type="FACES", show_instancer_for_render=False)
    support.add_primitive("cube").parent = instancer
    assert_framed_and_lit(picture(save(), "--transparent"))


def test_framing_takes_the_view_layer_that_is_rendered(scene):
    group = add_collection("Group", scene.collection)
    support.add_object("Cube", support.add_primitive("cube").data, (30, 0, 0), group)
    bpy.data.objects.remove(bpy.context.object)
    scene.view_layers.new("Rendered")
    active = bpy.context.view_layer
    active.use, active.layer_collection.children["Group"].exclude = False, True
    assert_framed_and_lit(picture(save(), "--transparent"))


def test_framing_takes_geometry_nodes_as_they_are_rendered():
    nodes = Nodes(support.add_plane(size=0.1))
    branches = {"False": nodes.MeshCube(), "True": nodes.input}
    nodes.output(nodes.Switch(input_type="GEOMETRY", Switch=nodes.IsViewport(), **branches))
    assert_framed_and_lit(picture(save(), "--transparent"))


def test_framing_does_not_run_the_compositor(scene, folder, monkeypatch):
    support.add_primitive("cube")
    tree = scene.compositing_node_group = bpy.data.node_groups.new("Files", "CompositorNodeTree")
    output = tree.nodes.new("CompositorNodeOutputFile")
    output.directory, output.file_name = str(folder / "passes"), "####"
    output.file_output_items.new("RGBA", "Image")
    tree.nodes.new("CompositorNodeRLayers")
    tree.links.new(tree.nodes.new("ShaderNodeTexChecker").outputs[0], output.inputs[0])
    monkeypatch.setattr(frames, "render_frames", lambda *_: None)
    assert run(save()) == 0
    assert not (folder / "passes").exists()


def test_framing_takes_in_a_crowd():
    places = np.random.default_rng(1).uniform(-20, 20, (5000, 3))
    crowd = support.add_mesh("Crowd", places, [], instance_type="VERTS")
    support.add_primitive("cube").parent = crowd
    assert_framed_and_lit(picture(save(), "--transparent"))


def test_a_composed_scene_renders_as_f12_would(scene):
    scene.render.resolution_x, scene.render.resolution_y = 64, 48
    support.add_primitive("monkey", support.emissive((1, 0.5, 0)))
    support.add_plane(location=(0, 0, -2), size=9)
    support.add_camera()
    expected = support.render()
    assert run(save(), output="out.exr") == 0
    assert (support.read_image(Path("out.exr").absolute()) == expected).all()


def test_scene_and_camera_are_chosen_by_name(capfd):
    support.add_plane(support.emissive((1, 1, 1)))
    support.add_camera().name = "Toward"
    support.add_camera(target=(0, 1, 9)).name = "Away"
    bpy.context.window.scene = bpy.data.scenes.new("Empty")
    save()
    assert picture("model.blend", "--scene", "Scene", "--camera", "Toward")[24, 32, 0] > 0.9
    assert picture("model.blend", "--scene", "Scene")[24, 32, 0] < 0.1
    assert_refused(capfd, run("model.blend", "--scene", "Scene", "--camera", "X"), "Toward", "Away")


def test_a_scans_vertex_colors_show():
    colors = support.add_primitive("cube").data.color_attributes.new("Col", "BYTE_COLOR", "POINT")
    colors.data.foreach_set("color", [0, 1, 0, 1] * 8)
    colors.id_data.color_attributes.active_color = colors
    red, green, _, _ = picture(save("model.ply"))[24, 32]
    assert green > red + 0.1


@pytest.mark.parametrize("name", ["MODEL.OBJ", "my model #1 {a}.obj", "模型 é.obj"])
def test_odd_names_work(name):
    Path(name).write_bytes(TETRAHEDRON.replace("\n", "\r\n").encode())
    assert run(name, "--stats", "stats.json", output=f"new folder/{name}.PNG") == 0
    assert Path(f"new folder/{name}.PNG").read_bytes().startswith(b"\x89PNG")
    assert triangles() == 4


@pytest.mark.parametrize("missing", ["model.mtl", "wood.png"])
def test_a_missing_library_or_texture_is_only_a_warning(missing, capfd):
    Path("model.obj").write_text(f"mtllib model.mtl\nusemtl Wood\n{TETRAHEDRON}")
    if missing == "wood.png":
        Path("model.mtl").write_text("newmtl Wood\nmap_Kd wood.png\n")
    assert picture("model.obj", "--transparent")[..., 3].any()
    assert missing in "".join(capfd.readouterr())


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("gone.obj", None, "no such file"),
        ("empty.stl", "", "empty"),
        ("notes.odt", "hello", "known types"),
        ("edges.obj", "v 0 0 0\nv 1 0 0\nl 1 2\n", "no geometry"),
        ("nan.obj", "v nan 0 0\nv 1 inf 0\nf 1 2 2\n", "no geometry"),
        ("bare.gltf", '{"asset": {"version": "2.0"}}', "no geometry"),
        ("lost.gltf", '{"asset": {"version": "2.0"}, "scenes": [{"nodes": [5]}]}', "cannot read"),
        *(
            (f"junk.{kind}", "junk", "cannot read")
            for kind in ("blend", "glb", "ply", "fbx", "usd")
        ),
    ],
)
def test_a_bad_file_is_named_and_the_earlier_picture_stays(name, content, cause, capfd):
    if content is not None:
        Path(name).write_text(content)
    Path("out.png").write_text("earlier")
    assert_refused(capfd, run(name), name, cause)
    assert Path("out.png").read_text() == "earlier"


def test_a_file_of_only_vertices_shows_them():
    Path("points.obj").write_text("v 0 0 0\nv 1 0 0\n")
    alpha = picture("points.obj", "--transparent")[..., 3]
    assert alpha[:, :32].any() and alpha[:, 32:].any()


def test_a_failed_render_keeps_the_earlier_picture(capfd, monkeypatch):
    def fail():
        raise UnsupportedError("no device today")

    Path("out.png").write_text("earlier")
    monkeypatch.setattr(devices, "shared", fail)
    assert_refused(capfd, run("model.obj"), "model.obj", "no device today")
    assert Path("out.png").read_text() == "earlier"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "out.gif"], ".png"),
        (["-o", "model.obj/out.png"], "Cannot write"),
        (["-o", "out.mp4", "--frames", "1,3"], "unbroken"),
        (["--stats", "model.obj"], "overwrite"),
        (["--stats", "out.png"], "overwrite"),
        (["--samples", "0"], "from 1 to 4096"),
        (["--set", "raster=fast"], "AUTO, SOFTWARE, HARDWARE"),
        (["--set", "lod_error=nan"], "a number"),
        (["--set", "speed=11"], "no setting 'speed'"),
        (["--size", "0x10"], "WIDTHxHEIGHT"),
        (["--frames", "5..1"], "range"),
    ],
)
def test_a_bad_option_is_explained(options, cause, capfd):
    assert_refused(capfd, run("model.obj", *options), cause)
    assert list(Path().iterdir()) == [Path("model.obj")]


def test_links_and_pipes_are_written_through():
    Path("out.png").symlink_to("real.png")
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        assert run("model.obj", "--stats", "pipe") == 0
        assert json.load(pipe)["triangles"]["total"] == 4
    assert Path("out.png").is_symlink() and Path("real.png").is_file()


def test_frames_are_numbered_or_made_into_a_video():
    support.add_primitive("cube").driver_add("rotation_euler", 2).driver.expression = "frame / 4"
    assert run(save(), "--frames", "1..2,10", "--stats", "s#.json", output="f##.png") == 0
    assert len({Path(f"f{frame:02}.png").read_bytes() for frame in (1, 2, 10)}) == 3
    assert Path("s10.json").exists()
    assert run("model.blend", "--frames", "1..3", output="{a}/take #1.mp4") == 0
    assert bpy.data.movieclips.load(str(Path("{a}/take #1.mp4").absolute())).frame_duration == 3


def test_a_turntable_goes_round_once_with_the_model_in_view_and_lit_alike():
    support.add_primitive("cube").scale = (3, 1, 0.5)
    assert run(save("model.stl"), "--turntable", "4", "--transparent") == 0
    views = [support.read_image(path.absolute()) for path in sorted(Path().glob("out_*.png"))]
    assert len(views) == 4
    assert np.abs(views[0] - views[2]).mean() < 0.005 < np.abs(views[0] - views[1]).mean()
    assert not any(view[[0, -1], :, 3].any() or view[:, [0, -1], 3].any() for view in views)


@pytest.mark.parametrize("view", ["SHADED", "SOLID"])
def test_touching_parts_without_materials_stand_apart(view):
    for x in range(4):
        support.add_primitive("cube", location=(2 * x, 0, 0))
    row = picture(save("model.obj"), "--orbit", "0", "0", "--set", f"view={view}")[24]
    middles = [12, 25, 38, 51]
    assert np.ptp(row[middles], axis=0).max() > 0.05
    for left, right in pairwise(middles):  # a line runs between each two
        assert row[left:right, 1].min() < row[[left, right], 1].min() - 0.03


def test_the_loose_parts_of_one_mesh_get_tints():
    for x in range(4):
        support.add_primitive("cube", location=(2.01 * x, 0, 0))
    row = picture(save("model.stl"), "--orbit", "0", "0")[24]
    assert np.ptp(row[[12, 25, 38, 51]], axis=0).max() > 0.05


def test_solid_settings_can_be_set(capfd):
    flat = "--set", "view=SOLID", "--set", "shading.light=flat", "--transparent"
    pixels = picture("model.obj", *flat, "--set", "shading.show_object_outline=off")
    assert np.ptp(pixels[pixels[..., 3] == 1][:, :3]) < 0.02
    assert bpy.context.scene.view_settings.view_transform == "Standard"
    assert_refused(capfd, run("model.obj", "--set", "shading.studio_light=none"), "basic.sl")


def test_a_video_has_the_frames_asked_for_and_statistics_for_each(scene):
    support.add_primitive("cube")
    scene.frame_step = 2
    assert run(save(), "--frames", "1..3", "--stats", "s#.json", output="out.mp4") == 0
    assert sorted(path.name for path in Path().glob("*.json")) == ["s1.json", "s2.json", "s3.json"]
    assert [json.loads(Path(f"s{n}.json").read_text())["meshes_built"] for n in (2, 3)] == [0, 0]
    assert bpy.data.movieclips.load(str(Path("out.mp4").absolute())).frame_duration == 3


@pytest.mark.parametrize("suffix", ["png", "JPEG", "mp4"])
def test_stereo_gives_a_file_for_each_eye(suffix, scene, capfd):
    support.add_primitive("monkey")
    support.add_camera()
    scene.render.use_multiview, scene.frame_end = True, 2
    assert run(save(), output=f"{{a}}/take #1.{suffix}") == 0
    left, right = sorted(Path("{a}").iterdir())
    assert (left.name, right.name) == (f"take #1_L.{suffix}", f"take #1_R.{suffix}")
    assert left.read_bytes() != right.read_bytes()
    assert f"Wrote {left}, {right} in" in capfd.readouterr().out


def test_an_image_named_like_the_result_is_not_taken_for_it():
    bpy.data.images.new("Render Result", 4, 4).use_fake_user = True
    support.add_primitive("monkey")
    assert_framed_and_lit(picture(save(), "--transparent"))


def test_a_video_is_written_though_the_file_has_its_output_off(scene):
    support.add_primitive("cube")
    scene.render.save_output = False
    assert run(save(), "--frames", "1..2", output="out.mp4") == 0
    assert bpy.data.movieclips.load(str(Path("out.mp4").absolute())).frame_duration == 2


def test_a_preview_does_not_take_the_place_of_a_stereo_exr(scene, monkeypatch):
    listed = Path.iterdir
    monkeypatch.setattr(Path, "iterdir", lambda path: sorted(listed(path)))  # the JPEG comes last
    support.add_primitive("cube")
    settings, scene.render.use_multiview = scene.render.image_settings, True
    settings.file_format, settings.use_preview = "OPEN_EXR", True
    assert run(save(), output="out.exr") == 0
    written = {path.name: path.read_bytes()[:4] for path in Path().glob("out*")}
    assert written == dict.fromkeys(["out_L.exr", "out_R.exr"], b"v/1\x01")


def test_framing_drops_the_files_render_region(scene):
    support.add_primitive("monkey")
    support.add_camera()
    scene.render.use_border, scene.render.border_max_x = True, 0.3
    assert_framed_and_lit(picture(save(), "--transparent", "--orbit", "20", "20"))


@pytest.mark.parametrize("place", ["disabled", "excluded", "another scene", "instanced", "shown"])
def test_only_lamps_that_may_be_rendered_count_as_lighting(place, scene):
    support.add_primitive("cube")
    group = bpy.data.collections.new("Lamps")
    owner = bpy.data.scenes.new("Other") if place == "another scene" else scene
    owner.collection.children.link(group)
    red = bpy.data.lights.new("Red", "SUN")
    red.color = (1, 0, 0)
    support.add_object("Red", red, collection=group)
    group.hide_render = place == "disabled"
    if place in ("excluded", "instanced"):
        scene.view_layers[0].layer_collection.children["Lamps"].exclude = True
    if place == "instanced":
        support.add_object("Copy", instance_type="COLLECTION", instance_collection=group)
    red, green, _ = picture(save())[..., :3].max(axis=(0, 1))
    assert red > 0.3 and (green < 0.02 if place in ("instanced", "shown") else green > 0.3)


def test_a_view_layers_own_world_counts_as_lighting():
    support.add_primitive("cube")
    bpy.context.view_layer.world_override = support.set_world((1, 0, 0))
    support.set_world((0, 0, 0))
    assert picture(save())[..., 1].max() < 0.02


def test_an_unplugged_node_does_not_count_as_lighting(scene):
    support.add_primitive("cube")
    scene.world.node_tree.nodes.new("ShaderNodeBackground")
    assert_framed_and_lit(picture(save(), "--transparent"))


def test_the_studio_replaces_animated_lamps_and_a_view_layers_world():
    support.add_primitive("cube")
    expected = picture(save(), "--set", "show_silhouettes=off")  # only an unlit file gets lines
    bpy.ops.wm.revert_mainfile()
    support.add_light(color=(1, 0, 0)).keyframe_insert("hide_render")
    bpy.context.view_layer.world_override = support.set_world((1, 0, 0))
    assert (picture(save(), "--lights", "studio", "--frames", "1") == expected).all()


@pytest.mark.parametrize("kind", ["text", "driver", "freestyle"])
def test_scripts_in_a_blend_run_only_when_asked(kind, scene, folder):
    touch = f"open({str(folder / 'ran')!r}, 'w').close()"
    cube, text = support.add_primitive("cube"), bpy.data.texts.new("script.py")
    support.add_camera()
    text.write(touch)
    text.use_module = kind == "text"
    if kind == "driver":
        cube.driver_add("location", 0).driver.expression = f"{touch} or 0"
    if kind == "freestyle":
        scene.render.use_freestyle = True
        freestyle = bpy.context.view_layer.freestyle_settings
        freestyle.mode, freestyle.modules.new().script = "SCRIPT", text
    save()
    Path("ran").unlink(missing_ok=True)
    assert run("model.blend") == 0 and not Path("ran").exists()
    assert run("model.blend", "--allow-scripts") == 0 and Path("ran").exists()


def test_doctor_names_the_device(device, capfd):
    assert main(["doctor"]) == 0
    assert f"Ready to render on {device.report.name}" in capfd.readouterr().out


def test_the_self_test_passes_and_would_notice_a_wrong_path(capfd, monkeypatch):
    assert main(["doctor", "--self-test"]) == 0
    assert capfd.readouterr().out.count(": ok\n") >= 5
    monkeypatch.setattr(Commands, "draw", lambda *_: None)
    assert main(["doctor", "--self-test"]) == 1
    report = capfd.readouterr().out
    assert "by software: ok" in report and "by vertex pulling: FAILED" in report


def test_doctor_names_what_a_device_lacks(capfd, monkeypatch):
    def read_features(adapter):
        adapter.report.missing.append("shaderInt64")

    monkeypatch.setattr(adapters, "_read_features", read_features)
    assert main(["doctor"]) == 1
    assert "lacks shaderInt64. Update the graphics driver" in capfd.readouterr().out


def test_the_benchmark_times_f12_beside_workbench_and_eevee_on_the_same_picture(capfd):
    size = ["--size", "160", "90"]
    assert main(["bench", "small", "--suite", "blender", "--frames", "2", *size, "--json"]) == 0
    output = capfd.readouterr().out
    rows = {row["what"]: row for row in json.loads(output)["results"]}
    assert set(rows) == {"F12", "F12, Solid view", "Workbench", "EEVEE"}
    assert rows["F12, Solid view"]["covered"] == rows["Workbench"]["covered"]
    assert rows["F12"]["covered"] == rows["Workbench"]["covered"] > 3000


def test_the_benchmark_times_a_finished_picture_at_the_error_of_cycles(capfd, monkeypatch):
    monkeypatch.setattr(finished, "_CYCLES_BACK_ENDS", ())  # a GPU may first compile for minutes
    options = "--suite", "finished", "--frames", "1", "--size", "48", "27", "--percent", "1"
    assert main(["bench", "lamps", *options, "--json"]) == 0
    rows = json.loads(capfd.readouterr().out)["results"]
    assert [row["samples"] for row in rows[::2]] == [8, 32]
    for theirs, ours in zip(rows[::2], rows[1::2], strict=True):
        assert 0 < ours["error"] <= theirs["error"] < 0.05
        assert ours["speedup"] == theirs["median_ms"] / ours["median_ms"]


def test_outputs_are_made_in_a_folder_that_others_can_read(folder):
    """On Windows a file keeps the permissions of the folder that it was made in."""
    (folder / "plain").mkdir()
    with replacing(folder / "out.txt") as temporary:
        assert temporary.parent.stat().st_mode == (folder / "plain").stat().st_mode
        temporary.touch()
    assert (folder / "out.txt").stat().st_mode == (folder / "model.obj").stat().st_mode


def test_a_setting_that_takes_an_object_takes_its_name(capfd):
    support.add_primitive("monkey").name = "model"
    support.add_primitive("cube").name = "Cutter"  # which is not drawn while it is the section
    assert run(save(), "--set", "section=Cutter") == 0
    assert bpy.context.scene.meshlet.section == bpy.data.objects["Cutter"]
    assert_refused(capfd, run("model.obj", "--set", "section=Box"), "no object 'Box'", "model")
