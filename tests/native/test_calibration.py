import pytest

from meshlet_renderer.native_bridge import devices
from meshlet_renderer.native_bridge.passes.visibility import calibration
from meshlet_renderer.native_bridge.passes.visibility.calibration import (
    Tuning,
    calibrated,
    split_point,
    tuning,
)
from meshlet_renderer.native_bridge.passes.visibility.rasterizer import NEVER_HARDWARE
from meshlet_renderer.native_bridge.scene.settings import Settings


@pytest.mark.parametrize(
    ("software_ms", "limit"),
    [([1, 1, 1, 1, 1, 1], NEVER_HARDWARE), ([1, 1, 3, 3, 3, 3], 128), ([3, 3, 3, 3, 3, 3], 4)],
)
def test_the_split_lies_between_the_sizes_where_the_winner_changes(software_ms, limit):
    assert split_point(software_ms, [2] * 6) == limit


def test_a_measurement_is_remembered_and_a_damaged_one_is_repeated(device, tmp_path, monkeypatch):
    monkeypatch.setattr(calibration, "_FRAME", 256)
    monkeypatch.setattr(devices, "_configuration", devices.Configuration(cache_dir=tmp_path))
    assert 0 < calibration.load_or_measure(device).software_limit <= NEVER_HARDWARE
    (stored,) = tmp_path.iterdir()
    stored.write_text('{"software_limit": 77, "hardware_path": "MESH_SHADER"}')
    assert calibration.load_or_measure(device) == Tuning(77, "MESH_SHADER")

    monkeypatch.setattr(calibration, "measure", lambda _: Tuning(5, "VERTEX_PULLING"))
    for damaged in ("", "[]", '{"software_limit": "a", "hardware_path": 1}'):
        stored.write_text(damaged)
        assert calibration.load_or_measure(device) == Tuning(5, "VERTEX_PULLING")


def test_the_users_choice_overrides_the_calibration(device):
    chosen = Settings(software_limit=9, hardware_path="MESH_SHADER")
    assert calibrated(device, chosen) == chosen
    assert calibrated(device, Settings()).software_limit == tuning(device).software_limit
