#version 460
// Each meshlet's sphere, cone and slab, and its mesh's box.
#include "building/meshes.glsl"

const uint AXIS_SAMPLES = 16;

void growExtent(uint mesh, vec3 low, vec3 high) {
    ivec3 least = sortable(floatBitsToInt(low)), most = sortable(floatBitsToInt(high));
    [[unroll]] for (uint axis = 0u; axis < 3u; axis++) {
        if (least[axis] < build.extents.at[mesh].low[axis]) atomicMin(build.extents.at[mesh].low[axis], least[axis]);
        if (most[axis] > build.extents.at[mesh].high[axis]) atomicMax(build.extents.at[mesh].high[axis], most[axis]);
    }
}

void main() {
    uint meshlet = THREAD_INDEX;
    if (meshlet >= threadCount) return;
    FIND_MESH(mesh, firstMeshlet, meshlet);
    Patch own = patchOf(build.meshes.at[mesh], build.unordered.at[meshlet]);
    PatchBounds bounds = boundPatch(own, AXIS_SAMPLES);
    vec3 axis = direction(bounds.axis);
    float cosine = 1.0;
    uint triangle = 0u;
    do cosine = min(cosine, cosineTo(axis, unitNormal(own, triangle, bounds.scale)));
    while (++triangle < triangleCount(own.counts));
    build.unordered.at[meshlet].sphere = bounds.sphere;
    build.unordered.at[meshlet].cone = packCone(bounds.axis, cosine);
    build.unordered.at[meshlet].slab = bounds.slab;
    build.centers.at[meshlet] = bounds.sphere.xyz;
    growExtent(mesh, bounds.low, bounds.high);
}
