"""Splats as users bring them: linked, imported by Blender 5.3, and on the command line."""

import bpy
import numpy as np
import pytest
import support
from splat_reference import capture, plain, rasterize, srgb, write_ply, write_spz

import meshlet_renderer
from meshlet_renderer.cli.main import main
from meshlet_renderer.native_bridge.scene.procedural import look_at

SPLATS = capture(500, size=0.1)
CAMERA = look_at((0, 0, 6), (0, 0, 0), 96, 64, half_width=18 / 50)
imports_splats = pytest.mark.skipif(bpy.app.version < (5, 3), reason="5.3 brought splats")


@pytest.fixture(autouse=True)
def stage(scene):
    support.add_camera((0, 0, 6)).rotation_euler = 0, 0, 0
    support.set_world((0, 0, 0))


def link(path):
    bpy.ops.meshlet.link_model(filepath=str(path))


def import_(path):
    getattr(bpy.ops.wm, f"{path.suffix[1:]}_import")(filepath=str(path))


@pytest.mark.parametrize("bring", [link, pytest.param(import_, marks=imports_splats)])
def test_a_ply_shows_what_it_was_trained_to(tmp_path, bring):
    bring(write_ply(tmp_path / "a.ply", SPLATS))
    assert np.abs(srgb(support.render()[..., :3]) - rasterize(SPLATS, CAMERA)[0]).max() < 0.02
    stats = meshlet_renderer.last_stats()
    assert stats["splats"]["total"] == 500
    assert not [name for name in stats["ms"] if "tra" in name or "tree" in name]


@imports_splats
@pytest.mark.parametrize("version", [2, 3, 4])
def test_a_linked_spz_matches_blenders_import(tmp_path, version):
    pictures = []
    for bring in link, import_:
        bring(write_spz(tmp_path / "a.spz", SPLATS, version))
        pictures.append(srgb(support.render()[..., :3]))
        bpy.data.objects.remove(bpy.context.object)
    assert np.abs(np.subtract(*pictures)).max() < 0.02 < pictures[0].mean()


@pytest.mark.parametrize("write", [write_ply, write_spz])
def test_the_command_line_frames_the_subject_in_its_own_colours(tmp_path, write):
    splats = capture(500, size=0.2, degree=0)
    splats.harmonics[:] = (np.array([0.9, 0.5, 0.1]) - 0.5) * 2 * np.sqrt(np.pi)
    splats.positions[:5] *= 100
    path = write(tmp_path / f"a.{write.__name__[-3:]}", splats)
    assert main(["render", str(path), "-o", str(tmp_path / "a.png"), "--size", "48x48"]) == 0
    picture = support.read_image(tmp_path / "a.png")
    assert picture[20:28, 20:28, :3].mean(axis=(0, 1)) == pytest.approx((0.9, 0.5, 0.1), abs=0.02)


def test_a_catcher_lays_a_models_shadow_on_the_capture(scene, tmp_path):
    color = 0.8, 0.6, 0.4
    link(write_ply(tmp_path / "a.ply", plain([(0, 0, -0.1)] * 2, (50, 50, 1e-3), color, 0.99)))
    support.add_plane(support.principled(), 3).is_shadow_catcher = True
    support.add_plane(support.principled(), 0.8, "Model", location=(-1, 0, 1))
    support.add_light("SUN", (-1, 0, 1), angle=0)
    row = support.render()[32]
    assert srgb(row[[68, 92], :3]) == pytest.approx(np.array([color] * 2), abs=0.02)
    assert row[48, :3].max() < 0.2 * row[68, :3].max()
