import numpy as np

NEAR = 0.3
PROBE = f"""#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "raster/sphere.glsl"
layout(push_constant) uniform Spheres {{ Vec4Ptr data; }};
void main() {{ data.at[gl_WorkGroupID.x] = projectedBox(data.at[gl_WorkGroupID.x], {NEAR}); }}
"""


def sampled_box(center, radius):
    """Points all over the sphere, with those before the near plane moved onto its cut."""
    polar, turn = np.meshgrid(np.linspace(0, np.pi, 400), np.linspace(0, 2 * np.pi, 401))
    z = np.maximum(center[2] + radius * np.cos(polar), NEAR)
    ring = np.sqrt(np.maximum(radius**2 - (z - center[2]) ** 2, 0))
    x, y = (center[0] + ring * np.cos(turn)) / z, (center[1] + ring * np.sin(turn)) / z
    return np.array([x.min(), y.min(), x.max(), y.max()])


def test_the_box_holds_the_sphere_and_is_tight(device, probe):
    random = np.random.default_rng(0)
    spheres = np.c_[random.normal(size=(300, 3)) * 2, np.exp(random.uniform(-3, 1.5, 300))]
    spheres = spheres[spheres[:, 2] + spheres[:, 3] > NEAR + 0.01].astype(np.float32)
    assert (np.linalg.norm(spheres[:, :3], axis=1) < spheres[:, 3]).sum() > 10  # camera inside
    with device.upload(spheres) as data:
        probe(PROBE, len(spheres), data)
        boxes = device.read(data, np.float32).reshape(-1, 4)

    for box, sphere in zip(boxes, spheres.astype(float), strict=True):
        sampled = sampled_box(sphere[:3], sphere[3])
        excess = (box - sampled) * (-1, -1, 1, 1)
        assert (excess > -1e-5 * (1 + abs(sampled))).all()
        assert (excess < 2e-3 * (sampled[2:] - sampled[:2]).max()).all()
