from dataclasses import replace

import numpy as np
import pytest
from drawing import PATHS, UNLIT, mesh_of, pixel_camera, sphere_rows, square

from meshlet_renderer.native_bridge.geometry.meshlets.build import build_geometry
from meshlet_renderer.native_bridge.materials import inputs, plain, shaders
from meshlet_renderer.native_bridge.materials.build import build_material
from meshlet_renderer.native_bridge.materials.graph import value
from meshlet_renderer.native_bridge.scene.procedural import look_at, make_scene, translations

CAMERA = pixel_camera(16, 16)


def stack(depths, colors, alphas, size=40.0):
    materials = [plain.emissive("Sheet", *pair) for pair in zip(colors, alphas, strict=True)]
    offsets = [(0, 0, -depth) for depth in depths]
    return make_scene(
        [square(size)], translations(offsets), materials=materials, material=range(len(depths))
    )


def blend_sorted(depths, colors, alphas):
    order = np.argsort(depths, kind="stable")
    arriving = np.cumprod(np.r_[1, 1 - alphas[order]])
    return np.r_[(arriving[:-1] * alphas[order]) @ colors[order], 1 - arriving[-1]]


@pytest.mark.parametrize("path", ["software", "vertex-pulling", "mesh-shader"])
@pytest.mark.parametrize(("seed", "layers"), [(0, 8), (1, 32), (2, 5)])
def test_one_contended_pixel_matches_a_stable_sort(renderer, path, seed, layers):
    random = np.random.default_rng(seed)
    depths, colors = random.integers(1, 30, 300), random.random((300, 3))
    alphas = random.uniform(0.002, 0.02, 300)
    scene, settings = stack(depths, colors, alphas, size=1.0), replace(PATHS[path], layers=layers)
    frame = renderer.render(scene, CAMERA, settings)
    assert frame.color[0, 0] == pytest.approx(blend_sorted(depths, colors, alphas), abs=1e-5)
    assert frame.stats["translucency"] == {"fragments": 300, "overflowing": 1, "passes": 2}
    assert np.array_equal(renderer.render(scene, CAMERA, settings).color, frame.color)


def test_thousands_of_threads_on_one_pixel_keep_the_nearest(renderer):
    depths = np.random.default_rng(3).permutation(np.linspace(1, 120, 20_000))
    corners = np.array([(0, 0, 0), (1.4, 0, 0), (0, 1.4, 0)]) - depths[:, None, None] * (0, 0, 1)
    slots = np.random.default_rng(4).integers(3, size=len(depths)).astype(np.uint32)
    materials = [plain.emissive("Sheet", color, 0.3) for color in np.eye(3)]
    scene = make_scene([build_geometry(mesh_of(corners, slots=slots))], materials=materials)
    expected = blend_sorted(depths, np.eye(3)[slots], np.full(len(depths), 0.3))
    assert renderer.render(scene, CAMERA, UNLIT).color[0, 0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("layers", [1, 3, 8])
def test_an_opaque_sheet_ends_the_stack(renderer, layers):
    depths, colors = np.array([5, 1, 9, 3, 7, 2]), np.random.default_rng(0).random((6, 3))
    alphas = np.array([1, 0.5, 0.5, 0.25, 0.75, 0.125])
    frame = renderer.render(stack(depths, colors, alphas), CAMERA, replace(UNLIT, layers=layers))
    assert np.allclose(frame.color, blend_sorted(depths, colors, alphas), atol=1e-6)
    assert frame.stats["translucency"]["fragments"] == 3 * 16 * 16


def test_a_cap_on_peels_leaves_out_the_deepest_layers(renderer):
    depths, colors, alphas = (
        np.arange(1, 11),
        np.random.default_rng(0).random((10, 3)),
        np.full(10, 0.1),
    )
    frame = renderer.render(
        stack(depths, colors, alphas), CAMERA, replace(UNLIT, layers=2, max_peels=2)
    )
    assert np.allclose(frame.color, blend_sorted(depths[:4], colors[:4], alphas[:4]), atol=1e-6)


def test_peels_that_skip_what_is_not_needed_lose_no_layer(renderer):
    """Small sheets at many depths, of which some are holes and one is opaque by its alpha."""
    random = np.random.default_rng(5)
    depths, alphas = np.linspace(1, 120, 60), random.choice([0.0, 0.05, 0.1], 60)
    alphas[50] = 1
    shown = shaders.mixed(
        shaders.transparent(value(1.0)), shaders.emission(value(1.0)), inputs.random()
    )
    scene = make_scene(
        [square(2)],
        translations(depths[:, None] * (0, 0, -1)),
        materials=[build_material("", shown)],
    )
    scene = replace(scene, instances=replace(scene.instances, random=alphas.astype(np.float32)))
    settings = replace(UNLIT, layers=4)
    frame = renderer.render(scene, pixel_camera(2, 2), settings)
    assert np.allclose(frame.color, blend_sorted(depths, np.ones((60, 3)), alphas), atol=1e-6)
    assert frame.stats["translucency"]["fragments"] == 4 * np.count_nonzero(alphas[:50])
    unculled = renderer.render(scene, pixel_camera(2, 2), replace(settings, use_culling=False))
    assert np.array_equal(frame.color, unculled.color)


@pytest.mark.parametrize("path", ["software", "vertex-pulling"])
def test_a_deep_picture_is_peeled_in_bands_of_rows(renderer, path):
    random = np.random.default_rng(6)
    depths, colors, alphas = random.permutation(40) + 1, random.random((40, 3)), np.full(40, 0.05)
    scene, settings = stack(depths, colors, alphas, size=400.0), replace(PATHS[path], layers=2)
    frame = renderer.render(scene, pixel_camera(200, 150), settings)
    assert frame.stats["translucency"]["passes"] == 3
    assert np.allclose(frame.color, blend_sorted(depths, colors, alphas), atol=1e-5)


def test_x_ray_makes_opaque_surfaces_translucent(renderer):
    depths, colors = np.array([3, 1, 2]), np.eye(3)
    frame = renderer.render(
        stack(depths, colors, np.ones(3)), CAMERA, replace(UNLIT, xray_alpha=0.25)
    )
    assert np.allclose(frame.color, blend_sorted(depths, colors, np.full(3, 0.25)), atol=1e-6)


def test_translucent_things_are_occluded_but_never_occlude(renderer):
    camera = look_at((0, 0.7, 0), (0, 0.7, 1), 160, 120)
    materials = [plain.emissive("Solid", (1, 0, 0)), plain.emissive("Veil", (0, 1, 0), 0.5)]
    shares = []
    for front in (0, 1):
        scene = sphere_rows(5, materials=materials, material=np.where(np.arange(30) < 6, front, 1))
        meshlets = renderer.render(scene, camera, UNLIT).stats["meshlets"]
        shares.append(meshlets["occluded"] / meshlets["total"])
    assert shares[0] > 0.6
    assert shares[1] == 0


def test_the_layers_take_memory_only_when_needed_and_8k_bytes_a_pixel(renderer):
    camera, pixels = pixel_camera(1024, 1024), 1024 * 1024

    def held(alpha, layers):
        scene = stack([1], [(1, 1, 1)], [alpha], size=4.0)
        renderer.close()
        return renderer.render(scene, camera, replace(UNLIT, layers=layers)).stats["memory_bytes"]

    assert held(1.0, 32) == held(1.0, 1)
    assert held(0.5, 16) - held(0.5, 8) == pytest.approx(8 * 8 * pixels, rel=0.15)
