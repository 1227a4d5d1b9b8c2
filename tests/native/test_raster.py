from dataclasses import replace

import numpy as np
import pytest
from drawing import PATHS, UNLIT, assert_counts_add_up, covers, mesh_of, pixel_camera, square

from meshlet_renderer.native_bridge.geometry.meshlets.build import build_geometry
from meshlet_renderer.native_bridge.materials import plain
from meshlet_renderer.native_bridge.renderer import Renderer
from meshlet_renderer.native_bridge.scene.procedural import (
    bumpy_sphere,
    grid_triangles,
    look_at,
    make_scene,
    translations,
)
from meshlet_renderer.native_bridge.vulkan.profile import ListCaps

WIDTH, HEIGHT = 150, 90
HALF = plain.emissive("Half", (1, 1, 1), alpha=0.5)  # a pixel covered twice shows as 0.75
every_path = pytest.mark.parametrize("settings", PATHS.values(), ids=PATHS)


def uneven_sheet(random, step):
    """Cells from a fraction of a pixel to most of the frame, with corners on multiples of step."""
    axes = []
    for extent in WIDTH, HEIGHT:
        widths = random.permutation(np.geomspace(0.3, extent / 2.5, 16))
        lines = np.cumsum([0, *widths]) / widths.sum() * (extent + 8) - 4
        axes.append(np.unique(np.round(lines / step) * step))
    x, y = np.meshgrid(*axes, indexing="ij")
    x += np.round(y * 0.04 / step) * step * random.integers(2) - 3.5  # sheared, or on centres
    x[-1] += 8
    points = np.stack([x, y, -10 - random.random(x.shape)], axis=-1)
    return mesh_of(points, grid_triangles(len(axes[0]) - 1, len(axes[1]) - 1))


@every_path
@pytest.mark.parametrize("seed", range(4))
def test_shared_edges_have_no_gap_and_no_double_cover(renderer, settings, seed):
    mesh = uneven_sheet(np.random.default_rng(seed), 0.5 if seed % 2 else 1 / 256)
    scene = make_scene([build_geometry(mesh)], materials=[HALF])
    frame = renderer.render(scene, pixel_camera(WIDTH, HEIGHT), settings)
    assert (frame.color[..., 3] == 0.5).all()
    if settings.software_limit in (6, 400):
        assert min(frame.stats["triangles"][path] for path in ("software", "hardware")) > 0


@every_path
@pytest.mark.parametrize("seed", range(3))
def test_coverage_and_depth_order_match_numpy(renderer, settings, seed):
    random = np.random.default_rng(seed)
    count, step = 120, [0.5, 0.25, 1 / 256][seed]
    sizes = np.geomspace(0.4, 120, count)[:, None, None]
    corners = (
        random.random((count, 1, 2)) * (WIDTH, HEIGHT) + random.normal(size=(count, 3, 2)) * sizes
    )
    corners = np.round(corners / step) * step
    depths = 1.0 + np.arange(count)  # small in front, so that all sizes show
    meshes = [mesh_of(np.c_[xy, np.full(3, -z)]) for xy, z in zip(corners, depths, strict=True)]
    scene = make_scene(
        [build_geometry(mesh) for mesh in meshes],
        translations(np.zeros((count, 3))),
        geometry=np.arange(count),
    )
    expected = np.zeros((HEIGHT, WIDTH), int)
    for index in reversed(range(count)):
        expected[covers(corners[index], WIDTH, HEIGHT)] = index + 1

    preview = renderer.refine(scene, pixel_camera(WIDTH, HEIGHT), settings, 0, with_instances=True)
    assert np.array_equal(preview.instances, expected)
    assert np.allclose(preview.depth, np.where(expected, expected, 128), atol=1e-4)
    assert_counts_add_up(preview.stats)


@pytest.mark.parametrize("path", ["software", "split-at-400"])
@pytest.mark.parametrize("seed", range(3))
def test_long_thin_triangles_match_numpy(renderer, path, seed):
    random = np.random.default_rng(seed)
    count, step, size = 150, [0.5, 0.25, 1 / 256][seed], (300, 200)
    turns = np.where(np.arange(count) % 3, random.random(count), random.integers(8, size=count) / 8)
    along = np.exp(2j * np.pi * turns) * np.geomspace(5, 600, count)
    across = 1j * np.exp(2j * np.pi * turns) * random.permutation(np.geomspace(0.05, 40, count))
    starts = random.random((count, 2)) @ (size[0], 1j * size[1]) - along / 2
    corners = np.stack([starts, starts + along, starts + random.random(count) * along + across], 1)
    corners = np.round(np.stack([corners.real, corners.imag], axis=-1) / step) * step
    mesh = mesh_of(np.concatenate([corners, np.full((count, 3, 1), -5)], axis=-1))
    layers = sum(covers(each, *size) for each in corners)

    faint = plain.emissive("Faint", (1, 1, 1), alpha=0.125)
    scene = make_scene([build_geometry(mesh)], materials=[faint])
    frame = renderer.render(scene, pixel_camera(*size), PATHS[path])
    assert np.allclose(frame.color[..., 3], 1 - 0.875**layers, atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_a_floor_cut_by_the_near_plane_is_whole_and_the_same_on_every_path(renderer, seed):
    random = np.random.default_rng(seed)
    lines = np.sort(np.r_[-900, 900, random.normal(size=9) * [0.1, 1, 30][seed % 3]])
    x, z = np.meshgrid(lines, lines, indexing="ij")
    mesh = mesh_of(np.stack([x, np.zeros_like(x), z], axis=-1), grid_triangles(10, 10))
    scene = make_scene([build_geometry(mesh)], materials=[HALF])
    camera = look_at((0, 0.05, 0), (random.normal(), -0.3, 1), WIDTH, HEIGHT, near=0.001, far=5000)

    left, right, bottom, top = camera.window
    rows, columns = np.indices((HEIGHT, WIDTH)) + 0.5
    rays = np.stack(
        [left + columns / WIDTH * (right - left), bottom + rows / HEIGHT * (top - bottom)]
    )
    falls = -(np.tensordot(camera.to_world[1, :2], rays, 1) - camera.to_world[1, 2])
    floor = falls > 0.01
    depths = []
    for settings in PATHS.values():
        preview = renderer.refine(scene, camera, settings, 0)
        assert (preview.color[floor, 3] == 0.5).all()
        assert (preview.color[falls < -0.001, 3] == 0).all()
        assert np.allclose(preview.depth[floor], 0.05 / falls[floor], rtol=0.01)
        depths.append(preview.depth.copy())
    assert all(np.array_equal(depth, depths[0]) for depth in depths)


def map_layer(cells, size, height, turn):
    x, z = np.indices((cells + 1, cells + 1)) / cells * size - size / 2
    x, z = x * np.cos(turn) - z * np.sin(turn), x * np.sin(turn) + z * np.cos(turn)
    points = np.stack([x, np.full_like(x, height), z], axis=-1)
    return build_geometry(mesh_of(points, grid_triangles(cells, cells)))


MAP_CAMERAS = {
    "plan": look_at(
        (500, 1500, 2000), (0, 0, 0), 160, 120, half_width=600, orthographic=True, far=1e4
    ),
    "rows-of-equal-depth": look_at(
        (0, 400, 2000), (0, 0, 0), 160, 120, half_width=600, orthographic=True, far=1e4
    ),
    "aerial": look_at((300, 500, 900), (0, 0, 0), 160, 120, far=1e4),
    "on-foot": look_at((30, 2, 200), (0, 0, 0), 160, 120, near=0.01, far=1e4),
}


@pytest.mark.parametrize("camera", MAP_CAMERAS.values(), ids=MAP_CAMERAS)
@pytest.mark.parametrize(("cells", "turn"), [(1, 0.3), (10, 0.3), (150, 0.3), (150, 0.0)])
def test_map_layers_a_centimetre_apart_keep_their_order(renderer, camera, cells, turn):
    ground, layer = map_layer(1, 2000, 0.0, 0.0), map_layer(cells, 1000, 0.01, turn)
    both = make_scene([ground, layer], translations(np.zeros((2, 3))), geometry=[0, 1])
    alone = renderer.refine(make_scene([layer]), camera, UNLIT, 0, with_instances=True)
    expected = alone.instances > 0
    assert expected.sum() > 1000
    for path in ("auto", "software-clipping", "vertex-pulling", "mesh-shader"):
        preview = renderer.refine(both, camera, PATHS[path], 0, with_instances=True)
        assert np.array_equal(preview.instances == 2, expected), path


def test_each_mode_sends_triangles_where_it_says(renderer):
    scene = make_scene([build_geometry(bumpy_sphere(90))], translations([0, 0, 3]))
    camera = look_at((0, 0, 0), (0, 0, 1), WIDTH, HEIGHT)
    counts = {
        name: renderer.render(scene, camera, replace(PATHS[name], use_culling=False)).stats[
            "triangles"
        ]
        for name in ("software", "vertex-pulling", "mesh-shader")
    }
    drawn = counts["software"]["software"]
    assert counts["software"]["hardware"] == 0 < drawn < counts["software"]["total"] == 16200
    for name in ("vertex-pulling", "mesh-shader"):
        assert (counts[name]["software"], counts[name]["hardware"]) == (0, drawn)


@every_path
@pytest.mark.parametrize("mirrored", [False, True])
def test_backface_culling_drops_back_faces_whatever_the_mirroring(renderer, settings, mirrored):
    front = np.array([(2, 2, -5), (40, 4, -5), (6, 60, -5)], float)
    back = np.add(front, (60, 0, 0))[::-1]
    flip = (-1, 1, 1) if mirrored else (1, 1, 1)
    # Mirroring the data reverses its winding, and the instance's mirror puts it back in place.
    mesh = mesh_of(np.array([front, back])[:, :: -1 if mirrored else 1] * flip)
    material = plain.principled("One side", backface_culling=True)
    scene = make_scene([build_geometry(mesh)], [np.diag([*flip, 1])[:3]], materials=[material])
    for use_culling in (False, True):
        chosen = replace(settings, use_culling=use_culling)
        frame = renderer.render(scene, pixel_camera(WIDTH, HEIGHT), chosen)
        assert np.array_equal(frame.color[..., 3] > 0, covers(front, WIDTH, HEIGHT))
        assert frame.stats["triangles"]["discarded"] == 1


@every_path
def test_clip_planes_and_the_far_plane_cut_by_pixel(renderer, settings):
    ramp = mesh_of([(0, 0, 0), (256, 0, -256), (256, 99, -256), (0, 99, 0)], [0, 1, 2, 0, 2, 3])
    camera = replace(pixel_camera(WIDTH, HEIGHT), near=10.0, clip_planes=((0, 1, 0, -20),))
    frame = renderer.render(make_scene([build_geometry(ramp)]), camera, settings)
    expected = np.zeros((HEIGHT, WIDTH))
    expected[20:, 10:128] = 1
    assert np.array_equal(frame.color[..., 3], expected)


@every_path
def test_lists_that_run_over_are_drawn_in_slices(renderer, settings, emulate):
    offsets = np.random.default_rng(0).normal(size=(300, 3)) * 3 + (0, 0, 9)
    scene = make_scene([build_geometry(bumpy_sphere(40))], translations(offsets))
    camera = look_at((0, 0, 0), (0, 0, 1), WIDTH, HEIGHT)
    settings = replace(settings, use_culling=False, view="TRIANGLE")
    expected = renderer.render(scene, camera, settings)
    emulate(list_caps=ListCaps(1 << 12, 1 << 12, 1 << 15, 50_000))
    ticks = []
    with Renderer() as cramped:
        frame = cramped.render(scene, camera, settings, lambda done: not ticks.append(done))
    assert len(ticks) > 2
    assert np.array_equal(frame.color, expected.color)
    assert frame.stats["triangles"] == expected.stats["triangles"]


def test_large_triangles_appear_after_many_frames_without_any(renderer):
    camera = pixel_camera(WIDTH, HEIGHT)
    geometry, settings = square(), PATHS["split-at-400"]
    for _ in range(12):
        renderer.render(make_scene([geometry], translations([0, 0, -1], 3)), camera, settings)
    frame = renderer.render(make_scene([geometry], translations([0, 0, -1], 200)), camera, settings)
    assert (frame.color[..., 3] == 1).all()


def test_samples_average_to_the_covered_share(renderer):
    scene = make_scene([square(100)], translations([-90, -40, -1]))
    frame = renderer.render(scene, pixel_camera(20, 4), replace(UNLIT, samples=64))
    alpha = frame.color[2, :, 3]
    assert alpha[:8].min() == 1 > alpha[9] > 0.8
    assert alpha[12:].max() == 0 < alpha[10] < 0.2
    assert alpha.sum() == pytest.approx(10, abs=0.03)


def test_a_scene_with_no_instances_shows_the_world(renderer):
    scene = make_scene([], np.zeros((0, 3, 4)), world=plain.world((0.25, 0.5, 1)))
    for _ in range(2):
        frame = renderer.render(scene, pixel_camera(9, 7), replace(UNLIT, transparent_film=False))
        assert (frame.color == (0.25, 0.5, 1, 1)).all()
        assert_counts_add_up(frame.stats)
