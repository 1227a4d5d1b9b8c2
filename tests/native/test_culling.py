from dataclasses import replace

import numpy as np
import pytest
from drawing import UNLIT, assert_counts_add_up, sphere_rows, square

from meshlet_renderer.native_bridge.geometry.hierarchy.build import build_hierarchy
from meshlet_renderer.native_bridge.geometry.meshlets.build import build_geometry
from meshlet_renderer.native_bridge.materials import plain
from meshlet_renderer.native_bridge.passes.visibility import occluders, rasterizer
from meshlet_renderer.native_bridge.renderer import Renderer
from meshlet_renderer.native_bridge.scene.procedural import (
    bumpy_sphere,
    look_at,
    make_scene,
    translations,
)

AHEAD = look_at((0, 0.7, 0), (0, 0.7, 1), 160, 120)


@pytest.fixture(scope="module")
def shapes():
    return [build_hierarchy(bumpy_sphere(90)), build_geometry(bumpy_sphere(14)), square(4)]


def random_transforms(random, count, origin):
    """Turned, sheared, mirrored, and from tiny to enclosing the camera."""
    linear = np.linalg.qr(random.normal(size=(count, 3, 3)))[0] * random.choice(
        [-1, 1], (count, 1, 3)
    )
    linear = linear @ (np.eye(3) + 0.4 * random.normal(size=(count, 3, 3)))
    linear *= np.exp(random.uniform(-5, 1.2, (count, 1, 1)))
    return np.concatenate([linear, random.normal(size=(count, 3, 1)) * 4 + origin], axis=2)


@pytest.mark.parametrize("occlusion", ["TWO_PASS", "ID_PREPASS", "OFF"])
@pytest.mark.parametrize("seed", range(6))
def test_culling_changes_no_pixel_as_everything_moves(renderer, shapes, occlusion, seed):
    random = np.random.default_rng(seed)
    origin = 2000.0 if seed == 3 else 0.0
    materials = [
        plain.principled("Red", emission=(1, 0, 0), backface_culling=True),
        plain.principled("Green", emission=(0, 1, 0)),
        plain.principled("Blue", emission=(0, 0, 1), alpha=0.4 if seed % 2 else 1.0),
    ]
    transforms = random_transforms(random, 50, origin)
    transforms[-8:] = transforms[:8]  # coplanar copies, with other materials
    geometry, material = np.tile(random.integers(3, size=42), 2)[:50], random.integers(3, size=50)
    settings = replace(UNLIT, occlusion=occlusion, lod_error=1.0 if seed >= 4 else 0.0)
    eye, size, count, culled = random.normal(size=3) * 6, (120, 80), 50, 0
    with Renderer() as reference:
        for step in range(10):
            eye = random.normal(size=3) * 5 if step == 4 else eye + random.normal(size=3) * 0.2
            size = (97, 131) if step == 6 else size
            count = {3: 30, 7: 50}.get(step, count)
            transforms[random.integers(8, 42), :, 3] += random.normal(size=3)
            scene = make_scene(
                shapes,
                transforms[:count],
                geometry=geometry[:count],
                materials=materials,
                material=material[:count],
            )
            lens = {"orthographic": True, "half_width": 8.0} if step >= 8 else {}
            camera = look_at(eye + origin, (origin,) * 3, *size, far=14.0, **lens)
            got = renderer.refine(scene, camera, settings, 0, True)
            expected = reference.refine(
                scene, camera, replace(settings, use_culling=False), 0, True
            )
            for name in ("color", "depth", "instances"):
                assert np.array_equal(getattr(got, name), getattr(expected, name)), (step, name)
            assert_counts_add_up(got.stats)
            assert_counts_add_up(expected.stats)
            culled += expected.stats["meshlets"]["drawn"] - got.stats["meshlets"]["drawn"]
    assert culled > 0


@pytest.mark.parametrize("seed", range(8))
def test_meshlets_that_graze_an_outline_change_no_pixel(renderer, seed, monkeypatch):
    monkeypatch.setattr(occluders, "_REST_FRAMES", 0)
    random = np.random.default_rng(seed)
    origin = 2000.0 if seed == 3 else 0.0
    transforms = random_transforms(random, 12, origin)
    linear = transforms[..., :3]
    linear *= (
        random.uniform(1, 3, (12, 1, 1)) / np.linalg.norm(linear, 2, axis=(1, 2))[:, None, None]
    )
    scene = make_scene([build_geometry(bumpy_sphere(160))], transforms)
    settings = replace(UNLIT, view="TRIANGLE")
    lens = {"orthographic": True, "half_width": 9.0} if seed % 2 else {}
    eye, size = random.normal(size=3), random.integers(200, 500, 2).tolist()
    eye *= 12 / np.linalg.norm(eye)
    with Renderer() as reference:
        for _ in range(3):
            eye += random.normal(size=3) * 0.3
            camera = look_at(eye + origin, (origin,) * 3, *size, **lens)
            got = renderer.refine(scene, camera, settings, 0)
            expected = reference.refine(scene, camera, replace(settings, use_culling=False), 0)
            assert np.array_equal(got.color, expected.color)
            assert got.stats["meshlets"]["occluded"] > 0


def test_meshlets_just_behind_an_outline_are_found_hidden_by_their_flatness(renderer):
    geometry = build_geometry(bumpy_sphere(300)).on_host()
    meshlets = geometry.arrays["meshlets"].copy()
    meshlets["slab"] = np.array([-32767, 32767], np.int16).view(np.uint32)  # the whole sphere
    round_ones = replace(geometry, arrays=geometry.arrays | {"meshlets": meshlets})
    hidden = []
    for each in geometry, round_ones:
        scene = make_scene([each], translations([0, 0.7, 2]))
        renderer.render(scene, AHEAD, UNLIT)
        hidden.append(renderer.render(scene, AHEAD, UNLIT).stats["meshlets"]["occluded"])
    assert hidden[0] > hidden[1] + 0.02 * len(meshlets)


@pytest.mark.parametrize("occlusion", ["TWO_PASS", "ID_PREPASS"])
def test_rows_behind_the_first_are_mostly_occluded_with_or_without_history(renderer, occlusion):
    scene = sphere_rows()
    for _ in range(2):
        stats = renderer.render(scene, AHEAD, replace(UNLIT, occlusion=occlusion)).stats
        assert stats["meshlets"]["occluded"] > 0.7 * stats["meshlets"]["total"]
        assert stats["instances"]["occluded"] > 0


def test_listing_instances_once_changes_no_pixel_and_hardly_a_count(monkeypatch):
    scene, frames = sphere_rows(), []
    for few in 0, 10**6:
        monkeypatch.setattr(rasterizer, "_FEW_BUNDLES", few)
        with Renderer() as renderer:
            for x in 0, 0.5, 3:
                camera = look_at((x, 0.7, 0), (x, 0.7, 1), 160, 120)
                frame = renderer.render(scene, camera, replace(UNLIT, view="TRIANGLE"))
        assert_counts_add_up(frame.stats)
        frames.append(frame)
    twice, once = frames
    assert np.array_equal(once.color, twice.color)
    assert once.stats["instances"] == twice.stats["instances"]
    assert once.stats["instances"]["occluded"] > 0
    drawn = twice.stats["meshlets"]["drawn"]
    assert once.stats["meshlets"]["drawn"] == pytest.approx(drawn, rel=0.02)


def test_a_cut_neither_leaves_marks_behind_nor_puts_occlusion_to_rest(renderer):
    scene, side = sphere_rows(), look_at((-25, 0.7, 15), (0, 0.7, 15), 160, 120)
    drawn = []
    for camera in AHEAD, side, AHEAD:
        for _ in range(3):
            stats = renderer.render(scene, camera, UNLIT).stats
        drawn.append(stats["meshlets"]["drawn"])
    assert drawn[0] == drawn[2]


def test_occlusion_rests_while_nothing_is_hidden_and_wakes_when_the_view_turns(renderer):
    flat = make_scene([square()], translations([(x, 0, 5) for x in (-2, 0, 2)]))
    stages = [set(renderer.refine(flat, AHEAD, UNLIT, 0).stats["ms"]) for _ in range(19)]
    assert ["occlusion" in each for each in stages] == [True, True, *[False] * 15, True, False]

    turned = look_at((0, 0.7, 0), (0.3, 0.7, 1), 160, 120)
    assert "occlusion" in renderer.refine(flat, turned, UNLIT, 0).stats["ms"]


def test_a_poor_first_guess_does_not_put_occlusion_to_rest(renderer):
    # The guess takes the ball in front, and misses the wall that hides the other four.
    offsets = [(2, 0.7, 4), (-10, -10, 30), *((x, 0.7, 34) for x in (-6, -3, 0, 3))]
    shapes = [build_geometry(bumpy_sphere(100)), square(20)]
    scene = make_scene(shapes, translations(offsets), geometry=[0, 1, 0, 0, 0, 0])
    first, second = (renderer.render(scene, AHEAD, UNLIT).stats["meshlets"] for _ in range(2))
    assert first["occluded"] < 0.15 * first["total"] < 0.5 * second["occluded"]


def test_a_deep_pile_of_coarse_things_is_culled_exactly_with_no_history(renderer):
    random = np.random.default_rng(0)
    offsets = random.uniform(-1, 1, (3000, 3)) * (6, 3, 6)
    scene = make_scene([build_geometry(bumpy_sphere(4))], translations(offsets))
    camera = look_at((0, 20, -20), (0, 0, 0), 400, 300, half_width=7.0, orthographic=True)
    settings = replace(UNLIT, view="TRIANGLE")
    frame = renderer.render(scene, camera, settings)
    assert occluders.guess_occluders(renderer._frame.scene, camera).prepass_divisor
    assert frame.stats["instances"]["occluded"] > 0
    unculled = renderer.render(scene, camera, replace(settings, use_culling=False))
    assert np.array_equal(frame.color, unculled.color)


@pytest.mark.parametrize("divisor", [2, 4])
def test_a_smaller_prepass_draws_less_and_loses_little(renderer, divisor):
    scene, settings = sphere_rows(3), replace(UNLIT, occlusion="ID_PREPASS", view="INSTANCE")
    full = renderer.render(scene, AHEAD, settings)
    reduced = renderer.render(scene, AHEAD, replace(settings, prepass_divisor=divisor))
    assert 0 < reduced.stats["meshlets"]["drawn"] < full.stats["meshlets"]["drawn"]
    assert (reduced.color != full.color).any(axis=-1).mean() < 0.02


def test_each_reason_is_counted_under_its_own_name(renderer):
    one_sided = plain.principled("One side", backface_culling=True)
    offsets, scales = [(0, 0.7, 4), (0, 0, -9), (0, 0.7, 30)], [1, 1, 1e-4]
    geometry = build_geometry(bumpy_sphere(200))
    scene = make_scene([geometry], translations(offsets, scales), materials=[one_sided])
    stats = renderer.render(scene, AHEAD, replace(UNLIT, occlusion="OFF")).stats
    each = stats["meshlets"]["total"] // 3
    assert stats["instances"] == {
        "total": 3,
        "frustum": 1,
        "contribution": 1,
        "occluded": 0,
        "drawn": 1,
    }
    assert stats["meshlets"]["frustum"] == stats["meshlets"]["contribution"] == each
    assert 0.1 * each < stats["meshlets"]["backface"] < 0.7 * each
    assert stats["culled_triangles"]["frustum"] == 80000


def test_the_size_threshold_drops_small_things_only_when_asked(renderer):
    scene = make_scene([square()], translations([(0, 0, 5), (-2, 0, 5)], [2, 0.15]))
    seen = [
        set(
            np.unique(
                renderer.refine(scene, AHEAD, replace(UNLIT, min_size=size), 0, True).instances
            )
        )
        for size in (0, 8)
    ]
    assert seen == [{0, 1, 2}, {0, 1}]


def test_frozen_culling_keeps_what_the_frozen_camera_needed(renderer):
    scene, side = sphere_rows(), look_at((-25, 0.7, 15), (0, 0.7, 15), 160, 120)
    frozen = replace(UNLIT, frozen_camera=AHEAD)
    assert np.array_equal(
        renderer.render(scene, AHEAD, frozen).color, renderer.render(scene, AHEAD, UNLIT).color
    )
    kept, whole = (
        renderer.render(scene, side, each).color[..., 3].sum() for each in (frozen, UNLIT)
    )
    assert 0 < kept < 0.7 * whole


def test_the_costliest_objects_are_those_with_most_triangles_drawn(renderer):
    geometries = [build_geometry(bumpy_sphere(quads)) for quads in (10, 30, 50)]
    offsets = [(-2, 0, 9), (2, 0, 9), (0, 0, -9), (0, 3, 9)]
    scene = make_scene(geometries, translations(offsets), geometry=[0, 1, 2, 0])
    renderer.render(scene, AHEAD, replace(UNLIT, occlusion="OFF", ranks_objects=True))
    assert renderer.costliest(5) == [("Object 1", 1800), ("Object 0", 400)]


@pytest.mark.parametrize("occlusion", ["TWO_PASS", "ID_PREPASS"])
def test_costs_add_up_to_the_triangles_that_were_not_culled(renderer, occlusion):
    scene, settings = sphere_rows(), replace(UNLIT, occlusion=occlusion, ranks_objects=True)
    for _ in range(3):
        counts = renderer.render(scene, AHEAD, settings).stats["triangles"]
        assert renderer.costliest(5) == [("Object 0", counts["total"] - counts["culled"])]


def test_counts_and_ids_are_exact_past_32_bits(renderer):
    offsets = np.tile([0.0, 0.0, -50.0], (70_000, 1))
    offsets[[5, -1]] = (-1.5, 0.7, 5), (1.5, 0.7, 5)
    scene = make_scene([build_geometry(bumpy_sphere(200))], translations(offsets))
    preview = renderer.refine(scene, AHEAD, UNLIT, 0, with_instances=True)
    assert preview.stats["triangles"]["total"] == 70_000 * 80_000 > 2**32
    assert preview.stats["culled_triangles"]["frustum"] == 69_998 * 80_000
    assert set(np.unique(preview.instances)) == {0, 6, 70_000}
    assert_counts_add_up(preview.stats)
