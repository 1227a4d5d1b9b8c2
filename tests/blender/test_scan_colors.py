"""Colouring linked clouds, their tiles as one survey, and linked meshes with images."""

import json
import threading
import time
from pathlib import Path

import bpy
import numpy as np
import pyproj
import pytest
import support
from export_support import live_sync
from mathutils import Vector
from model_files import las_bytes, ply_bytes, ring, split

from meshlet_renderer.addon.export.materials import linked_looks
from meshlet_renderer.addon.ui import link_model, scan_colors
from meshlet_renderer.cli.main import main
from meshlet_renderer.native_bridge.geometry.files import build, drafts, formats

MAP = np.array([512_000.0, 5_403_000.0, 5000.0])
GRID = np.indices((80, 80, 1)).reshape(3, -1).T / 20 - (1.975, 1.975, 0)
IS_EAST = GRID[:, 0] > 0


@pytest.fixture(autouse=True)
def stage(scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene.render.film_transparent, scene.meshlet.view = True, "SOLID"
    scene.render.resolution_x = scene.render.resolution_y = 32
    scene.display.shading.light, scene.display.shading.color_type = "FLAT", "MATERIAL"
    camera = support.add_camera((0, 0, 20))
    camera.rotation_euler, camera.data.type, camera.data.ortho_scale = (0, 0, 0), "ORTHO", 4


def linked(name, data, origin=MAP):
    Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())
    empty = support.add_object(name)
    empty.meshlet.origin, empty.meshlet.source = origin, str(Path(name).absolute())
    return empty


def halves():
    """The mean colour and alpha of the west and of the east."""
    picture = support.render()[4:-4]
    return picture[:, 4:12].mean(axis=(0, 1)), picture[:, 20:28].mean(axis=(0, 1))


def cloud():
    columns = {"intensity": 2048 + 30 * IS_EAST, "classification": 2 + 4 * IS_EAST}
    columns |= {"return_number": 1 + IS_EAST, "red": 255 * IS_EAST, "blue": 255 * ~IS_EAST}
    columns["intensity"][0] = 65535
    points = GRID + np.outer(IS_EAST, (0, 0, 3)) + MAP
    return linked(
        "a.las", las_bytes(points, 7, **{name: it.astype("u2") for name, it in columns.items()})
    )


@pytest.mark.parametrize("view", ["SOLID", "SHADED"])
def test_each_colouring_matches_its_legend(scene, view):
    scene.meshlet.view, empty = view, cloud()
    np.testing.assert_allclose(halves(), [(0, 0, 1, 1), (1, 0, 0, 1)], atol=0.01)
    assert scan_colors.legend(empty) == ("", [])
    for color_by, west, east in (
        ("INTENSITY", "2,048.0", "2,078.0"),
        ("HEIGHT", "5,000.00", "5,003.00"),
        ("CLASSIFICATION", "2 Ground", "6 Building"),
    ):
        empty.meshlet.color_by = color_by
        seen = np.array(halves())[:, :3]
        legend = {row.text: row.color for row in scan_colors.legend(empty)[1]}
        np.testing.assert_allclose(seen, [legend[west], legend[east]], atol=0.04)
        assert np.abs(seen[0] - seen[1]).max() > 0.3


def test_single_and_random_colours_apply(scene):
    cloud().meshlet.color_by = "HEIGHT"
    shading = scene.display.shading
    shading.color_type, shading.single_color = "SINGLE", (0.1, 0.6, 0.2)
    np.testing.assert_allclose(halves(), [(0.1, 0.6, 0.2, 1)] * 2, atol=0.01)
    shading.color_type = "RANDOM"
    np.testing.assert_allclose(*halves(), atol=0.01)


@pytest.mark.parametrize(("view", "has_material"), [("SOLID", 0), ("SHADED", 0), ("SHADED", 1)])
def test_a_hidden_class_shows_what_lies_behind_it(scene, view, has_material):
    scene.meshlet.view, scene.render.use_persistent_data, empty = view, True, cloud()
    if has_material:
        empty.meshlet.material = support.showing("ShaderNodeVertexColor", "Color")
    with bpy.context.temp_override(object=empty):
        for east in ((0, 0, 0, 0), (1, 0, 0, 1)):
            bpy.ops.meshlet.toggle_class(number=6)
            np.testing.assert_allclose(halves(), [(0, 0, 1, 1), east], atol=0.01)


def test_materials_read_the_files_own_values(scene):
    scene.meshlet.view, empty = "SHADED", cloud()
    empty.meshlet.material = material = support.showing("ShaderNodeAttribute", "Color")
    for name, wanted in (
        ("intensity", (2048, 2078)),
        ("classification", (2, 6)),
        ("return_number", (1, 2)),
    ):
        material.node_tree.nodes["Attribute"].attribute_name = name
        np.testing.assert_allclose(np.array(halves())[:, 0], wanted, rtol=2e-3)


def write_tiles():
    """Both have an intensity of 1,000 in the middle, and other ranges around it."""
    Path("site").mkdir()
    Path("site/readme.txt").write_text("Two tiles")
    for name, chosen, most in ("east", IS_EAST, 4000), ("west", ~IS_EAST, 1200):
        y = GRID[chosen, 1]
        values = np.select([y > 1.7, y < -1.7], [most, 100], 1000)
        Path(f"site/{name}.las").write_bytes(las_bytes(GRID[chosen] + MAP, intensity=values))


def test_a_folder_links_as_one_survey(scene):
    write_tiles()
    assert bpy.ops.meshlet.link_model(directory=str(Path("site").absolute())) == {"FINISHED"}
    east, west = bpy.data.collections["site"].objects
    scene.camera.location += Vector(MAP - east.meshlet.origin)
    np.testing.assert_allclose(*halves(), atol=0.01)
    assert scan_colors.legend(west)[1][0].text == "4,000"
    east.meshlet.color_by, west.meshlet.hidden_classes = "HEIGHT", "7"
    assert (west.meshlet.color_by, east.meshlet.hidden_classes) == ("HEIGHT", "7")

    Path("site/late.las").write_bytes(las_bytes(GRID + MAP))
    bpy.ops.meshlet.link_model(filepath=str(Path("site/late.las").absolute()))
    assert bpy.context.object.meshlet.color_by == "HEIGHT"
    with pytest.raises(RuntimeError, match="holds no model"):
        Path("empty").mkdir()
        bpy.ops.meshlet.link_model(filepath=str(Path("empty").absolute()))


def test_the_file_browser_shows_each_type():
    assert set(link_model.FILE_TYPES.replace("*", "").split(";")) == set(formats.READERS)


def test_tiles_in_degrees_meet_across_two_zones():
    for name, side in ("a.csv", -1), ("b.csv", 1):
        rows = (f"{12 + side * x / 1e3},{48 + y / 1e3},0\n" for x, y in np.ndindex(5, 5))
        Path(name).write_text("lon,lat,z\n" + "".join(rows))
    bpy.ops.meshlet.link_model(filepath=str(Path().absolute()))
    corners = []
    for name, zone in ("a", 32632), ("b", 32633):
        empty = bpy.data.objects[name]
        place = *pyproj.Transformer.from_crs(4326, zone).transform(48.004, 12), 0
        corners.append(empty.matrix_world @ Vector(np.subtract(place, empty.meshlet.origin)))
    assert (corners[0] - corners[1]).length < 0.005


def command(*words):
    small = "--size", "32x32", "--samples", "1", "--transparent", "--orbit", "0", "89"
    flat = "--set", "view=SOLID", "--set", "shading.light=FLAT"
    assert not main(["render", *words, "-o", "out.png", "--stats", "s.json", *small, *flat])
    return support.read_image(Path("out.png").absolute()), json.loads(Path("s.json").read_text())


def test_the_command_takes_several_files_or_a_folder():
    write_tiles()
    several, stats = command("site/east.las", "site/west.las")
    assert stats["points"]["total"] == len(GRID)
    assert several[..., 3].mean() > 0.5
    np.testing.assert_array_equal(command("site")[0], several)
    assert not command("site", "--hide-classes", "0")[0][..., 3].any()


def write_image(name, west, east):
    image = bpy.data.images.new(name, 16, 16)
    image.pixels.foreach_set(np.tile(np.float32([[*west, 1]] * 8 + [[*east, 1]] * 8).ravel(), 16))
    image.save(filepath=str(Path(name).absolute()))
    bpy.data.images.remove(image)


RED, GREEN, BLUE, WHITE = *np.eye(3), np.ones(3)
CORNERS = [(x, y, 0) for y in (-2, 2) for x in (-2, 0, 2)] + MAP
VERTICES = "".join(f"{x} {y} {z}\n" for x, y, z in CORNERS)
OBJ = (
    "mtllib my site.mtl\n"
    + "".join(f"v {line}\n" for line in VERTICES.splitlines())
    + "vt 0.2 0.5\nusemtl one\nf 1/1 2/1 5/1 4/1\nvt 0.8 0.5\nvn 0 0 1\n"
    + "g east # a comment\nusemtl two\n  f -5/-1/1 -4/-1/1 \\\n-1/-1/1 -2/-1/1\n"
)
MTL = "newmtl two\nmap_Kd -bm 1 -s 1 1 1 C:\\job\\B.PNG\n\n"
MTL += "newmtl one\n\tKd 0 0 0\n\tmap_Kd a map.png\n"


def ply(face_properties, west, east):
    head = "ply\nformat ascii 1.0\ncomment TextureFile a map.png\ncomment TextureFile b.png\n"
    head = head if "texcoord" in face_properties else "ply\nformat ascii 1.0\n"
    head += "element vertex 6\n" + "".join(f"property double {it}\n" for it in "xyz")
    head += "element face 2\nproperty list uchar int vertex_indices\n"
    head += "".join(f"property {it}\n" for it in face_properties.split(","))
    return f"{head}end_header\n{VERTICES}4 0 1 4 3 {west}\n4 1 2 5 4 {east}\n"


MESHES = {
    "site.obj": OBJ,
    "windows.obj": OBJ.replace("\n", "\r\n"),
    "late.obj": "# a long note\n" * 40_000 + OBJ,
    "my site.obj": OBJ.partition("\n")[2],
    "images.ply": ply(
        "list uchar float texcoord,int texnumber",
        "8" + " .2 .5" * 4 + " 0",
        "8" + " .8 .5" * 4 + " 1",
    ),
    "faces.ply": ply("uchar red,uchar green,uchar blue", "255 0 0", "0 0 255"),
}


@pytest.fixture
def images():
    write_image("a map.png", RED, GREEN)
    write_image("b.png", WHITE, BLUE)
    Path("my site.mtl").write_text(MTL)


@pytest.mark.parametrize("name", MESHES)
def test_a_mesh_shows_its_images_or_its_faces_colours(scene, images, name):
    linked(name, MESHES[name])
    scene.display.shading.color_type = "VERTEX" if name == "faces.ply" else "TEXTURE"
    np.testing.assert_allclose(np.array(halves())[:, :3], [RED, BLUE], atol=0.01)
    scene.meshlet.view = "SHADED"
    support.add_light(energy=3, angle=0).rotation_euler = 0.9, 0, 0
    west, east = halves()
    assert west[0] > 0.4 > 10 * west[2] and east[2] > 0.4 > 10 * east[0]
    assert not bpy.data.images.get("b.png") and not bpy.data.materials


def test_a_viewport_shows_a_mesh_before_it_reads_its_images(scene, images, monkeypatch):
    def image_count(wait):
        return sum(len(it.program.links) for it in sync.scene(wait).materials)

    scene.meshlet.view = "SHADED"
    monkeypatch.setattr(linked_looks, "_FIRST_PICTURE_SECONDS", 0)
    monkeypatch.setattr(linked_looks, "_READING_SECONDS", 0)
    linked("site.obj", OBJ)
    with live_sync() as (sync, _):
        sync.update(bpy.context.evaluated_depsgraph_get())
        while not sum(it.triangle_count for it in sync.scene(wait=False).geometries):
            time.sleep(0.01)
        assert sync.pending and not image_count(wait=False)
        monkeypatch.setattr(linked_looks, "_READING_SECONDS", 0.1)
        while sync.pending:
            count = image_count(wait=False)
        assert count == 2


def test_a_missing_image_or_library_is_named(scene, images):
    scene.meshlet.view = "SHADED"
    Path("b.png").unlink()
    linked("site.obj", OBJ)
    linked("other.obj", OBJ.replace("my site", "gone"))
    with live_sync() as (sync, current):
        assert len(current().geometries) == 2
        assert ["B.PNG" in it or "gone.mtl" in it for it in sync.problems] == [True, True]


def test_the_command_keeps_a_textured_obj_in_map_coordinates_exact(images):
    Path("site.obj").write_text(
        OBJ.replace("5403002.0", "5402998.2")
        .replace("512002.0", "512000.1")
        .replace("511998.0", "511999.9")
    )
    picture, stats = command("site.obj")
    assert stats["triangles"]["total"] == 4
    np.testing.assert_allclose(picture[16, [10, 22], :3], [RED, BLUE], atol=0.01)


def test_a_file_shows_a_sample_while_it_is_built_and_then_a_denser_one(monkeypatch):
    gates, counts = [threading.Event(), threading.Event()], []

    def after(gate, function):
        return lambda *arguments: gate.wait(60) and function(*arguments)

    monkeypatch.setattr(drafts, "FIRST_POINTS", 100)
    monkeypatch.setattr(build, "_copy_all", after(gates[0], build._copy_all))
    monkeypatch.setattr(build, "_write_triangles", after(gates[1], build._write_triangles))
    positions, quads, colors = ring(60, 40)
    linked("ring.ply", ply_bytes(positions, split(quads), colors), (0, 0, 0))
    with live_sync() as (sync, _):
        sync.update(bpy.context.evaluated_depsgraph_get())
        for gate in (*gates, threading.Event()):
            limit = time.monotonic() + 60
            while time.monotonic() < limit:
                count = sum(it.triangle_count for it in sync.scene(wait=False).geometries)
                if count not in (0, *counts):
                    counts.append(count)
                    break
                time.sleep(0.01)
            gate.set()
    assert counts == [100, 600, 2 * len(quads)]
