"""Gaussian splats, against a rasterizer in NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from drawing import UNLIT, assert_counts_add_up, square
from splat_reference import (
    SPZ_TO_BLENDER,
    Capture,
    capture,
    linear,
    plain,
    rasterize,
    srgb,
    write_ply,
    write_spz,
)

from meshlet_renderer.native_bridge import devices
from meshlet_renderer.native_bridge.geometry import processes
from meshlet_renderer.native_bridge.geometry.analytic.splats import build_splats
from meshlet_renderer.native_bridge.geometry.files import build
from meshlet_renderer.native_bridge.geometry.files.linked import LinkedFile, linked_geometry
from meshlet_renderer.native_bridge.geometry.files.spans import UnreadableFileError
from meshlet_renderer.native_bridge.geometry.model import Splats
from meshlet_renderer.native_bridge.geometry.storage.cache import GeometryCache
from meshlet_renderer.native_bridge.materials import plain as materials
from meshlet_renderer.native_bridge.materials import scans
from meshlet_renderer.native_bridge.passes.splats import splatting
from meshlet_renderer.native_bridge.probing.blocks import blocks_of
from meshlet_renderer.native_bridge.probing.coarse import coarse_shape
from meshlet_renderer.native_bridge.probing.rays import Model, Ray, first_hit
from meshlet_renderer.native_bridge.scene.camera import Lens
from meshlet_renderer.native_bridge.scene.model import HOLDOUT
from meshlet_renderer.native_bridge.scene.procedural import look_at, make_scene, translations
from meshlet_renderer.native_bridge.scene.settings import Settings

pytestmark = pytest.mark.filterwarnings("error")

CAMERA = look_at((0, 0, 4), (0, 0, 0), 75, 45)
ON_BLACK = replace(UNLIT, transparent_film=False)
SPLATS = capture(800, size=0.1)
TOLERANCE = 0.02  # in sRGB, at every pixel
RED, GREEN, BLUE = np.eye(3)


def source_of(splats):
    base = np.column_stack([splats.harmonics[:, 0], splats.opacities])
    return Splats(*splats[:3], base, tuple(splats.harmonics[:, 1:].swapaxes(0, 1)))


def built(splats):
    return build_splats(source_of(splats))


def scene_of(geometry, *walls, transforms=None):
    """Each wall is a material, and the z of a large square that covers x > 0."""
    transforms = translations([0, 0, 0]) if transforms is None else transforms
    which = [0] * len(transforms) + list(range(1, len(walls) + 1))
    return make_scene(
        [geometry, *[square(20)] * len(walls)],
        [*transforms, *translations([(0, -10, z) for _, z in walls])],
        geometry=which,
        material=which,
        materials=[scans.splats(), *(material for material, _ in walls)],
    )


def shown(renderer, scene, camera=CAMERA, settings=ON_BLACK):
    return srgb(renderer.render(scene, camera, settings).color[..., :3])


def link(path):
    return linked_geometry(LinkedFile.content(path).mesh, GeometryCache(path.parent / "c", 1 << 30))


@pytest.mark.parametrize(
    ("camera", "degree", "stretch"),
    [
        (CAMERA, 3, (1, 1, 1)),
        (look_at((0.2, 0.1, 0.3), (1, 0, -1), 75, 45), 2, (1, 1, 1)),  # from inside
        (look_at((1, 2, 4), (0, 0, 0), 75, 45, half_width=3, orthographic=True), 1, (1, 1, 1)),
        (CAMERA, 3, (-2, 0.5, 1)),
        (CAMERA, 0, (1, 1, 1)),
    ],
)
def test_a_picture_matches_the_reference(renderer, camera, degree, stretch):
    splats = capture(800, size=0.1, degree=degree)
    transform = np.diag([*stretch, 1.0]) @ (SPZ_TO_BLENDER if stretch[0] < 0 else np.eye(4))
    color, alpha, _ = rasterize(splats, camera, transform)
    scene = scene_of(built(splats), transforms=[transform[:3]])
    assert np.abs(shown(renderer, scene, camera) - color).max() < TOLERANCE
    assert np.abs(renderer.render(scene, camera, UNLIT).color[..., 3] - alpha).max() < TOLERANCE


def test_samples_tiles_and_the_solid_view_show_the_same(renderer):
    scene, (color, alpha, _) = scene_of(built(SPLATS)), rasterize(SPLATS, CAMERA)
    sampled = shown(renderer, scene, settings=Settings(samples=3))
    assert np.abs(sampled - color).max() < TOLERANCE
    part = shown(renderer, scene, CAMERA.cropped(40, 10, 30, 20))
    assert np.abs(part - color[10:30, 40:70]).max() < TOLERANCE
    solid = renderer.render(scene, CAMERA, replace(UNLIT, view="SOLID")).color
    straight = srgb(solid[..., :3] / solid[..., 3:].clip(1e-6))
    assert np.abs(straight * alpha[..., None] - color).max() < TOLERANCE


def test_a_view_that_moves_in_and_out_stays_right(renderer):
    """Its lists grow and shrink, and between that its commands are replayed."""
    splats = capture(3000, size=0.3, degree=0)
    scene = scene_of(built(splats))
    for z in 400, 4, 4.1, 4.2, 4.3, -400, 4, 4:
        camera = replace(CAMERA, to_world=np.r_[translations([0, 0, z])[0], [(0, 0, 0, 1)]])
        picture = renderer.refine(scene, camera, replace(ON_BLACK, is_draft=True), 0).color
    error = srgb(picture[..., :3].astype(float)) - shown(renderer, scene)
    assert np.abs(error).mean() < TOLERANCE


def test_instances_are_sorted_together(renderer):
    offsets = np.float32([(0, 0, 0), (0.3, 0.1, 0.2)])
    both = SPLATS.take(np.tile(np.arange(800), 2))
    both = both._replace(positions=both.positions + offsets.repeat(800, axis=0))
    picture = shown(renderer, scene_of(built(SPLATS), transforms=translations(offsets)))
    assert np.abs(picture - rasterize(both, CAMERA)[0]).max() < TOLERANCE


@pytest.mark.parametrize("occlusion", ["TWO_PASS", "ID_PREPASS"])
def test_culling_changes_no_pixel(renderer, occlusion):
    splats = capture(20_000, size=0.01, degree=0)
    splats.positions[:, 2] *= 0.1
    scene = scene_of(built(splats), (materials.emissive("Wall", BLUE), 2))
    for x in 0.0, 0.4:
        camera = look_at((x, 0, 4), (0, 0, 0), 150, 90, half_width=0.4)
        culled = renderer.render(scene, camera, replace(UNLIT, occlusion=occlusion))
        assert_counts_add_up(culled.stats)
    assert culled.stats["splats"]["frustum"] and culled.stats["splats"]["occluded"]
    whole = renderer.render(scene, camera, replace(UNLIT, use_culling=False))
    assert whole.stats["splats"]["drawn"] == 20_000
    assert np.array_equal(culled.color, whole.color)


@pytest.mark.parametrize("opacity", [None, 1.0, 0.5])
def test_splats_that_hide_splats_change_no_pixel(renderer, monkeypatch, opacity):
    """Two thick walls and a hole, from a view that drifts, jumps and turns. Maybe a mesh too."""
    monkeypatch.setattr(splatting, "WORTH_HIDING", 0)
    splats = capture(12_000, size=0.25, degree=0)
    splats.positions[:, 2] = 0.1 * splats.positions[:, 2] - 30 * (np.arange(12_000) % 3 > 0)
    splats.positions[:, :2] *= np.where(splats.positions[:, 2:] < -10, 3, 1)
    walls = [(materials.emissive("Wall", BLUE, opacity), 2)] if opacity else []
    scene = scene_of(built(splats), *walls)
    eyes = [(-0.3, 0, 5)] * 3 + [(-0.31, 0, 5), (-0.5, 0.2, 5.5), (-3, 0, 9), (0, 1, -5), (0, 0, 5)]
    cameras = [look_at(eye, (-0.3, 0, -20), 96, 64, half_width=0.15) for eye in eyes]
    settings = replace(UNLIT, max_peels=1, passes=("DEPTH",))
    culled = [renderer.render(scene, camera, settings) for camera in cameras]
    assert all("redraw splats" in it.stats["ms"] for it in culled[2:6])
    for camera, result in zip(cameras, culled, strict=True):
        whole = renderer.render(scene, camera, replace(settings, use_culling=False))
        assert np.array_equal(result.color, whole.color)
        assert np.array_equal(result.passes["DEPTH"], whole.passes["DEPTH"])


def sheets(*colors_and_zs, opacity=0.5):
    """Splats so wide that each is even across the picture."""
    colors, zs = zip(*colors_and_zs, strict=True)
    return built(plain([(0, 0, z) for z in zs], (100, 100, 1e-3), colors, opacity))


@pytest.mark.parametrize("layers", [1, 8])
def test_splats_take_their_turn_among_surfaces(renderer, layers):
    film, wall = materials.emissive("Film", GREEN, 0.5), materials.emissive("Wall", BLUE)
    splats = sheets((RED, 3), (RED, 1), (RED, -2))
    scene = scene_of(splats, (film, 2), (film, 0), (wall, -1))
    color = renderer.render(scene, CAMERA, replace(UNLIT, layers=layers)).color
    assert color[22, 60] == pytest.approx((1 / 2 + 1 / 8, 1 / 4 + 1 / 16, 1 / 16, 1), abs=0.005)
    assert color[22, 10] == pytest.approx((7 / 8, 0, 0, 7 / 8), abs=0.005)


def test_a_wall_and_a_section_cut_through_a_splat(renderer):
    """It leans from in front of z = 0 at the top of the picture to behind it at the bottom."""
    leaning = plain((0, 0, 0), (30, 1, 0.01), RED, 0.9)
    leaning.rotations[:] = np.cos(0.4), np.sin(0.4), 0, 0
    scene = scene_of(built(leaning), (materials.emissive("Wall", BLUE), 0))
    red = renderer.render(scene, CAMERA, UNLIT).color[..., 0]
    assert min(red[25, 60], red[25, 10], red[19, 10]) > 0.5 and red[19, 60] == 0
    cut = replace(CAMERA, clip_planes=((0, 0, -1, 0),))
    red = renderer.render(scene_of(built(leaning)), cut, UNLIT).color[..., 0]
    assert red[19, 10] > 0.5 and red[25, 10] == 0


def test_passes_describe_the_splat_at_which_half_is_hidden(renderer):
    scene = scene_of(
        sheets((RED, 2), (RED, 1), (RED, -1), opacity=0.4), (materials.emissive("Wall", BLUE), 1.5)
    )
    scene = replace(scene, matte_ids={"OBJECT_MATTE": np.float32([1, 2]).view(np.uint32)})
    scene.objects.pass_indices[:] = 7, 9
    settings = replace(UNLIT, passes=("DEPTH", "OBJECT_INDEX", "OBJECT_MATTE", "EMISSION"))
    result = renderer.render(scene, CAMERA, settings)
    depth, index, matte, emission = (result.passes[it][22, [10, 60]] for it in settings.passes)
    assert depth.ravel() == pytest.approx((3, 2.5), abs=0.01)
    assert index.ravel().tolist() == [7, 9]
    assert matte[:, 1:4:2] == pytest.approx(np.array([(1 - 0.6**3, 0), (0.4, 0.6)]), abs=0.005)
    assert emission == pytest.approx(result.color[22, [10, 60], :3], abs=0.005)
    assert renderer.refine(scene, CAMERA, UNLIT, 0).depth[22, 10] == pytest.approx(3, abs=0.01)


def test_a_holdout_capture_hides_what_is_behind_it(renderer):
    scene = scene_of(sheets((RED, 1), opacity=0.75), (materials.emissive("Wall", BLUE), 0))
    scene.objects.flags[0] |= HOLDOUT
    color = renderer.render(scene, CAMERA, UNLIT).color[22, [10, 60]]
    assert color == pytest.approx(np.array([(0, 0, 0, 0), (0, 0, 0.25, 0.25)]), abs=0.005)


@pytest.mark.parametrize("metallic", [0, 1])
def test_a_capture_lights_a_model_and_shows_in_a_mirror(renderer, metallic):
    """A sheet behind the camera fills the wall's sky."""
    color = 0.9, 0.5, 0.2
    sky = built(plain((0, 0, 5), (1e4, 1e4, 1e-3), color, 0.6))
    mirror = materials.principled("Mirror", (1, 1, 1), roughness=0, metallic=1)
    scene = scene_of(sky, (mirror if metallic else materials.diffuse("Wall", (1, 1, 1)), 0))
    picture = renderer.render(scene, CAMERA, Settings(samples=4, use_denoising=False)).color
    assert picture[:, 45:, :3].mean(axis=(0, 1)) == pytest.approx(0.6 * linear(color), rel=0.04)


def test_a_lens_blurs_splats_that_are_out_of_focus(renderer):
    """Against the reference from points all over the lens. Rays' pixel filter adds no opacity."""
    splats, radius = plain([(-1, 0, 0), (0.5, 0, 2)], 0.15, (1, 1, 1), 0.9), 0.5
    wanted = np.zeros((45, 75))
    for number in range(64):
        place = radius * np.sqrt((number + 0.5) / 64) * np.exp(2.39996j * number)
        moved = look_at((place.real, place.imag, 4), (place.real, place.imag, 0), 75, 45)
        window = np.subtract(moved.window, np.repeat([place.real, place.imag], 2) / 4)
        wanted += rasterize(splats, replace(moved, window=tuple(window)), antialiased=True)[1] / 64
    camera = replace(CAMERA, lens=Lens(radius=radius, focus=4))
    settings = Settings(samples=8, transparent_film=True, use_denoising=False)
    alpha = renderer.render(scene_of(built(splats)), camera, settings).color[..., 3]
    error = (alpha - wanted).reshape(15, 3, 25, 3).mean(axis=(1, 3))
    assert np.abs(error).max() < 0.04 < np.abs(wanted - rasterize(splats, CAMERA)[1]).max() / 4


def test_far_away_levels_stand_in(renderer):
    splats = capture(30_000, size=0.02, degree=1)
    scene, camera = scene_of(built(splats)), look_at((0, 0, 12), (0, 0, 0), 75, 45)
    coarse = renderer.render(scene, camera, replace(ON_BLACK, lod_error=1))
    assert_counts_add_up(coarse.stats)
    assert coarse.stats["splats"]["drawn"] < 30_000 / 2
    error = srgb(coarse.color[..., :3]) - shown(renderer, scene, camera)
    assert np.abs(error).mean() < TOLERANCE and abs(error.mean()) < 1 / 255


@pytest.mark.parametrize("is_linked", [False, True])
def test_measuring_finds_a_surface_behind_a_faint_haze(tmp_path, is_linked):
    """The ground slopes down along x, over a floor at z = -3."""
    x, y = np.indices((70, 70)).reshape(2, -1) / 10 - 3.5
    ground = plain(np.c_[x, y, -np.tan(0.4) * x], (0.1, 0.1, 1e-4), (1, 0.6, 0), 0.7)
    ground.rotations[:] = np.cos(0.2), 0, np.sin(0.2), 0
    others = plain([(0, 0, 2), (0, 0, -3)], (20, 20, 0), BLUE, [[0.3], [0.9]])
    splats = Capture(*map(np.concatenate, zip(ground, others, strict=True)))
    geometry = link(write_ply(tmp_path / "a.ply", splats)) if is_linked else None
    model = Model(blocks_of(source_of(splats), geometry))
    ray = Ray(np.array([1.03, 0.52, 9]), np.array([0, 0, -1.0]), spread=1e-3)
    hit = first_hit(model, ray)
    assert hit.position == pytest.approx((1.03, 0.52, -np.tan(0.4) * 1.03), abs=0.005)
    assert hit.attributes["color"].tolist() == [255, 153, 0]
    below = first_hit(model, ray._replace(planes=np.array([[0, 0, -1, -2.0]])))
    assert below.position[2] == pytest.approx(-3, abs=0.005)
    assert first_hit(model, ray._replace(end=8.0)) is None
    assert len(coarse_shape(model.blocks, 1000).corners) > 100


def test_splats_that_are_not_valid_are_left_out_with_a_warning(renderer, tmp_path):
    broken = SPLATS.take(np.r_[0:800, 0:8])
    broken.scales[800:804] = np.array([[np.nan], [0], [1e30], [np.inf]])
    broken.positions[804], broken.rotations[805] = np.nan, 0
    broken.opacities[806], broken.harmonics[807, 9] = np.nan, np.inf
    for geometry in built(broken), link(write_ply(tmp_path / "a.ply", broken)):
        assert "8 of its" in geometry.problems[0]
        picture = shown(renderer, scene_of(geometry))
        assert np.abs(picture - rasterize(SPLATS, CAMERA)[0]).max() < TOLERANCE


def test_many_splats_that_each_fill_the_picture(renderer):
    huge = capture(3000, size=1e4, degree=0)
    picture = shown(renderer, scene_of(built(huge)))
    assert np.abs(picture - rasterize(huge, CAMERA)[0]).max() < TOLERANCE


def test_a_linked_ply_in_several_regions(renderer, tmp_path, monkeypatch):
    monkeypatch.setattr(build, "MOST_POINTS", 300)
    monkeypatch.setattr(processes, "WORTHWHILE", True)
    geometry = link(write_ply(tmp_path / "a.ply", SPLATS))
    assert not geometry.problems
    picture = shown(renderer, scene_of(geometry))
    assert np.abs(picture - rasterize(SPLATS, CAMERA)[0]).max() < TOLERANCE


def test_a_capture_that_is_larger_than_memory(renderer, tmp_path):
    """A final render is exact, in tiles. A viewport shows levels in place of what does not fit."""
    splats = capture(600_000, size=0.006)
    splats.positions[:] = np.random.default_rng(1).uniform(-1, 1, (600_000, 3)) * (8, 0.1, 0.01)
    splats.harmonics[:, 0] = np.sin(3 * splats.positions[:, [0, 1, 0]])
    geometry = link(write_ply(tmp_path / "a.ply", splats))
    scene, camera = scene_of(geometry), look_at((0, 0, 16), (0, 0, 0), 1024, 64, half_width=0.5)
    whole = shown(renderer, scene, camera)
    renderer.close()
    memory = devices.shared().memory
    memory.budget = memory.held + (48 << 20)
    try:
        final = renderer.render(scene, camera, ON_BLACK)
        while (preview := renderer.refine(scene, camera, ON_BLACK, 0)).is_sharpening:
            pass
        assert preview.stats["memory_bytes"] <= memory.budget < geometry.nbytes
    finally:
        memory.budget = 0
    assert final.stats["tiles"] > 1 and final.stats["page_error"] == 0
    assert np.abs(srgb(final.color[..., :3]) - whole).max() < TOLERANCE
    assert preview.stats["page_error"] > 0
    assert np.abs(srgb(preview.color[..., :3].astype(float)) - whole).mean() < TOLERANCE


@pytest.mark.parametrize(("version", "antialiased"), [(2, False), (3, True), (4, False)])
def test_a_linked_spz(renderer, tmp_path, version, antialiased):
    """The format rounds scales by up to 3%, which shows at some pixels."""
    geometry = link(write_spz(tmp_path / "a.spz", SPLATS, version, antialiased))
    error = (
        shown(renderer, scene_of(geometry))
        - rasterize(SPLATS, CAMERA, SPZ_TO_BLENDER, antialiased)[0]
    )
    assert np.abs(error).mean() < 1 / 255


@pytest.mark.parametrize("name", ["a.ply", "3.spz", "4.spz"])
@pytest.mark.parametrize("share", [0.001, 0.1, 0.9])
def test_a_file_that_is_cut_off_says_so(tmp_path, name, share):
    path = tmp_path / name
    whole = write_ply(path, SPLATS) if name == "a.ply" else write_spz(path, SPLATS, int(name[0]))
    path.write_bytes(whole.read_bytes()[: int(share * whole.stat().st_size)])
    try:
        (problem,) = link(path).problems
    except UnreadableFileError as error:
        problem = str(error)
    assert "cut off" in problem or "has no end" in problem
