#version 460
// Sums a run's counts up for the host, and leaves them zero for the next run. On a GPU this is far
// quicker than a copy here and a fill there, each of which drains the device.
#include "raster/step.glsl"

layout(local_size_x = 128) in;

const uint COUNTER_WORDS = 2u * FATES + 2u + PRIMITIVE_TALLIES;

void sumCounters(uint word) {
    uint64_t sum = 0;
    [[unroll]] for (uint stripe = 0u; stripe < COUNTER_STRIPES; stripe++) {
        KeyPtr words = KeyPtr(CountersPtrElement(draw.counters) + stripe);
        sum += words.at[word];
        if (sliceCount == 1u) words.at[word] = 0;
    }
    KeyPtr(draw.report).at[word] = sum;
}

void findDemands() {
    uint64_t fill = 0;
    uvec4 most = uvec4(0u);
    uint toHardware = 0u, index = gl_SubgroupInvocationID;
    for (; index < PHASES * LIST_KINDS * sliceCount; index += SUBGROUP_SIZE) {
        Lists own = lists.at[index];
        uint pieces = max(max(unpackUint2x32(own.tilePieces).y, own.hardwarePieces), own.toSetup);
        fill = max(fill, own.fill);
        most = max(most, uvec4(own.items, max(own.toSetup, own.toMeshShader), pieces, own.toSetup));
        toHardware |= own.toMeshShader | own.hardwarePieces;
        if (sliceCount == 1u) lists.at[index] = Lists(0, 0, 0u, 0u, 0u, 0u, uvec3(0u), uvec3(0u), uvec3(0u), uvec3(0u), uvec4(0u));
    }
    uint bundles = max(uint(phase.at[0].candidates), uint(phase.at[1].candidates));
    most = subgroupMax(most);
    Demands demands = Demands(subgroupMax(fill), most.x, most.y, most.z, most.w, subgroupMax(toHardware), subgroupMax(bundles));
    if (subgroupElect()) {
        draw.report.at[0].demands = demands;
        if (sliceCount == 1u) phase.at[0].candidates = phase.at[1].candidates = 0;
    }
}

void main() {
    uint group = gl_WorkGroupID.x, own = gl_LocalInvocationIndex;
    if (group == 0u && own < COUNTER_WORDS) sumCounters(own);
    if (group == 1u && gl_SubgroupID == 0u) findDemands();
    if (!has(options, FORGETS_MARKS)) return;
    uint words = draw.seenMask + 1u + view.scene.instanceCount; // seenInstances follow seenMeshlets
    for (uint word = gl_GlobalInvocationID.x; word < words; word += gl_NumWorkGroups.x * gl_WorkGroupSize.x)
        draw.seenMeshlets.at[word] = 0u;
}
