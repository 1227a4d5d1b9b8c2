#version 460
// variant: GATHER
// The Bevel node: the mean normal of a mesh around each pixel's point. Probes cross a ball there, along the normal
// and across it (King, Kulla, Conty and Fajardo, 2013). GATHER then weighs the normals that they met.
#include "material.glsl"
#include "paths/batch.glsl"
#include "tracing/walks.glsl"

layout(local_size_x = RAY_GROUP) in;

const vec3 AXIS_SHARES = vec3(0.25, 0.25, 0.5); // of the probes

// False if the pixel shows nothing to bevel.
bool findBall(ivec2 pixel, out Hit hit, out float radius) {
    uint64_t key = view.keys.at[pixelIndex(pixel)];
    if (key == EMPTY_KEY || isCap(key)) return false;
    hit = firstHit(loadTriangle(key), pixel);
    radius = materialRecord(hit.material).at[0].bevelRadius;
    return radius > 0.0 && !isAnalytic(hit.kind);
}

#ifdef GATHER

// A point counts by the cube of its depth in the ball.
vec3 weightedNormal(uint number, Hit centre, float radius) {
    uint place = loadWords(slotAddress(0u, number)).x;
    uvec4 words = loadWords(batch.found + place * 16u);
    if (words.x == NONE) return vec3(0.0);
    Ray ray = loadRay(batch.leaving, place);
    Hit met = hitOf(Found(words.x, words.y, uintBitsToFloat(words.zw)), ray);
    float depth = max(1.0 - distance(met.position, centre.position) / radius, 0.0);
    mat3 axes = basisAround(centre.faceNormal);
    vec3 densities = AXIS_SHARES * abs(met.faceNormal * axes);
    float byPowerHeuristic = dot(abs(ray.direction * axes), densities) / dot(densities, densities);
    return shadingNormal(met) * depth * square(depth) * byPowerHeuristic / ray.color.x;
}

void main() {
    uint block = THREAD_INDEX, round = 0u;
    if (block >= batch.paths / batch.rounds) return;
    ivec2 pixel = blockAt(block);
    if (any(greaterThanEqual(pixel, view.size))) return;
    Hit hit;
    float radius;
    uvec4 bevel = uvec4(NONE);
    if (findBall(pixel, hit, radius)) {
        vec3 sum = vec3(0.0), normal = shadingNormal(hit);
        do sum += weightedNormal(block * batch.rounds + round, hit, radius);
        while (++round < batch.rounds);
        bevel = uvec4(floatBitsToUint((unitOr(sum, normal) - normal) * (hit.backfacing ? -1.0 : 1.0)), hit.instance);
    }
    storeWords(batch.totals + uint64_t(pixelIndex(pixel)) * 16u, bevel);
}

#else

void main() {
    uint number = THREAD_INDEX, round = number % batch.rounds;
    if (number >= batch.paths) return;
    ivec2 pixel = blockAt(number / batch.rounds);
    Hit hit;
    float radius;
    if (any(greaterThanEqual(pixel, view.size)) || !findBall(pixel, hit, radius)) return;
    // Each axis takes its share of a pixel's probes. Those across the normal come from either side.
    uint axis = min(round & 3u, 2u);
    vec2 random = randomPair(sequenceAt(pixel, round >> 2 | (round & 3u) * (batch.rounds >> 2)), 62u);
    mat3 axes = basisAround(hit.faceNormal);
    vec3 direction = axes[axis] * (axis == 2u ? (hit.backfacing ? 1.0 : -1.0) : has(round, 4u) ? -1.0 : 1.0);
    // Its distance from the centre has the density (1 - x) (2 - x) over the disc.
    float apart = 1.0 - sqrt(1.0 - sqrt(random.x)), halfChord = sqrt(1.0 - square(apart));
    vec3 offset = mat2x3(axes[(axis + 1u) % 3u], axes[(axis + 2u) % 3u]) * unitVector(PI * (2.0 * random.y - 1.0)) * apart;
    storeWalk(batch.walks, number, probeOf(hit.instance));
    Ray ray = Ray(hit.position + radius * (offset - direction * halfChord), 2.0 * radius * halfChord, direction, WALK_FLAGS, vec3((1.0 - apart) * (2.0 - apart)), number);
    storeWords(slotAddress(0u, number), uvec4(pushRay(batch.leaving, ray)));
}

#endif
