import numpy as np

PROBE = """#version 460
#extension GL_GOOGLE_include_directive : require
#include "film.glsl"
void main() {
    Vec4Ptr data = Vec4Ptr(film.mean); // the first push constant
    data.at[gl_WorkGroupID.x] = uintBitsToFloat(halfBits(data.at[gl_WorkGroupID.x]));
}
"""


def test_colours_round_to_the_nearest_half_float(device, probe):
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = np.append((halves[1:] + halves[:-1]) / 2, np.float32(1e30))
    values = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    values = np.concatenate([values, -values])
    with device.upload(values) as data:
        probe(PROBE, len(values) // 4, data)
        bits = device.read(data, np.uint32)
    assert np.array_equal(bits, values.clip(-65504, 65504).astype(np.float16).view(np.uint16))
