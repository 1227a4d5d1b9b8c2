import errno
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from model_files import (
    corners_of,
    full_detail,
    pages_of,
    ply_bytes,
    ring,
    split,
    stl_bytes,
    write_las,
)
from test_hierarchy import is_watertight

from meshlet_renderer.native_bridge.errors import CancelledError, MeshletError
from meshlet_renderer.native_bridge.geometry import meshopt, processes
from meshlet_renderer.native_bridge.geometry.files import build
from meshlet_renderer.native_bridge.geometry.files.linked import (
    LinkedFile,
    cannot_read,
    linked_geometry,
)
from meshlet_renderer.native_bridge.geometry.files.readers import las, ply_rows, stl
from meshlet_renderer.native_bridge.geometry.files.spans import UnreadableFileError
from meshlet_renderer.native_bridge.geometry.hierarchy import chunks
from meshlet_renderer.native_bridge.geometry.storage import entry_file
from meshlet_renderer.native_bridge.geometry.storage.cache import GeometryCache
from meshlet_renderer.native_bridge.geometry.storage.page_file import PageWriter
from meshlet_renderer.native_bridge.geometry.workers import Workers

pytestmark = pytest.mark.filterwarnings("error")

POSITIONS, QUADS, COLORS = ring()
TRIANGLES = split(QUADS)
MIXED = [*QUADS[::2], *split(QUADS[1::2])]
MAP = np.array([512_345.0, 5_412_345.0, 300.0])


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    """So that a small file has many spans, blocks and regions."""
    monkeypatch.setattr(ply_rows, "SPAN_BYTES", 700)
    monkeypatch.setattr(stl, "SPAN_BYTES", 3000)
    monkeypatch.setattr(las, "_SPAN_POINTS", 100)
    monkeypatch.setattr(build, "_BLOCK_BYTES", 1400)
    monkeypatch.setattr(build, "MOST_POINTS", 100)
    monkeypatch.setattr(chunks, "MOST_TRIANGLES", 300)
    monkeypatch.setattr(processes, "WORTHWHILE", False)


@pytest.fixture
def cache(tmp_path):
    return GeometryCache(tmp_path / "cache", 1 << 30)


@pytest.fixture
def link(tmp_path, cache):
    def linked(name, data=None, on_built=lambda: None):
        path = tmp_path / name
        if data is not None:
            path.write_bytes(data)
        return linked_geometry(LinkedFile.content(path).mesh, cache, on_built)

    return linked


def assert_same_triangles(found, wanted):
    found, wanted = (np.reshape(it, (-1, 9)) for it in (found, wanted))
    np.testing.assert_allclose(*(it[np.lexsort(it.T)] for it in (found, wanted)), atol=1e-6)


def crlf(data):
    return data.replace(b"\n", b"\r\n")


def with_header(data, change):
    header, end, body = data.partition(b"end_header\n")
    return change(header + end) + body


TEXT = ply_bytes(POSITIONS, TRIANGLES, COLORS, text=True)
BINARY = ply_bytes(POSITIONS, TRIANGLES, COLORS)
STL, STL_TEXT = (stl_bytes(POSITIONS, TRIANGLES, text) for text in (False, True))
SPELLINGS = {
    "little.ply": BINARY,
    "big.ply": ply_bytes(POSITIONS, TRIANGLES, COLORS, byte_order=">"),
    "doubles.ply": ply_bytes(POSITIONS, QUADS, real="f8", byte_order=">"),
    "mixed.ply": ply_bytes(POSITIONS, MIXED, extras=True),
    "mixed text.ply": ply_bytes(POSITIONS, MIXED, extras=True, text=True),
    "crlf.PLY": crlf(TEXT),
    "cr.ply": TEXT.replace(b"\n", b"\r"),
    "blank lines.ply": TEXT.replace(b"\n", b" \n\n").rstrip(),
    "crlf header.ply": with_header(BINARY, crlf),
    "comment.ply": BINARY.replace(b"element", "comment Müller\nelement".encode(), 1),
    "obj_info.ply": TEXT.replace(b"element face", b"obj_info a scanner\nelement face"),
    "binary.stl": STL,
    "no end.stl": STL_TEXT.rpartition(b"endsolid")[0],
    "color.stl": STL_TEXT.replace(b"outer loop", b"color 0.1 0.2 0.3\nouter loop"),
    "normals.stl": STL_TEXT.replace(b"facet normal", b"facet normal -1.#IND00 -nan(ind)"),
    "name.stl": STL_TEXT.replace(b"solid ", b"solid a vertex loop "),
    "solid.stl": b"solid" + STL[5:],
    "text.stl": crlf(STL_TEXT).upper(),
    "two solids.stl": STL_TEXT.replace(b"endfacet\n", b"endfacet\nendsolid a\nsolid b\n", 3),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_of_a_mesh_gives_its_triangles(link, name):
    geometry = link(name, SPELLINGS[name])
    assert geometry.problems == ()
    assert_same_triangles(full_detail(geometry), POSITIONS[TRIANGLES])


@pytest.mark.parametrize("name", ["shuffled.ply", "shuffled.stl"])
def test_every_cut_through_a_file_is_watertight(link, monkeypatch, name):
    monkeypatch.setattr(ply_rows, "SPAN_BYTES", 30_000)
    monkeypatch.setattr(stl, "SPAN_BYTES", 100_000)
    monkeypatch.setattr(chunks, "MOST_TRIANGLES", 1500)
    positions, quads, _ = ring(120, 80)
    triangles = np.random.default_rng(0).permutation(split(quads))
    write = stl_bytes if name.endswith("stl") else ply_bytes
    pages = pages_of(link(name, write(positions, triangles)))
    groups = np.concatenate([page.groups for page in pages])
    distances = np.linalg.norm(groups["sphere"][:, :3] - (3, 0, 1), axis=1) - groups["sphere"][:, 3]
    projected, counts = groups["error"] / distances.clip(0.01), []
    for threshold in [0, *np.geomspace(0.001, 1000, 12)]:
        drawn = []
        for page in pages:
            source, parent = (page.meshlets[it].astype(int) for it in ("source", "parent"))
            fine = np.append(projected, 0).take(source, mode="clip") <= threshold
            needed = np.append(projected, np.inf).take(parent, mode="clip") > threshold
            drawn.append(corners_of(page, fine & needed))
        assert is_watertight(np.concatenate(drawn))
        counts.append(sum(map(len, drawn)))
    assert counts[0] == len(triangles)
    assert counts[-1] < 50


@pytest.mark.parametrize("text", [False, True])
def test_map_coordinates_keep_their_precision(link, tmp_path, text):
    geometry = link("map.ply", ply_bytes(POSITIONS + MAP, TRIANGLES, real="f8", text=text))
    origin = LinkedFile.content(tmp_path / "map.ply").mesh.origin
    assert_same_triangles(full_detail(geometry) + (origin - MAP), POSITIONS[TRIANGLES])


@pytest.mark.parametrize("name", ["points.las", "points.laz", "points.ply"])
def test_a_file_of_points_keeps_them_all(link, tmp_path, name):
    if name.endswith("ply"):
        (tmp_path / name).write_bytes(ply_bytes(POSITIONS + MAP, colors=COLORS, real="f8"))
    else:
        write_las(tmp_path / name, POSITIONS + MAP, COLORS)
    geometry, file = link(name), LinkedFile.content(tmp_path / name).mesh
    assert (geometry.notes["is_points"], geometry.triangle_count) == (True, len(POSITIONS))
    low, high = geometry.box + (file.origin - MAP)
    assert ((low <= POSITIONS) & (high >= POSITIONS)).all()


def test_invalid_triangles_are_left_out_and_counted(link):
    positions, triangles = np.vstack([POSITIONS, [np.nan, 0, 1e300]]), TRIANGLES.copy()
    triangles[:3, 0] = -1, len(POSITIONS), 10**6
    geometry = link("bad.ply", ply_bytes(positions, triangles, real="f8"))
    assert_same_triangles(full_detail(geometry), POSITIONS[TRIANGLES[3:]])
    (problem,) = geometry.problems
    assert "bad.ply: 3 of its 576 triangles are not valid" in problem


def test_nan_as_windows_prints_it_is_nan(link):
    rows = b"1.#QNAN 1.#QNAN0 -1.#IND00\n-nan(ind) 0 0\n0 1.#INF00e+000 0\n"
    text = ply_bytes(POSITIONS, text=True).replace(b"vertex 288", b"vertex 291") + rows
    geometry = link("nan.ply", text)
    assert geometry.triangle_count == 288
    assert "3 of its 291 points" in geometry.problems[0]


@pytest.mark.parametrize(("name", "target"), [("a.ply", "blob"), ("latest", "b.ply")])
def test_a_symbolic_link_or_its_target_may_lack_the_suffix(link, tmp_path, name, target):
    (tmp_path / target).write_bytes(BINARY)
    (tmp_path / name).symlink_to(target)
    assert link(name).triangle_count == len(TRIANGLES)


def test_concave_faces_are_covered_once_and_keep_their_side(link):
    random, corners, faces, area = np.random.default_rng(0), [], [], np.zeros(3)
    for count in [3, 4, 4, 4, 4, 5, 6, 9, 20] * 6:
        angles = (np.arange(count) + random.random(count) / 3) * 2 * np.pi / count
        star = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
        star *= random.choice([0.1, 1], (count, 1))
        star = star @ np.linalg.qr(random.normal(size=(3, 3)))[0]
        own = np.cross(star, np.roll(star, -1, axis=0)).sum(axis=0) / 2
        area += np.abs(own)  # a triangle that overlaps another, or is turned over, adds to it
        faces.append(len(corners) + np.arange(count))
        corners += list(star + np.array([3 * len(faces), 0, 0]))
        corners[-count:] = corners[-count:] if own[2] > 0 else corners[: -count - 1 : -1]
    a, b, c = full_detail(link("stars.ply", ply_bytes(np.array(corners), faces))).swapaxes(0, 1)
    found = np.cross(b - a, c - a) / 2
    np.testing.assert_allclose(np.abs(found).sum(axis=0), area, rtol=1e-4)
    assert (found[:, 2] > -1e-5).all()


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("missing", [0, -9999, np.nan])
def test_missing_returns_that_come_first_cost_no_precision(link, tmp_path, missing, text):
    positions = np.vstack([np.full((6000, 3), missing), POSITIONS + MAP])
    geometry = link("map.ply", ply_bytes(positions, TRIANGLES + 6000, real="f8", text=text))
    origin = LinkedFile.content(tmp_path / "map.ply").mesh.origin
    assert_same_triangles(full_detail(geometry) + (origin - MAP), POSITIONS[TRIANGLES])


def test_a_clouds_missing_returns_are_left_out(link):
    positions = (POSITIONS + MAP) * (np.arange(len(POSITIONS)) % 3 > 0)[:, None]
    geometry = link("holes.ply", ply_bytes(positions, real="f8"))
    assert (geometry.triangle_count, geometry.problems) == (192, ())
    assert np.ptp(geometry.box, axis=0).max() < 10


def test_a_pts_file_with_fewer_points_than_it_says_gets_a_warning(link):
    rows = "".join(f"{x} {y} {z}\n" for x, y, z in [*POSITIONS, *np.zeros((12, 3))])
    assert not link("whole.pts", f"300\n{rows}".encode()).problems
    assert "holds 300 of 400 points" in link("cut.pts", f"400\n{rows}".encode()).problems[0]


def test_the_partitioner_never_sees_a_place_that_all_meshlets_share(link, monkeypatch):
    """It would take quadratic time."""
    sharers, partition = [], meshopt.partition

    def counting(vertices, *rest):
        sharers.append(np.bincount(vertices).max())
        return partition(vertices, *rest)

    monkeypatch.setattr(meshopt, "partition", counting)
    monkeypatch.setattr(ply_rows, "SPAN_BYTES", 1 << 19)
    monkeypatch.setattr(chunks, "MOST_TRIANGLES", 1 << 16)
    positions, quads, _ = ring(120, 80)
    positions *= np.random.default_rng(0).random((len(positions), 1)) > 0.3
    assert link("holes.ply", ply_bytes(positions, split(quads))).triangle_count == 2 * len(quads)
    assert max(sharers) <= 32


@pytest.mark.parametrize(
    ("kind", "usual", "other", "other_count", "wanted"),
    [
        ("u2", 128, 65535, 3, 128),
        ("f4", 0.5, 200.0, 3, 128),
        ("f4", 128, 1e30, 1, 128),
        ("u2", 128 * 257, 100, 200, 128),  # a dark start does not make it 8 bits
        ("u1", 1, 0, 0, 1),
    ],
)
def test_stray_colours_do_not_change_the_others(
    link, monkeypatch, kind, usual, other, other_count, wanted
):
    found, build_points = [], build.build_points

    def noting(points):
        found.extend(points.attributes["Col"].values[:, 0].tolist())
        return build_points(points)

    monkeypatch.setattr(build, "build_points", noting)
    colors = np.full(POSITIONS.shape, usual, kind)
    colors[:other_count] = other
    link("colors.ply", ply_bytes(POSITIONS, colors=colors))
    assert found.count(wanted) == len(POSITIONS) - other_count


@pytest.mark.parametrize("size_cap", [0, 1000, 1 << 30])
def test_many_files_hold_few_descriptors_and_stay_readable(link, cache, monkeypatch, size_cap):
    monkeypatch.setattr(entry_file, "_MOST_OPEN", 2)
    cache.size_cap, before = size_cap, len(list(Path("/proc/self/fd").iterdir()))
    tiles = [link(f"{it}.ply", ply_bytes(POSITIONS[:3] + it, [(0, 1, 2)])) for it in range(12)]
    for number, tile in enumerate(tiles):
        assert_same_triangles(full_detail(tile), POSITIONS[:3] + number)
    assert len(list(Path("/proc/self/fd").iterdir())) <= before + 3


@pytest.mark.parametrize("is_open_elsewhere", [False, True])
def test_a_damaged_entry_is_rebuilt_where_open_files_cannot_be_removed(
    link, cache, monkeypatch, is_open_elsewhere
):
    def as_on_windows(method):
        def refusing(*paths, **options):
            held = [it.resolve() for it in Path("/proc/self/fd").iterdir()]
            if paths[-1] == entry and (is_open_elsewhere or entry in held):
                raise PermissionError(errno.EACCES, "It is being used")
            return method(*paths, **options)

        return refusing

    first, second = link("model.ply", BINARY), link("model.ply")
    (entry,) = cache.directory.iterdir()
    monkeypatch.setattr(Path, "unlink", as_on_windows(Path.unlink))
    monkeypatch.setattr(Path, "replace", as_on_windows(Path.replace))
    with entry.open("r+b") as file:
        file.write(b"damage")
    with pytest.raises(MeshletError, match="damaged"):
        full_detail(first)
    assert entry.exists() == is_open_elsewhere
    assert_same_triangles(full_detail(link("model.ply")), POSITIONS[TRIANGLES])
    assert second.triangle_count == len(TRIANGLES)


def test_workers_ignore_pythons_variables_and_end_when_cancelled(monkeypatch, tmp_path):
    (tmp_path / "pickle.py").write_text("raise SystemExit")
    monkeypatch.setenv("PYTHONHOME", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(processes, "WORTHWHILE", True)
    with processes.pool.session(), Workers(1) as workers:
        assert processes.pool.run(os.getpid) != os.getpid()
        future = workers.submit(processes.pool.run, time.sleep, 600)
        time.sleep(0.1)
        workers.cancel(future)
        assert isinstance(future.exception(timeout=60), CancelledError)


FAULTS = {
    "missing.ply": (None, "no such file"),
    "empty.ply": (b"", "empty"),
    "model.fbx": (b"v 0 0 0", "can be linked"),
    "other.ply": (STL, "not a PLY file"),
    "header.ply": (BINARY[:60], "header has no end"),
    "type.ply": (BINARY.replace(b"float x", b"real x"), "line 4"),
    "no x.ply": (BINARY.replace(b"float x", b"float w"), "no x, y and z"),
    "cut vertices.ply": (BINARY[:2000], "cut off"),
    "cut faces.ply": (BINARY[:-5], "cut off"),
    "cut text.ply": (TEXT[:-200], "cut off"),
    "cut row.ply": (TEXT.rstrip().rpartition(b" ")[0], "cut off"),
    "huge.ply": (BINARY.replace(b"vertex 288", b"vertex 99999999999999"), "99,999,999,999,999"),
    "negative.ply": (BINARY.replace(b"face 576", b"face -5"), "promises -5"),
    "few.ply": (BINARY.replace(b"face 576", b"face 500"), "more rows"),
    "shifted.ply": (TEXT.replace(b"vertex 288", b"vertex 280"), "more rows"),
    "column.ply": (TEXT.replace(b"property uchar blue\n", b""), "not as its header"),
    "moved.ply": (TEXT.replace(b" 127\n", b"\n127 ", 1), "not as its header"),
    "word.ply": (TEXT.replace(b"\n3 100 ", b"\n3 many "), "'many'"),
    "cut.stl": (STL[:-70], "cut off"),
    "count.stl": (STL[:80] + bytes(4) + STL[84:], "576 triangles, and its header says 0"),
    "cut text.stl": (STL_TEXT[:-300], "cut off"),
    "loop.stl": (STL_TEXT.replace(b"vertex", b"vortex", 1), "vortex"),
    "other.las": (BINARY, "not a valid LAS"),
}


def with_false_chunk_count(data):
    points = int.from_bytes(data[96:100], "little")
    table = int.from_bytes(data[points : points + 8], "little")
    return data[: table + 4] + b"\xff" * 4 + data[table + 8 :]


LAS_FAULTS = {
    "cut.las": lambda data: data[:-100],
    "cut.laz": lambda data: data[:-100],
    "records.las": lambda data: data[:100] + b"\xff" * 4 + data[104:],
    "points.laz": lambda data: data[:107] + b"\xff" * 4 + data[111:],
    "chunks.laz": with_false_chunk_count,
}


@pytest.mark.parametrize("name", FAULTS | LAS_FAULTS)
def test_a_faulty_file_gives_one_message_that_names_it(link, cache, tmp_path, name):
    if name in FAULTS:
        data, cause = FAULTS[name]
    else:
        data, cause = (
            LAS_FAULTS[name](write_las(tmp_path / name, POSITIONS).read_bytes()),
            "cut off",
        )
    try:
        geometry = link(name, data)
        (message,) = geometry.problems
        assert geometry.triangle_count == 0
    except UnreadableFileError as error:
        message = cannot_read(tmp_path / name, error)
    assert name in message
    assert cause in message.partition(name)[2]
    assert not list(cache.directory.glob("*"))


def test_a_file_is_built_once_and_again_when_it_changes(link, tmp_path):
    built, path = [], tmp_path / "model.ply"
    link("model.ply", BINARY, lambda: built.append(1))
    before = path.stat()
    link("model.ply", None, lambda: built.append(2))
    assert (built, path.stat().st_mtime_ns, path.read_bytes()) == ([1], before.st_mtime_ns, BINARY)
    path.write_bytes(ply_bytes(2 * POSITIONS, TRIANGLES, COLORS))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_same_triangles(full_detail(link("model.ply")), 2 * POSITIONS[TRIANGLES])


def test_a_model_larger_than_the_cache_is_drawn_with_a_warning(link, cache):
    cache.size_cap = 1000
    geometry = link("model.ply", BINARY)
    assert_same_triangles(full_detail(geometry), POSITIONS[TRIANGLES])
    assert "Raise Cache Size" in geometry.problems[0]


def test_worker_processes_write_the_same_pages(link, cache, monkeypatch):
    def entry():
        link("model.ply")
        data = next(cache.directory.iterdir()).read_bytes()
        cache.clear()
        return data

    link("model.ply", BINARY)
    alone = entry()
    monkeypatch.setattr(processes, "WORTHWHILE", True)
    assert entry() == alone


@pytest.mark.parametrize("filling", [(Path, "write_bytes"), (PageWriter, "add")])
def test_a_full_disk_is_explained_and_leaves_nothing(link, cache, tmp_path, monkeypatch, filling):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "model.ply").write_bytes(BINARY)
    with monkeypatch.context() as patch:
        patch.setattr(*filling, fail)
        assert "model.ply: no space left" in link("model.ply").problems[0]
    assert not list(cache.directory.iterdir())
    assert link("model.ply").triangle_count == len(TRIANGLES)


def test_a_build_reports_progress_and_can_be_cancelled(link, cache, monkeypatch):
    seen, add = [], PageWriter.add

    def add_and_cancel(*arguments):
        seen.append(workers.progress(futures[0]))
        workers.cancel(futures[0])
        return add(*arguments)

    monkeypatch.setattr(PageWriter, "add", add_and_cancel)
    with Workers(1) as workers:
        futures = []
        workers.submit(time.sleep, 0.05)  # so that the next is listed before it starts
        futures.append(workers.submit(link, "model.ply", BINARY))
        assert isinstance(futures[0].exception(), CancelledError)
    assert 0 < seen[0] < 1
    assert not list(cache.directory.iterdir())


KILLED = """
import os, pathlib, sys
from meshlet_renderer.native_bridge.geometry.files.linked import LinkedFile, linked_geometry
from meshlet_renderer.native_bridge.geometry.storage import cache, page_file
page_file.PageWriter.finish = lambda *_: os._exit(9)
file = LinkedFile.content(pathlib.Path(sys.argv[1])).mesh
linked_geometry(file, cache.GeometryCache(sys.argv[2], 1 << 30))
"""


def test_what_a_killed_build_leaves_is_removed_but_not_a_running_ones(link, cache, tmp_path):
    (path := tmp_path / "model.ply").write_bytes(BINARY)
    assert subprocess.run([sys.executable, "-c", KILLED, path, cache.directory]).returncode == 9
    assert len(list(cache.directory.iterdir())) == 3
    with cache.work_folder() as running:
        for left in cache.directory.iterdir():
            os.utime(left, (time.time() - 10,) * 2)
        assert link("model.ply").triangle_count == len(TRIANGLES)
        assert running.exists()
    assert len(list(cache.directory.iterdir())) == 1
