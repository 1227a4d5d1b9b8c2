#version 460
// Runs the table's first program on rows of given inputs, for work that has no picture.
#include "material.glsl"

layout(local_size_x = 64) in;
layout(push_constant, scalar) uniform Push {
    WordPtr rows;
    Vec3Ptr results;
    uint count;
    uint width; // floats in a row, from 1 to 24
};

void main() {
    uint row = THREAD_INDEX;
    if (row >= count) return;
    [[unroll]] for (uint i = 0u; i < 24u; i++) {
        givenInputs[i / 12u][i / 3u % 4u][i % 3u] = uintBitsToFloat(rows.at[row * width + min(i, width - 1u)]);
    }
    results.at[row] = emissionOf(LAMP_FEATURES, worldRecord(), vec3(0.0, 0.0, 1.0), vec3(0.0), false);
}
