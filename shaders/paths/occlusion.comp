#version 460
// variant: GATHER
// Sends rays that ask how open each pixel's surroundings are. GATHER then takes their mean.
#include "material.glsl"
#include "paths/batch.glsl"

layout(local_size_x = RAY_GROUP) in;

void main() {
    uint number = THREAD_INDEX;
#ifdef GATHER
    if (number >= batch.paths / batch.rounds) return;
    ivec2 pixel = blockAt(number);
    if (any(greaterThanEqual(pixel, view.size))) return;
    float open = 0.0;
    uint round = 0u;
    do open += loadSlot(0u, number * batch.rounds + round).x;
    while (++round < batch.rounds);
    FloatPtr(batch.totals).at[pixelIndex(pixel)] = open / float(batch.rounds);
#else
    if (number >= batch.paths) return;
    ivec2 pixel = blockAt(number / batch.rounds);
    if (any(greaterThanEqual(pixel, view.size))) return;
    uint64_t key = view.keys.at[pixelIndex(pixel)];
    float reach = 0.0;
    Hit hit;
    if (key != EMPTY_KEY) {
        hit = firstHit(loadTriangle(key), pixel);
        reach = batch.reach > 0.0 ? batch.reach : materialRecord(hit.material).at[0].occlusionDistance;
    }
    if (reach <= 0.0) {
        storeSlot(0u, number, vec4(1.0));
        return;
    }
    float side = hit.backfacing ? -1.0 : 1.0;
    vec3 outward = side * hit.faceNormal;
    vec3 direction = cosineDirection(side * shadingNormal(hit), randomPair(sequenceAt(pixel, number % batch.rounds), 63u));
    direction -= 2.0 * min(dot(direction, outward), 0.0) * outward;
    pushRay(batch.shadows, Ray(clearOfEdges(hit) + outward * clearance(hit), reach, direction, CASTS_SHADOW, vec3(1.0), number));
#endif
}
