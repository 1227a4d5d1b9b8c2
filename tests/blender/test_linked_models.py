"""Linked files against the same files imported, and the Empty that links them."""

import json
from pathlib import Path

import bpy
import numpy as np
import pytest
import support
from export_support import live_sync
from mathutils import Vector
from model_files import ply_bytes, ring, split, stl_bytes, write_las

import meshlet_renderer
from meshlet_renderer.addon.ui.source_paths import source_path
from meshlet_renderer.cli.main import main

POSITIONS, QUADS, COLORS = ring()
TRIANGLES = split(QUADS)
MAP = np.array([512_345.0, 5_412_345.0, 0.0])


@pytest.fixture(autouse=True)
def stage(scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ring.ply").write_bytes(ply_bytes(POSITIONS, TRIANGLES, COLORS))
    scene.render.film_transparent = True
    scene.meshlet.view = "SOLID"
    scene.display.shading.color_type = "VERTEX"
    support.add_camera((1, -4, 3))


def link(name="ring.ply"):
    assert bpy.ops.meshlet.link_model(filepath=str(Path(name).absolute())) == {"FINISHED"}
    return bpy.context.object


def imported(name="ring.ply"):
    bpy.ops.wm.ply_import(filepath=str(Path(name).absolute()))
    return bpy.context.object


def alone(ob):
    """Its picture. It is then hidden."""
    picture, ob.hide_render = support.render(), True
    return picture


def test_it_looks_as_imported_when_moved_instanced_and_sectioned(scene):
    scene.meshlet.section = support.add_object("Section", scale=(3, 3, 0.2))
    pictures = []
    for ob in (link(), imported()):
        ob.location, ob.rotation_euler, ob.scale = (-0.7, 0, 0), (0.2, 0, 1), (0.5, 0.6, 0.7)
        collection = bpy.data.collections.new("Copies")
        collection.objects.link(ob)
        copy = support.add_object("Copy", location=(1.5, 0, 0), instance_type="COLLECTION")
        copy.instance_collection = collection
        pictures.append((ob, copy))
    for shown, hidden in (pictures, pictures[::-1]):
        for ob in shown + hidden:
            ob.hide_render = ob in hidden
        pictures = [*pictures, support.render()]
        assert meshlet_renderer.last_stats()["triangles"]["total"] == 2 * len(TRIANGLES)
    assert support.agreement(*pictures[2:], tolerance=0.02) > 0.99


def test_it_shows_its_colours_or_its_material_as_cycles_shows_the_import(scene):
    scene.meshlet.view = "SHADED"
    support.add_light(energy=3, angle=0)
    empty = link()
    plain = support.render()
    empty.meshlet.material = glowing = support.showing("ShaderNodeVertexColor", "Color")
    given = alone(empty)

    painted = support.principled()
    nodes = painted.node_tree.nodes
    colors = nodes.new("ShaderNodeVertexColor").outputs["Color"]
    painted.node_tree.links.new(colors, nodes["Principled BSDF"].inputs["Base Color"])
    (materials := imported().data.materials).append(painted)
    assert support.agreement(plain, support.render("CYCLES"), tolerance=0.05) > 0.95
    materials[0] = glowing
    assert support.agreement(given, support.render("CYCLES")) > 0.97


def test_its_normals_and_uvs_show_beside_its_colours(scene):
    ball = support.add_primitive("uv_sphere", smooth=True, segments=16, ring_count=12)
    colors = ball.data.color_attributes.new("Col", "BYTE_COLOR", "CORNER").data
    colors.foreach_set("color", np.random.default_rng(0).random(4 * len(colors)).round())
    bpy.ops.wm.ply_export(filepath="ball.ply", export_normals=True)
    bpy.data.objects.remove(ball)
    empty, mesh = link("ball.ply"), imported("ball.ply")
    for material in (None, support.showing("ShaderNodeTexCoord", "UV")):
        scene.meshlet.view = "SHADED" if material else "SOLID"
        empty.meshlet.material = mesh.active_material = material
        empty.hide_render, mesh.hide_render = False, True
        linked, mesh.hide_render = alone(empty), False
        assert support.agreement(linked, alone(mesh), tolerance=0.02) > 0.99


@pytest.mark.parametrize(("has_faces", "least_overlap"), [(True, 0.97), (False, 0.8)])
def test_other_engines_see_its_coarse_shape_which_keeps_the_blend_small(has_faces, least_overlap):
    positions, quads, _ = ring(300, 150)
    Path("fine.ply").write_bytes(ply_bytes(positions, split(quads) if has_faces else ()))
    bpy.ops.wm.save_as_mainfile(filepath=str(Path("before.blend").absolute()), copy=True)
    empty = link("fine.ply")
    ours = support.render()[..., 3] > 0.5
    bpy.ops.wm.save_as_mainfile(filepath=str(Path("after.blend").absolute()), copy=True)
    theirs = support.render("CYCLES")[..., 3] > 0.5
    assert (ours & theirs).sum() > least_overlap * (ours | theirs).sum()
    assert Path("after.blend").stat().st_size - Path("before.blend").stat().st_size < 500_000
    empty.meshlet.source = ""
    data = bpy.data
    assert not (data.meshes or data.pointclouds or data.collections or data.node_groups)


def test_tiles_in_map_coordinates_come_to_the_origin_side_by_side():
    halves = np.array_split(TRIANGLES, 2)
    for name, half in zip(("north.ply", "south.ply"), halves, strict=True):
        used, corners = np.unique(half, return_inverse=True)
        Path(name).write_bytes(ply_bytes(POSITIONS[used] + MAP, corners, COLORS[used], real="f8"))
    expected = alone(link())
    north, south = link("north.ply"), link("south.ply")
    assert (north.location.length, south.location.length > 0) == (0, True)
    bpy.context.scene.camera.location += Vector(MAP - north.meshlet.origin)
    assert support.agreement(support.render(), expected) > 0.99


@pytest.mark.parametrize("scale", [1, 257])
def test_a_laz_file_looks_like_its_points_imported(scale):
    positions, _, colors = ring(120, 60)
    Path("points.ply").write_bytes(ply_bytes(positions, colors=colors))
    write_las("points.laz", positions, colors.astype(np.uint16) * scale)
    expected = alone(imported("points.ply"))
    link("points.laz")
    assert support.agreement(support.render(), expected, tolerance=0.03) > 0.97


def test_a_changed_file_shows_in_the_next_render_with_persistent_data(scene):
    scene.render.use_persistent_data = True
    link()
    for count, built in ((576, 1), (576, 0), (100, 1)):
        if built:
            Path("ring.ply").write_bytes(ply_bytes(POSITIONS, TRIANGLES[:count]))
        support.render()
        stats = meshlet_renderer.last_stats()
        assert (stats["triangles"]["total"], stats["meshes_built"]) == (count, built)


def test_a_faulty_file_is_named_once_and_the_rest_is_drawn_and_picked():
    whole, cut = link(), support.add_object("Cut")
    cut.meshlet.source = str(Path("cut.ply").absolute())
    with live_sync() as (sync, current):
        for data, cause in (
            (None, "no such file"),
            (Path("ring.ply").read_bytes()[:-9], "cut off"),
        ):
            if data:
                Path("cut.ply").write_bytes(data)
                cut.update_tag()
            shown = current()
            assert sync.owner_uids[shown.instances.owner].tolist() == [whole.session_uid]
            (problem,) = sync.problems
            assert problem.startswith("Cut: cannot read") and "cut.ply" in problem
            assert cause in problem
    with pytest.raises(RuntimeError, match=r"absent\.laz: there is no such file"):
        link("absent.laz")


def test_a_relative_path_survives_saving_elsewhere_and_moving_the_folder(tmp_path):
    (tmp_path / "job/shots").mkdir(parents=True)
    Path("ring.ply").rename("job/ring.ply")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "job/first.blend"))
    empty = link("job/ring.ply")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "job/shots/copy.blend"), copy=True)
    assert empty.meshlet.source == "//ring.ply"
    Path("job").rename("moved")
    assert render_file("moved/shots/copy.blend") == len(TRIANGLES)
    bpy.ops.wm.read_homefile(use_empty=True)


def found_file(empty):
    return Path(bpy.path.abspath(empty.meshlet.source)).resolve()


def test_its_path_goes_wherever_an_images_goes(tmp_path):
    for folder in ("a", "b", "c/d"):
        Path(folder).mkdir(parents=True)
        Path(folder, "ring.ply").write_bytes(Path("ring.ply").read_bytes())
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a/site.blend"))
    empty, image = link("a/ring.ply"), bpy.data.images.new("Image", 1, 1)
    image.source, image.filepath, empty["image"] = "FILE", "//ring.ply", image
    for step in (
        lambda: bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "b/site.blend")),
        bpy.ops.file.make_paths_absolute,
        bpy.ops.file.make_paths_relative,
        lambda: bpy.ops.wm.save_as_mainfile(
            filepath=str(tmp_path / "c/d/site.blend"), relative_remap=False
        ),
    ):
        step()
        assert empty.meshlet.source == image.filepath != "//ring.ply"
    twin = empty.copy()
    twin.meshlet.source = "//ring.ply"
    assert (twin.meshlet.source, empty.meshlet.source) == ("//ring.ply", image.filepath)

    with bpy.data.libraries.load(str(tmp_path / "a/../b/site.blend")) as (_, appended):
        appended.objects = ["ring"]
    assert found_file(appended.objects[0]) == tmp_path / "a/ring.ply"
    with bpy.data.libraries.load(str(tmp_path / "b/site.blend"), link=True) as (_, linked):
        linked.objects = ["ring"]
    assert source_path(linked.objects[0].override_create()).resolve() == tmp_path / "a/ring.ply"
    assert source_path(linked.objects[0].make_local()).resolve() == tmp_path / "a/ring.ply"
    bpy.ops.wm.read_homefile(use_empty=True)


@pytest.mark.parametrize("cause", ["no such file", "cut off"])
def test_a_final_render_fails_without_a_file_that_it_should_show(cause):
    link()
    lost = support.add_object("Lost")
    if cause == "cut off":
        Path("lost.ply").write_bytes(Path("ring.ply").read_bytes()[:-9])
    lost.meshlet.source = str(Path("lost.ply").absolute())
    with pytest.raises(RuntimeError, match=f"Lost: cannot read .*lost.ply.*{cause}"):
        support.render()
    lost.hide_render = True
    assert support.render().any()


@pytest.mark.parametrize("order", [(0, 3000, 6000, 9000), (6000, 0, 3000), (1200, 900, 5000)])
def test_tiles_of_a_site_grid_keep_their_places_in_any_order(order):
    shifts = set()
    for x in order:
        Path(f"{x}.ply").write_bytes(ply_bytes(POSITIONS + np.array((x, 0, 0)), TRIANGLES))
        tile = link(f"{x}.ply")
        shifts.add((tile.matrix_world.translation - tile.meshlet.origin)[:])
    assert len(shifts) == 1


@pytest.mark.parametrize("place", [(*MAP[:2], 1100), (20, 20, 1100)])
def test_a_high_site_starts_in_view(place):
    Path("site.ply").write_bytes(ply_bytes(POSITIONS + place, TRIANGLES, real="f8"))
    link("site.ply")
    assert support.render()[..., 3].mean() > 0.05


def test_a_small_model_and_a_map_both_start_at_the_origin():
    Path("site.ply").write_bytes(ply_bytes(POSITIONS + MAP, TRIANGLES, real="f8"))
    assert [link(it).location.length for it in ("ring.ply", "site.ply", "ring.ply")] == [0, 0, 0]


def render_file(name, *options):
    """How many triangles or points the command draws, or None if it fails."""
    small = ("--size", "64x48", "--samples", "1", "--set", "view=SOLID", "--transparent")
    if main(["render", name, "-o", "out.png", "--stats", "s.json", *small, *options]):
        return None
    return json.loads(Path("s.json").read_text())["triangles"]["total"]


@pytest.mark.parametrize(("name", "view"), [("ring.stl", "SOLID"), ("ring.ply", "SHADED")])
def test_the_command_shows_a_link_as_it_shows_an_import(name, view):
    Path("ring.stl").write_bytes(stl_bytes(POSITIONS, TRIANGLES))
    look, pictures = ("--up", "Y", "--set", f"view={view}", "--set", "bounces=0"), []
    for options in (look, (*look, "--link")):
        assert render_file(name, *options) == len(TRIANGLES)
        pictures.append(support.read_image(Path("out.png").absolute()))
    assert support.agreement(*pictures, tolerance=0.03) > 0.97


def test_the_command_links_a_laz_file_unasked_and_fails_on_a_faulty_file(capsys):
    assert render_file(str(write_las("map.laz", POSITIONS + MAP))) is not None
    assert support.read_image(Path("out.png").absolute())[..., 3].any()

    Path("cut.ply").write_bytes(Path("ring.ply").read_bytes()[:-9])
    capsys.readouterr()
    assert render_file("cut.ply", "--link") is None
    assert "cut.ply: it is cut off" in capsys.readouterr().err
