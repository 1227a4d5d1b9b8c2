"""What rays find, against NumPy, whatever shape the trees take."""

from dataclasses import replace

import numpy as np
import pytest
from drawing import mesh_of

from meshlet_renderer.native_bridge.geometry.meshlets.build import build_geometry
from meshlet_renderer.native_bridge.materials import plain
from meshlet_renderer.native_bridge.passes.tracing.compute_tracer import ComputeTracer
from meshlet_renderer.native_bridge.passes.tracing.driver_tracer import DriverTracer
from meshlet_renderer.native_bridge.passes.tracing.tracer_check import (
    NEAREST,
    SHADOW,
    make_rays,
    ranges_to,
    trace_rays,
    wrong_rays,
)
from meshlet_renderer.native_bridge.resident.device_scene import DeviceScene
from meshlet_renderer.native_bridge.scene.procedural import (
    grid_triangles,
    look_at,
    make_scene,
    translations,
)
from meshlet_renderer.native_bridge.vulkan.profile import DISCRETE

VEIL = plain.emissive("Veil", (0, 0, 0), 0.1)


@pytest.fixture(params=["records", "twigs", "driver"])
def tracer(request, device, emulate):
    if request.param == "twigs":
        emulate(leaf_records=0, ray_pacing=DISCRETE.ray_pacing)
    if request.param == "driver" and not device.report.ray_tracing:
        pytest.skip("this driver has no ray tracing")
    with (DriverTracer if request.param == "driver" else ComputeTracer)(device) as made:
        yield made


@pytest.fixture
def trace(device, tracer):
    def run(scene, rays, camera=None):
        resident.update(scene)
        return trace_rays(tracer, resident, rays, camera)

    with DeviceScene(device) as resident:
        yield run


def heap(random, count, size):
    triangles = random.uniform(-1, 1, (count, 1, 3)) + size * random.uniform(-1, 1, (count, 3, 3))
    return triangles.astype(np.float32)


def scattered_rays(random, flags, count=300):
    return make_rays(random.uniform(-2, 2, (count, 3)), random.normal(size=(count, 3)), flags)


def nearest_instances(heaps, scene, rays):
    ranges = np.stack(
        [
            ranges_to(heaps[geometry] @ matrix[:, :3].T + matrix[:, 3], rays).min(axis=1)
            for geometry, matrix in zip(
                scene.instances.geometry, scene.instances.transforms.astype(float), strict=True
            )
        ]
    )
    return np.where(np.isfinite(ranges).any(axis=0), ranges.argmin(axis=0), -1)


def test_the_self_test_passes(device, tracer):
    assert wrong_rays(device, tracer) == 0


def test_rays_find_the_nearest_instance_as_they_move(trace):
    random = np.random.default_rng(1)
    heaps = [heap(random, count, 0.3) for count in (1, 2, 9, 17, 200)]
    geometries = [build_geometry(mesh_of(it)) for it in heaps]
    transforms = random.normal(size=(40, 3, 4)) * (0.5, 0.5, 0.5, 1)
    rays = scattered_rays(random, NEAREST)
    for moved in (0, 0.02, 1):  # a build, a refit, and a build again
        transforms += moved * random.normal(size=transforms.shape) * (0.1, 0.1, 0.1, 1)
        scene = make_scene(geometries, transforms, geometry=np.arange(40) % 5)
        expected = nearest_instances(heaps, scene, rays)
        assert np.count_nonzero(expected >= 0) > 30
        assert np.array_equal(trace(scene, rays).instances, expected)


def test_large_and_thin_triangles_among_small_ones_dim_a_ray_once(trace):
    random = np.random.default_rng(2)
    large = heap(random, 12, 3)
    large[:6, 2] = large[:6, 1] + 0.1
    triangles = np.concatenate([heap(random, 1000, 0.02) * 0.1, large])
    rays = scattered_rays(random, SHADOW)
    crossed = np.isfinite(ranges_to(triangles.astype(float), rays)).sum(axis=1)
    traced = trace(make_scene([build_geometry(mesh_of(triangles))], materials=[VEIL]), rays)
    assert crossed.max() > 2
    assert np.allclose(traced.light, 0.9**crossed, atol=1e-3)


def test_no_ray_slips_between_triangles_or_meets_two(trace):
    points = np.dstack([*np.indices((17, 17)), np.zeros((17, 17))]).reshape(-1, 3)
    sheet = build_geometry(mesh_of(points, grid_triangles(16, 16)))
    targets = np.dstack([*np.indices((29, 29)) / 2 + 1, np.zeros((29, 29))]).reshape(-1, 3)
    for way in (0, 0, 1), (1, 1, 1), (-2, 1, 0.5):
        rays = make_rays(targets - way, way, SHADOW)
        assert np.allclose(trace(make_scene([sheet], materials=[VEIL]), rays).light, 0.9, atol=1e-3)


def test_a_very_deep_tree_is_walked_whole(trace):
    """Each triangle is much larger than the last, and so is each instance."""
    corners = np.array([(-1, -1, 1), (1, -1, 1), (0, 1, 1)])
    sizes = 1.08 ** np.arange(-200, 200)
    tower = build_geometry(mesh_of(sizes[:, None, None] * corners))
    one = build_geometry(mesh_of(corners))
    veil = plain.emissive("Thin veil", (0, 0, 0), 0.005)
    transforms = translations(np.zeros((401, 3)), [*sizes, 1])
    scene = make_scene([one, tower], transforms, geometry=[0] * 400 + [1], materials=[veil])
    light = trace(scene, make_rays([(0, 0, 0)], [(0.01, 0.02, 1)], SHADOW)).light
    assert light[0] == pytest.approx(0.995**800, rel=0.003)


def test_instances_with_nothing_to_meet_leave_the_others_whole(trace):
    random = np.random.default_rng(3)
    triangles, rays = heap(random, 50, 0.5), scattered_rays(random, NEAREST)
    geometries = [build_geometry(mesh_of(triangles)), build_geometry(mesh_of([]))]
    transforms = translations(np.zeros((5, 3)), [0, np.nan, 1, 1, 1e38])
    scene = make_scene(geometries, transforms, geometry=[0, 0, 0, 1, 0])
    meets = np.isfinite(ranges_to(triangles.astype(float), rays)).any(axis=1)
    assert np.array_equal(trace(scene, rays).instances, np.where(meets, 2, -1))
    assert (trace(make_scene(geometries[1:]), rays).instances == -1).all()


def test_rays_leave_a_slope_cleanly_far_from_its_centre_in_map_coordinates(trace):
    random = np.random.default_rng(4)
    site, slope = np.array([500_000.0, 4_000_000.0, 0.0]), np.array([0.25, 0.5])
    near = np.array([(-8, -8), (8, -8), (0, 8)])
    flat = np.concatenate([near, near - 4096])
    ground = build_geometry(mesh_of(np.c_[flat, flat @ slope] + site))
    camera = look_at(site + np.array([0.3, 0.1, 1.7]), site + np.array([0, 1, 0]), 1, 1)
    spots = random.uniform(-2, 2, (200, 2))
    origins = np.c_[spots, spots @ slope + 2e-5] + site - camera.to_world[:3, 3]
    ways = np.c_[random.uniform(-1, 1, (200, 2)), np.ones(200)]
    scene = make_scene([ground])
    assert (trace(scene, make_rays(origins, ways, SHADOW), camera).light == 1).all()
    assert (trace(scene, make_rays(origins, ways, NEAREST), camera).instances == -1).all()
    assert (trace(scene, make_rays(origins + ways, -ways, NEAREST), camera).instances == 0).all()


def test_a_change_of_material_reaches_the_trees(trace):
    wall = make_scene([build_geometry(mesh_of([(-1, -1, 1), (1, -1, 1), (0, 1, 1)]))])
    rays = make_rays([(0, 0, 0)], [(0, 0, 1)], SHADOW)
    assert trace(wall, rays).light[0] == 0
    assert trace(replace(wall, materials=[VEIL]), rays).light[0] == pytest.approx(0.9, abs=1e-3)
