import threading
from dataclasses import replace

import numpy as np
import pytest
from meshes import assert_identical, assert_shows, foliage, random_mesh, read, split_apart, torus

from meshlet_renderer.native_bridge.errors import CancelledError, LimitError, UnsupportedError
from meshlet_renderer.native_bridge.geometry import meshopt, workers
from meshlet_renderer.native_bridge.geometry.hierarchy.build import build_hierarchy
from meshlet_renderer.native_bridge.geometry.meshlets import clusters
from meshlet_renderer.native_bridge.geometry.meshlets.build import build_geometries, build_geometry
from meshlet_renderer.native_bridge.geometry.model import Attribute, Mesh, QuadMesh
from meshlet_renderer.native_bridge.geometry.partition import compact_pieces
from meshlet_renderer.native_bridge.geometry.poses.model import (
    DeformingMesh,
    Faces,
    bounding_sphere,
)
from meshlet_renderer.native_bridge.geometry.poses.rig import build_pose
from meshlet_renderer.native_bridge.geometry.quads import triangulated
from meshlet_renderer.native_bridge.scene.procedural import bumpy_sphere

pytestmark = pytest.mark.filterwarnings("error")


def rest_pose(mesh):
    """The host cuts these, by regions."""
    none = np.zeros(0, np.uint32)
    faces, sphere = Faces(none, none, none, none, none, 0), bounding_sphere(mesh.positions)
    fields = {"faces": faces, "rest_positions": mesh.positions, "sphere": sphere}
    return build_pose(DeformingMesh(mesh.positions, mesh.triangles, **fields))


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize("seed", range(40))
def test_meshlets_hold_each_triangle_once_with_its_attributes(seed):
    mesh = random_mesh(np.random.default_rng(seed), largest=70)
    geometry = build_geometry(mesh)
    assert_shows(geometry, mesh)
    assert geometry.problems == ()


@pytest.mark.parametrize("seed", range(6))
def test_quads_are_split_as_on_the_host_with_all_that_they_carry(seed):
    rng = np.random.default_rng(seed)
    plain = torus(rng, 90, 50, noise=0.03) if seed % 2 else foliage(rng, 700, 0.1, 0.1)
    quads = plain.triangles.reshape(-1, 6)[:, [0, 1, 2, 5]]
    positions = plain.positions + rng.normal(0, 0.03, plain.positions.shape).astype(np.float32)
    mesh = QuadMesh(
        positions,
        quads,
        rng.integers(3, size=len(quads), dtype=np.uint32) if seed > 1 else None,
        flat=rng.random(len(quads)) < 0.3 if seed > 3 else None,
        normals=Attribute("CORNER", rng.random((quads.size, 3), np.float32).round() + 1),
        attributes={"paint": Attribute("CORNER", rng.random((quads.size, 2), np.float32) // 0.9)},
    )
    assert (triangulated(mesh).triangles != plain.triangles).any()
    assert_shows(build_geometry(mesh), triangulated(mesh))


def test_a_batch_equals_separate_builds(rng):
    meshes = [random_mesh(rng, largest=rng.choice([5, 14, 40])) for _ in range(150)]
    meshes += [torus(rng, 4, 4) for _ in range(600)]
    meshes += [bumpy_sphere(70), torus(rng, 80, 60), bumpy_sphere(75)]  # these are sorted
    meshes.append(Mesh(np.zeros((0, 3), np.float32), np.zeros((0, 3), np.uint32)))
    meshes.append(replace(meshes[200], slots=np.arange(32, dtype=np.uint32)))
    meshes.append(replace(torus(rng, 5, 5), slots=np.arange(50, dtype=np.uint32)))
    for mesh, geometry in zip(meshes, build_geometries(meshes), strict=True):
        assert_identical(geometry, build_geometry(mesh))
    assert build_geometries([]) == []


def test_meshlets_are_full_and_bundles_compact_whatever_the_input_order(rng):
    mesh = bumpy_sphere(400)
    arrays = build_geometry(replace(mesh, triangles=rng.permutation(mesh.triangles))).arrays
    assert len(mesh.triangles) / len(arrays["meshlets"]) > 126
    for name in ("meshlets", "bundles"):
        disc = np.sqrt(14.5 / len(arrays[name]) / np.pi)
        assert arrays[name]["sphere"][:, 3].mean() < 1.6 * disc


def test_a_fine_model_on_a_vast_ground_gets_compact_meshlets(rng):
    fine, ground = bumpy_sphere(200), bumpy_sphere(100)
    triangles = np.concatenate([fine.triangles, ground.triangles + len(fine.positions)])
    mesh = Mesh(
        np.concatenate([fine.positions, 2000 * ground.positions]), rng.permutation(triangles)
    )
    radii = build_geometry(mesh).arrays["meshlets"]["sphere"][:, 3]
    assert np.median(radii) < 1.6 * np.sqrt(14.5 * 128 / len(fine.triangles) / np.pi)


@pytest.mark.parametrize("shuffled", ["quads", "triangles"])
@pytest.mark.parametrize("build", [build_geometry, rest_pose])
def test_a_huge_mesh_is_cut_into_compact_meshlets(rng, shuffled, build, monkeypatch):
    monkeypatch.setattr(clusters, "_PIECE", 1 << 14)
    mesh = bumpy_sphere(370)
    items = mesh.triangles.reshape(-1, 6 if shuffled == "quads" else 3)
    mesh = replace(mesh, triangles=rng.permutation(items).reshape(-1, 3))
    geometry = build(mesh)
    drawn = read(geometry).corners.reshape(-1, 9)
    wanted = mesh.positions[mesh.triangles].reshape(-1, 9)
    np.testing.assert_array_equal(drawn[np.lexsort(drawn.T)], wanted[np.lexsort(wanted.T)])
    radii = geometry.arrays["meshlets"]["sphere"][:, 3]
    assert len(mesh.triangles) / len(radii) > 125
    assert radii.mean() < 1.6 * np.sqrt(14.5 / len(radii) / np.pi)


def test_the_result_does_not_depend_on_the_number_of_cores(monkeypatch):
    mesh = bumpy_sphere(270)
    results = []
    for spare in (0, 5):
        monkeypatch.setattr(workers, "_spare_cores", threading.Semaphore(spare))
        results.append((build_geometry(mesh), build_hierarchy(mesh)))
    for one, other in zip(*results, strict=True):
        assert_identical(one, other)


def test_a_large_pile_of_one_triangle_builds():
    mesh = Mesh(np.eye(3, dtype=np.float32), np.tile(np.arange(3, dtype=np.uint32), (140_000, 1)))
    assert build_geometry(mesh).triangle_count == 140_000


def test_a_mesh_past_the_limit_is_refused_at_once():
    triangles = np.broadcast_to(np.arange(3, dtype=np.uint32), (250_000_001, 3))
    with pytest.raises(LimitError, match="250,000,000"):
        build_geometry(Mesh(np.eye(3, dtype=np.float32), triangles))


def test_triangles_that_repeat_a_vertex_build_at_the_vertex_limit(rng):
    triangles = np.arange(128, dtype=np.uint32).repeat(3).reshape(-1, 3)
    mesh = Mesh(rng.random((128, 3), np.float32), triangles)
    assert_shows(build_geometry(mesh), mesh)


def test_split_faces_are_joined_again(rng):
    mesh = torus(rng)
    joined = build_geometry(split_apart(mesh, everywhere=True))
    assert len(joined.arrays["positions"]) == len(mesh.positions)
    assert len(joined.arrays["meshlets"]) == len(build_geometry(mesh).arrays["meshlets"])


def test_loose_quads_fill_their_meshlets_with_vertices(rng):
    meshlets = build_geometry(foliage(rng, 5000, 0.01, 0.01)).arrays["meshlets"]
    assert (meshlets["counts"] & 0xFF).mean() > 110


@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e15])
def test_cones_cull_only_back_faces(rng, scale):
    mesh = torus(rng, 150, 100, noise=0.001)
    geometry = build_geometry(replace(mesh, positions=mesh.positions * np.float32(scale)))
    meshlets, drawn = geometry.arrays["meshlets"], read(geometry)
    cones = meshlets["cone"].copy().view(np.int8).reshape(-1, 4) / 127
    shares = []
    for camera in rng.normal(size=(60, 3)) * rng.uniform(0.3, 6, (60, 1)) * scale:
        to = meshlets["sphere"][:, :3] - camera
        limit = cones[:, 3] * np.linalg.norm(to, axis=1) + meshlets["sphere"][:, 3]
        culled = ((to * cones[:, :3]).sum(axis=1) >= limit)[drawn.meshlets]
        facing = (drawn.face_normals() * (camera - drawn.corners[:, 0])).sum(axis=1) > 0
        assert not (culled & facing).any()
        shares.append(culled.mean())
    assert np.mean(shares) > 0.15


@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e15])
def test_slabs_hold_their_meshlets_and_are_thin_on_a_smooth_surface(rng, scale):
    mesh = torus(rng, 150, 100, noise=0.001)
    geometry = build_geometry(replace(mesh, positions=mesh.positions * np.float32(scale)))
    drawn = read(geometry)
    meshlets = geometry.arrays["meshlets"][drawn.meshlets]
    axes = meshlets["cone"].copy().view(np.int8).reshape(-1, 4)[:, :3] / 127
    low, high = meshlets["slab"].copy().view(np.int16).reshape(-1, 2).T / 32767
    spheres = meshlets["sphere"].astype(float)
    heights = np.einsum("tcx,tx->ct", drawn.corners - spheres[:, None, :3], axes) / spheres[:, 3]
    assert ((low <= heights) & (heights <= high)).all()
    assert np.median(high - low) < 0.3


def test_flat_faces_store_no_normal(rng):
    mesh = replace(torus(rng), attributes={})
    all_flat = replace(mesh, flat=np.ones(len(mesh.triangles), bool))
    assert build_geometry(all_flat).arrays["shading"].size == 0


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("build", [build_geometry, build_hierarchy])
def test_bad_triangles_are_left_out_and_the_rest_is_unchanged(seed, build):
    rng = np.random.default_rng(seed)
    mesh = random_mesh(rng, largest=20)
    positions, triangles = mesh.positions.copy(), mesh.triangles.copy()
    broken = rng.choice(triangles.ravel(), 2)
    positions[broken, rng.integers(3)] = rng.choice([np.nan, np.inf, -np.inf, 3e38], 2)
    triangles[rng.integers(len(triangles)), 1] = rng.choice([len(positions), 2**31, 2**32 - 1])
    keep = (triangles == mesh.triangles).all(axis=1) & ~np.isin(triangles, broken).any(axis=1)
    corners = np.arange(triangles.size).reshape(-1, 3) if mesh.corners is None else mesh.corners
    rest = {"triangles": triangles, "corners": corners, "slots": mesh.slots, "flat": mesh.flat}
    rest = {name: array[keep] for name, array in rest.items() if array is not None}

    geometry = build(replace(mesh, positions=positions, triangles=triangles))
    assert_shows(geometry, replace(mesh, **rest))
    assert "1 triangle with invalid vertex indices" in geometry.problems[0]
    assert "NaN or infinite positions" in geometry.problems[1]


@pytest.mark.parametrize("build", [build_geometry, build_hierarchy])
@pytest.mark.parametrize("vertices, triangles", [(0, 0), (3, 0), (0, 40), (3, 40)])
def test_a_mesh_with_nothing_usable_is_empty(build, vertices, triangles):
    mesh = Mesh(np.full((vertices, 3), np.nan, np.float32), np.zeros((triangles, 3), np.uint32))
    geometry = build(mesh)
    assert geometry.triangle_count == 0
    assert bool(geometry.problems) == bool(triangles)


@pytest.mark.parametrize("build", [build_geometry, build_hierarchy])
@pytest.mark.parametrize("squash", [(0, 0, 0), (1, 0, 0), (1, 1, 0), (1e-30,) * 3, (5e17,) * 3])
def test_degenerate_and_extreme_meshes_build_finite(rng, build, squash):
    for mesh in (torus(rng, 30, 20), foliage(rng, 600, 0.1, 0.1)):
        geometry = build(replace(mesh, positions=mesh.positions * np.float32(squash)))
        assert geometry.triangle_count == 1200
        assert np.isfinite(geometry.arrays["positions"]).all()
        assert np.isfinite(geometry.arrays["meshlets"]["sphere"]).all()
        assert np.isfinite(geometry.arrays["groups"].view(np.float32)).all()


@pytest.mark.parametrize("build", [build_geometry, build_hierarchy])
def test_bad_attributes_are_named_or_zeroed(rng, build):
    mesh = torus(rng, 9, 9)
    nans = np.full((len(mesh.positions), 4), np.nan, np.float32)
    geometry = build(
        replace(
            mesh,
            slots=np.full(len(mesh.triangles), 2**32 - 1, np.uint32),
            normals=Attribute("POINT", nans[:, :3]),
            tangents=Attribute("POINT", nans),
            attributes={"short": Attribute("CORNER", nans), "nan": Attribute("POINT", nans)},
        )
    )
    assert geometry.slot_count == 1
    assert "material" in geometry.problems[0]
    assert "'short'" in geometry.problems[1]
    assert (read(geometry).attribute("nan") == 0).all()


def test_closing_workers_stops_a_running_build():
    started, before = threading.Event(), threading.active_count()
    mesh = bumpy_sphere(100)

    def forever():
        started.set()
        while True:
            build_hierarchy(mesh)

    with workers.Workers(1) as pool:
        running, waiting = pool.submit(forever), pool.submit(forever)
        started.wait()
    assert isinstance(running.exception(), CancelledError)
    assert waiting.cancelled()
    assert threading.active_count() == before


def test_a_missing_library_is_explained(monkeypatch, tmp_path):
    (tmp_path / "libmeshoptimizer.so").write_text("not a library")
    monkeypatch.delenv(meshopt.PATH_VARIABLE, raising=False)
    monkeypatch.setattr(meshopt, "_folders", [tmp_path])
    monkeypatch.setattr("ctypes.util.find_library", lambda name: None)
    with pytest.raises(UnsupportedError, match=meshopt.PATH_VARIABLE):
        meshopt.library.__wrapped__()


@pytest.mark.parametrize("crowded", [0, 0.7, 1])
def test_pieces_are_small_and_compact_however_many_points_share_a_place(rng, crowded):
    points = rng.random((50_000, 4), np.float32)
    points[rng.random(len(points)) < crowded, :3] = 0
    points[:, 3] = np.arange(len(points))
    pieces = compact_pieces(points, 1000)
    assert np.array_equal(np.sort(np.concatenate(pieces)[:, 3]), np.arange(50_000))
    assert max(map(len, pieces)) <= 1000 and len(pieces) < 120
    assert sum(np.ptp(piece[:, :3], axis=0).prod() for piece in pieces) <= 1  # no two overlap
