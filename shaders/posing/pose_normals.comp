#version 460
// Replaces the fan's number in each row of the shading stream with that fan's normal.
#include "posing.glsl"
#include "packing.glsl"

void main() {
    uint row = THREAD_INDEX;
    if (row >= rowCount) return;
    uint fan = shading.at[normals + row], at = fanStarts.at[fan], end = fanStarts.at[fan + 1u];
    vec3 sum = vec3(0.0);
    if (at < end) do {
        uvec2 weight = weights.at[fanCorners.at[at]];
        sum += vec3(unpackSnorm2x16(weight.x), unpackSnorm2x16(weight.y).x);
    } while (++at < end);
    shading.at[normals + row] = packNormal(sum);
}
