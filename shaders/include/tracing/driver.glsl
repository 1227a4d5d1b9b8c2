// What the stages of the driver's ray tracing share.
//
// The driver's world has its origin at tracing.anchor, near the camera, and each geometry lies about its
// pivot. That keeps map coordinates small, but its arithmetic is still coarser than ours on a large mesh.
#ifndef TRACING_DRIVER_GLSL
#define TRACING_DRIVER_GLSL
#extension GL_EXT_ray_tracing : require
#include "queries.glsl"

struct Payload {
    Found found;
    ivec3 dimming;
    bool isFalse; // the surface that it stopped at is not on the ray, by our own arithmetic
};

uint placeInQueue() { return gl_LaunchIDEXT.x; }

#ifdef AT_A_HIT
hitAttributeEXT vec2 hitWeights;

Found foundHere() { return Found(gl_InstanceID, gl_PrimitiveID, hitWeights); }

// The driver may meet the surface that a ray leaves, or the lamp that it stops short of. Hits near either end are
// therefore tested again. The margin is a thousand times its rounding, for rays that graze.
bool isFalseHit() {
    float margin = 2e-4 * (length(gl_WorldRayOriginEXT) + length(gl_ObjectRayOriginEXT) / length(gl_ObjectRayDirectionEXT));
    float reach = loadVector(tracing.queue.rays, placeInQueue() * (RAY_BYTES / 16u)).w;
    if (gl_HitKindEXT < gl_HitKindFrontFacingTriangleEXT || min(gl_HitTEXT, reach - gl_HitTEXT) > margin) return false;
    Ray ray = loadRay(tracing.queue, placeInQueue());
    Hit hit = loadTriangle(gl_InstanceID, gl_PrimitiveID / MAX_TRIANGLES, gl_PrimitiveID % MAX_TRIANGLES);
    float range = dot(hit.span[0] - ray.origin, hit.plane) / dot(ray.direction, hit.plane);
    return !(range > 0.0 && range < reach);
}
#endif

#endif
