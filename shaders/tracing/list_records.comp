#version 460
// A thread a meshlet: counts all items, and lists the records of the meshlets that are opened.
//
// Triangles share a budget of parts by how much their boxes waste (Karras and Aila, 2013).
#include "tracing/listing.glsl"

layout(local_size_x = BUILD_GROUP) in;

const float EXTRA_PARTS = 0.4; // for each opened triangle
const float MOST_PARTS = 256.0;

float splitPriority(mat3 corners, float scale) {
    corners = (corners - mat3(corners[0], corners[0], corners[0])) / scale;
    Box box = boundCorners(corners);
    float waste = halfArea(box) - dot(abs(cross(corners[1], corners[2])), vec3(1.0));
    return waste > 1e-4 * halfArea(box) ? pow(waste * distance(box.low, box.high), 1.0 / 3.0) : 0.0;
}

void main() {
    if (THREAD_INDEX >= meshletCount) return;
    ListedMeshlet listed = listedMeshlet(THREAD_INDEX);
    uint tree = listed.tree, count = triangleCount(listed.meshlet.counts), number = 0u, records = 0u;
    if (listingStep == SUM_RADII) {
        atomicAdd(jobs.at[tree].radii, listed.radius);
        return;
    }
    if (!listed.isOpened && listingStep == COUNT_ITEMS) {
        atomicAdd(itemCounts.at[0].items, twigCount(listed));
        atomicAdd(itemCounts.at[0].words, wordCount(listed));
    }
    if (!listed.isOpened || count == 0u) return;

    float budget = EXTRA_PARTS * float(jobs.at[tree].openedCount), priorities = 0.0;
    float partsPerPriority = budget * FIXED_POINT / float(max(jobs.at[tree].priorities, 1ul));
    do {
        uint word = wordOf(listed.source, listed.meshlet, number);
        mat3 corners = mat3(0.0);
        if (!isAnalytic(listed.source.kind)) corners = loadCorners(listed.source, listed.meshlet.topology, word);
        float priority = splitPriority(corners, listed.scale);
        TrianglePart part = firstPart(corners, 1u + uint(min(priority * partsPerPriority, MOST_PARTS)));
        uint parts = part.cells.x * part.cells.y, index = 0u;
        priorities += priority;
        records += parts;
        if (listingStep == ADD_ITEMS) {
            uint first = atomicAdd(itemCounts.at[0].items, parts);
            do {
                part.cell = uvec2(index % part.cells.x, index / part.cells.x);
                Box box = isAnalytic(listed.source.kind) ? boundPrimitive(listed.source, listed.meshlet.topology, word) : boundPart(corners, packPart(part));
                addItem(items, first + index, tree, Cluster(box, uvec2(listed.index * MAX_TRIANGLES + number, packPart(part))));
            } while (++index < parts);
        }
    } while (++number < count);

    if (listingStep == SUM_PRIORITIES) {
        atomicAdd(jobs.at[tree].priorities, uint64_t(ceil(priorities * FIXED_POINT)));
        atomicAdd(jobs.at[tree].openedCount, count);
    } else if (listingStep == COUNT_ITEMS) {
        atomicAdd(itemCounts.at[0].items, records);
        atomicAdd(itemCounts.at[0].records, records);
    }
}
