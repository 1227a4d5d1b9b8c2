"""What rays meet in a model, and its profiles, against the shapes that were written."""

import numpy as np
import pytest
from model_files import las_bytes, ply_bytes, ring, split

from meshlet_renderer.native_bridge.geometry.files.linked import LinkedFile, linked_geometry
from meshlet_renderer.native_bridge.geometry.model import PointCloud, QuadMesh
from meshlet_renderer.native_bridge.geometry.storage.cache import GeometryCache
from meshlet_renderer.native_bridge.probing.blocks import Primitives, blocks_of
from meshlet_renderer.native_bridge.probing.profiles import crossings, points_within
from meshlet_renderer.native_bridge.probing.rays import Model, Ray, first_hit

DOWN = np.array([0.0, 0.0, -1.0])
GRID = np.c_[np.indices((100, 100)).reshape(2, -1).T / 8, np.zeros(10_000)] + (1, 1, 0)


@pytest.fixture
def link(tmp_path):
    def linked(name, content):
        (path := tmp_path / name).write_bytes(content)
        file = LinkedFile.content(path).mesh
        return blocks_of(file, linked_geometry(file, GeometryCache(tmp_path / "cache", 1 << 30)))

    return linked


def down_at(x, y, **more):
    return Ray(np.array([x, y, 50.0]), DOWN, **more)


def test_a_ray_finds_the_nearest_point_of_the_first_layer_that_shows(link):
    points, classes = np.r_[GRID, GRID - 5 * DOWN], np.repeat([2, 5], len(GRID))
    blocks = link("a.las", las_bytes(points, classification=classes, intensity=np.arange(20_000)))
    below_4 = np.array([[0, 0, -1, 4.0]])
    for x, y in np.random.default_rng(0).uniform(2, 12, (10, 2)):
        index = np.linalg.norm(GRID[:, :2] - (x, y), axis=1).argmin()
        top = first_hit(Model(blocks), down_at(x, y))
        assert np.allclose(top.position, points[index + len(GRID)], atol=1e-3)
        assert top.attributes["intensity"] == index + len(GRID)
        for hit in (
            first_hit(Model(blocks, hidden_classes=frozenset([5])), down_at(x, y)),
            first_hit(Model(blocks), down_at(x, y, planes=below_4)),
        ):
            assert np.allclose(hit.position, GRID[index], atol=1e-3)
    assert first_hit(Model(blocks), down_at(20, 20)) is None
    strip = np.array([[1, 0, 0, -2.01], [-1, 0, 0, 2.26]])
    found = Primitives.join(list(points_within(Model(blocks), strip))).corners[:, 0]
    assert len(found) == 400 and set(found[:, 0].round(3)) == {2.125, 2.25}


def test_a_linked_mesh_and_its_arrays_are_met_at_one_place(link):
    positions, quads, _ = ring(48, 24)
    linked = Model(link("a.ply", ply_bytes(positions, split(quads))))
    own = Model(blocks_of(QuadMesh(positions.astype("f4"), quads.astype("u4")), None))
    x, y, z = positions[positions[:, 2].argmax()]
    for model in linked, own:
        assert np.allclose(first_hit(model, down_at(x, y)).position, (x, y, z), atol=1e-4)
        assert first_hit(model, down_at(0, 0)) is None
        cap = first_hit(model, down_at(x, y, planes=np.array([[0, 0, -1, z / 2]])))
        assert np.allclose(cap.position, (x, y, z / 2))
        cut = Primitives.join(list(crossings(model, np.array([0, 0, 1, -0.45 * z]))))
        assert len(cut.corners) >= 2 * 48 and np.allclose(cut.corners[..., 2], 0.45 * z)


def test_a_sphere_is_met_on_its_skin():
    model = Model(blocks_of(PointCloud(np.float32([[0, 0, 0], [np.nan, 0, 0]]), 0.5), None))
    assert np.allclose(first_hit(model, down_at(0.3, 0)).position, (0.3, 0, 0.4))
