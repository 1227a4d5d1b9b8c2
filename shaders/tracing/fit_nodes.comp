#version 460
// Writes planned nodes with their boxes, from the leaves upward. After a pose or a move, only this runs again.
//
// A thread starts at each node without children, and the last child's thread goes on to the parent.
#include "tracing/building.glsl"
#include "tracing/placement.glsl"
#include "tracing/primitives.glsl"

layout(local_size_x = BUILD_GROUP) in;
layout(push_constant, scalar) uniform Push { Fitting fitting; };

Box slots[8];

void addToSlot(uint slot, Box box) {
    if (isSound(box)) slots[slot] = joined(slots[slot], box);
}

NodeLinks fitTwig(PlannedNode node, uint geometry) {
    Source source = sourceOf(geometry);
    Meshlet meshlet = meshletOf(geometry, node.first / MAX_TRIANGLES);
    UintPtr words = UintPtr(fitting.leaves);
    uint first = node.first % MAX_TRIANGLES, size = slotSize(source), contents = IS_TWIG, place = 0u;
    uint count = min(triangleCount(meshlet.counts) - first, 8u * size);
    do {
        // A pose may have split a quad the other way.
        uint word = wordOf(source, meshlet, hasRuns(source) ? first + place : words.at[node.firstLeaf + place] >> 24);
        if (!hasRuns(source)) words.at[node.firstLeaf + place] = word;
        addToSlot(place / size, boundPrimitive(source, meshlet.topology, word));
        contents |= 1u << LEAF_SHIFT + 2u * place / size;
    } while (++place < count);
    return NodeLinks(node.first / MAX_TRIANGLES, hasRuns(source) ? first | first + count << 8 : node.firstLeaf, contents, meshlet.topology);
}

void fitRecords(PlannedNode node, uint geometry) {
    Source source = sourceOf(geometry);
    uint64_t address = fitting.leaves + uint64_t(node.firstLeaf) * RECORD_BYTES;
    uint waiting = (node.contents & LEAF_BITS) >> LEAF_SHIFT;
    do {
        LeafRecord record = loadRecord(address);
        Meshlet meshlet = meshletOf(geometry, record.primitive / MAX_TRIANGLES);
        uint word = wordOf(source, meshlet, record.primitive % MAX_TRIANGLES);
        record.topology = meshlet.topology;
        if (!isAnalytic(source.kind)) record.corners = loadCorners(source, meshlet.topology, word);
        storeRecord(address, record);
        Box box = isAnalytic(source.kind) ? boundPrimitive(source, meshlet.topology, word) : boundPart(record.corners, record.part);
        addToSlot(uint(findLSB(waiting)) / 2u, box);
        address += RECORD_BYTES;
    } while ((waiting &= waiting - 1u) != 0u);
}

// Returns its box.
Box fit(uint index, PlannedNode node, uint geometry) {
    Box whole = NO_BOX;
    if (has(node.contents, IS_INSTANCE)) {
        storeNode(fitting.nodes, index, asNode(placeInstance(node.first, fitting.geometryTrees, whole)));
        return whole;
    }
    [[unroll]] for (uint slot = 0u; slot < 8u; slot++) {
        slots[slot] = NO_BOX;
        if (has(node.contents, 1u << slot)) slots[slot] = loadCluster(fitting.boxes, node.first + rankOf(node.contents, slot)).box;
    }
    NodeLinks links = NodeLinks(node.first, node.firstLeaf, node.contents, 0u);
    if (has(node.contents, IS_TWIG)) links = fitTwig(node, geometry);
    if (has(node.contents, LEAF_BITS)) fitRecords(node, geometry);
    [[unroll]] for (uint slot = 0u; slot < 8u; slot++) whole = joined(whole, slots[slot]);
    storeNode(fitting.nodes, index, quantized(links, whole, slots));
    return whole;
}

void main() {
    uint index = THREAD_INDEX, geometry = 0u;
    if (index >= fitting.nodeCount) return;
    PlannedNode node = fitting.plan.at[index];
    if (uint64_t(fitting.geometries) != 0ul) geometry = fitting.geometries.at[node.tree];
    if (has(node.contents, CHILD_BITS) || geometry == NONE) return;
    do {
        storeCluster(fitting.boxes, index, Cluster(fit(index, node, geometry), uvec2(0u)));
        if ((index = node.parent) == NONE) return;
        node = fitting.plan.at[index];
        // Until the parent has its box, the word after its low corner counts the children that are done.
        memoryBarrierBuffer();
        uint done = atomicAdd(CoherentWordPtr(fitting.boxes + uint64_t(index) * CLUSTER_BYTES).at[3], 1u) + 1u;
        if (done < uint(bitCount(node.contents & CHILD_BITS))) return;
        memoryBarrierBuffer();
    } while (true);
}
