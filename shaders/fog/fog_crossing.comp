#version 460
// variant: TRACED_RAYS
// Takes a queue of the paths' rays through the fog. Before they are traced, it dims those that only ask
// what gets through. TRACED_RAYS adds the fog's own light along the others, up to what they met.
#include "fog/scattering.glsl"

layout(local_size_x = RAY_GROUP) in;

const float BRIGHTEST = 20.0; // as for other bounces

void main() {
    uint place = THREAD_INDEX;
    if (place >= crossing.header.at[0].count) return;
    Ray ray = loadRay(crossing, place);
    noiseState = mixBits(floatBitsToUint(ray.origin.x + ray.direction.y) + mixBits(floatBitsToUint(ray.origin.z + ray.direction.x) + view.sampleIndex));
    uint kind = ray.flags & 0xFFu;
#ifdef TRACED_RAYS
    if (!has(ray.flags, RAY_FINDS_NEAREST) || has(ray.flags, RAY_WALKS)) return;
    uvec4 words = loadWords(found + place * 16u);
    if (words.x != NONE) ray.reach = distance(hitOf(Found(words.x, words.y, uintBitsToFloat(words.zw)), ray).position, ray.origin);
    missesBed = words.x == NONE && ray.direction.z < 0.0;
    vec2 part = foggyPart(ray.origin, ray.direction, vec2(0.0, min(ray.reach, view.far)), kind);
    if (part.x >= part.y) return;
    // A path's number is also its slot for light. One point stands for the whole way, drawn as if
    // the medium were even.
    Medium whole = march(ray.origin, ray.direction, part, kind, MARCH_STEPS, false);
    float density = max(meanOf(whole.extinction), 1e-2), lost = 1.0 - exp(-min(density, 80.0));
    float share = -log(1.0 - nextNoise() * lost) / density, depth = mix(part.x, part.y, share), width = 1e-3 * (part.y - part.x);
    Medium medium = march(ray.origin, ray.direction, depth + vec2(0.0, width), kind, 1u, false);
    vec3 weight = ray.color * transmittance(ray.origin, ray.direction, vec2(part.x, depth), kind);
    weight *= 1e3 * lost / density * exp(density * share);
    if (largest(medium.emission) > 0.0) addToSum(sums, ray.target, min(weight * medium.emission, BRIGHTEST));
    if (largest(medium.scattering) > 0.0) {
        scatterLight(ray.origin + ray.direction * depth, ray.direction, weight * medium.scattering, medium, 0.05 * depth, nextNoise(), ray.target);
    }
#else
    if (has(ray.flags, RAY_FINDS_NEAREST)) return;
    ray.color *= transmittance(ray.origin, ray.direction, vec2(0.0, ray.reach), kind);
    storeWords(crossing.rays + place * RAY_BYTES + 32u, uvec4(floatBitsToUint(ray.color), ray.target));
#endif
}
