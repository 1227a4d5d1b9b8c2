import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from meshes import (
    assert_bounded,
    assert_identical,
    assert_shows,
    foliage,
    random_mesh,
    read,
    split_apart,
    torus,
    unit,
)

from meshlet_renderer.native_bridge.errors import MeshletError
from meshlet_renderer.native_bridge.geometry import processes
from meshlet_renderer.native_bridge.geometry.hierarchy import chunks
from meshlet_renderer.native_bridge.geometry.hierarchy.build import build_hierarchy
from meshlet_renderer.native_bridge.geometry.hierarchy.level_chain import ROOT_TRIANGLES
from meshlet_renderer.native_bridge.geometry.meshlets.build import build_geometry
from meshlet_renderer.native_bridge.geometry.model import NONE, Attribute, Mesh
from meshlet_renderer.native_bridge.scene.procedural import bumpy_sphere, grid_triangles

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def rng():
    return np.random.default_rng(2)


def cut(geometry, camera, threshold):
    """The meshlets that the device draws."""
    groups, meshlets = geometry.arrays["groups"], geometry.arrays["meshlets"]
    distances = np.linalg.norm(groups["sphere"][:, :3] - camera, axis=1) - groups["sphere"][:, 3]
    projected = groups["error"] / np.maximum(distances, 0.01)
    source = np.append(projected, np.float32(0)).take(meshlets["source"].astype(int), mode="clip")
    parent = np.append(projected, np.float32("inf")).take(
        meshlets["parent"].astype(int), mode="clip"
    )
    return np.flatnonzero((source <= threshold) & (threshold < parent))


def levels(geometry):
    ends = geometry.arrays["levels"]["endMeshlet"]
    return [read(geometry, part) for part in np.split(np.arange(ends[-1]), ends[:-1])]


def area(drawn):
    return np.linalg.norm(drawn.face_normals(), axis=1) / 2


def is_watertight(corners):
    """Each edge is crossed as often in one direction as in the other."""
    a = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)[1].reshape(-1, 3)
    b = np.roll(a, 1, axis=1)
    return (np.sort(a << 32 | b, axis=None) == np.sort(b << 32 | a, axis=None)).all()


def inside(inner, outer):
    apart = np.linalg.norm(inner[:, :3].astype(np.float64) - outer[:, :3], axis=1)
    return (apart + inner[:, 3] <= outer[:, 3]).all()


def assert_well_formed(geometry):
    assert_bounded(geometry)
    meshlets, groups, bundles = (
        geometry.arrays[name] for name in ("meshlets", "groups", "bundles")
    )
    middle = meshlets[(meshlets["source"] != NONE) & (meshlets["parent"] != NONE)]
    sources, parents = groups[middle["source"]], groups[middle["parent"]]
    assert (groups["error"] > 0).all()
    assert (sources["error"] < parents["error"]).all()
    assert inside(sources["sphere"], parents["sphere"])
    assert inside(groups["sphere"], geometry.header["groupSphere"])

    linked = np.flatnonzero(meshlets["parent"] != NONE)
    assert inside(
        groups["sphere"][meshlets["parent"][linked]], bundles["parentSphere"][linked // 32]
    )
    numbers = np.arange(len(meshlets))
    own = geometry.arrays["levels"]
    own = own[np.searchsorted(own["endMeshlet"], numbers, "right")]
    source = np.append(groups["error"], np.float32(0)).take(
        meshlets["source"].astype(int), mode="clip"
    )
    parent = np.append(groups["error"], np.float32("inf")).take(
        meshlets["parent"].astype(int), mode="clip"
    )
    assert (own["sourceError"] <= source).all()
    assert (parent <= np.minimum(own["parentError"], bundles["parentError"][numbers // 32])).all()

    # No group gives back more than it replaces, so no cut outgrows the full detail.
    for weights in (np.ones(len(meshlets)), meshlets["counts"] >> 8 & 0xFF):
        made, replaced = (
            np.bincount(np.minimum(meshlets[link], len(groups)), weights)[:-1]
            for link in ("source", "parent")
        )
        assert ((made > 0) & (made <= replaced)).all()


CLOSED = {
    "smooth": lambda mesh: mesh,
    "flat": lambda mesh: replace(mesh, normals=None, attributes={}),
    "split at seams": lambda mesh: split_apart(mesh, everywhere=False),
    "split everywhere": lambda mesh: split_apart(mesh, everywhere=True),
    "striped": lambda mesh: replace(
        mesh,
        slots=np.arange(len(mesh.triangles), dtype=np.uint32) // 1700 % 3,
        flat=np.arange(len(mesh.triangles)) % 200 < 70,
    ),
    "a UV island a face": lambda mesh: replace(
        mesh,
        attributes={"uv": Attribute("CORNER", np.random.default_rng(0).random((60_000, 2), "f4"))},
    ),
}


@pytest.mark.parametrize("kind", CLOSED)
def test_a_closed_mesh_is_watertight_at_every_cut_and_reaches_a_small_root(rng, kind):
    mesh = CLOSED[kind](torus(rng, 150, 100))
    geometry = build_hierarchy(mesh)
    assert_well_formed(geometry)
    assert len(levels(geometry)[-1].corners) <= 2 * ROOT_TRIANGLES
    mixed = 0
    for threshold in np.geomspace(0.002, 3, 14):
        chosen = cut(geometry, unit(rng.normal(size=3)) * rng.uniform(1, 4), threshold)
        assert is_watertight(read(geometry, chosen).corners)
        mixed += (
            np.ptp(np.searchsorted(geometry.arrays["levels"]["endMeshlet"], chosen, "right")) > 0
        )
    assert mixed >= 2


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "MOST_TRIANGLES", 5000)


@pytest.mark.parametrize("kind", ["flat", "split at seams", "striped"])
def test_chunks_join_without_cracks(rng, kind, small_chunks):
    test_a_closed_mesh_is_watertight_at_every_cut_and_reaches_a_small_root(rng, kind)


@pytest.mark.parametrize("seed", range(12))
def test_any_mesh_is_whole_after_several_rounds_of_chunks(seed, monkeypatch):
    monkeypatch.setattr(chunks, "MOST_TRIANGLES", 400)
    mesh = random_mesh(np.random.default_rng(seed), largest=60)
    geometry = build_hierarchy(mesh)
    assert_well_formed(geometry)
    assert_shows(geometry, mesh)


def test_coarse_levels_of_chunks_keep_their_uvs_and_normals(rng, small_chunks):
    for drawn in levels(build_hierarchy(torus(rng, 150, 100, noise=0)))[:6]:
        x, y, _ = drawn.corners.T
        turns = drawn.attribute("uv")[..., 0].T - np.arctan2(y, x) / (2 * np.pi)
        np.testing.assert_allclose(turns, turns.round(), atol=1e-4)
        true = unit(drawn.corners - unit(drawn.corners * [1, 1, 0]))
        assert ((drawn.normals() * true).sum(axis=-1) > 0.999).all()


def test_worker_processes_give_the_same_hierarchy_and_end_with_it(rng, small_chunks, monkeypatch):
    mesh, started, start = foliage(rng, 15_000, 0.01, 0.01), [], subprocess.Popen

    def noted(*arguments, **options):
        started.append(start(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(processes, "WORTHWHILE", False)
    expected = build_hierarchy(mesh)
    assert_well_formed(expected)
    areas = [area(level).sum() for level in levels(expected)]
    assert areas[3] == pytest.approx(areas[0], rel=0.05)
    monkeypatch.setattr(processes, "WORTHWHILE", True)
    monkeypatch.setattr(subprocess, "Popen", noted)
    assert_identical(build_hierarchy(mesh), expected)
    assert started
    assert None not in [process.returncode for process in started]


def test_a_small_mesh_is_the_same_when_built_beside_others(rng, monkeypatch):
    mesh = torus(rng)
    alone = build_hierarchy(mesh)
    monkeypatch.setattr(processes, "WORTHWHILE", True)
    with processes.pool.session():
        assert_identical(build_hierarchy(mesh), alone)


KILLED = """
import importlib, os, sys, types
for name in "extensions", "extensions.renderer":  # as Blender names an extension's package
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__path__ = [sys.argv[1]]
processes = importlib.import_module("extensions.renderer.native_bridge.geometry.processes")
processes.WORTHWHILE = True
with processes.pool.session():
    print(processes.pool.run(processes.workers.slices, 1, 1), flush=True)
    os._exit(0)
"""


def test_workers_run_in_an_extension_and_end_when_their_parent_dies():
    """They inherit its stderr, so this returns only once they have ended too."""
    command = [sys.executable, "-c", KILLED, str(Path(processes.__file__).parents[2])]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.stdout.strip(), done.stderr) == ("[slice(0, 1, None)]", "")


def test_a_worker_passes_errors_on_and_its_death_is_explained(monkeypatch):
    monkeypatch.setattr(processes, "WORTHWHILE", True)
    with processes.pool.session():
        with pytest.raises(ValueError, match="many"):
            processes.pool.run(int, "many")
        with pytest.raises(MeshletError, match="has ended"):
            processes.pool.run(os._exit, 1)
        assert processes.pool.run(int, "3") == 3


@pytest.mark.parametrize("seed", range(30))
def test_any_mesh_gives_a_sound_hierarchy_over_its_own_triangles(seed):
    mesh = random_mesh(np.random.default_rng(seed), largest=60)
    geometry = build_hierarchy(mesh)
    assert_well_formed(geometry)
    assert_shows(geometry, mesh)
    finest, usual = read(geometry, cut(geometry, np.ones(3), 0)), read(build_geometry(mesh))
    ours, theirs = (it.corners.reshape(-1, 9) for it in (finest, usual))
    np.testing.assert_array_equal(ours[np.lexsort(ours.T)], theirs[np.lexsort(theirs.T)])


def test_the_stated_error_covers_the_distance_from_the_true_surface(rng):
    geometry = build_hierarchy(replace(torus(rng, 200, 100, noise=0), normals=None, attributes={}))
    for drawn in levels(geometry)[1:]:
        points = np.einsum("tc,tcx->tx", rng.dirichlet([1] * 3, len(drawn.corners)), drawn.corners)
        off = np.abs(np.hypot(np.hypot(points[:, 0], points[:, 1]) - 1, points[:, 2]) - 0.4)
        sources = geometry.arrays["meshlets"]["source"][drawn.meshlets]
        ratios = off / geometry.arrays["groups"]["error"][sources]
        assert ratios.mean() < 1
        assert ratios.max() < 3


def test_uv_seams_hard_edges_and_material_borders_stay_put():
    """A flat sheet, where nothing but these holds the simplifier back."""
    points = np.indices((121, 121, 1)).reshape(3, -1).T.astype(np.float32) / 120
    triangles = grid_triangles(120, 120)
    corners = points[triangles]
    x, y, _ = corners.mean(axis=1).T
    uvs = corners[..., :2] + np.float32(5) * (y > 0.25)[:, None, None]
    normals = np.where((y > 0.75)[:, None], np.float32([1, 0, 1]), np.float32([0, 0, 1]))
    mesh = Mesh(
        points,
        triangles,
        slots=(x > 0.5).astype(np.uint32),
        normals=Attribute("CORNER", normals.repeat(3, axis=0)),
        attributes={"uv": Attribute("CORNER", uvs.reshape(-1, 2))},
    )
    coarse = [drawn for drawn in levels(build_hierarchy(mesh)) if len(drawn.corners) > 30]
    assert len(coarse[-1].corners) < 100
    for drawn in coarse:
        x, y, _ = drawn.corners.mean(axis=1).T
        np.testing.assert_array_equal(drawn.slots, x > 0.5)
        wanted = drawn.corners[..., :2] + 5 * (y > 0.25)[:, None, None]
        np.testing.assert_allclose(drawn.attribute("uv"), wanted, atol=1e-5)
        assert ((drawn.normals()[..., 0] > 0.5) == (y > 0.75)[:, None]).all()


@pytest.mark.parametrize("length", [0.02, 0.3])
def test_foliage_keeps_its_area_in_each_place_and_material(rng, length):
    mesh = foliage(rng, 12_000, 0.0004 / length, length)
    sizes = np.where(mesh.positions[::4, :1] > 0, np.float32(1), np.float32(0.6))[:, None]
    quads = mesh.positions.reshape(-1, 4, 3)
    centres = quads.mean(axis=1, keepdims=True)
    slots = (rng.random(12_000) < 0.3).repeat(2).astype(np.uint32)
    points = (centres + (quads - centres) * sizes).reshape(-1, 3)
    geometry = build_hierarchy(replace(mesh, positions=points, slots=slots))
    assert_well_formed(geometry)

    def shares(drawn):
        side = drawn.corners[:, :, 0].mean(axis=1) > 0
        return np.bincount(side + 2 * drawn.slots, area(drawn))

    finest, *coarser = levels(geometry)
    assert len(coarser[-1].corners) <= ROOT_TRIANGLES
    for drawn in coarser[:4]:
        assert area(drawn).sum() == pytest.approx(area(finest).sum(), rel=0.02)
        np.testing.assert_allclose(shares(drawn), shares(finest), rtol=0.15)


def test_scattered_boxes_thin_out_and_keep_their_own_uvs(rng):
    box = np.indices((2, 2, 2)).reshape(3, -1).T
    faces = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
    triangles = np.array(faces)[:, [0, 1, 2, 0, 2, 3]].ravel() + 8 * np.arange(1500)[:, None]
    points = (rng.random((1500, 1, 3)) + 0.002 * box).reshape(-1, 3).astype(np.float32)
    # Each face's UV is its number, which also gives the way that it faces.
    uvs = np.tile(np.arange(6, dtype=np.float32).repeat(12), 1500).reshape(-1, 2)
    attributes = {"uv": Attribute("CORNER", uvs)}
    geometry = build_hierarchy(Mesh(points, triangles.reshape(-1, 3), attributes=attributes))
    assert_well_formed(geometry)
    finest, *coarser = levels(geometry)
    assert len(coarser[-1].corners) <= ROOT_TRIANGLES
    for drawn in coarser[:4]:
        assert area(drawn).sum() == pytest.approx(area(finest).sum(), rel=0.02)
        axes = np.abs(drawn.face_normals()).argmax(axis=1)
        assert (drawn.attribute("uv") // 2 == axes[:, None, None]).all()


def test_faces_back_to_back_do_not_vanish_for_free(rng):
    mesh = foliage(rng, 2000, 0.02, 0.02)
    both = np.concatenate([mesh.triangles, mesh.triangles[:, ::-1]])
    geometry = build_hierarchy(replace(mesh, triangles=both))
    assert geometry.arrays["groups"]["error"].min() > 0.005
    finest, *coarser = levels(geometry)
    assert area(coarser[2]).sum() == pytest.approx(area(finest).sum(), rel=0.03)


@pytest.mark.parametrize("smooth", [True, False])
def test_all_levels_with_normals_and_uvs_take_24_bytes_a_triangle(rng, smooth):
    mesh = torus(rng, 400, 160, noise=0.0002)
    geometry = build_hierarchy(mesh if smooth else replace(mesh, normals=None))
    assert geometry.nbytes / geometry.triangle_count <= 24


def test_coarse_levels_of_a_flat_scan_are_smooth_but_keep_their_edges(rng):
    mesh = replace(torus(rng, 150, 100, noise=0), normals=None)
    squared = mesh.positions.copy()
    squared[:, 2] = np.minimum(squared[:, 2], 0)
    finest, _, coarse, *_ = levels(build_hierarchy(replace(mesh, positions=squared)))
    assert finest.flat.all()
    assert coarse.flat.mean() < 0.5
    points, normals = coarse.corners[~coarse.flat], coarse.normals()[~coarse.flat]
    below = points[..., 2] < 0
    true = unit(points - unit(points * [1, 1, 0]))[below]
    assert ((normals[below] * true).sum(axis=-1) > 0.999).all()
    assert (np.abs(normals[~below][:, 2]) > 0.999).all()


def test_a_seam_that_differs_only_by_rounding_does_not_open():
    geometry = build_hierarchy(bumpy_sphere(100))
    assert all(is_watertight(drawn.corners.round(5) + 0) for drawn in levels(geometry))
