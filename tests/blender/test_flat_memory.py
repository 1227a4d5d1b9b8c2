"""An animation frees each frame as it ends, without the garbage collector's help."""

import gc
import tracemalloc
from collections import Counter
from contextlib import contextmanager

import bpy
import numpy as np
import pytest
import support
from export_support import live_sync

import meshlet_renderer
from meshlet_renderer.addon.export.camera import render_camera
from meshlet_renderer.native_bridge.errors import CancelledError
from meshlet_renderer.native_bridge.geometry.workers import parallel_map
from meshlet_renderer.native_bridge.scene.settings import Settings

IMAGE_SIDE = 512


@contextmanager
def no_cycles():
    """Fails if the block leaves anything that only the collector would free."""
    gc.collect()
    gc.disable()
    try:
        yield
        gc.set_debug(gc.DEBUG_SAVEALL)
        gc.collect()
        assert not Counter(type(it).__name__ for it in gc.garbage)
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
        gc.enable()


@pytest.fixture
def waves(scene):
    """A textured mesh that deforms, a translucent one, and lamps."""
    image = bpy.data.images.new("Noise", IMAGE_SIDE, IMAGE_SIDE)
    image.pixels.foreach_set(np.random.default_rng(0).random(4 * IMAGE_SIDE**2, np.float32))
    textured = support.showing("ShaderNodeTexImage", "Color", image=image)
    sheet = support.add_primitive("grid", textured, True, x_subdivisions=100, y_subdivisions=100)
    sheet.modifiers.new("Wave", "WAVE")
    support.add_primitive("monkey", support.principled(alpha=0.5), location=(1, 0, 1))
    support.add_light()
    support.add_light("POINT")
    support.add_camera()


@pytest.mark.parametrize(("persistent", "lod_error"), [(False, 0), (True, 0), (True, 1)])
def test_an_animations_memory_is_flat(waves, scene, persistent, lod_error, tmp_path):
    scene.render.use_persistent_data, scene.meshlet.lod_error = persistent, lod_error
    scene.render.filepath, scene.frame_end = f"{tmp_path}/#", 6
    bpy.ops.render.render()  # imports, and compiles shaders
    host, buffers = [], []

    def measure(*_):
        host.append(tracemalloc.get_traced_memory()[0])
        buffers.append(meshlet_renderer.last_stats()["memory_bytes"])

    bpy.app.handlers.render_post.append(measure)
    tracemalloc.start()
    try:
        with no_cycles():
            bpy.ops.render.render(animation=True)
    finally:
        tracemalloc.stop()
        bpy.app.handlers.render_post.remove(measure)
    assert host[-1] - host[2] < IMAGE_SIDE**2  # a quarter of one texture
    assert buffers[-1] <= max(buffers[:3])


def test_playback_leaves_no_cycles(waves, scene, renderer):
    camera = render_camera(scene.camera, scene.render)
    with live_sync() as (_, current):
        renderer.render(current(), camera, Settings())
        with no_cycles():
            for frame in range(2, 5):
                scene.frame_set(frame)
                renderer.render(current(wait=False), camera, Settings())


def test_a_cancelled_build_leaves_no_cycles():
    def cancel(_):
        raise CancelledError("Cancelled")

    with no_cycles():
        try:
            parallel_map(cancel, range(4))
        except CancelledError:
            pass
        else:
            pytest.fail("The error was lost")
