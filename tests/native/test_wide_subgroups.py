"""The rasterizer's two kernels at the lanes of Intel's Battlemage and of older Radeons."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from drawing import sphere_rows

from meshlet_renderer.native_bridge.layout import SHADERS
from meshlet_renderer.native_bridge.passes.visibility.attempt import launch_shape
from meshlet_renderer.native_bridge.passes.visibility.path_check import PATHS, wrong_pixels
from meshlet_renderer.native_bridge.passes.visibility.rasterizer import Rasterizer
from meshlet_renderer.native_bridge.resident.device_scene import DeviceScene
from meshlet_renderer.native_bridge.scene.procedural import look_at
from meshlet_renderer.native_bridge.vulkan import pipelines, profile

pytestmark = pytest.mark.skipif(not shutil.which("glslang"), reason="needs glslang")


def compile_wide(shader, lanes, folder):
    version, source = (SHADERS / "visibility" / shader).read_text().split("\n", 1)
    prelude = '#extension GL_GOOGLE_include_directive : require\n#include "wide_subgroups.glsl"'
    (folder / shader).write_text(f"{version}\n{prelude}\n{source}")
    name = f"{shader}.LANES_{lanes}"
    options = [f"-I{SHADERS / 'include'}", f"-I{Path(__file__).parent}", f"-DLANES={lanes}u"]
    options += ["--target-env", "vulkan1.3", "-o", f"spv/{name}.spv"]
    subprocess.run(["glslang", *options, shader], cwd=folder, check=True)
    return name


def draw_spheres(device):
    with DeviceScene(device) as scene, Rasterizer(device) as raster:
        scene.update(sphere_rows(1, 40))
        settings = replace(PATHS["SOFTWARE"], use_culling=False)
        raster.draw(scene, look_at((0, 0.7, 3), (0, 0.7, 6), 160, 120), settings)
        return device.read(raster.keys, np.uint64, 160 * 120), raster.counters


@pytest.mark.parametrize("lanes", [16, 64])
def test_wider_subgroups_draw_the_same_keys(device, emulate, monkeypatch, tmp_path, lanes):
    keys, counters = draw_spheres(device)
    assert len(np.unique(keys)) > 5000

    shutil.copytree(SHADERS / "spv", tmp_path / "spv")
    wide = {name: compile_wide(name, lanes, tmp_path) for name in ("raster.comp", "tiles.comp")}
    emulate(raster_subgroups=1, vertices_in_flight=profile.DISCRETE.vertices_in_flight)
    with monkeypatch.context() as patch:
        patch.setattr(device.report, "subgroup_size", lanes)
        shape = launch_shape(device)
    compute, used = device.pipelines.compute, set()

    def widened(shader, constants=None, **options):
        if shader not in wide:
            return compute(shader, constants, **options)
        used.add(shader)
        constants = {name: shape.get(name, value) for name, value in constants.items()}
        return compute(wide[shader], constants | {"SUBGROUP_SIZE": lanes})

    monkeypatch.setattr(pipelines, "SHADERS", tmp_path)
    monkeypatch.setattr(device.pipelines, "compute", widened)
    assert wrong_pixels(device, "SOFTWARE") == 0
    wide_keys, wide_counters = draw_spheres(device)
    assert np.array_equal(wide_keys, keys) and wide_counters == counters
    assert used == wide.keys()
