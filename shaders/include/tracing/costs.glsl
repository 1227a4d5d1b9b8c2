// The surface area heuristic, for choosing which nodes of a binary tree become wide ones (Ylitie, Karras and Laine, 2017).
//
// A cluster's cost is the summed area of the nodes that it needs. It is kept for each number of its
// parent's slots that it may take, as half floats in units of its own area. An item's is nothing.
#ifndef TRACING_COSTS_GLSL
#define TRACING_COSTS_GLSL
#include "building.glsl"

layout(push_constant, scalar) uniform Push { Building building; };

struct Costs {
    float within[8]; // so many slots, less one
};

bool isItem(uint cluster) { return cluster < building.itemCount; }
bool isRecord(uint cluster) { return isItem(cluster) && !has(loadCluster(building.items.clusters, cluster).refers.y, TWIG_ITEM | INSTANCE_ITEM); }

// Two records may share a slot.
bool isPair(uvec2 children) { return isRecord(children.x) && isRecord(children.y); }

float areaOf(uint cluster) { return halfArea(loadCluster(building.items.clusters, cluster).box); }

// In units of `area`
Costs loadCosts(uint cluster, float area) {
    uvec4 words = uvec4(0u);
    if (!isItem(cluster)) words = loadCoherent(building.costs + uint64_t(cluster - building.itemCount) * 16u);
    float share = areaOf(cluster) / max(area, 1e-36);
    Costs costs;
    [[unroll]] for (uint slots = 0u; slots < 8u; slots++) costs.within[slots] = share * unpackHalf2x16(words[slots / 2u])[slots % 2u];
    return costs;
}

void storeCosts(uint cluster, Costs costs) {
    uvec4 words;
    [[unroll]] for (uint word = 0u; word < 4u; word++) words[word] = packHalf2x16(min(vec2(costs.within[2u * word], costs.within[2u * word + 1u]), 6e4));
    storeCoherent(building.costs + uint64_t(cluster - building.itemCount) * 16u, words);
}

// The least cost of two children in so many slots, and how many of them the left one takes.
float shareSlots(Costs left, Costs right, uint slots, out uint toLeft) {
    float least = 3e38;
    toLeft = slots / 2u;
    [[unroll]] for (uint taken = 1u; taken < 8u; taken++) {
        float cost = left.within[taken - 1u] + right.within[slots - taken - 1u & 7u];
        if (taken < slots && cost < least) {
            least = cost;
            toLeft = taken;
        }
    }
    return least;
}

Costs costsOf(Cluster node) {
    float area = halfArea(node.box);
    Costs left = loadCosts(node.refers.x, area), right = loadCosts(node.refers.y, area), costs;
    uint toLeft;
    // Testing a record costs about as much as visiting a node, and a pair's are tested together.
    if (isPair(node.refers)) costs.within[0] = 2.0 - (areaOf(node.refers.x) + areaOf(node.refers.y)) / max(area, 1e-36);
    else costs.within[0] = 1.0 + shareSlots(left, right, 8u, toLeft);
    [[unroll]] for (uint slots = 2u; slots <= 8u; slots++) costs.within[slots - 1u] = min(shareSlots(left, right, slots, toLeft), costs.within[0]);
    return costs;
}

#endif
