"""Save Drawing, against the sizes that the models were given."""

from xml.etree import ElementTree

import bpy
import numpy as np
import pytest
import support
from test_section_parts import CORNERS_OVERLAP, SITE, box, boxes, build, sheet

SVG = {"": "http://www.w3.org/2000/svg"}


@pytest.fixture
def save(scene, tmp_path):
    """Gives each object's paths in millimetres of paper, with y up, and the scale's label."""

    def saved(scale=0.0, dpi=40):
        bpy.ops.meshlet.save_drawing(filepath=str(tmp_path / "plan.png"), scale=scale, dpi=dpi)
        root = ElementTree.parse(tmp_path / "plan.svg").getroot()
        width, height = root.get("viewBox").split()[2:]
        assert (root.get("width"), root.get("height")) == (f"{width}mm", f"{height}mm")

        def points(path):
            found = [it.split(",") for it in path.strip(" Z").split("L")]
            return np.array(found + found[:1] * ("Z" in path), float) * (1, -1) + (0, float(height))

        parts = {
            it.findtext("title", namespaces=SVG): [*map(points, it.get("d").split("M")[1:])]
            for it in root.findall("g[@id='cut']/path", SVG)
        }
        return parts, root.findtext("text", namespaces=SVG)

    return saved


def add_plane(scene, location, degrees=90):
    turn = np.radians(degrees), 0, 0
    scene.meshlet.section = support.add_object("Cut", None, location, rotation_euler=turn)
    scene.meshlet.section.meshlet.is_section_plane = True


def sides(path):
    return np.linalg.norm(np.diff(path, axis=0), axis=1)


@pytest.mark.parametrize(("scale", "unit", "place"), [(50, 1, 0), (1000, 1, 3000), (0.5, 0.001, 0)])
def test_lengths_are_right_to_a_millimetre(scene, save, scale, unit, place):
    wall = support.add_primitive("cube", size=1, location=(place, place, 0), rotation=(0, 0, 0.4))
    wall.name, wall.scale = "Wall <1>", (-12.345, 0.237, 3)
    scene.unit_settings.scale_length = unit
    add_plane(scene, (0, 0, 1.2))
    (path,) = save(scale)[0]["Wall <1>"]
    assert sorted(sides(path) * scale / unit) == pytest.approx([237, 237, 12345, 12345], abs=0.2)


def test_a_plan_fits_a4_with_its_walls_filled_under_its_lines(scene, save, tmp_path):
    partition = [(0, -1, 0), (0, 0.5, 0), (0, 0.5, 2.5), (0, -1, 2.5)]
    build(boxes(CORNERS_OVERLAP, "bottom") + sheet(SITE) + [partition])
    support.add_primitive("cube", size=0.5, location=(1, 0.5, 0.25))
    support.add_primitive("cube", size=1, location=(-1, 0, 1)).hide_set(True)
    add_plane(scene, (0, 0, 1.2))
    parts, label = save(dpi=50)
    assert (list(parts), label) == (["Flat"], "1 m at 1:20")
    image = bpy.data.images.load(str(tmp_path / "plan.png"))
    assert image.resolution[:] == pytest.approx([50 / 0.0254] * 2, abs=1)
    picture, corner = support.read_image(tmp_path / "plan.png"), np.vstack(parts["Flat"]).min(0)

    def darkest(x, y):
        column, row = ((corner + np.add((x, y), (1.7, 1.2)) * 50) * 50 / 25.4).astype(int)
        return picture[row - 1 : row + 2, column - 1 : column + 2, 0].min()

    walls, partition, table = [(0, 1.1), (0, -1.1), (1.6, 0), (-1.6, 1.1)], (0, 0), (0.75, 0.5)
    assert max(darkest(*it) for it in [*walls, partition, table]) < 0.75
    assert min(darkest(*it) for it in [(-1, 0), (0, 0.8), (1, 0.5), (1.75, 0), (0, 1.25)]) == 1


def test_a_box_cuts_its_lines_short_and_a_section_stands_upright(scene, save):
    build(box((-4, -0.8, 4, 0.8), heights=(0, 0.5)))
    scene.meshlet.section = support.add_object("Box", None, (4, 0, -0.75))
    (path,) = save(100)[0]["Flat"]
    assert np.ptp(path, axis=0) == pytest.approx([10, 16], abs=0.01)
    add_plane(scene, (0, 0, 0), degrees=180)
    (path,) = save(100)[0]["Flat"]
    assert np.ptp(path, axis=0) == pytest.approx([80, 5], abs=0.01)


@pytest.mark.parametrize("how", ["deforming", "linked"])
def test_every_sort_of_mesh_is_cut_at_full_detail(scene, save, tmp_path, how):
    ball = support.add_primitive("uv_sphere", segments=128, ring_count=64)
    if how == "linked":
        bpy.ops.wm.stl_export(filepath=str(tmp_path / "ball.stl"))
        bpy.data.objects.remove(ball)
        support.add_object("Sphere").meshlet.source = str(tmp_path / "ball.stl")
    else:
        ball.shape_key_add()
        ball.shape_key_add()
    add_plane(scene, (0, 0, 0))
    (path,) = save(20)[0]["Sphere"]
    assert sides(path).sum() * 20 == pytest.approx(256_000 * np.sin(np.pi / 128), abs=0.2)


def test_faults_are_named_and_replace_nothing(scene, save, tmp_path):
    support.add_primitive("cube")
    add_plane(scene, (0, 0, 5))
    with pytest.raises(RuntimeError, match="cuts no mesh"):
        save()
    scene.meshlet.section.location.z = 0
    with pytest.raises(RuntimeError, match="too many pixels"):
        save(0.1, 300)
    assert not list(tmp_path.iterdir())
    save(100), save(200)
    edited = (tmp_path / "plan.svg").read_text().replace("black", "green")
    (tmp_path / "plan.svg").write_text(edited)
    with pytest.raises(RuntimeError, match="edited by another program"):
        save()
    assert (tmp_path / "plan.svg").read_text() == edited
