"""OpenVDB files and volumes from Geometry Nodes, against Beer's law and against Cycles."""

import sys

import bpy
import numpy as np
import pytest
import support
from export_support import Nodes, live_sync
from test_fog import beer, color_at, from_above, ink_from, medium  # noqa: F401

import meshlet_renderer

bpy.utils.expose_bundled_modules()
openvdb = pytest.importorskip("openvdb")

VOXEL = 0.05


def write(path, *blocks, name="density", voxel=VOXEL):
    """Each block is its first voxel and its values."""
    grid = openvdb.FloatGrid()
    grid.name, grid.transform = name, openvdb.createLinearTransform(voxel)
    for first, values in blocks:
        grid.copyFromArray(values.astype("f4"), first)
    openvdb.write(str(path), [grid])
    return path


def cube(density, side=20):
    return (-side // 2,) * 3, np.full((side,) * 3, density)


def reading(grid):
    material = ink_from("Attribute", "Factor")
    material.node_tree.nodes["Attribute"].attribute_name = grid
    return material


def add_volume(path, material):
    volume = bpy.data.volumes.new("Smoke")
    volume.filepath = str(path)
    volume.materials.append(material)
    return support.add_object("Smoke", volume)


def problems():
    with live_sync() as (sync, current):
        current()
        return " ".join(sync.problems)


pytestmark = pytest.mark.usefixtures("from_above")


def test_a_sequence_absorbs_by_each_frames_grid(scene, tmp_path):
    scene.render.use_persistent_data = True
    for frame in 1, 2:
        write(tmp_path / f"smoke{frame:04}.vdb", cube(0.5 * frame), name="soot")
    volume = add_volume(tmp_path / "smoke0001.vdb", reading("soot")).data
    volume.is_sequence, volume.frame_duration = True, 2
    for frame in 1, 2:
        scene.frame_set(frame)
        assert color_at() == beer(0.5 * frame)
    assert color_at(1.0) == beer(0.0)


def test_a_volume_cube_from_geometry_nodes_is_drawn():
    nodes = Nodes(support.add_plane())
    filled = nodes.VolumeCube(Density=0.5, Resolution_X=41, Resolution_Y=41, Resolution_Z=41)
    nodes.output(nodes.SetMaterial(Geometry=filled, Material=reading("density")))
    assert color_at() == beer(0.5 * 41 * VOXEL)


def test_empty_space_between_voxels_takes_no_memory(tmp_path):
    volume = add_volume(write(tmp_path / "near.vdb", cube(1.0)), reading("density")).data
    color_at()
    near = meshlet_renderer.last_stats()["memory_bytes"]
    volume.filepath = str(write(tmp_path / "far.vdb", cube(1.0), ((2000,) * 3, np.ones((8,) * 3))))
    assert color_at() == beer(1.0)
    assert meshlet_renderer.last_stats()["memory_bytes"] < near + (16 << 20)


def test_a_grid_past_its_share_of_the_budget_gets_larger_voxels(
    tmp_path, device, monkeypatch, emulate
):
    emulate(most_paths=1 << 24)  # as a large GPU, whose drafts get more voxels than fit here
    add_volume(write(tmp_path / "big.vdb", cube(1.0, 160), voxel=1 / 160), reading("density"))
    monkeypatch.setattr(device.memory, "budget", (32 << 20) + device.memory.held)
    assert color_at() == beer(1.0)
    assert meshlet_renderer.last_stats()["coarsened_grids"] == 1


def test_a_volume_reads_its_objects_attributes():
    material = reading("thickness")
    material.node_tree.nodes["Attribute"].attribute_type = "OBJECT"
    for x, thickness in (-1, 0.5), (1, 1.5):
        support.add_primitive("cube", material, size=1, location=(x, 0, 0))["thickness"] = thickness
    assert (color_at(-1), color_at(1)) == (beer(0.5), beer(1.5))


def test_what_cannot_be_drawn_is_named(tmp_path, monkeypatch):
    volume = add_volume(tmp_path / "gone.vdb", reading("density")).data
    assert "cannot be read" in problems()
    volume.filepath = str(write(tmp_path / "heat.vdb", cube(1.0), name="heat"))
    assert "It has heat" in problems()
    volume.filepath = str(write(tmp_path / "smoke.vdb", cube(1.0)))
    monkeypatch.setitem(sys.modules, "openvdb", None)
    assert "lacks the openvdb module" in problems()


def test_a_sunlit_cloud_that_scatters_again_matches_cycles(scene, tmp_path):
    scene.render.resolution_x, scene.render.resolution_y = 48, 32
    scene.cycles.filter_width, scene.cycles.max_bounces, scene.meshlet.bounces = 1.5, 12, 4
    scene.cycles.volume_bounces = scene.meshlet.volume_bounces = 3
    radii = np.linalg.norm(np.indices((32,) * 3) - 15.5, axis=0)
    puff = write(tmp_path / "puff.vdb", ((-16,) * 3, (4 - radii / 4).clip(0)), voxel=0.1)
    add_volume(puff, medium("VolumePrincipled", color=(1, 0.9, 0.8, 1)))
    support.add_plane(size=20, location=(0, 0, -2))
    support.add_light("SUN", (3, 1, 2), energy=4)
    support.set_world((0.1, 0.15, 0.3))
    ours, theirs = (
        support.render(engine, samples)[..., :3].clip(0, 1) ** (1 / 2.2)
        for engine, samples in (("MESHLET", 8), ("CYCLES", 256))
    )
    assert np.abs(ours - theirs).mean() < 0.01
