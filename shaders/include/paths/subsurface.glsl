// Where a path goes in under a surface, and where it comes out. Between the two it is a Walk.
#ifndef PATHS_SUBSURFACE_GLSL
#define PATHS_SUBSURFACE_GLSL
#include "../lighting/surface.glsl"
#include "../tracing/walks.glsl"
#include "path.glsl"

// A walk starts a rounding error deep, so its legs are made this much longer than one. That is far under a pixel.
const float LEAST_LEG = 32.0;

// A walk needs a step to end in, and triangles around it. A section's cap has one vertex, and is no part of the mesh.
bool mayWalk() { return batch.step < max(batch.lastStep, 1u) && !isAnalytic(hit.kind) && hit.vertices.x != hit.vertices.y; }

// From van de Hulst's similarity parameter
vec3 singleScatteringAlbedo(vec3 loss, float anisotropy) { return clamp((1.0 - loss * loss) / (1.0 - anisotropy * loss * loss), 0.0, 1.0); }

// By roots, as the lobes are taken
float chanceOfWalk(Surface surface) {
    float under = sqrt(meanOf(surface.subsurface));
    surface.subsurface = vec3(0.0);
    return under > 0.0 ? under / (under + sqrt(meanOf(abs(albedoOf(surface))))) : 0.0;
}

vec3 entryDirection(Closure closure) {
    vec2 random = draw(FOR_DIRECTION);
    Lobe lobe = emptyLobe(mirrorNormal(closure.normal, hit.incoming, outward), sqrt(closure.subsurfaceAlpha), closure.subsurfaceIor);
    if (takes(random.x, closure.subsurfaceDiffusion)) return cosineDirection(-lobe.normal, random);
    return normalize(refract(-hit.incoming, visibleFacet(lobe, hit.incoming, random), 1.0 / lobe.ior));
}

// `light` is the throughput times what the surface would return of it.
void startWalk(Closure closure, vec3 light) {
    vec3 direction = entryDirection(closure), color = max(closure.subsurfaceColor, 1e-4);
    float steepness = -dot(direction, outward), rounding = roundingAt(hit);
    if (!(steepness > 0.0)) return;
    light /= color; // which the walk gives back
    float total = light.r + light.g + light.b;
    vec2 random = draw(FOR_INSIDE);
    vec3 shares = light / total, albedo = singleScatteringAlbedo(closure.subsurfaceLoss, closure.subsurfaceAnisotropy);
    uint hero = uint(random.x >= shares.r) + uint(random.x >= 1.0 - shares.b);
    vec3 extinction = 1.0 / max(closure.subsurfaceRadius, LEAST_LEG * rounding);
    Walk walk = Walk(extinction, closure.subsurfaceAnisotropy, albedo, hit.instance, shares, 1u, hero, mixBits(sequence.seed + mixBits(sequence.index + batch.step)) >> 11);
    Ray ray = Ray(hit.position - outward * rounding, legLength(walk, random.y), direction, WALK_FLAGS, vec3(total), number);
    if (margin > 2.0 * rounding) { // the rasterizer drew a coarse level, and the true surface may be many legs away
        walk.leg = 0u;
        ray.origin = hit.position - direction * (margin / steepness);
        ray.reach = 2.0 * margin / steepness;
    }
    storeWalk(batch.walks, number, walk);
    path.seeksGuide = false;
    storePath();
    pushRay(batch.leaving, ray);
}

// Puts the path where its walk met the mesh, as if it had come from outside.
void endWalk(Ray ray, Found found) {
    hit = hitOf(found, ray);
    hit.incoming = -hit.incoming;
    hit.backfacing = !hit.backfacing;
    throughput *= sharesAfter(similar(loadWalk(batch.walks, number)), distance(hit.position, ray.origin), false);
    if (SURFACE_FEATURES != 0u) spreadWeights(hit, path.width);
}

// Light comes out diffusely. Of the material there, only the normal counts.
Closure exitClosure(vec3 normal) {
    Closure closure = emptyClosure();
    closure.diffuse = vec3(1.0);
    closure.normal = closure.coatNormal = closure.translucentNormal = normal;
    return closure;
}

#endif
