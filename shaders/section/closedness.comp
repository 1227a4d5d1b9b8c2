#version 460
// Finds which geometries are closed. Edges go by their ends' positions, so unwelded faces count.
#include "caps.glsl"

layout(local_size_x_id = 0) in; // a subgroup, which takes every gl_NumWorkGroups.z-th meshlet of one geometry

uint scramble(uint word) {
    word = (word ^ word >> 16) * 0x7FEB352Du;
    word = (word ^ word >> 15) * 0x846CA68Bu;
    return word ^ word >> 16;
}

uint hashPoint(vec3 point) {
    uvec3 bits = mix(floatBitsToUint(point), uvec3(0u), equal(point, vec3(0.0))); // -0 is 0
    return scramble(scramble(scramble(bits.x + 1u) + bits.y) + bits.z);
}

void main() {
    uint geometry = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x, meshlet = gl_WorkGroupID.z;
    if (geometry >= geometryCount || view.scene.geometries.at[geometry].kind != TRIANGLES) return;
    uint end = view.scene.geometries.at[geometry].detailCount, opposed = 0u, paired = 0u;
    if (meshlet >= end) return;
    do {
        uint count = trianglesIn(geometry, meshlet), triangle = gl_SubgroupInvocationID;
        if (triangle < count) do {
            mat3 corners = cornersOf(geometry, meshlet, triangle);
            uvec3 ends = uvec3(hashPoint(corners[0]), hashPoint(corners[1]), hashPoint(corners[2]));
            [[unroll]] for (uint i = 0u; i < 3u; i++) {
                uint from = ends[i], to = ends[(i + 1u) % 3u];
                uint edge = from == to ? 0u : scramble(min(from, to) * 0x9E3779B1u + max(from, to));
                opposed += from < to ? edge : -edge;
                paired ^= edge;
            }
        } while ((triangle += SUBGROUP_SIZE) < count);
    } while ((meshlet += gl_NumWorkGroups.z) < end);
    opposed = subgroupAdd(opposed);
    paired = subgroupXor(paired);
    if (!subgroupElect()) return;
    atomicAdd(closedness.at[geometry].opposed, opposed);
    atomicXor(closedness.at[geometry].paired, paired);
}
