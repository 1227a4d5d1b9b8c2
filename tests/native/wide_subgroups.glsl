// Makes a workgroup of LANES threads act as one subgroup, through shared memory and barriers.
// It serves kernels whose subgroup operations are reached by all lanes together.
#extension GL_KHR_memory_scope_semantics : require
#include "common.glsl"

shared uvec2 offered[LANES];

void offer(uvec2 own) {
    barrier();
    offered[gl_LocalInvocationIndex] = own;
    barrier();
}

uvec4 wideBallot(bool vote) {
    offer(uvec2(vote));
    uint64_t bits = 0;
    for (uint lane = 0u; lane < LANES; lane++) bits |= uint64_t(offered[lane].x) << lane;
    return uvec4(unpackUint2x32(bits), 0u, 0u);
}

uvec2 wideAdd(uvec2 own) {
    offer(own);
    uvec2 sum = uvec2(0u);
    for (uint lane = 0u; lane < LANES; lane++) sum += offered[lane];
    return sum;
}

uint wideAdd(uint own) { return wideAdd(uvec2(own)).x; }

uint64_t wideAdd(uint64_t own) {
    offer(unpackUint2x32(own));
    uint64_t sum = 0;
    for (uint lane = 0u; lane < LANES; lane++) sum += packUint2x32(offered[lane]);
    return sum;
}

uvec2 wideBroadcast(uvec2 own, uint lane) {
    offer(own);
    return offered[lane];
}

uint wideCount(uvec4 ballot, uint lanes) {
    uvec2 kept = ballot.xy & unpackUint2x32(lanes < 64u ? (uint64_t(1) << lanes) - 1 : ~uint64_t(0));
    return bitCount(kept.x) + bitCount(kept.y);
}

#define gl_SubgroupInvocationID gl_LocalInvocationIndex
#define gl_SubgroupID 0u
#define controlBarrier(execution, memory, storage, semantics) barrier()
#define subgroupElect() (gl_LocalInvocationIndex == 0u)
#define subgroupBallot wideBallot
#define subgroupAny(vote) (wideBallot(vote) != uvec4(0u))
#define subgroupAdd wideAdd
#define subgroupBroadcast wideBroadcast
#define subgroupBallotBitCount(ballot) wideCount(ballot, LANES)
#define subgroupBallotExclusiveBitCount(ballot) wideCount(ballot, gl_LocalInvocationIndex)
