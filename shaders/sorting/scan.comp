#version 460
// variant: SUM
// SUM adds up each tile. Once those sums are scanned, the other writes each word's exclusive prefix sum.
#include "sorting.glsl"

layout(push_constant, scalar) uniform Push { Scanning scan; };

void main() {
    uint tile = GROUP_INDEX, first = tile * SCAN_TILE, end = min(first + SCAN_TILE, scan.count), sum = 0u;
    if (first >= end) return;
#ifndef SUM
    if (scan.count > SCAN_TILE) sum = scan.tileSums.at[tile];
#endif
    do {
        uint words[LOADS], own = first + gl_SubgroupInvocationID;
        [[unroll]] for (uint i = 0u; i < LOADS; i++) words[i] = scan.words.at[min(own + i * SUBGROUP_SIZE, end - 1u)];
        [[unroll]] for (uint i = 0u; i < LOADS; i++) {
            uint index = own + i * SUBGROUP_SIZE, word = index < end ? words[i] : 0u;
#ifdef SUM
            sum += word;
#else
            uint through = sum + subgroupInclusiveAdd(word);
            if (index < end) scan.words.at[index] = through - word;
            sum = subgroupBroadcast(through, SUBGROUP_SIZE - 1u);
#endif
        }
    } while ((first += LOADS * SUBGROUP_SIZE) < end);
#ifdef SUM
    sum = subgroupAdd(sum);
    if (subgroupElect()) scan.tileSums.at[tile] = sum;
#endif
}
