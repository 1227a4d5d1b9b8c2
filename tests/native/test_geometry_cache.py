import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from meshes import assert_identical, random_mesh, torus

from meshlet_renderer.native_bridge.geometry.hierarchy.build import build_hierarchy
from meshlet_renderer.native_bridge.geometry.model import Attribute
from meshlet_renderer.native_bridge.geometry.storage import cache
from meshlet_renderer.native_bridge.geometry.storage.cache import GeometryCache, content_key

ROOMY = 1 << 30


@pytest.fixture
def rng():
    return np.random.default_rng(3)


@pytest.fixture
def builds(monkeypatch):
    """The meshes that were built rather than loaded."""
    built = []
    monkeypatch.setattr(cache, "build_hierarchy", lambda m: built.append(m) or build_hierarchy(m))
    return built


def test_a_second_cache_loads_what_the_first_built(rng, tmp_path, builds):
    meshes = [random_mesh(rng, largest=20) for _ in range(12)]
    meshes[0].positions[0] = np.nan
    first = [GeometryCache(tmp_path / "new", ROOMY).hierarchy(mesh) for mesh in meshes]
    for mesh, built in zip(meshes, first, strict=True):
        assert_identical(GeometryCache(tmp_path / "new", ROOMY).hierarchy(replace(mesh)), built)
    assert len(builds) == len(meshes)


def test_everything_about_a_mesh_changes_its_key(rng):
    mesh = torus(rng, 5, 5)
    uv, nudged = mesh.attributes["uv"], mesh.positions.copy()
    nudged[7, 1] = np.nextafter(nudged[7, 1], np.float32(9))
    changes = [
        {},
        {"positions": nudged},
        {"triangles": mesh.triangles[:, ::-1]},
        {"corners": mesh.corners[::-1]},
        {"slots": np.ones(50, np.uint32)},
        {"flat": np.ones(50, bool)},
        {"normals": None},
        {"normals": replace(mesh.normals, domain="CORNER")},
        {"tangents": Attribute("POINT", np.ones((25, 4), np.float32))},
        {"attributes": {"other": uv}},
        {"attributes": {"uv": uv, "other": uv}},
        {"attributes": {"uv": replace(uv, values=uv.values + 1)}},
        {"generated_scale": (1, 1, 1)},
        {"generated_offset": (1, 1, 1)},
    ]
    assert len({content_key(replace(mesh, **change)) for change in changes}) == len(changes)


def test_no_damaged_entry_is_ever_loaded(rng, tmp_path, builds):
    mesh, store = torus(rng, 12, 12), GeometryCache(tmp_path, ROOMY)
    built = store.hierarchy(mesh)
    (path,) = tmp_path.iterdir()
    good = path.read_bytes()
    for trial in range(300):
        at = int(rng.integers(len(good) if trial % 2 else 100))
        flipped = bytes([good[at] ^ 1 << rng.integers(8)])
        damaged = [
            good[:at],
            good[:at] + flipped + good[at + 1 :],
            good[:at] + bytes(len(good) - at),
            good + rng.bytes(at + 1),
            rng.bytes(at),
        ][trial % 5]
        path.write_bytes(damaged)
        assert damaged == good or store.load(content_key(mesh)) is None
    assert_identical(store.hierarchy(mesh), built)
    assert len(builds) == 2
    assert path.read_bytes() == good


def test_an_entry_of_another_version_or_mesh_is_rebuilt(rng, tmp_path, builds, monkeypatch):
    mesh, other, store = torus(rng, 6, 6), torus(rng, 6, 6), GeometryCache(tmp_path, ROOMY)
    store.hierarchy(mesh)
    monkeypatch.setattr(cache, "FORMAT_VERSION", cache.FORMAT_VERSION + 1)
    store.hierarchy(mesh)
    (path,) = tmp_path.iterdir()
    path.rename(path.with_stem(content_key(other)))
    store.hierarchy(other)
    assert builds == [mesh, mesh, other]


def test_the_cap_evicts_the_least_recently_used(rng, tmp_path):
    geometry = build_hierarchy(torus(rng, 20, 20))
    store = GeometryCache(tmp_path, int(geometry.nbytes * 4.5))
    for age, key in enumerate("abcd"):
        store.store(key, geometry)
        os.utime(next(tmp_path.glob(key + ".*")), (age, age))
    store.load("a")
    store.store("e", geometry)
    assert store.size() <= store.size_cap
    assert store.load("b") is None
    assert all(store.load(key) for key in "ade")


@pytest.mark.parametrize("cap", [0, 100])
def test_nothing_larger_than_the_cap_is_written(rng, tmp_path, cap):
    assert GeometryCache(tmp_path, cap).hierarchy(torus(rng, 6, 6)).triangle_count == 72
    assert not list(tmp_path.iterdir())


def test_clear_removes_only_its_own_files(rng, tmp_path):
    store = GeometryCache(tmp_path, ROOMY)
    store.hierarchy(torus(rng, 6, 6))
    (tmp_path / "work.blend").touch()
    store.clear()
    assert [path.name for path in tmp_path.iterdir()] == ["work.blend"]
    GeometryCache(tmp_path / "missing", ROOMY).clear()


def test_a_disk_that_refuses_only_costs_time(rng, tmp_path, monkeypatch):
    mesh = torus(rng, 6, 6)
    (tmp_path / "file").touch()
    assert GeometryCache(tmp_path / "file" / "below", ROOMY).hierarchy(mesh).triangle_count == 72

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "replace", full)
    assert GeometryCache(tmp_path / "full", ROOMY).hierarchy(mesh).triangle_count == 72
    assert not list((tmp_path / "full").iterdir())


SHARER = """
import sys
import numpy as np
from meshes import assert_identical, torus
from meshlet_renderer.native_bridge.geometry.storage.cache import GeometryCache
from meshlet_renderer.native_bridge.geometry.hierarchy.build import build_hierarchy

built = [build_hierarchy(torus(np.random.default_rng(seed), 20, 20)) for seed in range(4)]
store, hits = GeometryCache(sys.argv[1], 3 * built[0].nbytes), 0
for turn, i in enumerate(np.random.default_rng(int(sys.argv[2])).integers(4, size=400)):
    if found := store.load(str(i)):
        assert_identical(found, built[i])
        hits += 1
    store.store(str(i), built[i])
    if turn % 50 == 0:
        store.clear()
assert hits
"""


def test_two_processes_share_a_folder(tmp_path):
    commands = [[sys.executable, "-c", SHARER, tmp_path, seed] for seed in "01"]
    processes = [subprocess.Popen(command, cwd=Path(__file__).parent) for command in commands]
    assert [process.wait() for process in processes] == [0, 0]


def test_entries_are_as_readable_as_any_new_file(rng, tmp_path):
    GeometryCache(tmp_path, ROOMY).hierarchy(torus(rng, 5, 5))
    (entry,) = tmp_path.iterdir()
    (tmp_path / "plain").touch()
    assert entry.stat().st_mode == (tmp_path / "plain").stat().st_mode
