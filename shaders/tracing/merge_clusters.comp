#version 460
// Joins sorted items into binary trees by surface area, from the bottom up (H-PLOC: Benthin and others, 2024).
//
// Runs of items join as their Morton codes say, and the thread that comes second to a join goes on with both.
// Each run keeps a few clusters at its start. Where there are too many, mutual nearest neighbours merge.
#include "tracing/costs.glsl"

layout(local_size_x = BUILD_GROUP) in;

layout(constant_id = 1) const uint KEPT = 8; // clusters of a run. More give better trees, up to 8.

uint clusters[2u * KEPT], count;
Box boxes[2u * KEPT];

const uint64_t OTHER_TREE = ~0ul;

// How unlike the items before and after a boundary are. Equal keys go by their places.
uint64_t gapAfter(uint place) {
    if (place >= building.itemCount - 1u) return OTHER_TREE;
    uint64_t gap = packUint2x32(uvec2(building.lowKeys.at[place] ^ building.lowKeys.at[place + 1u], building.highKeys.at[place] ^ building.highKeys.at[place + 1u]));
    return gap >> building.mortonBits != 0ul ? OTHER_TREE : gap != 0ul ? gap | 1ul << 62 : uint64_t(place ^ place + 1u);
}

void takeRun(uint first, uint end) {
    end = min(end, first + KEPT);
    if (first < end) do {
        uint cluster = building.order.at[first];
        if (cluster == NONE) break;
        clusters[count] = cluster;
        boxes[count++] = loadCluster(building.items.clusters, cluster).box;
    } while (++first < end);
}

// The low bits of a rank name the neighbour, alike from both sides, so the best pair is always mutual.
void mergeNeighbours() {
    uint ranks[2u * KEPT], own = 0u, left = 0u;
    do {
        uint other = 0u;
        Box box = boxes[own];
        uint best = NONE;
        if (own > 0u) do {
            uint rank = floatBitsToUint(halfArea(joined(box, boxes[other]))) & 0x7FFFFFF0u | own ^ other;
            best = min(best, rank);
            ranks[other] = min(ranks[other], rank);
        } while (++other < own);
        ranks[own] = best;
    } while (++own < count);

    own = 0u;
    do {
        uint other = own ^ ranks[own] & 15u, cluster = clusters[own];
        bool isMutual = ranks[other] == ranks[own];
        Box box = boxes[own];
        if (isMutual && own < other) {
            Cluster node = Cluster(box = joined(box, boxes[other]), uvec2(cluster, clusters[other]));
            cluster = building.itemCount + atomicAdd(building.counts.at[0].merged, 1u);
            storeCluster(building.items.clusters, cluster, node);
            storeCosts(cluster, costsOf(node));
        }
        if (!isMutual || own < other) {
            clusters[left] = cluster;
            boxes[left++] = box;
        }
    } while (++own < count);
    count = left;
}

void main() {
    uint first = THREAD_INDEX, last = first, middle = first + 1u;
    if (first >= building.itemCount) return;
    do {
        uint64_t before = gapAfter(first - 1u), after = gapAfter(last);
        bool isRoot = before == OTHER_TREE && after == OTHER_TREE;
        if (isRoot || last - first >= KEPT) {
            count = 0u;
            takeRun(first, middle);
            takeRun(middle, last + 1u);
            uint most = isRoot ? 1u : KEPT, place = 0u;
            if (count > most) do mergeNeighbours();
            while (count > most);
            do building.order.at[first + place] = place < count ? clusters[place] : NONE;
            while (++place < most);
        }
        if (isRoot) {
            uint tree = uint(packUint2x32(uvec2(building.lowKeys.at[first], building.highKeys.at[first])) >> building.mortonBits);
            building.plan.at[tree].first = clusters[0];
            return;
        }
        bool isLeft = after < before;
        middle = isLeft ? last + 1u : first;
        memoryBarrierBuffer();
        uint farEnd = atomicExchange(building.meetings.at[middle], isLeft ? first : last);
        if (farEnd == NONE) return;
        memoryBarrierBuffer();
        if (isLeft) last = farEnd;
        else first = farEnd;
    } while (true);
}
