#version 460
// Makes one level of wide nodes from the binary trees, and plans the next.
#include "tracing/costs.glsl"

layout(local_size_x = BUILD_GROUP) in;

uint children[8]; // clusters, or NONE

// Gives out the eight slots in the way that costs least.
void chooseChildren(uint root) {
    uint slots[8], place = 0u;
    [[unroll]] for (uint other = 0u; other < 8u; other++) children[other] = NONE;
    children[0] = root;
    slots[0] = 8u;
    do {
        uint cluster = children[place], given = slots[place], toLeft;
        bool isOpened = false;
        if (!isItem(cluster) && given > 1u) {
            Cluster node = loadCluster(building.items.clusters, cluster);
            float area = halfArea(node.box);
            float cost = shareSlots(loadCosts(node.refers.x, area), loadCosts(node.refers.y, area), given, toLeft);
            isOpened = given == 8u || !(cost > loadCosts(cluster, area).within[0]);
            if (isOpened) {
                children[place] = node.refers.x;
                slots[place] = toLeft;
                children[place + toLeft] = node.refers.y;
                slots[place + toLeft] = given - toLeft;
            }
        }
        if (!isOpened) place += given;
    } while (place < 8u);
}

// The child that lies furthest toward a free slot's corner takes it, and so on.
void orderChildren(vec3 middle) {
    vec3 offsets[8];
    uint unordered[8] = children, waiting = 0u, free = 255u;
    [[unroll]] for (uint child = 0u; child < 8u; child++) {
        bool exists = children[child] != NONE;
        offsets[child] = centreOf(loadCluster(building.items.clusters, exists ? children[child] : unordered[0]).box) - middle;
        waiting |= uint(exists) << child;
        children[child] = NONE;
    }
    do {
        uvec2 best = uvec2(findLSB(waiting), findLSB(free));
        uint slot = 0u;
        float furthest = -3e38;
        [[dont_unroll]] do {
            vec3 corner = vec3(uvec3(slot) >> uvec3(0, 1, 2) & 1u) - 0.5;
            [[unroll]] for (uint child = 0u; child < 8u; child++) {
                float reach = dot(offsets[child], corner);
                if (has(waiting >> child & free >> slot, 1u) && reach > furthest) {
                    furthest = reach;
                    best = uvec2(child, slot);
                }
            }
        } while (++slot < 8u);
        children[best.y] = unordered[best.x];
        waiting ^= 1u << best.x;
        free ^= 1u << best.y;
    } while (waiting != 0u);
}

uint contentsOf() {
    uint contents = 0u, slot = 0u;
    do {
        uint child = children[slot];
        if (child == NONE) continue;
        uint records = isItem(child) ? uint(isRecord(child)) : 3u * uint(isPair(loadCluster(building.items.clusters, child).refers));
        contents |= records == 0u ? 1u << slot : records << LEAF_SHIFT + 2u * slot;
    } while (++slot < 8u);
    return contents;
}

void planRecord(uint index, uint item) {
    uvec2 refers = loadCluster(building.items.clusters, item).refers;
    storeRecord(building.records + uint64_t(index) * RECORD_BYTES, LeafRecord(mat3(0.0), refers.x, refers.y, 0u));
}

void collapse(uint index, uint nextLevel) {
    PlannedNode node = building.plan.at[index];
    if (building.step == 0u) node = PlannedNode(node.first, 0u, 0u, NONE, index);
    if (node.contents == 0u && node.first != NONE) {
        chooseChildren(node.first);
        orderChildren(centreOf(loadCluster(building.items.clusters, node.first).box));
        node.contents = contentsOf();
        node.first = nextLevel + atomicAdd(building.counts.at[0].levels[building.step + 1u].count, uint(bitCount(node.contents & CHILD_BITS)));
        node.firstLeaf = atomicAdd(building.counts.at[0].records, uint(bitCount(node.contents & LEAF_BITS)));
        uint slot = 0u, nextChild = node.first, nextRecord = node.firstLeaf;
        do {
            uint child = children[slot];
            if (child == NONE) continue;
            uvec2 refers = loadCluster(building.items.clusters, child).refers;
            if (has(node.contents, 1u << slot)) {
                uint sort = !isItem(child) ? 0u : has(refers.y, TWIG_ITEM) ? IS_TWIG : IS_INSTANCE;
                building.plan.at[nextChild++] = PlannedNode(isItem(child) ? refers.x : child, refers.y & ~TWIG_ITEM, sort, index, node.tree);
            } else {
                planRecord(nextRecord++, isItem(child) ? child : refers.x);
                if (!isItem(child)) planRecord(nextRecord++, refers.y);
            }
        } while (++slot < 8u);
    }
    building.plan.at[index] = node;
}

void main() {
    TreeLevel level = building.counts.at[0].levels[building.step];
    uint own = THREAD_INDEX, end = level.first + level.count;
    if (own == 0u) building.counts.at[0].levels[building.step + 1u].first = end;
    if (own < level.count) do collapse(level.first + own, end);
    while ((own += gl_NumWorkGroups.x * BUILD_GROUP) < level.count);
}
