"""F12 and animation as Blender sees them: passes, layers, progress, failures and leaks."""

import os
import subprocess
import sys
import threading

import bpy
import numpy as np
import pytest
import support
from export_support import Nodes, add_collection, add_fan

import meshlet_renderer
from meshlet_renderer.addon import final, last_frame, result_writer
from meshlet_renderer.addon.ui.render_passes import PASSES
from meshlet_renderer.native_bridge.errors import OutOfMemoryError
from meshlet_renderer.native_bridge.geometry.builders import meshes as builders
from meshlet_renderer.native_bridge.geometry.workers import check_cancelled

RED, GREEN = (1, 0, 0), (0, 1, 0)
needs_module = pytest.mark.skipif(bool(bpy.app.binary_path), reason="starts Python with bpy")


@pytest.fixture
def monkey():
    support.add_camera((0.3, -1, 5))
    return support.add_primitive("monkey", support.emissive(RED))


def keyframe(ob, *locations):
    for frame, ob.location in enumerate(locations, start=1):
        ob.keyframe_insert("location", frame=frame)


def test_every_pass_reaches_the_compositor(monkey):
    monkey.pass_index, monkey.data.materials[0].pass_index = 7, 4
    support.add_plane(support.principled(base_color=(*GREEN, 1)), 3, location=(0, 0, -1))
    for entry in PASSES.values():
        setattr(bpy.context.view_layer, entry.switch, True)
    names = [entry.name for entry in PASSES.values()]
    ours = support.render_passes(names)
    same = ["Depth", "Normal", "Position", "Emission", "Object Index", "Material Index"]
    theirs = support.render_passes(same, "CYCLES")
    assert ours["Diffuse Color"][..., 1].max() > 0.9
    assert ours["Ambient Occlusion"][..., :3].max(axis=(0, 1)).min() > 0.9
    for name in same:
        assert np.isclose(ours[name], theirs[name], atol=0.02).all(axis=2).mean() > 0.995, name


@pytest.mark.parametrize("persistent", [False, True])
def test_vectors_of_objects_instances_and_the_camera_match_cycles(scene, monkey, persistent):
    scene.render.use_persistent_data = persistent
    keyframe(monkey, (-1.2, 0, 0), (-1, 0, 0), (-1, 0.3, 0))
    keyframe(scene.camera, (0.3, -1, 5), (0.3, -1, 5.2), (0.5, -1, 5.2))
    scatter = add_fan(5, monkey.data.materials[0])
    nodes = Nodes(scatter)
    nodes.output(nodes.scatter(nodes.input, 2, 0.9))
    keyframe(scatter, (1, 0.2, 0), (1, 0, 0), (1.3, 0, 0))
    early = add_fan(6, name="Appears only before")
    for frame, early.hide_render in ((1, False), (2, True)):
        early.keyframe_insert("hide_render", frame=frame)
    scene.frame_set(2)
    bpy.context.view_layer.use_pass_vector = True
    support.render()
    ours, theirs = (support.render_passes(["Vector"], it)["Vector"] for it in ("MESHLET", "CYCLES"))
    assert np.abs(theirs).max() > 3
    assert np.isclose(ours, theirs, atol=0.05).all(axis=2).mean() > 0.995
    assert scene.frame_current == 2


def test_other_frames_are_evaluated_only_for_the_vector_pass(monkey):
    frames = []
    handlers = bpy.app.handlers.frame_change_post
    handlers.append(lambda scene, graph: frames.append(scene.frame_current))
    try:
        support.render()
    finally:
        handlers.pop()
    assert set(frames) <= {1}


@pytest.mark.parametrize("persistent", [False, True])
def test_view_layers_have_their_own_objects_and_holdouts(scene, persistent):
    scene.render.film_transparent, scene.render.use_persistent_data = True, persistent
    support.add_camera()
    front, back = (add_collection(name, scene.collection) for name in ("Front", "Back"))
    add_fan(5, support.emissive(RED), collection=front, location=(0, 0, 1))
    support.add_plane(support.emissive(GREEN), collection=back)
    scene.view_layers.new("Only front").layer_collection.children["Back"].exclude = True
    scene.view_layers.new("Cut out").layer_collection.children["Front"].holdout = True
    pictures = {}
    for name in ("MESHLET", "CYCLES"):
        for layer in scene.view_layers.keys():  # noqa: SIM118
            pictures[name, layer] = support.render_passes(["Image"], name, layer=layer)["Image"]
        if name == "MESHLET" and persistent:
            assert [it.stats["meshes_built"] for it in last_frame.history()[-3:]] == [0, 0, 0]
    for layer in scene.view_layers.keys():  # noqa: SIM118
        assert support.agreement(pictures["MESHLET", layer], pictures["CYCLES", layer]) >= 0.995
    assert len({picture.tobytes() for picture in pictures.values()}) >= 3


def test_a_frames_builds_are_counted_over_its_views_and_layers(scene, monkey):
    scene.render.use_multiview = scene.render.use_persistent_data = True
    scene.view_layers.new("Second")
    for built in (1, 0):
        bpy.ops.render.render()
        assert meshlet_renderer.last_stats()["meshes_built"] == built
        assert meshlet_renderer.last_stats()["ms"]["export"] > 0


@pytest.mark.parametrize("border", [False, True])
def test_strips_add_up_to_every_pass(border, scene, monkey, monkeypatch):
    keyframe(monkey, (0, 0, 0), (1, 0, 0))
    scene.render.use_border, scene.render.border_min_y = border, 0.3
    for entry in PASSES.values():
        setattr(scene.view_layers[0], entry.switch, True)
    names = ["Image", *(entry.name for entry in PASSES.values())]
    whole = support.render_passes(names)
    monkeypatch.setattr(result_writer, "_STRIP_PIXELS", 7 * scene.render.resolution_x)
    for name, pixels in support.render_passes(names).items():
        assert np.array_equal(pixels, whole[name]), name


def test_the_compositor_works_on_our_result(scene, monkey):
    plain = support.render()
    tree = scene.compositing_node_group = bpy.data.node_groups.new("Tree", "CompositorNodeTree")
    tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
    source, invert, output = map(
        tree.nodes.new, ("CompositorNodeRLayers", "CompositorNodeInvert", "NodeGroupOutput")
    )
    tree.links.new(source.outputs["Image"], invert.inputs["Color"])
    tree.links.new(invert.outputs[0], output.inputs[0])
    assert np.allclose(support.render()[..., :3], 1 - plain[..., :3])


def test_a_custom_camera_is_refused_by_name(scene, monkey):
    scene.camera.data.type = "CUSTOM"
    with pytest.raises(RuntimeError, match='"Camera" is a custom one'):
        support.render()


def test_a_failed_build_is_reported_and_the_next_render_works(scene, monkey, monkeypatch):
    scene.render.use_persistent_data = True

    def fail(meshes):
        raise OutOfMemoryError("No room for meshlets")

    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="No room for meshlets"):
        patch.setattr(builders, "build_geometries", fail)
        support.render()
    assert support.render()[32, 48].tolist() == [*RED, 1]


class Watched:
    """Blender's engine, with a user who presses Esc once progress has been shown a few times."""

    def __init__(self, real, patience):
        self._real, self._patience, self.shown = real, patience, []

    def __getattr__(self, name):
        return getattr(self._real, name)

    def update_progress(self, fraction):
        self.shown.append(fraction)

    def test_break(self):
        return len(self.shown) > self._patience


def watch(monkeypatch, patience):
    watched, render = [], final.FinalRender.render

    def wrapped(self, real, depsgraph):
        stand_in = Watched(real, patience)
        watched.append(stand_in.shown)
        render(self, stand_in, depsgraph)

    monkeypatch.setattr(final.FinalRender, "render", wrapped)
    return watched


def test_progress_is_shown_and_esc_stops_the_samples(monkey, monkeypatch):
    last_frame.clear()
    watched = watch(monkeypatch, 40)
    bpy.context.scene.meshlet.samples = 1000
    bpy.ops.render.render()
    assert len(watched[0]) == 41 and 0 < watched[0][-1] < 0.1
    assert not meshlet_renderer.last_stats()


def test_esc_stops_a_build(monkey, monkeypatch):
    stopped = threading.Event()

    def endless(meshes):
        try:
            while not stopped.wait(0.01):
                check_cancelled()
        finally:
            stopped.set()

    monkeypatch.setattr(builders, "build_geometries", endless)
    monkey.data.vertices[0].co.x = 0.123  # a mesh that nothing has built
    watch(monkeypatch, 1)
    bpy.ops.render.render()
    try:
        assert stopped.wait(30)
    finally:
        stopped.set()


def python(code, *arguments, **environment):
    script = f"import bpy, sys, meshlet_renderer\nmeshlet_renderer.register()\n{code}"
    return subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


@needs_module
def test_a_frame_from_another_process_is_bit_identical(scene, monkey, tmp_path):
    monkey.data.materials[0] = support.principled(alpha=0.7)
    support.add_plane(support.principled(), 6, location=(0, 0, -1))
    support.add_light(location=(2, 1, 5))
    twist = monkey.modifiers.new("Twist", "SIMPLE_DEFORM")
    for frame, twist.angle in ((1, 0.0), (3, 1.0)):
        twist.keyframe_insert("angle", frame=frame)
    keyframe(scene.camera, (0.3, -1, 5), (0.5, -1, 5), (0.7, -1, 5))
    scene.frame_end, scene.meshlet.samples, scene.meshlet.lod_error = 3, 2, 1
    scene.render.use_persistent_data = True
    scene.render.image_settings.file_format = "OPEN_EXR"
    scene.render.filepath = str(tmp_path / "frame")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"), copy=True)
    bpy.ops.render.render(animation=True)
    together = [support.read_image(tmp_path / f"frame000{frame}.exr") for frame in (2, 3)]
    (tmp_path / "frame0003.exr").unlink()
    code = """
bpy.ops.wm.open_mainfile(filepath=sys.argv[1])
bpy.context.scene.frame_start = 3
bpy.ops.render.render(animation=True)"""
    assert python(code, tmp_path / "shot.blend").returncode == 0
    assert np.array_equal(support.read_image(tmp_path / "frame0003.exr"), together[1])
    assert not np.array_equal(*together)


@needs_module
def test_without_a_vulkan_driver_a_render_says_so(tmp_path):
    code = """
bpy.context.scene.render.engine = "MESHLET"
try:
    bpy.ops.render.render()
except RuntimeError as error:
    print("REPORTED", error)
meshlet_renderer.unregister()"""
    done = python(code, VK_DRIVER_FILES=str(tmp_path / "none.json"), VK_ADD_DRIVER_FILES="")
    assert done.returncode == 0
    assert "Vulkan" in done.stdout.partition("REPORTED")[2]
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("border", [False, True])
def test_a_frame_in_tiles_equals_one_drawn_whole(scene, emulate, border):
    support.add_primitive("monkey", support.showing("ShaderNodeNewGeometry", "Position"))
    support.add_camera((1, -4, 2))
    scene.render.use_border, scene.render.border_min_x, scene.render.border_min_y = border, 0.3, 0.2
    bpy.context.view_layer.use_pass_z = True
    whole = support.render_passes(["Image", "Depth"])
    emulate(tile_pixels=1000)
    tiled = support.render_passes(["Image", "Depth"])
    assert meshlet_renderer.last_stats()["tiles"] > 3
    for name in whole:
        assert np.allclose(tiled[name], whole[name], atol=1e-3), name
