#version 460
// For each meshlet of dots, the median distance between points that lie four apart along the curve.
#include "building/points.glsl"

const uint APART = 4, DISTANCES = MESHLET_POINTS / APART - 1u;

vec3 placeOf(uint row) { return build.positions.at[build.order.at[filledUp(row, pointCount)]]; }

void main() {
    if (THREAD_INDEX >= threadCount) return;
    float distances[DISTANCES];
    vec3 last = placeOf(THREAD_INDEX * MESHLET_POINTS);
    uint pair = 0u;
    do {
        vec3 next = placeOf(THREAD_INDEX * MESHLET_POINTS + APART * (pair + 1u));
        distances[pair] = distance(last, next);
        last = next;
    } while (++pair < DISTANCES);

    float median = 0.0; // the largest that has no more than half of them below it
    pair = 0u;
    do {
        uint below = 0u;
        [[unroll]] for (uint other = 0u; other < DISTANCES; other++) below += uint(distances[other] < distances[pair]);
        if (below <= DISTANCES / 2u) median = max(median, distances[pair]);
    } while (++pair < DISTANCES);
    build.spacings.at[THREAD_INDEX] = median;
}
