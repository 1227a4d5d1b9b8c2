// The view's clip planes, and the keys of the caps that lie on them.
//
// With clip planes, the lowest bit of a key's depth marks a cap. Its ID lies in its instance's first
// bundle, and counts the plane down from that bundle's end.
#ifndef CLIPPING_GLSL
#define CLIPPING_GLSL
#include "view.glsl"

const uint LAST_IN_BUNDLE = BUNDLE_MESHLETS * MAX_TRIANGLES - 1u;

uint64_t capBit() { return view.scene.idMask + 1ul; }
bool isCap(uint64_t key) { return view.clipCount > 0u && (key & capBit()) != 0ul; }
uint capPlane(uint64_t key) { return ~uint(key) & LAST_IN_BUNDLE; }

uint64_t capId(uint instance, uint plane) {
    return uint64_t(view.scene.firstBundles.at[instance]) << BUNDLE_SHIFT | LAST_IN_BUNDLE - plane;
}

// Whether one plane removes all of a view-space sphere.
bool isCutAway(vec4 sphere) {
    bool isAway = false;
    uint i = 0u;
    if (view.clipCount > 0u) do isAway = isAway || dot(view.clipPlanes[i], vec4(sphere.xyz, 1.0)) < -sphere.w;
    while (++i < view.clipCount);
    return isAway;
}

// The part of a range along a ray that sections leave. Rays start about the camera.
vec2 withinSections(vec3 origin, vec3 direction, vec2 range) {
    for (uint i = 0u; i < view.clipCount; i++) {
        vec3 normal = view.toWorld * view.clipPlanes[i].xyz;
        float height = dot(normal, origin) + view.clipPlanes[i].w, slope = dot(normal, direction);
        if (slope > 0.0) range.x = max(range.x, -height / slope);
        else range.y = min(range.y, height / max(-slope, 1e-30));
    }
    return range;
}

#endif
