"""When hierarchies are built, and what happens when memory is short."""

import time

import bpy
import numpy as np
import pytest
import support
from export_support import Nodes, exported, in_render, live_sync

import meshlet_renderer
from meshlet_renderer.addon.ui import preferences
from meshlet_renderer.native_bridge.errors import MeshletError
from meshlet_renderer.native_bridge.geometry.scheduling import level_policy, scheduler
from meshlet_renderer.native_bridge.geometry.storage.page_file import PagedGeometry


def levels(scene):
    return [len(geometry.arrays["levels"]) for geometry in scene.geometries]


def add_ball(rings=40, **placement):
    material = support.showing("ShaderNodeTexCoord", "UV")
    options = {"segments": 2 * rings, "ring_count": rings, **placement}
    return support.add_primitive("uv_sphere", material, smooth=True, **options)


@pytest.fixture
def forest():
    """A hundred balls, which a hierarchy pays for, and one monkey, which it does not."""
    ball = add_ball()
    nodes = Nodes(ball)
    nodes.output(nodes.scatter(nodes.input, 10, 25))
    support.add_primitive("monkey").name = "Zoo"
    support.add_camera((0, -20, 20))
    return ball


def test_a_final_render_has_full_detail_unless_asked(scene, forest):
    assert levels(in_render(exported)) == [1, 1]
    scene.meshlet.lod_error = 1
    assert min(levels(in_render(exported))) > 1


def test_a_final_render_is_the_same_from_the_disk_cache(scene, monkeypatch, tmp_path):
    monkeypatch.setenv("MESHLET_CACHE_DIR", str(tmp_path))
    add_ball(41)
    support.add_camera()
    scene.meshlet.lod_error = 2
    built, pictures = [], []
    for _ in range(2):
        pictures.append(support.render())
        built.append(meshlet_renderer.last_stats()["meshes_built"])
    assert built == [1, 0]
    assert np.array_equal(*pictures)
    assert meshlet_renderer.last_stats()["culled_triangles"]["lod"] > 0


def test_a_viewport_swaps_hierarchies_in_after_its_first_picture(forest, monkeypatch):
    monkeypatch.setattr(scheduler, "_FIRST_PICTURE_SECONDS", 0.05)
    seen = []
    with live_sync() as (sync, current):
        while current(wait=False) and sync.pending:
            seen.append(levels(current(wait=False)))
            time.sleep(0.01)
        ball, monkey = levels(current(wait=False))
    assert [1, 1] in seen
    assert ball > 1 and monkey == 1


def test_a_viewport_hierarchy_changes_no_bit_of_a_final_render(scene, forest):
    scene.render.resolution_x, scene.render.resolution_y = 64, 48
    alone = support.render()
    with live_sync() as (_, current):
        assert levels(current())[0] > 1
        assert np.array_equal(support.render(), alone)
        assert meshlet_renderer.last_stats()["meshes_built"] == 0


@pytest.mark.parametrize("kind", ["SUN", "AREA"])
def test_an_earlier_frame_with_levels_changes_no_shadow(scene, kind):
    random = np.random.default_rng(0)
    leaves = random.uniform(-1, 1, (2000, 1, 3)) * (1, 1, 0.1) + random.normal(
        0, 0.02, (2000, 3, 3)
    )
    corners = np.arange(6000).reshape(-1, 3)
    support.add_mesh("Leaves", leaves.reshape(-1, 3), corners, location=(0, 0, 1))
    support.add_plane(size=10)
    support.add_light(kind, (0, 0.1, 1.5))
    support.add_camera((0, -5, 3))
    alone = support.render()
    scene.render.use_persistent_data, scene.meshlet.lod_error = True, 1
    support.render()
    scene.meshlet.lod_error = 0
    assert np.array_equal(support.render(), alone)


def test_a_light_scene_or_no_allowed_error_builds_none(scene, forest):
    scene.meshlet.viewport_lod_error = 0
    with live_sync() as (_, current):
        assert levels(current()) == [1, 1]
    scene.meshlet.viewport_lod_error = 1
    forest.modifiers.clear()
    with live_sync() as (_, current):
        assert levels(current()) == [1, 1]


def test_a_mesh_being_edited_or_deformed_gets_none(forest, monkeypatch):
    monkeypatch.setattr(scheduler, "_FIRST_PICTURE_SECONDS", 0)
    monkeypatch.setattr(scheduler, "_LEVELS_SECONDS", 1e6)
    bpy.context.view_layer.objects.active = forest
    bpy.ops.object.mode_set(mode="EDIT")
    with live_sync() as (sync, current):
        assert levels(current()) == [1, 1]
        bpy.ops.object.mode_set(mode="OBJECT")
        assert levels(current())[0] > 1
        sync.take_stats()
        forest.data.vertices[0].co.z += 0.01
        assert levels(current(wait=False)) == [1, 1]
        assert sync.take_stats()[0] == 0


def test_past_the_memory_budget_the_largest_meshes_come_in_pages(scene, monkeypatch, tmp_path):
    monkeypatch.setenv("MESHLET_CACHE_DIR", str(tmp_path))
    add_ball(100)
    support.add_primitive("monkey").name = "Zoo"
    with live_sync() as (sync, current):
        full = current()
        limited = preferences.read()._replace(memory_budget=full.geometries[0].nbytes // 2)
        with monkeypatch.context() as patch:
            patch.setattr(preferences, "read", lambda: limited)
            scene.update_tag()
            ball, monkey = current().geometries
            assert isinstance(ball, PagedGeometry) and monkey is full.geometries[1]
            assert ball.triangle_count == full.geometries[0].triangle_count
            assert in_render(exported).geometries[0] is ball

            (entry,) = tmp_path.rglob("*.pages.meshlets")
            with entry.open("r+b") as file:
                file.write(bytes(64))
            with pytest.raises(MeshletError, match="damaged"):
                ball.read(0)
            assert len(current().geometries[0].read(0).meshlets)
        scene.update_tag()
        assert not isinstance(current().geometries[0], PagedGeometry)
        assert not sync.problems


def test_a_final_render_over_the_budget_is_streamed_and_the_same(scene, monkeypatch):
    add_ball(50)
    support.add_camera((0, -1.6, 0))
    scene.meshlet.samples, scene.meshlet.view = 1, "NORMAL"
    resident = support.render()
    monkeypatch.setattr(level_policy, "GEOMETRY_SHARE", 1e-6)
    monkeypatch.setattr(level_policy, "_ON_EVERY_DEVICE", 0)
    assert np.array_equal(support.render(), resident)
    assert meshlet_renderer.last_stats()["streamed_bytes"] > 0
