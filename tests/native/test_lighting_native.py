"""What lighting promises besides its look: no seams, no history, no cost when off."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from meshlet_renderer.native_bridge.errors import CancelledError
from meshlet_renderer.native_bridge.geometry.hierarchy.build import build_hierarchy
from meshlet_renderer.native_bridge.geometry.meshlets.build import build_geometry
from meshlet_renderer.native_bridge.geometry.model import Mesh
from meshlet_renderer.native_bridge.materials import inputs, plain, shaders
from meshlet_renderer.native_bridge.materials.build import build_material
from meshlet_renderer.native_bridge.passes.lighting import sky
from meshlet_renderer.native_bridge.passes.lighting.lamps import LampTable, distant_light
from meshlet_renderer.native_bridge.passes.post import open_image_denoise
from meshlet_renderer.native_bridge.renderer import Renderer
from meshlet_renderer.native_bridge.scene import procedural
from meshlet_renderer.native_bridge.scene.camera import Camera, Lens
from meshlet_renderer.native_bridge.scene.lights import Light
from meshlet_renderer.native_bridge.scene.settings import Settings

SUN = distant_light(np.array([0.5, 0.8, 0.3]), (1, 1, 1), 3.0, 0.02)
SQUARE = np.array([(-1, 0, -1), (-1, 0, 1), (1, 0, 1), (1, 0, -1)], np.float32)


def flat(positions, triangles):
    return build_geometry(Mesh(np.float32(positions), np.uint32(triangles)))


def lamp(position, kind="POINT", **fields):
    """It points down."""
    to_world = np.eye(4)[:, [0, 2, 1, 3]]
    to_world[:3, 3] = position
    return Light(kind, to_world, **fields)


def still_life(lights=(SUN,), world=0.3, shift=0.0, extra=()):
    floor = flat(100 * SQUARE, [(0, 1, 2), (0, 2, 3)])
    places = np.array([(0, -1, 0), (0, 0, 0), (2.2, 0.3, -1), *extra]) + shift
    return procedural.make_scene(
        [floor, build_geometry(procedural.bumpy_sphere(24))],
        procedural.translations(places),
        geometry=[0] + [1] * (len(places) - 1),
        lights=list(lights),
        world=plain.world((world,) * 3),
    )


def camera(x=0.0, shift=0.0, **fields):
    eye = np.add((x, 2.5, 7), shift)
    return replace(procedural.look_at(eye, np.full(3, shift), 128, 96, half_width=0.5), **fields)


def edited(scene, rows, random):
    """Each of these instances moves, turns and stretches, or takes another geometry."""
    transforms, geometry = scene.instances.transforms.copy(), scene.instances.geometry.copy()
    for row in rows:
        if random.random() < 0.3:
            geometry[row] = 3 - geometry[row]
        else:
            turn = np.linalg.qr(random.normal(size=(3, 3)))[0]
            transforms[row, :, :3] = turn * random.uniform(0.1, 0.4, 3)
            transforms[row, :, 3] = random.uniform((-4, 0, -4), (4, 2, 4))
    instances = replace(scene.instances, transforms=transforms, geometry=geometry)
    return replace(scene, instances=instances)


def crowd_under_lamps(random, count):
    scene = still_life([SUN, lamp((1, 3, 1), power=100), lamp((-2, 1, 0), "SPOT", spot_angle=2)])
    corners = np.array([(x, y, z) for x in (-9, 9) for y in (-0.5, 6) for z in (-9, 9)])
    places = np.vstack([(0, -1, 0), corners, random.uniform((-8, 0, -8), (8, 2, 8), (count, 3))])
    return procedural.make_scene(
        [*scene.geometries, build_geometry(procedural.bumpy_sphere(4))],
        procedural.translations(places, [1] * 9 + [0.3] * count),
        geometry=[0] + [1] * (count + 8),
        materials=[plain.principled("Solid"), plain.principled("Thin", alpha=0.5)],
        material=np.arange(count + 9) % 7 == 6,
        lights=scene.lights,
    )


@pytest.mark.parametrize("seed", range(2))
def test_trees_that_are_refitted_give_the_picture_of_new_ones(renderer, seed):
    random = np.random.default_rng(seed)
    count = [20, 300][seed % 2]
    scene, view = crowd_under_lamps(random, count), camera(width=48, height=36)
    renderer.render(scene, view, Settings())
    for step in range(4):
        scene = edited(scene, 9 + random.integers(count, size=1 + step), random)
        if step == 2:  # what a cancelled frame left undone must still be done
            answers = iter([True, True, False])
            with pytest.raises(CancelledError):
                renderer.render(scene, view, Settings(samples=4), partial(next, answers))
            continue
        with Renderer() as fresh:
            expected = fresh.render(scene, view, Settings()).color
        assert np.array_equal(renderer.render(scene, view, Settings()).color, expected)


@pytest.mark.parametrize("count", [300, 6000])
@pytest.mark.parametrize("light", [SUN, lamp((0, 2, 0), "AREA", size=(2, 2), power=100)])
def test_levels_that_are_not_drawn_change_no_shadow(renderer, light, count):
    random = np.random.default_rng(11)
    leaves = random.uniform(-1, 1, (count, 1, 3)) * (1, 0.1, 1)
    leaves = np.float32(leaves + random.normal(size=(count, 3, 3)) * 0.015)
    mesh = Mesh(leaves.reshape(-1, 3), np.arange(3 * count, dtype=np.uint32).reshape(-1, 3))
    floor = flat(100 * SQUARE, [(0, 1, 2), (0, 2, 3)])
    crowd = random.uniform((-9, 0, -9), (9, 1, -4), (100, 3))
    places = procedural.translations([(0, -1, 0), (0, 1.5, 0), *crowd])
    for rows in places[:2], places:
        numbers = np.arange(len(rows)) > 0
        scenes = (
            procedural.make_scene([floor, build(mesh)], rows, geometry=numbers, lights=[light])
            for build in (build_geometry, build_hierarchy)
        )
        assert np.array_equal(*(renderer.render(it, camera(), Settings()).color for it in scenes))


@pytest.mark.parametrize("size", [(1e-12, 1e-12), (1e-20, 1e-20), (1e-50, 1e-50), (1e-3, 1e-30)])
def test_an_area_lamp_that_is_all_but_scaled_away_shines_as_a_small_one(renderer, size):
    small, speck = (
        renderer.render(still_life([lamp((1, 3, 1), "AREA", size=it)], 0), camera(), Settings())
        for it in ((1e-3, 1e-3), size)
    )
    assert small.color[..., :3].any()
    assert speck.color[..., :3].mean() == pytest.approx(small.color[..., :3].mean(), rel=0.01)


def test_a_frame_does_not_depend_on_earlier_ones(renderer):
    scene = still_life([SUN, lamp((1, 3, 1), power=100)], extra=[(80, 0, -80)])
    lifted = scene.instances.transforms.copy()
    lifted[1, 1, 3] = 2
    moved = replace(scene, instances=replace(scene.instances, transforms=lifted))
    for earlier, x in (scene, 4), (moved, 0), (scene, -3):
        renderer.render(earlier, camera(x), Settings(samples=2))
    with Renderer() as fresh:
        expected = fresh.render(moved, camera(), Settings()).color
    assert np.array_equal(renderer.render(moved, camera(), Settings()).color, expected)


@pytest.mark.parametrize(
    "change", [{"use_culling": False}, {"occlusion": "ID_PREPASS"}, {"raster": "HARDWARE"}]
)
def test_culling_and_raster_settings_change_no_pixel(renderer, change):
    scene = still_life([SUN, lamp((1, 3, 1), power=100)])
    with Renderer() as other:
        expected = other.render(scene, camera(), Settings()).color
    assert np.array_equal(renderer.render(scene, camera(), Settings(**change)).color, expected)


@pytest.mark.parametrize("size", [(128, 96), (320, 240)])
def test_tiles_and_borders_have_no_seams(renderer, emulate, monkeypatch, size):
    """Open Image Denoise sees a tile at another exposure, and is only nearly the same."""
    monkeypatch.setattr(open_image_denoise, "is_available", lambda: False)
    emulate(least_paths=1)
    scene = still_life(extra=[(80, 0, -80)])
    view = camera(width=size[0], height=size[1], lens=Lens(7.0, 0.1))
    settings = Settings(passes=("DEPTH", "AO"))
    whole = renderer.render(scene, view, settings)
    border = renderer.render(scene, view.cropped(37, 21, 50, 41), settings)
    emulate(tile_pixels=size[0] * size[1] // 3)
    tiled = renderer.render(scene, view, settings)
    assert tiled.stats["tiles"] > 2
    assert (np.abs(border.color - whole.color[21:62, 37:87]) < 0.01).mean() > 0.998
    assert (np.abs(tiled.color - whole.color) < 0.01).mean() > 0.998
    for name, values in whole.passes.items():
        assert np.isclose(tiled.passes[name], values, rtol=1e-3, atol=0.01).mean() > 0.998


def test_what_is_off_holds_no_memory_and_draws_nothing(renderer, device):
    off = Settings(use_shadows=False, use_ambient_occlusion=False, use_depth_of_field=False)
    scene, view = still_life(), camera(lens=Lens(radius=0.1))

    def used(settings):
        stats = renderer.render(scene, view, settings).stats
        device.trim()
        blocks = device.memory.blocks
        return sum(it.size - sum(end - start for start, end in it.free) for it in blocks), stats

    used(off)
    before, stats = used(off)
    assert not {"build trees", "rays", "denoise", "depth of field"} & set(stats["ms"])
    assert used(Settings())[0] > before == used(off)[0]


def test_lighting_is_steady_far_from_the_origin(renderer):
    near, far = (
        renderer.render(
            still_life([SUN, lamp(np.add((1, 3, 1), shift), power=100)], shift=shift),
            camera(shift=shift),
            Settings(),
        ).color
        for shift in (0.0, 8192.0)
    )
    assert np.abs(far - near).mean() < 1e-3


def test_studio_light_follows_the_camera_and_ignores_the_scene(renderer):
    ball = build_geometry(procedural.bumpy_sphere(24))
    settings, front = Settings(studio_light=True, use_ambient_occlusion=False), camera()
    turn = np.diag([-1.0, 1, -1, 1])
    first = renderer.render(procedural.make_scene([ball]), front, settings).color
    turned = procedural.make_scene([ball], turn[None, :3], lights=[SUN])
    second = renderer.render(turned, replace(front, to_world=turn @ front.to_world), settings).color
    assert first[48, 64, 0] > 0.2
    assert np.abs(first - second).mean() < 1e-4


def test_factors_scale_their_own_lobes(renderer):
    def lit(diffuse, specular):
        sun = replace(SUN, diffuse_factor=diffuse, specular_factor=specular)
        return renderer.render(still_life([sun], world=0), camera(), direct).color[..., :3]

    direct = Settings(bounces=0, use_denoising=False)
    diffuse, specular = lit(1, 0), lit(0, 1)
    assert diffuse.mean() > 5 * specular.mean() > 0
    assert np.allclose(lit(0.5, 2), 0.5 * diffuse + 2 * specular, atol=1e-5)


def test_degenerate_lamps_spoil_nothing(renderer):
    broken = [
        Light("SPOT", np.zeros((4, 4))),
        Light("SUN", np.full((4, 4), np.nan)),
        lamp((0, 3, 0), "AREA", size=(0.0, 1.0)),
        lamp((0, 3, 0), power=math.inf),
    ]
    assert len(LampTable().of(broken, [0] * 4)) == 0
    awkward = [lamp((0, -1, 0), kind, spread=0.0, spot_angle=math.pi) for kind in ("SPOT", "AREA")]
    color = renderer.render(still_life([*broken, *awkward, SUN]), camera(), Settings()).color
    assert 0 < color[..., :3].min() <= color.max() < 1e3


def test_a_sky_keeps_its_light_when_its_sun_is_taken():
    directions, angles = sky._grid(257)
    toward = np.array([0.6, 0.0, -0.8])
    radiance = np.where(directions @ toward > math.cos(0.05), 500, 0.5)[..., None]
    radiance = np.repeat(radiance, 3, axis=2).astype(np.float32)
    total = (radiance[..., 0] * angles).sum()
    sun = sky.take_sun(radiance)
    assert sun.to_world[:3, 2] == pytest.approx(toward, abs=0.01)
    assert sun.angle == pytest.approx(0.1, rel=0.1)
    for level in sky.mipmaps(radiance, 4):
        rest = 4 * math.pi * sky.irradiance(level)[0, 0]
        assert rest + sun.color[0] == pytest.approx(total, rel=0.01)
    assert sky.take_sun(np.ones((65, 65, 3), np.float32)) is None


@pytest.mark.parametrize("alpha", [1.0, 0.6])
@pytest.mark.parametrize("world", ["plain", "varying"])
def test_runs_of_pixels_are_shaded_as_single_pixels_are(renderer, emulate, alpha, world):
    """A GPU takes single pixels, so this is also the test of its path."""
    scene = replace(still_life(), materials=[plain.principled("Grey", alpha=alpha)])
    if world == "varying":
        light = shaders.emission(inputs.incoming())
        scene = replace(scene, world=build_material("World", light, is_world=True))
    view, settings = (
        camera(width=203, height=19),
        Settings(samples=2, bounces=0, use_denoising=False),
    )
    in_runs = renderer.render(scene, view, settings)
    emulate(shading_run=1)
    singly = renderer.render(scene, view, settings)
    assert np.allclose(in_runs.color, singly.color, rtol=0, atol=1e-5)
    assert in_runs.stats["translucency"] == singly.stats["translucency"]


def test_a_small_sun_blurs_the_shadow_of_a_high_caster_only(renderer):
    floor, roof = (flat(size * SQUARE, [(0, 1, 2), (0, 2, 3)]) for size in (100, 1))
    sun = distant_light(np.array([0.0, 1.0, 0.0]), (1, 1, 1), 3.0, 0.01)
    view = procedural.look_at((1, 0.01, 0), (1, 0, 0.0001), 64, 64, half_width=3.0)

    def penumbra(height):
        places = procedural.translations(np.array([(0, 0, 0), (0, height, 0)]))
        scene = procedural.make_scene(
            [floor, roof], places, geometry=[0, 1], materials=[plain.diffuse("Grey")], lights=[sun]
        )
        light = renderer.render(scene, replace(view, near=0.001), Settings()).color[32, :, 0]
        light = (light - light[-12:].mean()) / (light[:12].mean() - light[-12:].mean())
        return ((light > 0.05) & (light < 0.95)).sum() * 0.06 / 64

    assert penumbra(0.1) < 0.005
    # The middle 90% of a disc spans 0.8 of its width.
    assert penumbra(3.0) == pytest.approx(0.8 * 3.0 * 0.01, rel=0.05)


def test_a_draft_is_as_bright_as_the_still_picture(renderer, emulate):
    emulate(draft_paths=1000)
    scene = still_life([SUN, *(lamp((x, 2, 1), power=10) for x in range(-5, 5))])
    still, draft = (
        renderer.refine(scene, camera(), Settings(is_draft=it), 0).color[..., :3].astype(float)
        for it in (False, True)
    )
    assert draft.mean() == pytest.approx(still.mean(), rel=0.02)
    assert np.abs(draft - still).mean() < 0.1 * still.mean()


def test_light_that_few_paths_find_leaves_no_black_holes(renderer, emulate):
    emulate(least_paths=0)
    floor_and_roof = procedural.make_scene(
        [flat(20 * SQUARE, [(0, 1, 2), (0, 2, 3)])],
        procedural.translations(np.array([(0, -1, 0), (0, 3, 0)])),
        geometry=[0, 0],
        lights=[SUN],
        world=plain.world((1, 1, 1)),
    )
    floor = renderer.render(floor_and_roof, camera(), Settings(bounces=0)).color[:48, :, 1]
    assert 0 < floor.mean() < 0.1
    assert floor.min() > 0.2 * floor.mean()


def test_shadows_keep_their_edges_where_pixels_take_turns(renderer, emulate, monkeypatch):
    # Open Image Denoise moves an edge's pixels by 0.04 whenever the noise beside them changes.
    monkeypatch.setattr(open_image_denoise, "is_available", lambda: False)
    scene, settings = still_life(world=0.01), Settings(samples=8, bounces=0)
    emulate(least_paths=0)
    every = renderer.render(scene, camera(), settings).color
    emulate(least_paths=0, most_paths=4000)
    assert np.abs(renderer.render(scene, camera(), settings).color - every).max() < 0.02


def test_the_size_of_batches_changes_no_pixel(renderer, emulate):
    scene, view = still_life(), camera(width=61, height=35)
    whole = renderer.render(scene, view, Settings()).color
    emulate(rays_at_once=4096)
    assert np.array_equal(renderer.render(scene, view, Settings()).color, whole)


def test_a_coarse_level_is_not_shadowed_by_the_full_detail(renderer):
    scene = procedural.make_scene([build_hierarchy(procedural.bumpy_sphere(96))], lights=[SUN])
    view = camera(width=64, height=48)

    def lit_share(lod_error):
        settings = Settings(lod_error=lod_error, bounces=0, transparent_film=True)
        unshadowed = replace(settings, use_shadows=False, use_ambient_occlusion=False)
        lit, open_ = (renderer.render(scene, view, it) for it in (settings, unshadowed))
        assert bool(lit.stats["meshlets"]["lod"]) == bool(lod_error)
        return lit.color[..., :3].sum() / open_.color[..., :3].sum()

    assert lit_share(1) == pytest.approx(lit_share(0), abs=0.03)


@pytest.mark.parametrize("copies", [1, 70])
def test_hard_shadows_fall_where_numpy_casts_them(renderer, copies):
    """Under mirrored, stretched and flattened copies of scattered triangles."""
    random = np.random.default_rng(4)
    count = 7000 // copies
    corners = np.float32(
        random.uniform(-1, 1, (count, 1, 3)) + random.normal(0, 0.015, (count, 3, 3))
    )
    transforms = np.zeros((copies, 3, 4), np.float32)
    transforms[:, :, :3] = np.eye(3) + random.normal(0, 0.6, (copies, 3, 3))
    transforms[1::5, 1, :3], transforms[:, 1, 3] = 0, 10
    shards = flat(corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3))
    scene = procedural.make_scene(
        [flat(9 * SQUARE, [(0, 1, 2), (0, 2, 3)]), shards],
        np.vstack([procedural.translations([(0, 0, 0)]), transforms]),
        geometry=[0] + [1] * copies,
        lights=[distant_light(np.array([0.0, 1, 0]), (1, 1, 1), 3.0, 0.0)],
        world=plain.world((0, 0, 0)),
    )
    view = Camera(lamp((0, 1, 0)).to_world, (-1, 1, -1, 1), 32, 32, 0.1, 2.0, orthographic=True)
    shadowed = renderer.render(scene, view, Settings(bounces=0)).color[..., 0] == 0

    seen = np.einsum("nij,tcj->ntci", transforms[:, ::2, :3], corners).reshape(-1, 3, 2)
    z, x = (np.indices((32, 32)).reshape(2, -1, 1, 1) + 0.5) / 16 - 1
    edges = np.roll(seen, -1, axis=1) - seen
    sides = edges[..., 0] * (z - seen[..., 1]) > edges[..., 1] * (x - seen[..., 0])
    expected = (sides.all(axis=2) | ~sides.any(axis=2)).any(axis=1).reshape(32, 32)
    assert 0.05 < expected.mean() < 0.95
    # What is flattened askew has a slight thickness for rays.
    assert np.count_nonzero(shadowed != expected) <= 4 * (copies > 1)
