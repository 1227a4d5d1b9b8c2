"""A later frame's work follows what changed, and not the number of meshes."""

import sys
from collections import Counter
from contextlib import contextmanager

import bpy
import numpy as np
import support

import meshlet_renderer
from meshlet_renderer.native_bridge.passes.lighting import scene_lights

COUNT = 600


@contextmanager
def loop_turns():
    """Counts the jumps at each place of the Python code, on every thread."""
    monitoring, turns = sys.monitoring, Counter()
    tool, jump = monitoring.PROFILER_ID, monitoring.events.JUMP
    monitoring.use_tool_id(tool, "loop turns")
    monitoring.register_callback(tool, jump, lambda code, at, _: turns.update([(code, at)]))
    monitoring.set_events(tool, jump)
    try:
        yield turns
    finally:
        monitoring.set_events(tool, 0)
        monitoring.free_tool_id(tool)


def test_one_edit_goes_over_no_other_mesh_and_leaves_the_light_tree(scene, monkeypatch):
    material, random = support.principled(), np.random.default_rng(0)
    for number in range(COUNT):
        corners = random.uniform(-1, 1, 3) + random.normal(0, 0.1, (3, 3))
        support.add_mesh(f"Part {number}", corners, [range(3)], material)
    support.add_plane(support.emissive((9, 9, 9)), location=(3, 0, 2))
    camera, edited = support.add_camera(), bpy.data.objects["Part 7"]
    scene.render.use_persistent_data = True
    # Not support.render, which loads an image. Blender then flags every object.
    for _ in range(2):  # the second makes what all later frames need
        edited.location.y += 0.1
        bpy.ops.render.render()
    monkeypatch.delattr(scene_lights, "light_tree")
    edits = (camera.location, 0), (edited.location, 0), (edited.data.vertices[0].co, 1)
    for place, built in edits:
        place.x += 0.3
        with loop_turns() as turns:
            bpy.ops.render.render()
        assert meshlet_renderer.last_stats()["meshes_built"] == built
        assert not [code.co_qualname for (code, _), count in turns.items() if count > COUNT // 2]
    monkeypatch.undo()
    picture = support.render()
    scene.render.use_persistent_data = False
    assert picture[..., :3].any() and np.array_equal(support.render(), picture)
