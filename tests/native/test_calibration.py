from dataclasses import replace

import numpy as np
import pytest

from meshlet_renderer.native_bridge import devices
from meshlet_renderer.native_bridge.errors import DeviceLostError, MeshletError
from meshlet_renderer.native_bridge.geometry.meshlets.build import build_geometry
from meshlet_renderer.native_bridge.passes.first_use import compile_common_kernels
from meshlet_renderer.native_bridge.passes.lighting.lamps import distant_light
from meshlet_renderer.native_bridge.passes.visibility import calibration
from meshlet_renderer.native_bridge.passes.visibility.calibration import (
    Calibration,
    Tuning,
    calibrated,
    split_point,
    tuning,
)
from meshlet_renderer.native_bridge.passes.visibility.rasterizer import NEVER_HARDWARE, Rasterizer
from meshlet_renderer.native_bridge.renderer import Renderer
from meshlet_renderer.native_bridge.scene.procedural import bumpy_sphere, look_at, make_scene
from meshlet_renderer.native_bridge.scene.settings import Settings
from meshlet_renderer.native_bridge.vulkan.commands import Commands
from meshlet_renderer.native_bridge.vulkan.pace import Pace
from meshlet_renderer.native_bridge.vulkan.pipelines import Pipelines


@pytest.mark.parametrize(
    ("software_ms", "limit"),
    [([1, 1, 1, 1, 1, 1], NEVER_HARDWARE), ([1, 1, 3, 3, 3, 3], 128), ([3, 3, 3, 3, 3, 3], 4)],
)
def test_the_split_lies_between_the_sizes_where_the_winner_changes(software_ms, limit):
    assert split_point(software_ms, [2] * 6) == limit


@pytest.fixture
def gpu(device, emulate, monkeypatch, tmp_path):
    """Starts a process's calibration anew. It is timed as if mesh shaders were the fastest."""
    ms = {"SOFTWARE": [1, 1, 3, 3, 5, 5], "VERTEX_PULLING": [4] * 6, "MESH_SHADER": [2] * 6}
    monkeypatch.setattr(calibration, "measure", lambda _, path: ms[path])
    monkeypatch.setattr(devices, "_configuration", devices.Configuration(cache_dir=tmp_path))
    monkeypatch.setattr(device, "pace", Pace(1.0))
    emulate(software_limit=0)

    def start():
        monkeypatch.setattr(device, "history", {})
        return Calibration(device)

    return start


def on_mesh_pipelines(monkeypatch, action):
    graphics = Pipelines.graphics

    def make(self, shaders, *others):
        if "hardware.mesh" in shaders:
            action()
        return graphics(self, shaders, *others)

    monkeypatch.setattr(Pipelines, "graphics", make)


def fail(error):
    raise error


def test_every_size_of_triangle_is_timed(device, monkeypatch):
    monkeypatch.setattr(calibration, "_FRAME", 256)
    times = calibration.measure(device, "SOFTWARE")
    assert len(times) == 6 and min(times) > 0


def test_a_measurement_is_remembered_and_a_damaged_one_is_repeated(gpu, tmp_path, monkeypatch):
    best = Tuning(128, "MESH_SHADER")
    assert gpu().completed(Tuning()) == best
    with monkeypatch.context() as patch:
        patch.setattr(Rasterizer, "draw", None)
        patch.setattr(calibration, "measure", None)
        assert gpu().completed(Tuning()) == best
    (stored,) = tmp_path.iterdir()
    for damaged in ("", "[]", '{"SOFTWARE": {"works": true, "ms": ["a"]}}'):
        stored.write_text(damaged)
        assert gpu().completed(Tuning()) == best


@pytest.mark.parametrize(
    "chosen",
    [Tuning(9, "MESH_SHADER"), Tuning(0, "VERTEX_PULLING", "HARDWARE"), Tuning(raster="SOFTWARE")],
)
def test_nothing_is_timed_where_the_user_has_chosen(gpu, monkeypatch, chosen):
    monkeypatch.setattr(calibration, "measure", None)
    path = chosen.hardware_path.replace("AUTO", "VERTEX_PULLING")
    assert gpu().completed(chosen) == replace(chosen, hardware_path=path)


def test_a_chosen_path_gets_its_own_limit_and_the_other_never_runs(gpu, monkeypatch):
    on_mesh_pipelines(monkeypatch, pytest.fail)
    assert gpu().completed(Tuning(0, "VERTEX_PULLING")) == Tuning(2048, "VERTEX_PULLING")


@pytest.mark.parametrize("chosen", ["AUTO", "MESH_SHADER"])
def test_mesh_shaders_that_draw_wrongly_are_turned_off(gpu, device, monkeypatch, chosen):
    monkeypatch.setattr(device, "draw_mesh_tasks", lambda *_: None)
    assert gpu().completed(Tuning(0, chosen)) == Tuning(2048, "VERTEX_PULLING")


def test_mesh_shaders_that_do_not_compile_are_turned_off(gpu, monkeypatch):
    on_mesh_pipelines(monkeypatch, lambda: fail(MeshletError("VK_ERROR_UNKNOWN")))
    assert gpu().completed(Tuning()).hardware_path == "VERTEX_PULLING"


@pytest.mark.parametrize("crash", [DeviceLostError, SystemExit])
def test_mesh_shaders_that_crash_are_not_tried_again(gpu, monkeypatch, crash):
    on_mesh_pipelines(monkeypatch, lambda: fail(crash()))
    with pytest.raises(crash):
        gpu().completed(Tuning())
    assert gpu().completed(Tuning()).hardware_path == "VERTEX_PULLING"


def test_software_draws_all_where_hardware_fails(gpu, monkeypatch):
    monkeypatch.setattr(Commands, "draw", lambda *_: None)
    found = gpu().completed(Tuning(raster="HARDWARE"))
    assert (found.raster, found.software_limit) == ("AUTO", NEVER_HARDWARE)


def test_the_users_choice_overrides_the_calibration(device):
    chosen = Settings(software_limit=9, hardware_path="MESH_SHADER")
    assert calibrated(device, chosen) == chosen
    assert calibrated(device, Settings()).software_limit == tuning(device).software_limit


def test_kernels_that_compile_ahead_are_those_that_a_lit_frame_uses(device, monkeypatch):
    asked, compute = [], device.pipelines.compute

    def noting(*arguments, **options):
        asked.append((pipeline := compute(*arguments, **options)).compiled)
        return pipeline

    smooth = replace(bumpy_sphere(80), normals=None, derives_normals=True)
    sun = distant_light(np.array([0.3, 0.5, 1.0]), (1, 1, 1), 3.0, 0.01)
    scene = make_scene([build_geometry(smooth)], lights=[sun])
    used, bind = set(), Commands.bind
    monkeypatch.setattr(
        Commands, "bind", lambda own, it, *rest: (used.add(it.compiled), bind(own, it, *rest))
    )
    monkeypatch.setattr(device.pipelines, "compute", noting)
    compile_common_kernels(device)
    with Renderer() as renderer:
        settings = Settings(samples=2, tracer="COMPUTE")
        renderer.render(scene, look_at((0, 0, 4), (0, 0, 0), 32, 32), settings)
    assert set(asked) <= used
