"""Blender's own binary with no display, as a farm's manager starts it."""

import subprocess

import pytest

from meshlet_renderer.tools.window import root

# Lit, shadowed, translucent and deforming, with data kept from frame to frame
SCENE = """
import bpy
scene = bpy.context.scene
scene.render.resolution_x, scene.render.resolution_y = 96, 64
scene.render.use_persistent_data = True
scene.render.engine, scene.meshlet.samples = "MESHLET", 3
bpy.data.objects["Cube"].driver_add("rotation_euler", 2).driver.expression = "frame / 5"
bpy.data.objects["Camera"].driver_add("location", 2).driver.expression = "4 + frame / 5"
surface = bpy.data.materials["Material"].node_tree.nodes["Principled BSDF"]
surface.inputs["Alpha"].default_value = 0.6
bpy.ops.mesh.primitive_grid_add(x_subdivisions=40, y_subdivisions=40, size=8, location=(0, 0, -1))
bpy.context.object.modifiers.new("Wave", "WAVE")
bpy.ops.wm.save_as_mainfile(filepath={path!r})
"""
SAME_PIXELS = """
import bpy
for frame in "123":
    one, many = (bpy.data.images.load(f"{folder}/{{way}}{{frame}}.png") for way in ("one", "many"))
    assert one.pixels[:] == many.pixels[:] and len(set(one.pixels)) > 20, frame
"""
FAIL_FRAME_2 = """
import os, bpy
from bl_ext.user_default.meshlet_renderer.native_bridge import devices

def unplug(scene, *_):
    os.environ["MESHLET_DEVICE"] = "unplugged" if scene.frame_current == 2 else ""
    devices.close_shared()

bpy.app.handlers.render_pre.append(unplug)
"""


@pytest.fixture(scope="module")
def start(home):
    def run(*arguments, status=0):
        command = [*root.inside(home), "blender", "--python-exit-code", "3", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True)
        output = done.stdout + done.stderr
        assert done.returncode == status and "Traceback" not in output, output
        return output

    return run


@pytest.fixture(scope="module")
def blend(start, home):
    start("-b", "--python-expr", SCENE.format(path=str(home / "farm.blend")))
    return home / "farm.blend"


def job(blend, output):
    return "-b", blend, "-E", "MESHLET", "-o", output, "-F", "PNG"


def flamenco_job(blend, output):
    return "-b", "-y", "-E", "MESHLET", blend, "--render-output", output, "--render-format", "PNG"


def test_frames_from_separate_processes_equal_those_from_one(start, blend, tmp_path):
    start(*job(blend, tmp_path / "one#"), "--render-frame", "1..3")
    for frame in (1, 2, 3):
        start(*flamenco_job(blend, tmp_path / "many#"), "--render-frame", frame)
    start("-b", "--python-expr", SAME_PIXELS.format(folder=tmp_path))


@pytest.mark.parametrize("frames", [("--render-frame", "1..3"), ("-s", 1, "-e", 3, "-a")])
def test_a_failed_frame_fails_the_job_and_leaves_no_picture(start, blend, tmp_path, frames):
    output = start(*job(blend, tmp_path / "#"), "--python-expr", FAIL_FRAME_2, *frames, status=1)
    assert "No Vulkan device matches 'unplugged'" in output
    assert (tmp_path / "1.png").exists() and not (tmp_path / "2.png").exists()


def test_a_worker_without_the_addon_fails_if_the_engine_is_named(start, blend, tmp_path):
    start("--factory-startup", *flamenco_job(blend, tmp_path / "#"), "-f", "1", status=1)
    assert not list(tmp_path.iterdir())


def test_the_command_line_is_also_a_blender_command(start, blend, tmp_path):
    command = "--command", "meshlet"
    assert "Ready to render" in start(*command, "doctor")
    assert "triangles  3,212" in start(*command, "render", blend, "-o", tmp_path / "out.png")
    assert (tmp_path / "out.png").exists()
    framed = start(*command, "render", blend, "-o", tmp_path / "out.png", "--orbit", 20, 20)
    assert "triangles  3,212" in framed
    assert "gone.obj" in start(*command, "render", "gone.obj", "-o", "out.png", status=1)
