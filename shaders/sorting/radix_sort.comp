#version 460
// variant: COUNT
// One digit of a stable radix sort. COUNT fills the histogram. Once that is scanned, the other moves the pairs.
#include "sorting.glsl"

layout(push_constant, scalar) uniform Push { Sorting sort; };

shared uint counters[1u << DIGIT_BITS];

// The lanes whose digit is this one's
uvec4 lanesWith(uint digit, bool isUsed) {
    uvec4 lanes = subgroupBallot(isUsed);
    [[unroll]] for (uint bit = 0u; bit < DIGIT_BITS; bit++) {
        bool isSet = has(digit, 1u << bit);
        lanes &= subgroupBallot(isSet) ^ (isSet ? 0u : NONE);
    }
    return lanes;
}

void main() {
    uint tile = GROUP_INDEX, first = tile * SORT_TILE, end = min(first + SORT_TILE, sort.count);
    uint tiles = (sort.count + SORT_TILE - 1u) / SORT_TILE, lane = gl_SubgroupInvocationID;
    if (first >= end) return;
    for (uint digit = lane; digit <= sort.digitMask; digit += SUBGROUP_SIZE) {
#ifdef COUNT
        counters[digit] = 0u;
#else
        counters[digit] = sort.histogram.at[digit * tiles + tile];
#endif
    }
    subgroupBarrier();
    do {
        uint index = min(first + lane, end - 1u), key = sort.keys.at[index], digit = key >> sort.shift & sort.digitMask;
        bool isUsed = first + lane < end;
#ifdef COUNT
        if (isUsed) atomicAdd(counters[digit], 1u);
#else
        uvec4 alike = lanesWith(digit, isUsed);
        uvec2 before = bitCount(alike.xy & gl_SubgroupLtMask.xy);
        uint place = counters[digit] + before.x + before.y;
        subgroupBarrier();
        if (isUsed) {
            if ((alike.xy & gl_SubgroupGtMask.xy) == uvec2(0u)) counters[digit] = place + 1u;
            sort.sortedKeys.at[place] = key;
            sort.sortedValues.at[place] = sort.values.at[index];
        }
        subgroupBarrier();
#endif
    } while ((first += SUBGROUP_SIZE) < end);
#ifdef COUNT
    subgroupBarrier();
    for (uint digit = lane; digit <= sort.digitMask; digit += SUBGROUP_SIZE) sort.histogram.at[digit * tiles + tile] = counters[digit];
#endif
}
