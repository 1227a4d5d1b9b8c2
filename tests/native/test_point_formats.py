"""Tables, PTX and E57 as programs and people write them, and files in other units."""

import re
import struct
import tracemalloc

import laspy
import numpy as np
import pyproj
import pytest
from model_files import las_bytes, ply_bytes, vertices_in, write_e57

from meshlet_renderer.native_bridge.geometry.files.readers import e57, obj, ptx, table
from meshlet_renderer.native_bridge.geometry.files.spans import UnreadableFileError, VertexSpan
from meshlet_renderer.native_bridge.geometry.files.survey import glance, open_model, read_span

pytestmark = pytest.mark.filterwarnings("error")

RANDOM = np.random.default_rng(0)
LOCAL = RANDOM.uniform(-40, 40, (60, 3)).round(3)
POINTS = LOCAL + np.array([512_345, 5_412_345, 300])
COLORS = RANDOM.integers(20, 200, (60, 1)) + RANDOM.integers(0, 40, (60, 3))
INTENSITIES = RANDOM.integers(0, 256, (60, 1))
CELLS = np.indices((6, 10)).reshape(2, -1).T
QUARTER_TURN = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])  # about Z, for points as rows


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(table, "SPAN_BYTES", 500)
    monkeypatch.setattr(ptx, "SPAN_BYTES", 500)
    monkeypatch.setattr(e57, "_RUN_POINTS", 25)


@pytest.fixture
def read(tmp_path):
    def vertices(name, data):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return vertices_in(tmp_path / name)

    return vertices


def lines(form, *columns):
    return "".join(form.format(*row) + "\n" for row in np.hstack(columns).tolist())


def rows(form):
    """0 to 2 are X, Y and Z, 3 the intensity, 4 to 6 the colour, and 7 the point's number."""
    return lines(form, POINTS, INTENSITIES, COLORS, np.arange(60)[:, None])


PLAIN = "{0:.3f} {1:.3f} {2:.3f} {3:.0f} {4:.0f} {5:.0f} {6:.0f}"
GROUPED = PLAIN.replace(":.3f", ":,.3f")
TABLES = {
    "plain.xyz": rows(PLAIN),
    "aligned.txt": rows("  " + PLAIN.replace(":.", ":12.")).replace("\n", " \r\n"),
    "mac.asc": rows(PLAIN).replace("\n", "\r").rstrip(),
    "intensity last.xyz": rows("{0:.3f} {1:.3f} {2:.3f} {4:.0f} {5:.0f} {6:.0f} {3:.0f}"),
    "scans.pts": "25\n" + rows(PLAIN).replace("\n", "\n35\n", 1),
    "cloudcompare.txt": "//X Y Z Intensity R G B\n60\n" + rows(PLAIN),
    "commas.csv": "\ufeffx, y, z, i, red, green, blue\n" + rows(PLAIN.replace(" ", ", ")),
    "excel.csv": "sep=;\nSite 4, 12 May;;\n;;\nX;Y;Z;I;R;G;B;\n"
    + rows(PLAIN.replace(" ", ";") + ";").replace(".", ",")
    + ";;;;\nTotal;60;;\n",
    "decimal commas.xyz": rows(PLAIN).replace(".", ","),
    "thousands.csv": rows(" ".join(f'"{it}"' for it in GROUPED.split()).replace(" ", ",")),
    "german.csv": rows(GROUPED.replace(" ", "\t")).translate(str.maketrans(".,", ",.")),
    "surveyor.csv": "Point,Northing (m),Easting (m),Elevation (m),Code,Intensity,R,G,B\n"
    + rows('{7:.0f},{1},{0},{2},"kerb, top",{3},{4},{5},{6}'),
    "units.xyz": "# Zürich 1 2 3\n# X [m] Y [m] Z [m] I R G B\n\n" + rows(PLAIN + "\n"),
    "faro.xyz": lines("{:.0f} {:.0f} " + "{} " * 7, CELLS, POINTS, INTENSITIES, COLORS),
    "joined.csv": ("X,Y,Z,I,R,G,B\n" + rows(PLAIN.replace(" ", ","))).replace(
        "\n", "\nX,Y,Z,I,R,G,B\n", 9
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_each_spelling_of_a_table_gives_its_points(read, name):
    found = read(name, TABLES[name])
    np.testing.assert_allclose(found.positions, POINTS, rtol=0, atol=1e-6)
    np.testing.assert_array_equal(found.colors, COLORS)
    np.testing.assert_array_equal(found.intensities, INTENSITIES)


def test_unnamed_normals_are_no_colours_and_named_classes_are_read(read):
    normals = LOCAL / np.linalg.norm(LOCAL, axis=1, keepdims=True)
    found = read("a.xyz", lines("{} {} {} {} {} {}", POINTS, np.abs(normals)))
    assert found.colors is None
    np.testing.assert_allclose(found.normals, np.abs(normals))
    found = read("b.csv", "X,Y,Z,Classification\n" + lines("{},{},{},{}", POINTS, INTENSITIES))
    assert found.intensities is None
    np.testing.assert_array_equal(found.classes, INTENSITIES)


def test_a_terrain_on_a_grid_of_whole_numbers_is_no_scanners_grid(read):
    normals = LOCAL / np.linalg.norm(LOCAL, axis=1, keepdims=True)
    found = read("a.xyz", lines("{} " * 6, CELLS, LOCAL[:, 2:], normals))
    np.testing.assert_array_equal(found.positions, np.c_[CELLS, LOCAL[:, 2]])


@pytest.mark.parametrize("negative", [r"(\1)", r"\1-"])
def test_a_spreadsheets_negative_numbers_keep_their_sign(read, negative):
    text = re.sub(r"-([\d.]+)", negative, lines("{},{},{},{}", LOCAL, -INTENSITIES))
    found = read("a.csv", "X,Y,Z,Intensity\n" + text)
    np.testing.assert_array_equal(found.positions, LOCAL)
    np.testing.assert_array_equal(found.intensities, -INTENSITIES)


def test_a_row_that_lacks_a_coordinate_is_an_invalid_point(read):
    found = read("a.csv", rows("{0},{1},{2}") + "#DIV/0!,2,3\n1,,3\n1.#QNAN,-nan(ind),NA\n4,5")
    assert np.isnan(found.positions).any(axis=1).tolist() == [False] * 60 + [True] * 4


def ptx_scan(local, place, colors=True):
    pose = np.block([[QUARTER_TURN, np.zeros((3, 1))], [np.array(place), 1]])
    head = f"2\n{len(local) // 2}\n" + lines("{} {} {}", np.vstack([place, QUARTER_TURN]))
    form = "{} {} {} 0.5" + " 10 20 30" * colors
    return head + lines("{} {} {} {}", pose) + lines(form, local)


FAULTS = {
    "word.xyz": (rows(PLAIN).replace("5412", "54l2", 1), "54l2"),
    "numbered.csv": (rows("{7:.0f},{1},{0},{2}"), "Name the columns"),
    "named.csv": (rows("P{7:.0f},{1},{0},{2}"), "Name the columns"),
    "no z.csv": (rows("{0},{1},,{3}"), "has no numbers"),
    "shifted.csv": ("X,Y,Z\n" + rows("{0},{1},{2}").replace(".", ","), "6 fields"),
    "marks.xyz": ("1.5 2.5 3.5\n1,5 2,5 3,5\n", "mixes decimal"),
    "with units.csv": (rows("{0},{1},{2}") + "1.5 m,2.5 m,3.5 m\n", "'1.5 m'"),
    "percent.csv": ("X,Y,Z,I\n" + rows("{0},{1},{2},{3}%"), "%' where a number"),
    "raster.asc": ("NCOLS 3\nNROWS 60\nCELLSIZE 1\n" + rows("{0} {1} {2}"), "raster"),
    "notes.txt": ("Read me\nfirst\n", "no lines of three"),
    "wide.csv": (rows(PLAIN).encode("utf-16"), "UTF-8"),
    "cut.ptx": (ptx_scan(LOCAL, (0, 0, 0))[:-200], "cut off"),
    "short.ptx": (ptx_scan(LOCAL, (0, 0, 0)).replace("30\n", "33\n", 1) * 2, "fewer points"),
    "table.ptx": (rows(PLAIN), "no valid header"),
    "text.e57": (rows(PLAIN), "not a valid E57"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_faulty_file_names_its_fault(read, tmp_path, name):
    with pytest.raises(UnreadableFileError, match=FAULTS[name][1]):
        read(name, FAULTS[name][0])
    assert (tmp_path / name).exists()


def test_ptx_scans_take_their_poses_and_lose_their_empty_cells(read):
    holed = LOCAL * (np.arange(60) != 7)[:, None]
    text = ptx_scan(holed, POINTS[0]) + ptx_scan(LOCAL, (1, 2, 3), colors=False)
    found = read("a.ptx", text.replace("\n", "\r\n"))
    wanted = np.delete(LOCAL, 7, 0) @ QUARTER_TURN + POINTS[0], LOCAL @ QUARTER_TURN + (1, 2, 3)
    np.testing.assert_allclose(found.positions, np.vstack(wanted), rtol=0, atol=1e-6)
    assert (found.colors[:59] == (10, 20, 30)).all() and np.isnan(found.colors[59:]).all()


def test_e57_scans_take_their_poses_in_either_kind_of_coordinates(tmp_path):
    x, y, z = LOCAL.T
    distances = np.linalg.norm(LOCAL, axis=1)
    cartesian = {"cartesianX": x, "cartesianY": y, "cartesianZ": z, "intensity": INTENSITIES[:, 0]}
    cartesian |= dict(zip(("colorRed", "colorGreen", "colorBlue"), COLORS.T, strict=True))
    spherical = {
        "sphericalRange": distances,
        "sphericalAzimuth": np.arctan2(y, x),
        "sphericalElevation": np.arcsin(z / distances),
        "sphericalInvalidState": 2 * (np.arange(60) < 5),
    }
    turn = (0.5**0.5, 0, 0, 0.5**0.5)
    path = write_e57(tmp_path / "a.e57", [(cartesian, turn, POINTS[0]), (spherical, None, None)])
    found = vertices_in(path)
    wanted = np.vstack([LOCAL @ QUARTER_TURN + POINTS[0], LOCAL[5:]])
    np.testing.assert_allclose(found.positions, wanted, rtol=0, atol=1e-6)
    np.testing.assert_array_equal(found.colors[:60], COLORS)
    np.testing.assert_array_equal(found.intensities[:60], INTENSITIES)
    assert sum(len(it.positions) for it in open_model(path).sample(1000)) == len(wanted)

    path.write_bytes(path.read_bytes()[:-1024])
    with pytest.raises(UnreadableFileError, match="not a valid E57"):
        vertices_in(path)


def test_e57_scans_with_different_whites_get_alike_colours(tmp_path):
    places = {f"cartesian{axis}": it for axis, it in zip("XYZ", LOCAL.T, strict=True)}
    names = "colorRed", "colorGreen", "colorBlue"
    scans = [
        (places | dict(zip(names, COLORS.T * factor, strict=True)), None, None)
        for factor in (1, 257)
    ]
    found = vertices_in(write_e57(tmp_path / "a.e57", scans, whites=(255, 65535)))
    np.testing.assert_allclose(found.colors, np.vstack([COLORS, COLORS]))


def geo_keys(*pairs):
    data = struct.pack("<4H", 1, 1, 0, len(pairs))
    data += b"".join(struct.pack("<4H", key, 0, 1, number) for key, number in pairs)
    return laspy.VLR("LASF_Projection", 34735, "", data)


def wkt(name):
    return laspy.VLR("LASF_Projection", 2112, "", pyproj.CRS(name).to_wkt("WKT1_GDAL").encode())


DEGREES = np.column_stack([9.2 + LOCAL[:, 0] / 1e5, 48.7 + LOCAL[:, 1] / 1e5, LOCAL[:, 2] + 300])
IN_FEET = DEGREES / (1, 1, 0.3048)
FINE = 1e-9, 1e-9, 1e-4
IN_DEGREES = {
    "wkt.las": las_bytes(DEGREES, scales=FINE, records=[wkt("EPSG:4326")]),
    "keys.las": las_bytes(IN_FEET, 1, scales=FINE, records=[geo_keys((1024, 2), (4099, 9002))]),
    "silent.las": las_bytes(DEGREES, scales=FINE),
    "named.csv": "Latitude,Longitude,Altitude (ft)\n" + lines("{1},{0},{2}", IN_FEET),
    "units.csv": "X,Y,Z,Note\ndeg,deg,ft,-\n" + lines("{},{},{},a", IN_FEET),
    "silent.xyz": lines("{} {} {}", DEGREES),
    "mesh.ply": ply_bytes(DEGREES, [(0, 1, 2)], real="f8"),
    "mesh.obj": lines("v {} {} {}", DEGREES) + "f 1 2 3\n",
}


def test_a_thin_rod_is_not_taken_for_land_in_degrees(read):
    rod = LOCAL * (0.01, 0.01, 10) + (20, 30, 0)
    np.testing.assert_array_equal(read("a.ply", ply_bytes(rod, [(0, 1, 2)], real="f8"))[0], rod)


@pytest.mark.parametrize("name", IN_DEGREES)
def test_a_file_in_degrees_has_true_distances(read, tmp_path, name):
    found = read(name, IN_DEGREES[name]).positions
    *_, wanted = pyproj.Geod(ellps="WGS84").inv(*DEGREES[:-1, :2].T, *DEGREES[1:, :2].T)
    np.testing.assert_allclose(np.hypot(*np.diff(found[:, :2], axis=0).T), wanted, rtol=1e-3)
    np.testing.assert_allclose(found[:, 2], DEGREES[:, 2], atol=1e-3)
    own = glance(tmp_path / name).units.to_file(found)
    np.testing.assert_allclose(own[:, :2], DEGREES[:, :2], rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    ("record", "z_scale"),
    [
        (wkt("EPSG:2229+5703"), 3937 / 1200),  # feet across, and metres up
        (wkt("EPSG:2229+6360"), 1),
        (wkt("EPSG:2229"), 1),
        (geo_keys((1024, 1), (3072, 26911), (4099, 9002)), 0.3048),
        (geo_keys((1024, 1), (2048, 4269), (3072, 32767), (3076, 9003), (4096, 5703)), 3937 / 1200),
    ],
)
def test_heights_take_the_unit_of_x_and_y(read, record, z_scale):
    found = read("a.las", las_bytes(POINTS, records=[record])).positions
    np.testing.assert_allclose(found, POINTS * (1, 1, z_scale), rtol=0, atol=0.002)


@pytest.mark.parametrize("name", ["a.xyz", "a.ptx", "a.e57", "a.obj"])
def test_a_file_ten_times_as_large_is_read_in_the_same_memory(tmp_path, monkeypatch, name):
    for module in (table, ptx, obj):
        monkeypatch.setattr(module, "SPAN_BYTES", 50_000)
    monkeypatch.setattr(e57, "_RUN_POINTS", 1000)

    def peak(count):
        points, path = np.tile(LOCAL, (count // 60, 1)), tmp_path / f"{count}{name}"
        if name == "a.e57":
            write_e57(
                path,
                [
                    (
                        {f"cartesian{a}": it for a, it in zip("XYZ", points.T, strict=True)},
                        None,
                        None,
                    )
                ],
            )
        else:
            form = "v {} {} {}" if name == "a.obj" else "{} {} {}"
            path.write_text(ptx_scan(points, (0, 0, 0)) if name == "a.ptx" else lines(form, points))
        model = open_model(path)
        tracemalloc.start()
        spans = (it for it in model.spans() if isinstance(it, VertexSpan))
        total = sum(len(run.positions) for span in spans for run in read_span(span))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert total == count
        return most

    assert peak(60_000) < 1.3 * peak(6000)
