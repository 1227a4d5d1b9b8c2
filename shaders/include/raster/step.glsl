// Which phase, slice and list one dispatch or draw works on.
#ifndef STEP_GLSL
#define STEP_GLSL
#include "draw.glsl"

// The shape of raster.comp's dispatch. Up to FEW_ITEMS would leave most of the device idle, so
// each is then shared among ITEM_PARTS subgroups. Past MANY_ITEMS, a subgroup takes up to ITEM_RUN.
layout(constant_id = 6) const uint RASTER_SUBGROUPS = 1;
layout(constant_id = 7) const uint RASTER_GROUPS = 1;
layout(constant_id = 11) const uint FEW_ITEMS = 0;
layout(constant_id = 8) const uint RASTER_THREADS = 32; // SUBGROUP_SIZE * RASTER_SUBGROUPS
layout(constant_id = 10) const uint VERTEX_BATCH = 1; // loads that a lane keeps in flight
layout(constant_id = 12) const uint THREAD_AREA = 64; // pixels in the largest triangle that one thread draws
const uint ITEM_PARTS = 4;
const uint MANY_ITEMS = 16384;
const uint ITEM_RUN = 40;

layout(push_constant, scalar) uniform Step {
    PhasePtr phase;
    ListsPtr lists; // one for each listKind; raster passes get their own first
    uint options;
    uint slice;
    uint sliceCount;
    uint kind;
};

const uint FILL_UNIT = 4; // pixels; keeps a subgroup's sum within 32 bits

// The same as the built-in functions, in fewer instructions where a ballot is one word.
uint laneCount(uvec4 ballot) { return SUBGROUP_SIZE > 32u ? subgroupBallotBitCount(ballot) : bitCount(ballot.x); }
uint lanesBefore(uvec4 ballot) {
    return SUBGROUP_SIZE > 32u ? subgroupBallotExclusiveBitCount(ballot) : bitCount(ballot.x & ~(~0u << gl_SubgroupInvocationID));
}

#define STRIPE (gl_WorkGroupID.x % COUNTER_STRIPES)

// Grows an indirect dispatch to cover a list that grew from start to end. It grows in steps, since
// atomics on one address are slow, so the last groups may find nothing to do.
uint groupsFor(uint count, uint each, uint most) { return min(((count + each - 1u) / each + 255u) & ~255u, most); }

#define COVER(groups, start, end, each, most) \
    if (groupsFor(start, each, most) != groupsFor(end, each, most)) { \
        atomicMax(groups.x, groupsFor(end, each, most)); \
        groups.y = 1u; \
        groups.z = 1u; \
    }

// Gives each lane with some `work` a list slot, in place.y, and the work listed before it, in
// place.x. One atomic yields both, so the list is sorted by that total. One lane then runs `grown`,
// with the totals before and after in `start` and `end`.
#define RESERVE(totals, work, place, grown) { \
    uint64_t own = (work) > 0u ? packUint2x32(uvec2(work, 1u)) : 0; \
    uint64_t together = subgroupAdd(own), start = 0; \
    if (subgroupElect() && together != 0) { \
        start = atomicAdd(totals, together); \
        uint64_t end = start + together; \
        grown \
    } \
    place = unpackUint2x32(subgroupBroadcastFirst(start) + subgroupExclusiveAdd(own)); \
}

// Adds each lane's triangles for software and for hardware to the counters.
#define COUNT_DRAWN(counts) { \
    uvec2 sums = subgroupAdd(counts); \
    if (subgroupElect()) { \
        if (sums.x != 0u) atomicAdd(draw.counters.at[STRIPE].software, uint64_t(sums.x)); \
        if (sums.y != 0u) atomicAdd(draw.counters.at[STRIPE].hardware, uint64_t(sums.y)); \
    } \
}

// True if the host will have to draw this slice again in smaller parts.
bool deferredOverflowed() {
    return max(lists.at[0].toSetup, lists.at[0].toMeshShader) > draw.deferredCapacity
        || lists.at[0].fill > draw.fillLimit;
}

#endif
