#version 460
// Finds which geometries are closed. Edges go by their ends' positions, so unwelded faces count.
#include "caps.glsl"

layout(local_size_x_id = 0) in; // a subgroup, which takes every gl_NumWorkGroups.z-th meshlet of one geometry

void main() {
    uint geometry = GROUP_INDEX, meshlet = gl_WorkGroupID.z;
    if (geometry >= geometryCount || view.scene.geometries.at[geometry].kind != TRIANGLES) return;
    uint end = view.scene.geometries.at[geometry].detailCount, opposed = 0u, paired = 0u;
    if (meshlet >= end) return;
    vec4 sphere = view.scene.geometries.at[geometry].sphere;
    mat4x3 moments = mat4x3(0.0);
    do {
        uint count = trianglesIn(geometry, meshlet), triangle = gl_SubgroupInvocationID;
        if (triangle < count) do {
            mat3 corners = cornersOf(geometry, meshlet, triangle);
            mat3 scaled = (corners - mat3(sphere.xyz, sphere.xyz, sphere.xyz)) / max(sphere.w, 1e-30);
            moments += outerProduct(0.5 * cross(scaled[1] - scaled[0], scaled[2] - scaled[0]), vec4(scaled * vec3(1.0 / 3.0), 1.0));
            uvec3 ends = uvec3(hashPoint(corners[0]), hashPoint(corners[1]), hashPoint(corners[2]));
            [[unroll]] for (uint i = 0u; i < 3u; i++) {
                uint from = ends[i], to = ends[(i + 1u) % 3u];
                uint edge = hashEdge(from, to);
                opposed += from < to ? edge : -edge;
                paired ^= edge;
            }
        } while ((triangle += SUBGROUP_SIZE) < count);
    } while ((meshlet += gl_NumWorkGroups.z) < end);
    opposed = subgroupAdd(opposed);
    paired = subgroupXor(paired);
    [[unroll]] for (uint i = 0u; i < 4u; i++) moments[i] = subgroupAdd(moments[i]);
    if (!subgroupElect()) return;
    [[unroll]] for (uint i = 0u; i < 12u; i++) atomicAdd(closedness.at[geometry].moments[i], uint64_t(int64_t(moments[i / 3u][i % 3u] * MOMENT_UNIT)));
    atomicAdd(closedness.at[geometry].opposed, opposed);
    atomicXor(closedness.at[geometry].paired, paired);
}
