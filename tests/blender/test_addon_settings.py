"""scene.meshlet, as files store it and as the renderer receives it."""

import dataclasses
import math
import os
import typing

import bpy
import pytest
from mathutils import Color

from meshlet_renderer.addon.ui import preferences
from meshlet_renderer.addon.ui.settings import read_settings
from meshlet_renderer.native_bridge import devices
from meshlet_renderer.native_bridge.errors import MeshletError
from meshlet_renderer.native_bridge.scene import settings

# Saved files depend on these. Add to them freely, but never change or reuse one.
STORED_DEFAULTS = {
    "samples": 8, "viewport_samples": 8, "view": "SHADED",
    "raster": "AUTO", "hardware_path": "AUTO", "software_limit": 0,
    "use_culling": True, "occlusion": "TWO_PASS", "prepass_resolution": "FULL", "min_size": 0.0,
    "lod_error": 0.0, "viewport_lod_error": 1.0, "layers": 8, "max_peels": 0, "xray_alpha": 1.0,
    "use_shadows": True, "use_ambient_occlusion": True, "use_depth_of_field": True,
    "bounces": 4, "use_denoising": True,
    "section": None, "show_silhouettes": False, "show_creases": False, "show_wires": False,
    "crease_angle": pytest.approx(math.radians(30)),
    "use_hover": True, "use_fast_overlays": True, "depth_shading": 1.0,
    "tracer": "AUTO", "volume_bounces": 0, "cap_style": "OWN", "line_width": 1.0,
    "cap_color": Color((0, 0, 0)),
}  # fmt: skip
STORED_NUMBERS = {
    "raster": {"AUTO": 0, "SOFTWARE": 1, "HARDWARE": 2},
    "hardware_path": {"AUTO": 0, "MESH_SHADER": 1, "VERTEX_PULLING": 2},
    "occlusion": {"OFF": 0, "ID_PREPASS": 1, "TWO_PASS": 2},
    "prepass_resolution": {"FULL": 1, "HALF": 2, "QUARTER": 4},
    "tracer": {"AUTO": 0, "COMPUTE": 1, "HARDWARE": 2},
    "cap_style": {"OWN": 0, "COLOR": 1, "HATCH": 2},
    "view": {
        "SHADED": 0, "MESHLET": 1, "TRIANGLE": 2, "INSTANCE": 3, "RASTER": 4,
        "OVERDRAW": 5, "DEPTH": 6, "NORMAL": 7, "LAYERS": 8, "LOD": 9, "SOLID": 10,
    },
}  # fmt: skip
CHANGED = {
    "samples": 3, "view": "LOD", "raster": "HARDWARE", "hardware_path": "MESH_SHADER",
    "software_limit": 7, "use_culling": False, "occlusion": "ID_PREPASS", "min_size": 2.0,
    "lod_error": 0.5, "layers": 4, "max_peels": 2, "xray_alpha": 0.25,
    "use_shadows": False, "use_ambient_occlusion": False, "use_depth_of_field": False,
    "bounces": 2, "use_denoising": False, "tracer": "COMPUTE", "volume_bounces": 3,
}  # fmt: skip


def test_names_and_defaults_stay_as_files_expect():
    own = bpy.data.scenes.new("Fresh").meshlet
    names = set(type(own).__annotations__) - {"freeze_culling"}
    assert {name: getattr(own, name) for name in names} == STORED_DEFAULTS


def test_enum_numbers_stay_as_files_store_them(scene):
    enums = [each for each in scene.meshlet.bl_rna.properties if each.type == "ENUM"]
    numbers = {each.identifier: {i.identifier: i.value for i in each.enum_items} for each in enums}
    assert numbers == STORED_NUMBERS


@pytest.mark.parametrize("name", ["raster", "hardware_path", "occlusion", "view"])
def test_enums_offer_all_that_the_renderer_has(name):
    literal = typing.get_type_hints(settings.Settings)[name]
    assert set(typing.get_args(literal)) == set(STORED_NUMBERS[name])


def test_every_setting_reaches_the_renderer(scene):
    for name, value in CHANGED.items():
        setattr(scene.meshlet, name, value)
    scene.meshlet.prepass_resolution = "QUARTER"
    scene.meshlet.viewport_samples, scene.meshlet.viewport_lod_error = 5, 2.0
    scene.render.filter_size, scene.render.film_transparent = 2.0, True

    final = settings.Settings(**CHANGED, prepass_divisor=4, filter_width=2.0, transparent_film=True)
    assert read_settings(scene, viewport=False) == final
    assert read_settings(scene, viewport=True) == dataclasses.replace(final, samples=5, lod_error=2)


def test_settings_survive_a_file_but_frozen_culling_does_not(scene, tmp_path):
    for name, value in CHANGED.items():
        setattr(scene.meshlet, name, value)
    scene.meshlet.freeze_culling = True
    assert bpy.context.evaluated_depsgraph_get().scene_eval.meshlet.freeze_culling
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"), copy=True)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "saved.blend"))

    own = bpy.context.scene.meshlet
    assert {name: getattr(own, name) for name in CHANGED} == CHANGED
    assert not own.freeze_culling


def test_without_stored_preferences_the_cache_is_the_users(monkeypatch, tmp_path):
    monkeypatch.delenv("MESHLET_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert preferences.read() == ("", 0, tmp_path / "meshlet_renderer", 10 << 30)


def test_stored_preferences_configure_the_device(monkeypatch, tmp_path):
    addons = bpy.context.preferences.addons
    addon = addons.new()
    addon.module = "meshlet_renderer"
    try:
        own = addon.preferences
        own.device, own.memory_budget, own.cache_dir = "radeon", 1.5, str(tmp_path)
        monkeypatch.delenv("MESHLET_CACHE_DIR")
        preferences.current()
        assert devices.configuration() == devices.Configuration("radeon", 3 << 29, tmp_path)
    finally:
        addons.remove(addon)
        monkeypatch.undo()
        preferences.current()


def test_the_environments_memory_budget_wins(monkeypatch):
    monkeypatch.setattr(devices, "configure", lambda *_: None)
    monkeypatch.setenv("MESHLET_MEMORY_BUDGET", "0.25")
    assert preferences.current().memory_budget == 256 << 20
    for wrong in "2GB", "-1", "nan", "1,5":
        monkeypatch.setenv("MESHLET_MEMORY_BUDGET", wrong)
        with pytest.raises(MeshletError, match=f"MESHLET_MEMORY_BUDGET .*{wrong}"):
            preferences.current()


@pytest.mark.skipif(os.name != "posix", reason="Windows keeps a user's own folders private")
def test_the_default_cache_folder_is_private_and_a_chosen_one_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(preferences, "_default_cache_dir", lambda: tmp_path / "default")
    for name in ("default", "shared"):  # as an earlier release left them
        (tmp_path / name).mkdir()
        (tmp_path / name).chmod(0o775)
    monkeypatch.setenv("MESHLET_CACHE_DIR", str(tmp_path / "shared"))
    assert preferences.read().cache_dir.stat().st_mode & 0o777 == 0o775
    monkeypatch.delenv("MESHLET_CACHE_DIR")
    assert preferences.read().cache_dir.stat().st_mode & 0o777 == 0o700
    (tmp_path / "default").rmdir()
    assert preferences.read().cache_dir.stat().st_mode & 0o777 == 0o700
