"""Which tracer a frame gets, and that ours takes over whenever the driver's cannot serve."""

import numpy as np
import pytest

from meshlet_renderer.native_bridge import devices
from meshlet_renderer.native_bridge.geometry.meshlets.build import build_geometry
from meshlet_renderer.native_bridge.passes.lighting.lamps import distant_light
from meshlet_renderer.native_bridge.passes.tracing import calibration, driver_tracer
from meshlet_renderer.native_bridge.passes.tracing.calibration import uses_driver
from meshlet_renderer.native_bridge.scene.procedural import bumpy_sphere, look_at, make_scene
from meshlet_renderer.native_bridge.scene.settings import Settings


@pytest.fixture(autouse=True)
def uncalibrated_gpu(device, emulate, monkeypatch, tmp_path):
    if not device.report.ray_tracing:
        pytest.skip("this driver has no ray tracing")
    monkeypatch.setattr(devices, "_configuration", devices.Configuration(cache_dir=tmp_path))
    monkeypatch.setattr(device, "history", {})
    emulate(times_tracers=True)


@pytest.mark.parametrize("name", ["COMPUTE", "HARDWARE"])
def test_each_tracer_is_timed(device, monkeypatch, name):
    monkeypatch.setattr(calibration, "_RAYS", 256)
    assert calibration.measure(device, name)[0] > 0


@pytest.mark.parametrize("quicker", ["COMPUTE", "HARDWARE"])
def test_auto_takes_the_quicker_and_a_later_process_remembers_it(device, monkeypatch, quicker):
    monkeypatch.setattr(calibration, "measure", lambda _, name: [1.0 if name == quicker else 2.0])
    assert uses_driver(device, "AUTO") == (quicker == "HARDWARE")
    monkeypatch.setattr(device, "history", {})
    monkeypatch.setattr(calibration, "measure", lambda *_: pytest.fail("again"))
    assert uses_driver(device, "AUTO") == (quicker == "HARDWARE")
    assert uses_driver(device, "HARDWARE") and not uses_driver(device, "COMPUTE")


def test_a_driver_whose_rays_are_wrong_is_never_used(device, monkeypatch):
    monkeypatch.setattr(driver_tracer.DriverTracer, "trace", lambda *_: None)
    assert not uses_driver(device, "AUTO") and not uses_driver(device, "HARDWARE")


def test_our_trees_take_a_scene_that_the_driver_has_no_room_for(device, renderer, monkeypatch):
    sun = distant_light(np.array([1, 0.5, 0.3]), (1, 1, 1), 3.0, 0.01)
    scene = make_scene([build_geometry(bumpy_sphere(16))], lights=[sun])
    shot = scene, look_at((0, 0, 4), (0, 0, 0), 32, 32)
    ours = renderer.render(*shot, Settings(tracer="COMPUTE"))
    assert uses_driver(device, "HARDWARE")
    monkeypatch.setattr(driver_tracer, "_FREE_SHARE", 0)
    fallen_back = renderer.render(*shot, Settings(tracer="HARDWARE"))
    assert fallen_back.stats["tracer"] == "COMPUTE"
    assert np.array_equal(fallen_back.color, ours.color)
