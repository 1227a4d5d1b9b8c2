"""Points and curves, against NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from drawing import UNLIT, assert_counts_add_up, pixel_camera, square

from meshlet_renderer.native_bridge.geometry.analytic.curves import build_curves
from meshlet_renderer.native_bridge.geometry.analytic.points import build_points
from meshlet_renderer.native_bridge.geometry.model import (
    CURVES,
    DOTS,
    SPHERES,
    Attribute,
    Curves,
    PointCloud,
)
from meshlet_renderer.native_bridge.geometry.on_device.order import spatial_order
from meshlet_renderer.native_bridge.materials import inputs, plain, shaders
from meshlet_renderer.native_bridge.materials.build import build_material
from meshlet_renderer.native_bridge.renderer import Renderer
from meshlet_renderer.native_bridge.scene.procedural import look_at, make_scene, translations
from meshlet_renderer.native_bridge.vulkan.profile import ListCaps

WIDTH, HEIGHT = 150, 90
CAMERA = look_at((0, 0, 0), (0, 0, 1), WIDTH, HEIGHT)
COLORED = build_material("Colored", shaders.emission(inputs.attribute("color")[0]))


def cloud(places, radii=0.0, kind=SPHERES, colors=None, sizes=None):
    places = np.asarray(places, np.float32).reshape(-1, 3)
    colors = np.ones((len(places), 3)) if colors is None else colors
    attributes = {"color": Attribute("POINT", np.asarray(colors, np.float32))}
    radii = np.asarray(radii, np.float32) if np.ndim(radii) else radii
    if kind != CURVES:
        return build_points(PointCloud(places, radii, kind, attributes=attributes))
    starts = np.cumsum([0, *sizes], dtype=np.int32)
    return build_curves(Curves(places, radii, starts, attributes=attributes))


def strands(random, count, radius):
    along = np.linspace(0, 1, 4)[:, None]
    bends = random.normal(size=(2, count, 1, 3)) * 0.2
    places = random.normal(size=(count, 1, 3)) * 0.6 + along * bends[0] + along**2 * bends[1]
    return cloud(places, radius, CURVES, random.random((4 * count, 3)), [4] * count)


def scene_of(geometries, transforms=None):
    transforms = translations(np.zeros((len(geometries), 3))) if transforms is None else transforms
    which = np.arange(len(transforms)) % len(geometries)
    return make_scene(geometries, transforms, geometry=which, materials=[COLORED])


def rays(camera):
    """Origins and directions, of unit depth."""
    left, right, bottom, top = camera.window
    rows, columns = np.indices((camera.height, camera.width)) + 0.5
    x = left + columns / camera.width * (right - left)
    across = np.stack([x, bottom + rows / camera.height * (top - bottom)], axis=-1)
    across, (forward, eye) = across @ camera.to_world[:3, :2].T, camera.to_world[:3, 2:].T
    if camera.orthographic:
        return eye + across, np.broadcast_to(-forward, across.shape)
    return np.broadcast_to(eye, across.shape), across - forward


def nearest_spheres(camera, places, radii, transform=None):
    """Each pixel's depth, which is infinite where it sees none, and the sphere that it sees."""
    origins, directions = rays(camera)
    if transform is not None:
        inverse = np.linalg.inv(transform[:, :3]).T
        origins, directions = (origins - transform[:, 3]) @ inverse, directions @ inverse
    depth, seen = np.full(origins.shape[:2], np.inf), np.zeros(origins.shape[:2], int)
    lengths = (directions**2).sum(-1)
    for index, (place, radius) in enumerate(zip(places, radii, strict=True)):
        middle = ((place - origins) * directions).sum(-1) / lengths
        room = radius**2 - ((origins + directions * middle[..., None] - place) ** 2).sum(-1)
        entry = middle - np.sqrt(np.abs(room) / lengths)
        wins = (room > 0) & (entry > camera.near) & (entry < depth)
        depth[wins], seen[wins] = entry[wins], index
    return depth, seen


@pytest.mark.parametrize("orthographic", [False, True])
@pytest.mark.parametrize("stretch", [(1, 1, 1), (-2, 0.5, 1)])
def test_spheres_of_every_size_match_numpy(renderer, orthographic, stretch):
    random = np.random.default_rng(0)
    places, colors = random.normal(size=(400, 3)) * 2, random.random((400, 3))
    radii = 0.75 * 2.0 ** -random.integers(0, 8, 400)
    transform = np.c_[np.diag(stretch), (0.5, 0.1, 3)]
    camera = CAMERA
    if orthographic:
        camera = look_at((0, 0, 0), (0, 0, 1), WIDTH, HEIGHT, half_width=5, orthographic=True)
    depth, seen = nearest_spheres(camera, places, radii, transform)
    covered = np.isfinite(depth)
    scene = scene_of([cloud(places, radii, colors=colors)], [transform])
    preview = renderer.refine(scene, camera, UNLIT, 0)
    agrees = np.isclose(preview.color[..., :3], colors[seen] * covered[..., None], atol=2e-3)
    assert 0.3 < covered.mean() < 1
    assert np.count_nonzero(~agrees.all(axis=-1)) <= 4  # samples on an outline
    assert np.percentile(np.abs(preview.depth - depth)[covered], 99) < 1e-3


def test_a_curve_covers_what_spheres_along_it_do(renderer):
    """It passes the camera, so its strokes are of every size, and one is cut by the near plane."""
    points = np.array([(0.4, -0.2, -2), (0.3, -0.2, 1), (-1, 0.5, 3), (3, 1, 9), (30, 3, 20)])
    radii = np.array([0.1, 0.1, 0.08, 0.1, 0.1])
    padded = np.pad(np.c_[points, radii], ((1, 1), (0, 0)), "edge")
    a, b, c, d = (padded[at : at + 4, None] for at in range(4))
    u = np.arange(4)[:, None] / 4
    corners = b + u / 2 * (c - a + u * (2 * a - 5 * b + 4 * c - d + u * (3 * (b - c) + d - a)))
    corners = np.vstack([corners.reshape(-1, 4), padded[-1]])
    steps = np.linspace(0, 16, 16 * 40)
    balls = np.stack([np.interp(steps, np.arange(17), it) for it in corners.T], axis=1)
    depth, _ = nearest_spheres(CAMERA, balls[:, :3], balls[:, 3])
    scene = scene_of([cloud(points, radii, CURVES, sizes=[5])])
    preview = renderer.refine(scene, CAMERA, UNLIT, 0)
    drawn, expected = preview.color[..., 3] > 0, np.isfinite(depth)
    assert np.count_nonzero(drawn != expected) < 0.02 * expected.sum()
    # It is a ribbon through their centres.
    directions = rays(CAMERA)[1][drawn & expected]
    middles = directions @ balls[:, :3].T / (directions**2).sum(-1, keepdims=True)
    gaps = (balls[:, :3] ** 2).sum(-1) - middles**2 * (directions**2).sum(-1, keepdims=True)
    closest = np.take_along_axis(middles, gaps.argmin(axis=1)[:, None], axis=1)[:, 0]
    assert np.median(np.abs(preview.depth[drawn & expected] - closest)) < 0.02


def test_every_dot_shows_however_small(renderer):
    pixels = np.random.default_rng(0).random((40, 1, 2)) * (WIDTH - 2, HEIGHT - 2) + 1
    clumps = np.floor(pixels) + 0.2 + np.random.default_rng(1).random((40, 128, 2)) * 0.01
    places = np.concatenate([clumps, np.full((40, 128, 1), -5)], axis=-1)
    frame = renderer.render(
        scene_of([cloud(places, kind=DOTS)]), pixel_camera(WIDTH, HEIGHT), UNLIT
    )
    expected = np.zeros((HEIGHT, WIDTH))
    expected[tuple(pixels[:, 0].astype(int).T[::-1])] = 1
    assert np.array_equal(frame.color[..., 3], expected)


@pytest.fixture(scope="module")
def crowd():
    random = np.random.default_rng(3)
    places, colors = random.normal(size=(9000, 3)) * 0.4, random.random((9000, 4))
    radii = random.random(9000) * 0.05
    geometries = [
        cloud(places, radii, colors=colors),
        cloud(places, kind=DOTS, colors=colors),
        strands(random, 1500, 0.004),
        square(3),
    ]
    offsets = random.normal(size=(40, 3)) * 3 + (0, 0, 6)
    offsets[-12:, 2] *= 40
    return scene_of(geometries, translations(offsets))


@pytest.mark.parametrize("lod_error", [0.0, 2.0])
def test_culling_changes_no_pixel_and_the_counts_add_up(renderer, crowd, lod_error):
    settings = replace(UNLIT, lod_error=lod_error)
    counts = []
    for step in range(3):
        camera = look_at((0.3 * step, 0, 0), (0, 0, 6), WIDTH, HEIGHT)
        with Renderer() as other:
            expected = other.render(crowd, camera, replace(settings, use_culling=False))
        frame = renderer.render(crowd, camera, settings)
        assert np.array_equal(frame.color, expected.color)
        counts.append(frame.stats)
        for stats in frame.stats, expected.stats:
            assert_counts_add_up(stats)
            totals = [stats[name]["total"] for name in ("triangles", "points", "segments")]
            assert totals == [20, 180_000, 45_000]
    for name in "points", "segments":
        fates = "frustum", "drawn", "lod" if lod_error else "occluded"
        # Occlusion rests after a frame in which it hid little.
        assert any(min(stats[name][fate] for fate in fates) > 0 for stats in counts)


def test_large_spheres_that_overrun_the_lists_are_drawn_in_slices(renderer, emulate):
    places = np.random.default_rng(4).normal(size=(9000, 3)) + np.array([0, 0, 7])
    scene = scene_of([cloud(places, 0.9, colors=places % 1)])
    expected = renderer.render(scene, CAMERA, UNLIT)
    emulate(list_caps=ListCaps(1 << 12, 1 << 12, 1 << 15, 1_000_000))
    with Renderer() as cramped:
        assert np.array_equal(cramped.render(scene, CAMERA, UNLIT).color, expected.color)


def test_translucent_spheres_blend_and_clip_planes_cut_them(renderer):
    scene = make_scene(
        [cloud([(40, 45, -50), (60, 45, -80)], 30.0)],
        materials=[plain.emissive("Half", (1, 1, 1), alpha=0.5)],
    )
    camera = replace(pixel_camera(WIDTH, HEIGHT), clip_planes=((0, 1, 0, -40),))
    y, x = np.indices((HEIGHT, WIDTH)) + 0.5
    layers = sum(np.hypot(x - centre, y - 45) < 30 for centre in (40, 60)) * (y > 40)
    assert np.allclose(renderer.render(scene, camera, UNLIT).color[..., 3], 1 - 0.5**layers)


@pytest.mark.parametrize("name", ["sparse", "closed", "hair"])
def test_far_away_levels_keep_colour_and_coverage(renderer, name):
    random = np.random.default_rng(5)
    if name == "hair":
        geometry = strands(random, 30_000, 0.0002)
    else:
        places = random.uniform(-1, 1, (150_000, 3)) * (1, 1, 0)
        colors = np.c_[random.random((150_000, 3)) ** 3, np.ones(150_000)]
        geometry = cloud(places, 0.002 if name == "sparse" else 0.007, colors=colors)
    scene = scene_of([geometry], translations([0, 0, 12]))
    settings = replace(UNLIT, samples=8)
    full = renderer.render(scene, CAMERA, settings)
    coarse = renderer.render(
        scene, CAMERA, replace(settings, lod_error=2.0 if name == "hair" else 1)
    )
    counts = coarse.stats["segments" if name == "hair" else "points"]
    assert counts["drawn"] < counts["total"] / 2
    assert coarse.color.sum((0, 1)) == pytest.approx(full.color.sum((0, 1)), rel=0.12)
    if name == "closed":  # nor does it sparkle
        middle = slice(40, 50), slice(70, 80), slice(3)
        one = renderer.render(scene, CAMERA, replace(UNLIT, lod_error=1.0)).color[middle]
        assert one.std() < 0.4 * colors[:, :3].std()


@pytest.mark.parametrize("kind", [SPHERES, DOTS, CURVES])
def test_bad_points_leave_the_rest_alone(renderer, kind):
    random = np.random.default_rng(6)
    good = random.normal(size=(300, 3)) + np.array([0, 0, 5])
    bad = [(np.nan, 0, 5), (0, np.inf, 5), (1e30, 0, 5), (0, 0, -1e9), (0, 0, 1), (0, 0.1, 1)]
    bad_radii = [0.1, 0.1, 0.1, 0.1, 0.0, -1.0]
    if kind == DOTS:  # they have no radii
        bad[-2:] = bad[:2]
    sizes, bad_sizes = ([3] * 100, [2, 0, 1, 1, 2]) if kind == CURVES else (None, None)
    clean = cloud(good, 0.05, kind, sizes=sizes)
    radii = np.r_[bad_radii, np.full(300, 0.05)]
    dirty = cloud(np.r_[bad, good], radii, kind, sizes=sizes and bad_sizes + sizes)
    pictures = [renderer.render(scene_of([it]), CAMERA, UNLIT).color for it in (clean, dirty)]
    assert np.count_nonzero((pictures[0] != pictures[1]).any(axis=-1)) <= 2
    assert pictures[0].any()
    assert "NaN" in dirty.problems[0]
    assert not clean.problems


def test_nothing_to_draw_gives_an_empty_geometry():
    nothing = [
        cloud([]),
        cloud([], kind=DOTS),
        cloud([], kind=CURVES, sizes=[]),
        cloud([(0, 0, 0)], 0.0),
        cloud([(np.nan, 0, 0)], 1.0),
        cloud([(0, 0, 0), (1, 0, 0)], 1.0, CURVES, sizes=[1, 1]),
    ]
    assert [it.triangle_count for it in nothing] == [0] * 6


def test_a_point_takes_at_most_16_bytes_with_its_colour_radius_and_levels():
    random = np.random.default_rng(7)
    places, radii = random.normal(size=(200_000, 3)), random.uniform(0.001, 0.01, 200_000)
    geometry = cloud(places, radii, colors=random.random((200_000, 4)))
    assert geometry.triangle_count == 200_000
    assert len(geometry.arrays["levels"]) == 5
    assert geometry.on_host().nbytes <= 16 * 200_000


def test_a_large_shuffled_cloud_with_an_outlier_gets_tight_meshlets():
    count = 1_100_000
    places = np.random.default_rng(8).random((count, 3), np.float32) * np.float32((1, 1, 0))
    places[5] = 1e7
    order = spatial_order(places)
    assert np.array_equal(np.sort(order), np.arange(count))
    sides = np.ptp(places[order[: count // 128 * 128]].reshape(-1, 128, 3), axis=1).max(axis=1)
    assert np.median(sides) < 2.5 * np.sqrt(128 / count)
