"""What the device makes of a deforming mesh's positions, read back and held against NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from meshes import assert_identical, assert_shows, foliage, read, torus

from meshlet_renderer.native_bridge.geometry.model import Geometry
from meshlet_renderer.native_bridge.geometry.poses.frozen import frozen
from meshlet_renderer.native_bridge.geometry.poses.model import (
    DeformingMesh,
    Faces,
    bounding_sphere,
)
from meshlet_renderer.native_bridge.geometry.poses.rig import build_pose
from meshlet_renderer.native_bridge.resident.device_scene import DeviceScene
from meshlet_renderer.native_bridge.scene.procedural import make_scene


def posed(quads, positions):
    """`quads` is a mesh in which each two triangles are one."""
    count, vertices = len(quads.triangles) // 2, quads.triangles.reshape(-1, 6)[:, [0, 1, 2, 5]]
    corners = np.add.outer(4 * np.arange(count), [0, 1, 2, 0, 2, 3]).reshape(-1, 3).astype("u4")
    starts, owners = 4 * np.arange(count + 1, dtype="u4"), np.arange(count, dtype="u4").repeat(2)
    positions = positions.astype(np.float32)
    return DeformingMesh(
        **vars(quads) | {"positions": positions, "normals": None, "derives_normals": True},
        faces=Faces(vertices.ravel(), starts, corners, quads.triangles, owners, count),
        rest_positions=quads.positions,
        sphere=bounding_sphere(positions),
    )


def completed(scene, pose):
    """The pose with the arrays that the device has made."""
    device = scene.device
    scene.update(make_scene([pose]))
    with device.stream() as commands:
        scene.record(commands)
    own, names = scene.residents[0].work.own, ("topology", "meshlets", "bundles", "shading")
    arrays = {name: device.read(own[name], pose.arrays[name].dtype) for name in names}
    return Geometry(pose.header, pose.arrays | arrays, pose.slot_count)


@pytest.fixture
def scene(device):
    with DeviceScene(device) as made:
        yield made


@pytest.mark.parametrize("kind", ["torus", "leaves"])
def test_each_pose_has_its_own_splits_normals_and_bounds(kind, scene):
    rng = np.random.default_rng(0)
    quads = torus(rng, 70, 50) if kind == "torus" else foliage(rng, 1500, 0.05, 0.1)
    quads = replace(
        quads, slots=rng.integers(2, size=len(quads.triangles) // 2, dtype="u4").repeat(2)
    )
    pose, rests, turned = None, [], 0
    for noise in (0.02, 0.0, 0.015, 0.01):
        mesh = posed(
            quads, quads.positions * (1, 2, 3) + rng.normal(0, noise, quads.positions.shape)
        )
        pose = build_pose(mesh, pose)
        assert_identical(pose, build_pose(mesh))
        assert_shows(completed(scene, pose), frozen(mesh))
        turned += np.count_nonzero(frozen(mesh).triangles != quads.triangles)
        rests.append(scene.residents[0].rest)
    assert turned > 20
    assert len(set(rests)) == 1


def test_a_pose_that_does_not_fit_the_budget_is_made_in_system_memory(device):
    quads = torus(np.random.default_rng(2))
    mesh = posed(quads, quads.positions * (1, 2, 3))
    with DeviceScene(device, geometry_share=0.0) as scene:
        assert_shows(completed(scene, build_pose(mesh)), frozen(mesh))
        assert scene.streamed_bytes > mesh.positions.nbytes


@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e15])
def test_cones_and_slabs_hold_their_triangles_and_are_tight(scale, scene):
    quads = torus(np.random.default_rng(1), 150, 100, noise=0.001)
    geometry = completed(scene, build_pose(posed(quads, quads.positions[:, ::-1] * scale)))
    drawn = read(geometry)
    meshlets = geometry.arrays["meshlets"][drawn.meshlets]
    cones = meshlets["cone"].copy().view(np.int8).reshape(-1, 4) / 127
    axes, normals = cones[:, :3], drawn.face_normals()
    sines = np.linalg.norm(np.cross(normals, axes), axis=1)
    sines /= np.linalg.norm(normals, axis=1) * np.linalg.norm(axes, axis=1)
    assert ((sines <= cones[:, 3]) & ((normals * axes).sum(axis=1) > 0) | (cones[:, 3] == 1)).all()
    assert np.median(cones[:, 3]) < 0.7
    low, high = meshlets["slab"].copy().view(np.int16).reshape(-1, 2).T / 32767
    spheres = meshlets["sphere"].astype(float)
    heights = np.einsum("tcx,tx->ct", drawn.corners - spheres[:, None, :3], axes) / spheres[:, 3]
    assert ((low <= heights) & (heights <= high)).all()
    assert np.median(high - low) < 0.3
