#version 460
// Replaces the fan's number in each row of the shading stream with that fan's normal.
#include "posing.glsl"
#include "packing.glsl"

// As pack_normals in native_bridge/geometry/meshlets/packing.py
uint packNormal(vec3 normal) {
    vec2 uv = vec2(normal.x + normal.y, normal.y - normal.x) / (dot(abs(normal), vec3(1.0)) + 1e-30);
    vec2 steps = vec2(NORMAL_U_STEPS, NORMAL_V_STEPS);
    ivec2 rounded = ivec2(uv * steps + (steps + 0.5));
    return uint(rounded.x | rounded.y << 10 | int(normal.z < 0.0) << 19);
}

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
