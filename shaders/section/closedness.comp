#version 460
// Finds which meshes are closed as a whole, or nearly.
#include "closedness.glsl"
#extension GL_KHR_shader_subgroup_arithmetic : require

layout(constant_id = 0) const uint SUBGROUP_SIZE = 32;
layout(local_size_x_id = 0) in; // a subgroup, which takes every gl_NumWorkGroups.z-th meshlet of one mesh

layout(push_constant, scalar) uniform ClosednessBlock { ClosednessJob job; };

void main() {
    uint mesh = GROUP_INDEX, meshlet = gl_WorkGroupID.z;
    if (mesh >= job.meshCount) return;
    uint geometry = job.geometries.at[mesh], end = view.scene.geometries.at[geometry].detailCount, opposed = 0u, paired = 0u;
    if (meshlet >= end) return;
    mat4x3 moments = mat4x3(0.0);
    float area = 0.0;
    do {
        uint count = trianglesIn(geometry, meshlet), triangle = gl_SubgroupInvocationID;
        if (triangle < count) do {
            mat3 corners = cornersOf(geometry, meshlet, triangle), scaled = inUnitSphere(geometry, corners);
            moments += outerProduct(areaVector(scaled), vec4(scaled * vec3(1.0 / 3.0), 1.0));
            area += length(areaVector(scaled));
            uvec3 ends = hashCorners(corners);
            [[unroll]] for (uint i = 0u; i < 3u; i++) {
                uint from = ends[i], to = ends[(i + 1u) % 3u];
                uint edge = hashEdge(from, to);
                opposed += from < to ? edge : -edge;
                paired ^= edge;
            }
        } while ((triangle += gl_WorkGroupSize.x) < count);
    } while ((meshlet += gl_NumWorkGroups.z) < end);
    opposed = subgroupAdd(opposed);
    paired = subgroupXor(paired);
    area = subgroupAdd(area);
    [[unroll]] for (uint i = 0u; i < 4u; i++) moments[i] = subgroupAdd(moments[i]);
    if (!subgroupElect()) return;
    [[unroll]] for (uint i = 0u; i < 12u; i++) atomicAdd(job.closedness.at[mesh].moments[i], toSum(moments[i / 3u][i % 3u]));
    atomicAdd(job.closedness.at[mesh].area, toSum(area));
    atomicAdd(job.closedness.at[mesh].opposed, opposed);
    atomicXor(job.closedness.at[mesh].paired, paired);
}
