"""What differs on Windows: libraries, paths, renaming files, and the C library's streams."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

ADDON = "bl_ext.user_default.meshlet_renderer"
F12 = f"""
import json, sys, bpy
bpy.ops.wm.read_userpref()
scene = bpy.context.scene
scene.render.engine, scene.render.resolution_percentage = "MESHLET", 4
scene.render.film_transparent, scene.meshlet.samples, scene.meshlet.lod_error = True, 1, 1
bpy.ops.mesh.primitive_uv_sphere_add(segments=64, ring_count=32, location=(0, 0, 1.5))
scene.render.filepath = sys.argv[1]
bpy.ops.render.render(write_still=True)
print(json.dumps([sys.modules[{ADDON!r}].last_stats(), sys.modules["_cffi_backend"].__file__]))
"""


@pytest.fixture
def folder(tmp_path):
    (made := tmp_path / "Módel 模型").mkdir()
    return made


def python(*arguments, status=0, **variables):
    environment = os.environ | {"PYTHONIOENCODING": "utf-8"} | variables
    done = subprocess.run(
        [sys.executable, "-P", *map(str, arguments)],
        env=environment, stdin=subprocess.DEVNULL, capture_output=True,
        encoding="utf-8", errors="replace",
    )  # fmt: skip
    output = done.stdout + done.stderr
    assert done.returncode == status and "Traceback" not in output, output
    return output


def pixels_of(path):
    import bpy

    return np.array(bpy.data.images.load(str(path)).pixels).reshape(-1, 4)


def test_the_self_test_passes():
    report = python("-m", "meshlet_renderer.cli", "doctor", "--self-test")
    assert report.startswith("Windows") and report.count(": ok") >= 5, report


def test_the_addon_renders_with_its_own_wheels_and_fills_its_cache(folder):
    output = python("-c", F12, folder / "f12.png", PYTHONPATH="", MESHLET_CACHE_DIR=str(folder))
    stats, cffi = json.loads(next(it for it in output.splitlines() if it.startswith("[{")))
    assert stats["instances"]["drawn"] == 2 and "extensions" in cffi
    assert len(list(folder.glob("geometry/*.meshlets"))) == 1
    pixels = pixels_of(folder / "f12.png")
    covered = pixels[pixels[:, 3] > 0.5]
    assert 0.1 < len(covered) / len(pixels) < 0.4 and covered[:, :3].mean() > 0.1


def test_the_command_replaces_a_picture_and_keeps_it_after_a_failure(folder):
    model, picture = folder / "part.obj", folder / "part.png"
    model.write_bytes(b"v 0 0 0\r\nv 1 0 0\r\nv 0 1 0\r\nf 1 2 3\r\n")
    picture.write_text("earlier")
    command = "-m", "meshlet_renderer.cli", "render", model, "-o", picture, "--size", "32x32"
    python(*command, "--samples", "1", "--transparent", PYTHONIOENCODING="cp1252")
    assert 50 < (pixels_of(picture)[:, 3] > 0.5).sum() < 600
    written = picture.read_bytes()
    model.write_text("nothing")
    assert "has no geometry" in python(*command, status=1)
    assert picture.read_bytes() == written and len(list(folder.iterdir())) == 2
