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

void take(uint key, uint value, bool isUsed) {
    uint digit = key >> sort.shift & sort.digitMask;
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
        sort.sortedValues.at[place] = value;
    }
    subgroupBarrier();
#endif
}

void main() {
    uint tile = GROUP_INDEX, tiles = (sort.count + SORT_TILE - 1u) / SORT_TILE, lane = gl_SubgroupInvocationID;
    if (tile >= tiles) return;
    uint first = tile * SORT_TILE, end = min(first + SORT_TILE, sort.count);
    if (IS_COUNTED) end = min(end, sort.counted.at[0]);
    for (uint digit = lane; digit <= sort.digitMask; digit += SUBGROUP_SIZE) {
#ifdef COUNT
        counters[digit] = 0u;
#else
        counters[digit] = sort.histogram.at[digit * tiles + tile];
#endif
    }
    subgroupBarrier();
    if (first < end) do {
        uint keys[LOADS], values[LOADS];
        [[unroll]] for (uint i = 0u; i < LOADS; i++) {
            uint index = min(first + i * SUBGROUP_SIZE + lane, end - 1u);
            keys[i] = sort.keys.at[index];
            values[i] = sort.values.at[index];
        }
        [[unroll]] for (uint i = 0u; i < LOADS; i++) take(keys[i], values[i], first + i * SUBGROUP_SIZE + lane < end);
    } while ((first += LOADS * SUBGROUP_SIZE) < end);
#ifdef COUNT
    subgroupBarrier();
    for (uint digit = lane; digit <= sort.digitMask; digit += SUBGROUP_SIZE) sort.histogram.at[digit * tiles + tile] = counters[digit];
#endif
}
