#version 460
// Takes what the media stop from those rays of a queue that only ask how much gets through. The tracer comes next.
#include "fog/batches.glsl"
#include "fog/tracking.glsl"
#include "paths/clamp.glsl"

layout(local_size_x = RAY_GROUP) in;

const float STEPS = 8.0;

void main() {
    uint place = THREAD_INDEX;
    if (place >= queue.header.at[0].count) return;
    Ray ray = loadRay(queue, place);
    if (has(ray.flags, RAY_FINDS_NEAREST)) return;
    uvec3 bits = floatBitsToUint(ray.origin + ray.direction);
    float offset = unitFloat(mixBits(bits.x + mixBits(bits.y + mixBits(bits.z + view.sampleIndex))));
    if (has(ray.flags, 0xFFu))
        ray.color *= track(fogRay(ray.origin, ray.direction, vec2(0.0, ray.reach), ray.flags, ray.reach > MEDIA_REACH), sumsOnly(STEPS, offset)).through;
    if (isIndirect != 0u) ray.color = clampedIndirect(ray.color);
    // With nothing but the world, no tracer follows.
    if (view.scene.instanceCount == 0u) addToSum(target, ray.target, ray.color);
    else storeRay(queue, place, ray);
}
