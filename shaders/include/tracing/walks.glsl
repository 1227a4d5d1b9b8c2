// Random walks inside a mesh (Chiang, Kutz and Burley, 2016). A walk is one ray of a queue, which the tracer turns
// and sends on in its place until it meets the mesh. So its many legs cost no dispatches.
//
// One colour draws the lengths of all legs, and the three are weighed by the balance heuristic over the whole walk.
#ifndef TRACING_WALKS_GLSL
#define TRACING_WALKS_GLSL
#include "../fog/even_medium.glsl"
#include "random.glsl"
#include "rays.glsl"

const uint WALK_BYTES = 48;
const uint WALK_FLAGS = 0xFFu | RAY_FINDS_NEAREST | RAY_WALKS; // whatever rays see its object
const uint MOST_LEGS = 256;     // as in Cycles
const uint ANISOTROPIC_LEGS = 10; // after these, an even medium that looks alike takes longer ones
const float FAINTEST_WALK = 1.0;  // Russian roulette starts here, in the sum of the colours

struct Walk {
    vec3 extinction;
    float anisotropy;
    vec3 albedo;   // of one scattering
    uint instance; // the only one that it meets
    vec3 shares;   // of each colour in the density of the walk so far. Its light is these times its ray's colour.
    uint leg;      // the 0th only finds the surface to start from, and the last only what it meets
    uint hero;     // the colour that draws
    uint seed;     // of 21 bits
};

// A walk of one leg: a ray that meets only this instance
Walk probeOf(uint instance) { return Walk(vec3(0.0), 0.0, vec3(0.0), instance, vec3(0.0), MOST_LEGS, 0u, 0u); }

uint walkInstance(uint64_t walks, Ray ray) { return loadWords(walks + uint64_t(ray.target) * WALK_BYTES + 16u).w; }

Walk loadWalk(uint64_t walks, uint number) {
    uint64_t address = walks + uint64_t(number) * WALK_BYTES;
    uvec4 a = loadWords(address), b = loadWords(address + 16u), c = loadWords(address + 32u);
    return Walk(uintBitsToFloat(a.xyz), uintBitsToFloat(a.w), uintBitsToFloat(b.xyz), b.w, uintBitsToFloat(c.xyz), c.w & 511u, c.w >> 9 & 3u, c.w >> 11);
}

void storeProgress(uint64_t walks, uint number, Walk walk) {
    storeWords(walks + uint64_t(number) * WALK_BYTES + 32u, uvec4(floatBitsToUint(walk.shares), walk.leg | walk.hero << 9 | walk.seed << 11));
}

void storeWalk(uint64_t walks, uint number, Walk walk) {
    uint64_t address = walks + uint64_t(number) * WALK_BYTES;
    storeWords(address, floatBitsToUint(vec4(walk.extinction, walk.anisotropy)));
    storeWords(address + 16u, uvec4(floatBitsToUint(walk.albedo), walk.instance));
    storeProgress(walks, number, walk);
}

// The medium as the present leg sees it
Walk similar(Walk walk) {
    if (walk.leg <= ANISOTROPIC_LEGS) return walk;
    vec3 kept = 1.0 - walk.albedo * walk.anisotropy;
    walk.extinction *= kept;
    walk.albedo *= (1.0 - walk.anisotropy) / kept;
    walk.anisotropy = 0.0;
    return walk;
}

float legLength(Walk walk, float random) {
    return sampleFreePath(walk.hero == 0u ? walk.extinction.r : walk.hero == 1u ? walk.extinction.g : walk.extinction.b, random);
}

// Weighs a leg that has ended, at the surface or by scattering.
vec3 sharesAfter(Walk walk, float range, bool scatters) {
    vec3 shares = walk.shares * transmittanceOf(walk.extinction * range) * (scatters ? walk.extinction : vec3(1.0));
    return shares / max(shares.r + shares.g + shares.b, 1e-36);
}

// Call it once the ray at a place in the queue is traced. Returns whether the next leg is now there.
bool walksOn(Tracing tracing, uint place, Found found) {
    Ray ray = loadRay(tracing.queue, place);
    Walk walk = loadWalk(tracing.walks, ray.target), medium = similar(walk);
    bool meets = found.instance != NONE;
    if (walk.leg == MOST_LEGS || (meets && walk.leg != 0u)) return false;
    uint bits = mixBits(walk.seed << 9 | walk.leg), more = mixBits(bits + 0x9E3779B9u);
    vec4 random = (vec4(ivec4(uvec4(bits, bits >> 16, more, more >> 16) & 0xFFFFu)) + 0.5) / 65536.0;
    ray.origin += ray.direction * ray.reach;
    if (meets) {
        Hit hit = hitOf(found, ray);
        ray.origin = hit.position + hit.faceNormal * roundingAt(hit) * (hit.backfacing ? 1.0 : -1.0);
    } else if (walk.leg != 0u) {
        walk.shares = sharesAfter(medium, ray.reach, true);
        ray.color *= medium.albedo;
        float survival = min(dot(walk.shares, ray.color) / FAINTEST_WALK, 1.0);
        if (!(random.w < survival)) return false;
        ray.color /= survival;
    }
    walk.leg++;
    medium = similar(walk);
    if (walk.leg != 1u) ray.direction = normalize(samplePhase(medium.anisotropy, ray.direction, random.xy));
    ray.reach = legLength(medium, random.z);
    storeProgress(tracing.walks, ray.target, walk);
    storeRay(tracing.queue, place, ray);
    return true;
}

#endif
