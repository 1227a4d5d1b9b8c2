// What the steps that build trees share: see native_bridge/passes/tracing/building.py.
#ifndef TRACING_BUILDING_GLSL
#define TRACING_BUILDING_GLSL
#include "tree.glsl"

const uint BUILD_GROUP = 64;

// For what one thread hands to another within a dispatch
DECLARE_POINTER(CoherentWordPtr, uint, 4, coherent buffer);
DECLARE_POINTER(CoherentWidePtr, u64vec2, 16, coherent buffer);

// An item, or a node of the binary tree that joins them. Items come first.
const uint CLUSTER_BYTES = 32;
struct Cluster {
    Box box;
    // A node's two children. A record's primitive and part. A twig's first place among its geometry's
    // primitives, and its first word | TWIG_ITEM. An instance's index, and INSTANCE_ITEM.
    uvec2 refers;
};

const uint TWIG_ITEM = 0x80000000;
const uint INSTANCE_ITEM = 0x40000000;

uvec4 loadCoherent(uint64_t address) {
    u64vec2 pair = CoherentWidePtrElement(address).value;
    return uvec4(unpackUint2x32(pair.x), unpackUint2x32(pair.y));
}

void storeCoherent(uint64_t address, uvec4 words) {
    CoherentWidePtrElement(address).value = u64vec2(packUint2x32(words.xy), packUint2x32(words.zw));
}

Cluster loadCluster(uint64_t clusters, uint index) {
    uint64_t address = clusters + uint64_t(index) * CLUSTER_BYTES;
    uvec4 low = loadCoherent(address), high = loadCoherent(address + 16u);
    return Cluster(Box(uintBitsToFloat(low.xyz), uintBitsToFloat(high.xyz)), uvec2(low.w, high.w));
}

void storeCluster(uint64_t clusters, uint index, Cluster cluster) {
    uint64_t address = clusters + uint64_t(index) * CLUSTER_BYTES;
    storeCoherent(address, uvec4(floatBitsToUint(cluster.box.low), cluster.refers.x));
    storeCoherent(address + 16u, uvec4(floatBitsToUint(cluster.box.high), cluster.refers.y));
}

// What several trees are to be built over, in any order
struct ItemList {
    uint64_t clusters;
    UintPtr trees;  // of each item
    UintPtr bounds; // of each tree's centres: minus the low corner, and the high one, as ordered words
};

// Floats as words that compare as they do, and are never 0
uint orderedWord(float value) { return floatBitsToUint(value) ^ (floatBitsToInt(value) < 0 ? NONE : 0x80000000u); }
float orderedFloat(uint word) { return uintBitsToFloat(word ^ (word < 0x80000000u ? NONE : 0x80000000u)); }

void addItem(ItemList list, uint index, uint tree, Cluster item) {
    if (!isSound(item.box)) item.box = Box(vec3(0.0), vec3(0.0)); // a later fit may still find it a box
    else [[unroll]] for (uint side = 0u; side < 6u; side++) {
        uint word = orderedWord(centreOf(item.box)[side % 3u] * (side < 3u ? -1.0 : 1.0));
        if (word > list.bounds.at[6u * tree + side]) atomicMax(list.bounds.at[6u * tree + side], word);
    }
    storeCluster(list.clusters, index, item);
    list.trees.at[index] = tree;
}

// A node without its boxes. The roots come first, in the order of their trees, and then one level after another.
struct PlannedNode {
    uint first;     // its first child, or `refers.x` of its item. Until it is collapsed, a branch has its cluster here.
    uint firstLeaf;
    uint contents;  // of a twig or an instance, only that flag
    uint parent;
    uint tree;
};

struct TreeLevel {
    uint first;
    uint count;
};

const uint MOST_LEVELS = 1024; // more than a binary tree can have: 96 bits of key and index, with 8 merges at each

struct BuildCounts {
    uint merged;
    uint records;
    TreeLevel levels[MOST_LEVELS];
};

POINTER(PlannedNodePtr, PlannedNode, 4);
POINTER(BuildCountsPtr, BuildCounts, 4);

// The push constants of morton_keys.comp, merge_clusters.comp and collapse_clusters.comp
struct Building {
    ItemList items;
    UintPtr lowKeys;
    UintPtr highKeys;
    CoherentWordPtr order;    // the items by their keys, and later the clusters that are left of each run
    CoherentWordPtr meetings; // at each boundary between items, the far end of the run that came first
    uint64_t costs;           // see costs.glsl
    PlannedNodePtr plan;
    BuildCountsPtr counts;
    uint64_t records;
    uint itemCount;
    uint mortonBits; // of a key, below its tree's number
    uint step;       // of the keys, or the level that is collapsed
};

// The push constants of list_instances.comp
struct InstanceListing {
    ItemList items;
    GeometryTreePtr geometryTrees;
};

// And of fit_nodes.comp
struct Fitting {
    PlannedNodePtr plan;
    uint64_t nodes;
    uint64_t leaves;
    uint64_t boxes;    // a Cluster for each node, which starts as zeros
    WordPtr geometries; // of each tree; NONE leaves it as it is. Null for the top tree.
    GeometryTreePtr geometryTrees;
    uint nodeCount;
};

#endif
