// What both tracers do with a ray of the queue before they follow it, and after.
#ifndef TRACING_QUERIES_GLSL
#define TRACING_QUERIES_GLSL
#include "../clipping.glsl"
#include "see_through.glsl"
#include "walks.glsl"

layout(push_constant, scalar) uniform Push { Tracing tracing; };

const Found NOTHING_FOUND = Found(NONE, 0u, vec2(0.0));

// From where to where the ray counts. False if it can meet nothing.
bool spanOf(Ray ray, out vec2 span) {
    span = vec2(0.0, ray.reach);
    if (!isWalk(ray)) span = withinSections(ray.origin, ray.direction, span);
    // A ray with a NaN in it would meet every box.
    bool isSound = abs(dot(ray.direction, ray.direction) - 1.0) < 0.5 && dot(ray.origin, ray.origin) < 3e38;
    return isSound && has(ray.flags, 0xFFu) && span.x < span.y;
}

uint linkSetOf(Ray ray) { return ray.flags >> 8 & 0xFFu; }

bool isLinked(Ray ray, uint instance) {
    if (isWalk(ray)) return instance == walkInstance(tracing.walks, ray);
    return linkSetOf(ray) == 0u || inLinkSet(view.scene.instances.at[instance].owner, linkSetOf(ray));
}

void report(uint place, uint flags, Found found, ivec3 dimming) {
    if (has(flags, RAY_FINDS_NEAREST)) {
        storeWords(tracing.found + place * 16u, uvec4(found.instance, found.primitive, floatBitsToUint(found.weights)));
    } else if (found.instance == NONE) {
        Ray ray = loadRay(tracing.queue, place);
        addToSum(tracing.sums, ray.target, ray.color * transmitted(dimming));
    }
}

#endif
