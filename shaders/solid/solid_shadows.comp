#version 460
// variant: GATHER
// Sends a ray toward the Solid view's light from each opaque pixel that faces it. GATHER then darkens
// the pixels by what arrived.
#include "attributes.glsl"
#include "solid/shadows.glsl"

layout(local_size_x = RAY_GROUP) in;

void main() {
    uint number = THREAD_INDEX, index = firstPixel + number, width = view.size.x;
    if (index >= endPixel) return;
#ifdef GATHER
    shades.at[index] *= 1.0 - intensity * (1.0 - loadVector(arrived, number).x);
#else
    storeVector(arrived, number, vec4(0.0));
    uint64_t key = view.keys.at[index];
    if (key == EMPTY_KEY) return;
    Hit hit = loadHit(key, ivec2(index % width, index / width));
    float side = hit.backfacing ? -1.0 : 1.0;
    float lit = smoothstep(ramp.x, ramp.y, side * dot(shadingNormal(hit), toLight));
    vec3 origin = clearOfEdges(hit) + side * hit.faceNormal * clearance(hit);
    if (lit > 0.0) pushRay(queue, Ray(origin, FAR_AWAY, toLight, CASTS_SHADOW, vec3(lit), number));
#endif
}
