// What the steps that list geometries' items share: see native_bridge/passes/tracing/geometry_trees.py.
//
// A meshlet is either opened, and gives a record for each primitive or part of one, or it gives twigs.
#ifndef TRACING_LISTING_GLSL
#define TRACING_LISTING_GLSL
#include "building.glsl"
#include "primitives.glsl"

struct TreeJob {
    uint64_t radii;      // the sum of its meshlets', in fixed point
    uint64_t priorities; // and of its opened triangles' need to be split
    uint openedCount;    // primitives
    uint geometry;
    uint firstMeshlet;   // among those of all jobs
    uint opensAll;       // else only the meshlets that are far larger than the rest
};

struct ItemCounts {
    uint items;
    uint records;
    uint words;
};

POINTER(TreeJobPtr, TreeJob, 8);
POINTER(ItemCountsPtr, ItemCounts, 4);

// The steps of list_records.comp
const uint SUM_RADII = 0;
const uint SUM_PRIORITIES = 1;
const uint COUNT_ITEMS = 2;
const uint ADD_ITEMS = 3;

layout(push_constant, scalar) uniform Listing {
    ItemList items;
    TreeJobPtr jobs;
    ItemCountsPtr itemCounts; // `words` starts past the records
    UintPtr leaves;
    uint jobCount;
    uint meshletCount;
    uint listingStep;
};

const float FIXED_POINT = 4294967296.0;
const uint OUTSIZED = 8; // times the mean radius. So at most an eighth of the meshlets can be.

struct ListedMeshlet {
    uint tree;
    uint index;
    Meshlet meshlet;
    Source source;
    float scale;     // the geometry's radius
    uint64_t radius; // as a share of that
    bool isOpened;   // once the radii are summed
};

ListedMeshlet listedMeshlet(uint number) {
    uint tree = 0u, last = jobCount - 1u;
    FIND_LAST(tree, last, jobs.at[middle].firstMeshlet, number);
    uint geometry = jobs.at[tree].geometry, index = number - jobs.at[tree].firstMeshlet;
    Meshlet meshlet = meshletOf(geometry, index);
    float scale = max(view.scene.geometries.at[geometry].sphere.w, 1e-30);
    uint64_t radius = uint64_t(clamp(meshlet.sphere.w / scale, 0.0, 1.0) * FIXED_POINT);
    bool isOutsized = radius * view.scene.geometries.at[geometry].detailCount > OUTSIZED * jobs.at[tree].radii;
    return ListedMeshlet(tree, index, meshlet, sourceOf(geometry), scale, radius, jobs.at[tree].opensAll != 0u || isOutsized);
}

uint twigCount(ListedMeshlet listed) {
    uint size = 8u * slotSize(listed.source);
    return (triangleCount(listed.meshlet.counts) + size - 1u) / size;
}

uint wordCount(ListedMeshlet listed) { return hasRuns(listed.source) ? 0u : triangleCount(listed.meshlet.counts); }

#endif
