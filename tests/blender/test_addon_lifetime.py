"""What registering adds, and what unregistering and loading a file take away."""

import threading

import bpy
import pytest
import support
from test_final_render import needs_module, python

import meshlet_renderer
from meshlet_renderer.native_bridge import devices
from meshlet_renderer.native_bridge.resident.geometry_pool import GeometryPool


def footprint():
    handlers = [getattr(bpy.app.handlers, name) for name in dir(bpy.app.handlers)]
    panels = bpy.types.Panel.__subclasses__()
    return {
        "handlers": sum(len(each) for each in handlers if isinstance(each, list)),
        "classes": [name for name in dir(bpy.types) if name.startswith("MESHLET_")],
        "panels": [each for each in panels if "MESHLET" in getattr(each, "COMPAT_ENGINES", ())],
        "settings": hasattr(bpy.types.Scene, "meshlet"),
    }


def render_monkey():
    support.add_primitive("monkey", support.emissive((1, 0, 0)))
    support.add_camera()
    bpy.context.scene.render.use_persistent_data = True
    return support.render()


def test_unregistering_removes_all_that_registering_added():
    meshlet_renderer.unregister()
    meshlet_renderer.unregister()
    bare = footprint()
    assert not (bare["classes"] or bare["panels"] or bare["settings"])
    meshlet_renderer.register()
    once = footprint()
    meshlet_renderer.register()
    assert footprint() == once != bare
    meshlet_renderer.unregister()
    assert footprint() == bare


@pytest.mark.parametrize(
    "end", [meshlet_renderer.unregister, lambda: bpy.ops.wm.read_homefile(use_empty=True)]
)
def test_workers_end_memory_is_freed_and_the_next_render_works(end):
    before = render_monkey()
    device = devices.shared()
    end()
    assert device.usable is (end is not meshlet_renderer.unregister)
    assert not device.usable or not device.singleton(GeometryPool).held_bytes
    assert threading.enumerate() == [threading.main_thread()]
    assert meshlet_renderer.last_stats() == {}

    meshlet_renderer.register()
    support.reset()
    assert (render_monkey() == before).all()


@needs_module
def test_an_engine_that_outlives_the_modules_goes_quietly():
    code = """
import addon_utils
addon_utils.disable("cycles", default_set=True)  # which changes the order of Python's teardown
render = bpy.context.scene.render
render.engine, render.resolution_percentage, render.use_persistent_data = "MESHLET", 1, True
bpy.ops.render.render()"""
    done = python(code)
    assert done.returncode == 0 and "Traceback" not in done.stderr


def test_last_stats_is_the_callers_own_copy():
    render_monkey()
    meshlet_renderer.last_stats()["triangles"]["total"] = 0
    assert meshlet_renderer.last_stats()["triangles"]["total"] == 968


@pytest.mark.parametrize(
    "name",
    [
        "RENDER_PT_output",
        "RENDER_PT_color_management",
        "DATA_PT_lens",
        "DATA_PT_camera_dof",
        "DATA_PT_EEVEE_light",
        "DATA_PT_spot",
        "EEVEE_MATERIAL_PT_context_material",
        "EEVEE_MATERIAL_PT_surface",
        "EEVEE_WORLD_PT_surface",
    ],
)
def test_blenders_own_panels_stay_available(name):
    assert "MESHLET" in getattr(bpy.types, name).COMPAT_ENGINES
