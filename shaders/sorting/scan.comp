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
        uint index = first + gl_SubgroupInvocationID, word = index < end ? scan.words.at[index] : 0u;
#ifdef SUM
        sum += word;
#else
        uint through = sum + subgroupInclusiveAdd(word);
        if (index < end) scan.words.at[index] = through - word;
        sum = subgroupBroadcast(through, SUBGROUP_SIZE - 1u);
#endif
    } while ((first += SUBGROUP_SIZE) < end);
#ifdef SUM
    sum = subgroupAdd(sum);
    if (subgroupElect()) scan.tileSums.at[tile] = sum;
#endif
}
