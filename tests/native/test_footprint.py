import numpy as np
import pytest

from meshlet_renderer.native_bridge.geometry.meshlets.build import build_geometry
from meshlet_renderer.native_bridge.geometry.meshlets.topology import unpack
from meshlet_renderer.native_bridge.layout import struct
from meshlet_renderer.native_bridge.scene.procedural import bumpy_sphere

PROBE = """#version 460
#extension GL_GOOGLE_include_directive : require
#include "raster/footprint.glsl"
layout(push_constant) uniform In { PlacementPtr placements; MeshletPtr meshlets; Vec4Ptr strips; };
void main() {
    Placement placement = placements.at[gl_WorkGroupID.x];
    Meshlet meshlet = meshlets.at[gl_WorkGroupID.x];
    vec4 sphere = toViewSphere(placement, meshlet.sphere);
    Footprint it = meshletFootprint(placement, meshlet, sphere, ivec4(0));
    strips.at[gl_WorkGroupID.x] = vec4(it.across, it.slope, it.turned);
}
"""


@pytest.mark.parametrize("orthographic", [False, True])
@pytest.mark.parametrize("shear", [0.0, 0.5])
def test_the_strip_holds_every_vertex_and_is_thin(device, probe, orthographic, shear):
    random = np.random.default_rng(0)
    arrays = build_geometry(bumpy_sphere(400)).arrays
    meshlets, count = arrays["meshlets"], len(arrays["meshlets"])
    linear = np.linalg.qr(random.normal(size=(count, 3, 3)))[0]
    linear = linear @ (np.eye(3) + shear * random.normal(size=(count, 3, 3)))
    linear /= np.linalg.norm(linear, 2, axis=(1, 2))[:, None, None]
    placements = np.zeros(count, struct("Placement"))
    placements["toView"] = np.dstack([linear, random.uniform((-4, -4, 1.5), 6, (count, 3))])
    placements["scale"], placements["slack"] = 1, 1e-5
    view = np.zeros((), struct("View"))
    view["focal"], view["center"], view["near"] = (900, 500), (700.3, 211.9), 0.1
    view["orthographic"] = orthographic
    with (
        device.upload(placements) as placed,
        device.upload(meshlets) as bounds,
        device.buffer(16 * count) as strips,
    ):
        probe(PROBE, count, placed, bounds, strips, view=view)
        low, high, slope, turned = device.read(strips, np.float32).reshape(-1, 4).T[..., None]

    points = arrays["positions"][unpack(meshlets, arrays["topology"])[0]].astype(float)
    matrices = placements["toView"]
    points = points @ matrices[..., :3].transpose(0, 2, 1) + matrices[:, None, :, 3]
    pixels = points[..., :2] / (1 if orthographic else points[..., 2:])
    x, y = np.moveaxis(pixels * view["focal"] + view["center"] - 0.5, 2, 0)
    across = np.where(turned, y - slope * x, x - slope * y)
    assert ((low <= across) & (across <= high)).all()
    assert np.median((high - low)[:, 0] / np.ptp(across, axis=1)) < 1.7
