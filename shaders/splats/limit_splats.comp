#version 460
// A thread a tile: sets the depth from which this round leaves out its splats.
#include "splats/splatting.glsl"

layout(local_size_x = BIN_SIDE, local_size_y = BIN_SIDE) in;

const float DEPTH_MARGIN = 64.0; // in pixels' widths: how far a surface may recede between two frames

shared uint binLimit;

// The picture moves, so the neighbours count too.
uint expectedLimit(ivec2 tile, ivec2 last) {
    uint farthest = 0u;
    [[unroll]] for (int i = 0; i < 9; i++)
        farthest = max(farthest, splatting.opaqueKeys.at[tileIndex(clamp(tile + ivec2(i % 3, i / 3) - 1, ivec2(0), last))] - 1u);
    if (farthest == NONE) return NONE;
    float z = codeToZ(farthest << 32u - SPLAT_DEPTH_BITS);
    return max(depthKeyOf(z + DEPTH_MARGIN * (view.orthographic != 0u ? 1.0 : z) / abs(view.focal.x)), farthest) + 1u;
}

void main() {
    ivec2 tile = ivec2(gl_GlobalInvocationID.xy), last = (view.size - 1) / int(SPLAT_TILE);
    if (gl_LocalInvocationIndex == 0u) binLimit = 0u;
    barrier();
    uint own = tileIndex(tile), limit = 0u;
    if (all(lessThanEqual(tile, last))) {
        if (splatting.round != SECOND_ROUND) limit = expectedLimit(tile, last);
        else if (splatting.opaqueKeys.at[own] == 0u && splatting.limits.at[own] != NONE) limit = NONE;
    }
    splatting.limits.at[own] = limit;
    atomicMax(binLimit, limit);
    barrier();
    if (gl_LocalInvocationIndex != 0u) return;
    splatting.limits.at[binLimitIndex(gl_WorkGroupID.xy)] = binLimit;
    if (splatting.round == SECOND_ROUND && binLimit != 0u) splatting.counts.at[0].openTiles = 1u;
}
