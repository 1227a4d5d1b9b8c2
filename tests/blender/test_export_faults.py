"""Bad geometry is left out by name, and nothing leaks."""

import ctypes
import gc
import threading
from pathlib import Path

import bpy
import numpy as np
import pytest
import support
from export_support import Nodes, add_collection, add_fan, add_instancer, live_sync

import meshlet_renderer
from meshlet_renderer.addon import last_frame
from meshlet_renderer.native_bridge import devices
from meshlet_renderer.native_bridge.geometry.model import Geometry
from meshlet_renderer.native_bridge.geometry.scheduling.mesh_store import StoredMesh
from meshlet_renderer.native_bridge.vulkan.device import Device

AWAY = (0, 0, 50)  # behind the camera
NOT_FINITE = (np.nan, np.inf, -np.inf)


def overwrite(mesh, name, field, dtype, channels, random, values):
    data = mesh.attributes[name].data
    array = np.empty(len(data) * channels, dtype)
    data.foreach_get(field, array)
    array[random.choice(len(array), 3)] = random.choice(values, 3)
    data.foreach_set(field, array)


def spoil(ob, kind, random):
    """Returns whether a warning must name the object."""
    mesh = ob.data
    if kind == "positions":
        overwrite(mesh, "position", "vector", np.float32, 3, random, NOT_FINITE)
    elif kind == "indices":
        overwrite(mesh, ".corner_vert", "value", np.int32, 1, random, (-1, 10**6, 2**31 - 1))
    elif kind == "uvs":
        overwrite(mesh, "UVMap", "vector", np.float32, 2, random, NOT_FINITE)
    elif kind == "slots":
        mesh.materials.append(None)
        mesh.attributes.new("material_index", "INT", "FACE")
        overwrite(mesh, "material_index", "value", np.int32, 1, random, (-5, 40_000, 2**31 - 1))
    elif kind == "collapsed":
        mesh.vertices.foreach_set("co", np.zeros(3 * len(mesh.vertices), np.float32))
    elif kind == "empty":
        mesh.clear_geometry()
        mesh.vertices.add(int(random.integers(3)))
    elif kind == "zero scale":
        ob.scale = (0, 0, random.integers(2))
    elif kind == "transform":
        ob.parent = support.add_object("Parent")
        ob.matrix_parent_inverse[random.integers(3)][3] = np.nan
    elif kind == "instances":
        nodes = Nodes(ob)
        nodes.output(nodes.scatter(nodes.input, Rotation=(np.nan, 0, 0)))
    return kind in {"positions", "indices", "zero scale", "transform", "instances"}


KINDS = [
    "positions", "indices", "uvs", "slots", "collapsed", "empty", "zero scale", "transform",
    "instances",
]  # fmt: skip


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(6))
def test_bad_geometry_is_named_and_leaves_the_rest_unchanged(seed):
    random = np.random.default_rng(seed)
    support.add_camera()
    support.add_primitive("monkey", support.emissive((1, 0.5, 0)))
    clean = support.render()
    materials = [
        support.showing("ShaderNodeNormalMap", "Normal"),
        support.showing("ShaderNodeTexCoord", "Generated"),
        support.emissive((0, 1, 0), 0.5),
    ]
    named = []
    for kind in KINDS:
        shape = random.choice(["cube", "cylinder", "ico_sphere", "monkey"])
        material = materials[random.integers(3)]
        ob = support.add_primitive(shape, material, random.random() < 0.5, location=AWAY)
        ob.name = kind
        if spoil(ob, kind, random):
            named.append(kind)
    assert np.array_equal(support.render(), clean)
    problems = last_frame.latest().problems
    for name in named:
        assert any(problem.startswith(f"{name}: ") for problem in problems), (name, problems)
    assert not any("Suzanne" in problem for problem in problems)


def test_a_warning_goes_when_its_cause_does():
    ob = add_fan(5, scale=(0, 0, 0))
    with live_sync() as (sync, current):
        assert (len(current().instances), sync.problems) == (
            0,
            ["Fan: has a zero scale, and is not drawn"],
        )
        ob.scale = (1, 1, 1)
        assert (len(current().instances), sync.problems) == (1, [])


def test_every_linked_duplicate_of_a_bad_mesh_is_named():
    mesh = add_fan(5, name="A").data
    mesh.vertices[0].co.x = np.nan
    for name in "BCD":
        support.add_object(name, mesh)
    with live_sync() as (sync, current):
        current()
        assert [problem[0] for problem in sync.problems] == list("ABCD")


def test_a_volume_whose_file_is_missing_is_named(tmp_path):
    bpy.ops.object.volume_add()
    bpy.context.object.data.filepath = str(tmp_path / "gone.vdb")
    with live_sync() as (sync, current):
        assert len(current().instances) == 0
        (problem,) = sync.problems
        assert problem.startswith("Volume: cannot be read") and "gone.vdb" in problem


def test_particle_strands_are_drawn_while_they_are_shown():
    modifier = support.add_primitive("cube").modifiers.new("Fur", "PARTICLE_SYSTEM")
    modifier.particle_system.settings.type = "HAIR"
    with live_sync() as (sync, current):
        assert len(current().instances) == 2
        modifier.show_viewport = False
        assert len(current().instances) == 1
        assert sync.problems == []


def test_a_collection_that_holds_its_own_instancer_ends():
    collection = add_collection("Loop")
    nodes = Nodes(add_fan(5, collection=collection))
    nodes.output(nodes.input, nodes.CollectionInfo(Collection=collection))
    add_instancer(collection)
    with live_sync() as (_, current):
        assert 1 <= len(current().instances) <= 2


def test_an_empty_scene_shows_the_world():
    support.add_camera()
    support.set_world((0.25, 0.5, 1))
    assert np.allclose(support.render(), (0.25, 0.5, 1, 1), atol=1e-3)


class HeapUse(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]


def allocated_bytes():
    """What malloc has handed out. The resident size also grows as the heap fragments."""
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = HeapUse
    counts = mallinfo().counts
    return counts[4] + counts[7]  # mapped on their own, and in arenas


def census():
    gc.collect()
    handlers = {
        name: len(value)
        for name in dir(bpy.app.handlers)
        if isinstance(value := getattr(bpy.app.handlers, name), list)
    }
    kinds = (StoredMesh, Geometry, Device, bpy.types.RenderEngine)
    alive = [type(it) for it in gc.get_objects() if issubclass(type(it), kinds)]
    threads = len(list(Path("/proc/self/task").iterdir()))
    return handlers, threading.active_count(), threads, sorted(kind.__name__ for kind in alive)


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="counts through /proc")
def test_nothing_leaks_over_many_cycles_of_enable_render_edit_load_and_disable(scene, tmp_path):
    scene.render.resolution_x = scene.render.resolution_y = 16
    scene.render.use_persistent_data = True
    support.add_camera()
    support.add_primitive("uv_sphere", support.emissive((1, 0, 0)), segments=128, ring_count=64)
    path = str(tmp_path / "scene.blend")
    bpy.ops.wm.save_as_mainfile(filepath=path, copy=True)

    def cycle():
        meshlet_renderer.register()
        bpy.ops.render.render()
        bpy.data.meshes[0].vertices[0].co.x += 0.1
        bpy.ops.render.render()
        assert meshlet_renderer.last_stats()["meshes_built"] == 1
        device = devices.shared()
        bpy.ops.wm.open_mainfile(filepath=path)
        meshlet_renderer.unregister()
        # The validation layers name any object that outlives its device.
        assert not device.usable and device.memory.held == 0

    for _ in range(10):
        cycle()
    counts, memory = census(), allocated_bytes()
    for _ in range(40):
        cycle()
    assert census() == counts
    assert allocated_bytes() - memory < 2e6  # one mesh kept in each cycle would be 21 MB
