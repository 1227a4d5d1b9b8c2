"""Rays, orthophotos and profiles of a scan, against the coordinates that were written."""

import math
from pathlib import Path

import bpy
import numpy as np
import pytest
import support
from mathutils import Matrix
from model_files import las_bytes, ply_bytes, split

import meshlet_renderer
from meshlet_renderer.cli.main import main

MAP = np.array([512_345.25, 5_412_345.5, 300.0])
SPACING, SIDE = 0.125, 81
DOWN = 0, 0, -1
MARKS = np.array([(1.5, 2.0), (17.0, 8.25)])  # a red and a blue square, each of a metre
STRAY = 9000, 4000, 700


def height(x, y):
    return x / 4 + y / 8


def tile(east=0.0):
    """Ten metres of a slope, and its quads."""
    x, y = np.indices((SIDE, SIDE)).reshape(2, -1) * SPACING + [[east], [0]]
    corners = np.arange(SIDE**2).reshape(SIDE, SIDE)[:-1, :-1].reshape(-1, 1)
    return np.c_[x, y, height(x, y)], corners + np.array([0, SIDE, SIDE + 1, 1])


def colors_at(points):
    red, blue = (np.abs(points[:, :2] - mark).max(axis=1) < 0.51 for mark in MARKS)
    return np.c_[red, ~(red | blue), blue].astype(np.uint8) * 255


@pytest.fixture(autouse=True)
def tiles(scene, tmp_path, monkeypatch):
    """A cloud with a stray point in the west, and a mesh in the east."""
    monkeypatch.chdir(tmp_path)
    scene.meshlet.view, scene.meshlet.depth_shading = "SOLID", 0
    shading = scene.display.shading
    shading.light, shading.color_type, shading.show_object_outline = "FLAT", "VERTEX", False
    points = np.vstack([tile()[0], STRAY])
    columns = dict(zip(("red", "green", "blue"), colors_at(points).T, strict=True))
    columns |= {"intensity": np.arange(len(points)), "classification": np.full(len(points), 2)}
    Path("west.las").write_bytes(las_bytes(points + MAP, 7, **columns))
    points, quads = tile(10)
    Path("east.ply").write_bytes(ply_bytes(points + MAP, split(quads), colors_at(points), "f8"))


def link_tiles(moved=None):
    """Returns the matrix from the map, less MAP, to the world."""
    for name in "west.las", "east.ply":
        bpy.ops.meshlet.link_model(filepath=str(Path(name).absolute()))
    bpy.context.view_layer.update()
    west, east = bpy.data.objects["west"], bpy.data.objects["east"]
    for empty in west, east:
        empty.matrix_world = (moved or Matrix()) @ empty.matrix_world
        empty.select_set(False)
    return np.array(west.matrix_world @ Matrix.Translation(MAP - west.meshlet.origin))


def turned_and_scaled():
    return Matrix.Translation((3, -2, 1)) @ Matrix.Rotation(0.6, 4, "Z") @ Matrix.Scale(0.5, 4)


def test_a_ray_gives_the_object_the_world_and_the_file_and_follows_edits(scene):
    to_world = link_tiles(turned_and_scaled())

    def cast(x, y):
        return meshlet_renderer.ray_cast((to_world @ (x, y, 50, 1))[:3], DOWN)

    for name, x, y, wanted in ("west", 2.03, 2.97, (2, 3)), ("east", 12.03, 2.97, (12.03, 2.97)):
        hit, place = cast(x, y), (*wanted, height(*wanted))
        assert hit.object.name == name
        assert np.abs(hit.file_position - (MAP + place)).max() < 1e-3
        assert np.abs(hit.position - (to_world @ (*place, 1))[:3]).max() < 1e-3
    assert cast(2, 3).attributes.items() >= {
        ("color", (0, 255, 0)), ("intensity", 16 * SIDE + 24), ("classification", 2)
    }  # fmt: skip
    assert cast(-5, 3) is None
    bpy.data.objects["west"].meshlet.hidden_classes = "2"
    assert cast(2, 3) is None
    cube = support.add_primitive("cube", location=(to_world @ (12, 3, 20, 1))[:3])
    assert (cast(12, 3).object, cast(12, 3).file_position[2]) == (cube, pytest.approx(1))
    scene.meshlet.section = support.add_object("Box", scale=(50, 50, cube.location.z))
    assert cast(12, 3).position[2] == pytest.approx(cube.location.z)  # on the cap
    cube.hide_set(True)
    assert cast(12, 3).object.name == "east"


def test_a_ray_names_what_is_wrong():
    with pytest.raises(ValueError, match="zero"):
        meshlet_renderer.ray_cast((0, 0, 0), (0, 0, 0))
    with pytest.raises(ValueError, match="finite"):
        meshlet_renderer.ray_cast((0, math.nan, 0), DOWN)
    link_tiles()
    Path("east.ply").unlink()
    with pytest.raises(Exception, match=r"east\.ply: there is no such file"):
        meshlet_renderer.ray_cast((0, 0, 9), DOWN)


def check_orthophoto(picture, world_file, pixel):
    pixels = support.read_image(Path(picture).absolute())[::-1]
    across, *skew, down, left, top = map(float, Path(world_file).read_text().split())
    assert (across, skew, down) == (pixel, [0, 0], -pixel)

    def middle(chosen):
        rows, columns = np.nonzero(chosen)
        return np.array([left + across * columns.mean(), top + down * rows.mean()]) - MAP[:2]

    is_drawn = pixels[..., 3] > 0.5
    for mark, channel in zip(MARKS, (0, 2), strict=True):
        assert np.abs(middle(is_drawn & (pixels[..., channel] > 0.5)) - mark).max() < pixel / 2
    assert is_drawn.sum() * pixel**2 == pytest.approx(200, rel=0.04)
    assert is_drawn.mean() > 0.5  # so the stray point is not framed
    assert np.median(pixels[is_drawn], axis=0) == pytest.approx((0, 1, 0, 1), abs=0.01)


@pytest.mark.parametrize("moved", [None, turned_and_scaled])
def test_an_orthophoto_lies_on_the_map_however_the_survey_is_placed(moved):
    link_tiles(moved and moved())
    bpy.ops.meshlet.save_orthophoto(filepath=str(Path("site").absolute()), pixel_size=0.2)
    check_orthophoto("site.png", "site.pgw", 0.2)


def test_the_command_makes_an_orthophoto_or_says_why_not(capsys):
    command = ["render", "west.las", "east.ply", "--samples", "1", "--ortho"]
    assert main([*command, "0.2", "-o", "site.tif"]) == 0
    check_orthophoto("site.tif", "site.tfw", 0.2)
    for words, cause in (
        (("0.00001", "-o", "a.png"), "Choose larger pixels"),
        (("1", "-o", "a.png", "--size", "64x64"), "cannot take --size"),
        (("1", "-o", "a.mp4"), "one picture"),
    ):
        assert main([*command, *words]) == 1
        assert cause in capsys.readouterr().err
    assert not list(Path().glob("a.*"))


@pytest.mark.parametrize("options", [(), ("--link",)])
def test_the_command_frames_a_cloud_without_its_stray_point(options):
    Path("a.ply").write_bytes(ply_bytes(np.vstack([tile()[0], STRAY])))
    small = "--size", "64x48", "--samples", "1", "--set", "view=SOLID", "--transparent"
    assert main(["render", "a.ply", "-o", "a.png", *small, *options]) == 0
    assert support.read_image(Path("a.png").absolute())[..., 3].mean() > 0.1


def test_a_profile_has_the_points_along_a_plane_or_in_a_box(scene):
    def saved(**options):
        bpy.ops.meshlet.save_profile(filepath=str(Path("cut.csv").absolute()), **options)
        return np.genfromtxt("cut.csv", delimiter=",", names=True)

    to_world = link_tiles()
    section = support.add_object("Cut", location=(to_world @ (10, 2.05, 0, 1))[:3])
    scene.meshlet.section, section.meshlet.is_section_plane = section, True
    rows = saved(width=0.2)
    x, y, z = (rows[name] - offset for name, offset in zip("XYZ", MAP, strict=True))
    assert np.abs(z - height(x, y)).max() < 1e-3 and np.abs(rows["Station"] - (x - 10)).max() < 1e-3
    of_cloud = rows["Classification"] == 2
    assert sorted(y[of_cloud].round(3)) == [2.0] * SIDE + [2.125] * SIDE
    assert np.abs(y[~of_cloud] - 2.05).max() < 1e-4 and len(set(x[~of_cloud])) == 2 * SIDE - 1
    assert (rows["Red"] == colors_at(np.c_[x, y])[:, 0]).all()

    section.meshlet.is_section_plane, section.scale = False, (0.3, 0.3, 50)
    bpy.data.objects["west"].select_set(True)
    assert len(saved()) == 3 * 5
    bpy.ops.meshlet.link_model(filepath=str(Path("cut.csv").absolute()))
    with pytest.raises(RuntimeError, match="is a linked model"):
        saved()
