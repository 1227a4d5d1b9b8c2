#version 460
// Writes each instance as the driver takes it.
#include "tracing/driver_inputs.glsl"
#include "tracing/placement.glsl"

layout(local_size_x = 64) in;
layout(push_constant, scalar) uniform Push { InstanceInputs inputs; };

const uint FORCE_NO_OPAQUE = 8; // of VkGeometryInstanceFlagBitsKHR
// An instance with no mask, or with no structure, is valid, but crashes lavapipe.
const uint SEEN_BY_NO_RAY = 0x80;

void main() {
    uint index = THREAD_INDEX;
    if (index >= view.scene.instanceCount) return;
    Instance instance = view.scene.instances.at[index];
    GeometryTree structure = inputs.structures.at[instance.geometry];
    mat3x4 transform = view.scene.transforms.at[index];
    vec4 sphere = view.scene.geometries.at[instance.geometry].sphere;
    mat3 linear = mat3(transform), inverted;
    bool isUsable = invert(linear, inverted) && isSound(transformed(Box(sphere.xyz - sphere.w, sphere.xyz + sphere.w), transform));
    isUsable = isUsable && structure.nodes != 0ul;
    uint64_t target = inputs.target + uint64_t(index) * DRIVER_INSTANCE_BYTES;
    [[unroll]] for (uint row = 0u; row < 3u; row++) {
        precise float place = (transform[row].w - inputs.anchor[row]) + dot(transform[row].xyz, pivotOf(instance.geometry));
        storeVector(target, row, isUsable ? vec4(linear[row], place) : mat3x4(1.0)[row]);
    }
    uint mask = isUsable ? view.scene.objects.at[instance.owner].flags & 0xFFu : 0u;
    uint hitGroup = uint(isAnalytic(view.scene.geometries.at[instance.geometry].kind));
    uint flags = FORCE_NO_OPAQUE * uint(mayBeSeeThrough(instance, structure));
    storeWords(target + 48u, uvec4((mask | SEEN_BY_NO_RAY) << 24, hitGroup | flags << 24, unpackUint2x32(isUsable ? structure.nodes : inputs.anyStructure)));
}
