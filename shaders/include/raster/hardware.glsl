// What the vertex and mesh shaders hand to the fragment shader, the same at all three corners.
#ifndef HARDWARE_GLSL
#define HARDWARE_GLSL
#include "triangle.glsl"

struct Handover {
    uvec4 originAndId;
    vec4 planeAndFlags;
    vec2 range;
};

Handover handOver(Triangle t, Item item, uint source) {
    DepthPlane p = depthPlane(t.projected);
    uvec4 originAndId = uvec4(floatBitsToUint(p.origin), unpackUint2x32(triangleId(item, source)));
    return Handover(originAndId, vec4(p.plane, float(itemFlags(item))), p.range);
}

// Exact, since the viewport's size is a power of two.
vec4 clipPosition(ivec2 snapped) {
    return vec4(vec2(snapped + SUBPIXELS / 2 - GUARD_CENTER) / float(GUARD_SIZE / 2u * SUBPIXELS), 0.5, 1.0);
}

const uint MESH_TRIANGLES = 32; // for one mesh workgroup

// A run of the list that was deferred to mesh shaders.
struct TaskPayload {
    uint first;
    uint count;
};

#endif
