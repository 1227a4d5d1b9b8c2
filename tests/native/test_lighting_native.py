"""What lighting promises besides its look: kept maps, no seams, no history, no cost when off."""

import math
from dataclasses import replace

import numpy as np
import pytest

from meshlet_renderer.native_bridge.errors import CancelledError
from meshlet_renderer.native_bridge.geometry.hierarchy.build import build_hierarchy
from meshlet_renderer.native_bridge.geometry.meshlets.build import build_geometry
from meshlet_renderer.native_bridge.geometry.model import Mesh
from meshlet_renderer.native_bridge.materials import inputs, plain, shaders
from meshlet_renderer.native_bridge.materials.build import build_material
from meshlet_renderer.native_bridge.passes.lighting import bounds, pipeline, shading, shadows, sky
from meshlet_renderer.native_bridge.passes.lighting.lamps import distant_light, lamp_table
from meshlet_renderer.native_bridge.renderer import Renderer
from meshlet_renderer.native_bridge.resident.device_scene import DeviceScene
from meshlet_renderer.native_bridge.scene import procedural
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


def scattered_lamps(count):
    random = np.random.default_rng(2)
    kinds = ("POINT", "SPOT", "AREA")
    return [
        lamp((x, 0.5, z), kinds[index % 3], power=1.0, spot_angle=1.5, casts_shadow=False)
        for index, (x, z) in enumerate(random.uniform(-12, 8, (count, 2)))
    ]


def maps_drawn(renderer):
    return renderer._frame.lighting.shadows.maps.drawn


def test_maps_outlive_camera_moves_and_colour_edits(renderer):
    scene = still_life([SUN, lamp((1, 3, 1), power=100)])
    renderer.render(scene, camera(), Settings())
    drawn = maps_drawn(renderer)
    recoloured = replace(
        scene,
        materials=[plain.principled("Red", base_color=(1, 0, 0))],
        lights=[replace(light, color=(0, 1, 0), power=7.0) for light in scene.lights],
    )
    for x in -3, 2, 5:
        renderer.render(recoloured, camera(x), Settings())
    assert maps_drawn(renderer) == drawn > 0
    renderer.render(replace(scene, lights=[SUN, lamp((1, 3, 2))]), camera(), Settings())
    assert 0 < maps_drawn(renderer) - drawn <= 6


def test_maps_are_kept_for_both_a_moving_and_a_still_view(renderer):
    scene, counts = still_life(), []
    for lod_error in 0, 1, 0, 2:
        renderer.render(scene, camera(), Settings(lod_error=lod_error))
        counts.append(maps_drawn(renderer))
    assert counts == [1, 2, 2, 2]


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


@pytest.mark.parametrize("seed", range(4))
def test_maps_that_are_patched_equal_those_drawn_whole(renderer, seed):
    random = np.random.default_rng(seed)
    count = [20, 300][seed % 2]
    scene, view = crowd_under_lamps(random, count), replace(camera(), width=320, height=240)
    renderer.render(scene, view, Settings())
    maps = renderer._frame.lighting.shadows.maps
    for step in range(4):
        scene = edited(scene, 9 + random.integers(count, size=1 + step), random)
        if step == 2:  # what a cancelled frame left undone must still be done
            with pytest.raises(CancelledError):
                renderer.render(scene, view, Settings(), lambda _: random.random() < 0.5)
            continue
        with Renderer() as fresh:
            expected = fresh.render(scene, view, Settings()).color
        assert np.array_equal(renderer.render(scene, view, Settings()).color, expected)
    assert maps.patched > 0


def test_one_move_in_a_crowd_redraws_no_whole_map(renderer):
    scene = crowd_under_lamps(np.random.default_rng(0), 300)
    for lod_error in 0, 1:
        renderer.render(scene, camera(), Settings(lod_error=lod_error))
    drawn, moved = maps_drawn(renderer), scene.instances.transforms.copy()
    moved[20, :, 3] = 6, 1, 5
    instances = replace(scene.instances, transforms=moved)
    for lod_error in 0, 1:
        renderer.render(
            replace(scene, instances=instances), camera(), Settings(lod_error=lod_error)
        )
    assert maps_drawn(renderer) == drawn


@pytest.mark.parametrize("count", [300, 6000])
@pytest.mark.parametrize("light", [SUN, lamp((0, 2, 0), "AREA", size=(2, 2), power=100)])
def test_levels_that_are_not_drawn_change_no_shadow(renderer, light, count):
    random = np.random.default_rng(11)
    leaves = random.uniform(-1, 1, (count, 1, 3)) * (1, 0.1, 1)
    leaves = np.float32(leaves + random.normal(size=(count, 3, 3)) * 0.015)
    mesh = Mesh(leaves.reshape(-1, 3), np.arange(3 * count, dtype=np.uint32).reshape(-1, 3))
    floor = flat(100 * SQUARE, [(0, 1, 2), (0, 2, 3)])
    # So many that most share one box, which goes by their spheres.
    crowd = random.uniform((-9, 0, -9), (9, 1, -4), (bounds.MAX_BOXES, 3))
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


@pytest.mark.parametrize("size", [(128, 96), (640, 480)])
def test_tiles_and_borders_have_no_seams(renderer, emulate, size):
    scene = still_life(extra=[(80, 0, -80)])
    view = camera(width=size[0], height=size[1], aperture_radius=0.1, focus_distance=7.0)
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


def test_culling_lamps_by_cell_loses_no_light(renderer, monkeypatch):
    scene = still_life(scattered_lamps(150), world=0)
    veiled = replace(scene, materials=[plain.principled("Veil", alpha=0.6)])
    culled = [renderer.render(it, camera(), Settings()).color for it in (scene, veiled)]
    cells = renderer._frame.lighting._buffers._buffers["cells"]
    listed = np.unpackbits(renderer._frame.device.read(cells, np.uint8)).sum() / (2 * 4 * 3)
    assert 0 < listed < 150 / 2
    monkeypatch.setattr(pipeline, "UNCULLED_LAMPS", 1000)
    for it, expected in zip((scene, veiled), culled, strict=True):
        assert np.array_equal(renderer.render(it, camera(), Settings()).color, expected)


def test_what_is_off_holds_no_memory_and_draws_nothing(renderer, device):
    off = Settings(use_shadows=False, use_ambient_occlusion=False, use_depth_of_field=False)
    scene, view = still_life(), camera(aperture_radius=0.1)

    def used(settings):
        stats = renderer.render(scene, view, settings).stats
        device.trim()
        blocks = device.memory.blocks
        return sum(it.size - sum(end - start for start, end in it.free) for it in blocks), stats

    used(off)
    before, stats = used(off)
    assert maps_drawn(renderer) == 0
    assert "depth of field" not in stats["ms"]
    assert used(Settings())[0] > before == used(off)[0]


def test_shadow_maps_stay_within_their_cap(monkeypatch):
    monkeypatch.setattr(shadows, "MEMORY_CAP", 4 << 20)
    lights = [SUN, *(lamp((x, 2, 0), power=20) for x in range(-3, 4))]
    scene = still_life(lights, extra=[(80, 0, -80)])
    with Renderer() as renderer:
        for x in range(-12, 13, 3):
            renderer.render(scene, camera(x), Settings())
            held = sum(it.size for it in renderer._frame.lighting.shadows.maps._maps.values())
            assert 0 < held <= 4 << 20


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
    settings, front = Settings(studio_light=True), camera()
    turn = np.diag([-1.0, 1, -1, 1])
    first = renderer.render(procedural.make_scene([ball]), front, settings).color
    turned = procedural.make_scene([ball], turn[None, :3], lights=[SUN])
    second = renderer.render(turned, replace(front, to_world=turn @ front.to_world), settings).color
    assert first[48, 64, 0] > 0.2
    assert np.abs(first - second).mean() < 1e-4


def test_factors_scale_their_own_lobes(renderer):
    def lit(diffuse, specular):
        sun = replace(SUN, diffuse_factor=diffuse, specular_factor=specular)
        return renderer.render(still_life([sun], world=0), camera(), Settings()).color[..., :3]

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
    assert len(lamp_table(broken)[0]) == 0
    awkward = [lamp((0, -1, 0), kind, spread=0.0, spot_angle=math.pi) for kind in ("SPOT", "AREA")]
    color = renderer.render(still_life([*broken, *awkward, SUN]), camera(), Settings()).color
    assert 0 < color[..., :3].min() <= color.max() < 1e3


def test_only_a_whole_rectangle_is_a_solid_floor(device):
    ring = [(i, (i + 1) % 4, i + 4) for i in range(4)]
    ring += [((i + 1) % 4, (i + 1) % 4 + 4, i + 4) for i in range(4)]
    meshes = (
        flat(np.vstack([SQUARE, SQUARE / 2]), [*ring, (4, 5, 6), (4, 6, 7)]),
        flat(np.vstack([SQUARE, SQUARE / 2]), ring),
        flat(SQUARE[:3], [(0, 1, 2)]),
    )
    with DeviceScene(device) as scene:
        for mesh, solid in zip(meshes, (True, False, False), strict=True):
            scene.update(procedural.make_scene([mesh]))
            assert bounds.find_floor(scene).solid == solid


def test_a_crowd_casts_the_shadows_that_its_members_do(renderer, monkeypatch):
    scene = still_life(extra=[(x, 0, z) for x in (-4, -2, 4) for z in (-3, -6)])
    boxed = renderer.render(scene, camera(), Settings()).color
    monkeypatch.setattr(bounds, "MAX_BOXES", 2)
    with Renderer() as other:
        assert np.abs(other.render(scene, camera(), Settings()).color - boxed).mean() < 1e-3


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
def test_runs_of_pixels_are_shaded_as_single_pixels_are(renderer, monkeypatch, alpha, world):
    """A GPU takes single pixels, so this is also the test of its path."""
    scene = replace(still_life(), materials=[plain.principled("Grey", alpha=alpha)])
    if world == "varying":
        light = shaders.emission(inputs.incoming())
        scene = replace(scene, world=build_material("World", light, is_world=True))
    view, settings = camera(width=203, height=99), Settings(samples=2)
    in_runs = renderer.render(scene, view, settings)
    monkeypatch.setattr(shading, "_CPU_RUN", 1)
    singly = renderer.render(scene, view, settings)
    assert np.allclose(in_runs.color, singly.color, rtol=0, atol=1e-5)
    assert in_runs.stats["translucency"] == singly.stats["translucency"]


def test_a_small_sun_blurs_the_shadow_of_a_high_caster_only(renderer):
    """The search for a penumbra is skipped by what lies nearby, which must include the caster."""
    floor, roof = (flat(size * SQUARE, [(0, 1, 2), (0, 2, 3)]) for size in (100, 1))
    sun = distant_light(np.array([0.0, 1.0, 0.0]), (1, 1, 1), 3.0, 0.01)
    view = procedural.look_at((1, 0.01, 0), (1, 0, 0.0001), 64, 64, half_width=3.0)

    def penumbra(height):
        places = procedural.translations(np.array([(0, 0, 0), (0, height, 0)]))
        scene = procedural.make_scene(
            [floor, roof], places, geometry=[0, 1], materials=[plain.diffuse("Grey")], lights=[sun]
        )
        light = renderer.render(scene, replace(view, near=0.001), Settings()).color[32, :, 0]
        light = (light - light.min()) / np.ptp(light)
        return ((light > 0.05) & (light < 0.95)).sum() * 0.06 / 64

    assert penumbra(0.1) < 0.005
    # The middle 90% of a disc spans 0.8 of its width.
    assert penumbra(3.0) == pytest.approx(0.8 * 3.0 * 0.01, rel=0.4)


def test_a_cpu_draws_a_smaller_map_for_casters_that_are_small_in_the_frame(renderer, device):
    scene = procedural.make_scene([build_geometry(procedural.bumpy_sphere(24))], lights=[SUN])
    sides = []
    for distance in 6, 1.5, 0.5:
        view = procedural.look_at((0, 0, distance), (0, 0, 0), 1280, 16)
        renderer.render(scene, view, Settings())
        plan = renderer._frame.lighting.shadows._shown[0]
        sides.append(max(plan[0][0].size))
    assert sides == ([1024, 2048, 2048] if device.report.kind == "cpu" else [4096] * 3)
