from dataclasses import replace

import numpy as np
import pytest
from drawing import UNLIT, pixel_camera
from meshes import unit

from meshlet_renderer.native_bridge.geometry.meshlets.build import build_geometry
from meshlet_renderer.native_bridge.geometry.meshlets.packing import (
    pack_frames,
    pack_normals,
    unpack_normals,
)
from meshlet_renderer.native_bridge.geometry.model import Attribute, Mesh
from meshlet_renderer.native_bridge.materials import inputs, shaders
from meshlet_renderer.native_bridge.materials.build import build_material
from meshlet_renderer.native_bridge.materials.graph import value
from meshlet_renderer.native_bridge.scene.procedural import grid_triangles, make_scene, translations

AXES = np.concatenate([np.eye(3), -np.eye(3)]).astype(np.float32)
PROBE = """#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "packing.glsl"
layout(push_constant) uniform Frames { WordPtr words; Vec4Ptr frames; };
void main() {
    uint i = gl_WorkGroupID.x;
    frames.at[2u * i] = vec4(unpackNormal(words.at[i]), 0.0);
    frames.at[2u * i + 1u] = unpackTangent(words.at[i]);
}
"""


def degrees(a, b):
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=-1), (a * b).sum(axis=-1)))


def test_normals_along_the_axes_are_exact():
    np.testing.assert_array_equal(unpack_normals(pack_normals(AXES)), AXES)


def test_the_device_unpacks_frames_within_the_error_bound(device, probe):
    rng = np.random.default_rng(0)
    equator = rng.normal(size=(2000, 3)) * [1, 1, 1e-9]
    normals = unit(np.concatenate([rng.normal(size=(60_000, 3)), equator, AXES])).astype("f4")
    tangents = unit(np.cross(normals, rng.normal(size=normals.shape)))
    signs = rng.choice([-1, 1], len(normals))
    words = pack_frames(normals, np.column_stack([tangents, signs]).astype(np.float32))
    with device.upload(words) as packed, device.buffer(32 * len(words)) as unpacked:
        probe(PROBE, len(words), packed, unpacked)
        frames = device.read(unpacked, np.float32, 8 * len(words)).reshape(-1, 2, 4)

    errors = degrees(frames[:, 0, :3], normals)
    assert errors.mean() < 0.1
    assert errors.max() < 0.26
    assert degrees(frames[:, 1, :3], tangents).max() < 0.28
    np.testing.assert_array_equal(frames[:, 1, 3], signs)


def shown(renderer, mesh, color):
    """The 64 by 64 pixels of a mesh in pixel units."""
    material = build_material("Shown", shaders.emission(color))
    scene = make_scene([build_geometry(mesh)], translations([0, 0, -5]), materials=[material])
    return renderer.render(scene, pixel_camera(64, 64), UNLIT).color[..., :3]


@pytest.fixture
def sheet():
    """16 by 16 quads, each with corners of its own."""
    points = np.indices((17, 17, 1)).reshape(3, -1).T.astype(np.float32) * 4
    corners = 4 * np.arange(256, dtype=np.uint32)[:, None] + np.uint32([0, 1, 2, 0, 2, 3])
    return Mesh(points, grid_triangles(16, 16), corners.reshape(-1, 3))


def by_pixel(per_quad):
    return per_quad.reshape(16, 16, -1).swapaxes(0, 1).repeat(4, axis=0).repeat(4, axis=1)


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_attributes_interpolate_across_seams(renderer, sheet, width):
    rng = np.random.default_rng(width)
    slopes = rng.random((2, width)) / 64
    jumps = rng.random((256, width)) * (rng.random((256, 1)) < 0.2)
    values = np.zeros((1024, width), np.float32)
    values[sheet.corners] = (
        sheet.positions[sheet.triangles, :2] @ slopes + jumps.repeat(2, 0)[:, None]
    )
    attributes = {"other": Attribute("POINT", sheet.positions), "it": Attribute("CORNER", values)}
    picture = shown(renderer, replace(sheet, attributes=attributes), inputs.attribute("it")[0])
    wanted = (np.indices((64, 64)).T + 0.5) @ slopes + by_pixel(jumps)
    wanted = np.dstack([wanted, np.zeros((64, 64))])[..., :3] if width > 1 else wanted.repeat(3, 2)
    np.testing.assert_allclose(picture, wanted, atol=2e-3)


@pytest.mark.parametrize("with_tangents", [False, True])
def test_flat_faces_ignore_the_normals_of_smooth_ones(renderer, sheet, with_tangents):
    rng = np.random.default_rng(0)
    normals, flat = unit(rng.random((256, 3)) + 0.2).astype(np.float32), rng.random(256) < 0.5
    mesh = replace(sheet, normals=Attribute("CORNER", normals.repeat(4, 0)), flat=flat.repeat(2))
    normals[flat] = 0, 0, 1
    color, wanted = inputs.normal(), normals
    if with_tangents:
        wanted = unit(np.cross(normals, rng.normal(size=(256, 3))))
        tangents = np.column_stack([wanted, np.ones(256)]).astype(np.float32).repeat(4, axis=0)
        mesh = replace(mesh, tangents=Attribute("CORNER", tangents))
        color = inputs.tangent_space(value((1.0, 0.0, 0.0)), "")[0]
    picture = shown(renderer, mesh, color * 0.5 + 0.5)
    np.testing.assert_allclose(picture, by_pixel(wanted) * 0.5 + 0.5, atol=4e-3)
