#version 460
// Enters the keys of the last frame or the ID prepass in the visibility table, and clears them.
#include "raster/draw.glsl"

layout(local_size_x = MARK_COLUMNS) in;

void markInstance(uint bundle) {
    uint instance = bundleOwner(bundle);
    if (draw.seenInstances.at[instance] == 0u) draw.seenInstances.at[instance] = 1u;
}

void main() {
    ivec2 first = ivec2(gl_WorkGroupID.xy * uvec2(MARK_COLUMNS, MARK_ROWS));
    first.x += int(gl_SubgroupID * SUBGROUP_SIZE + gl_SubgroupInvocationID);
    uint64_t keys[MARK_ROWS];
    [[unroll]] for (int row = 0; row < MARK_ROWS; row++) {
        ivec2 pixel = first + ivec2(0, row);
        keys[row] = all(lessThan(pixel, view.size)) ? view.keys.at[pixelIndex(pixel)] : EMPTY_KEY;
    }
    uvec2 below = uvec2(NONE); // a bundle, and a meshlet's bit in its word
    uint unmarked = NONE;      // a bundle whose instance is still to be marked
    [[unroll]] for (int row = 0; row < MARK_ROWS; row++) {
        uint64_t id = keys[row] & view.scene.idMask;
        uvec2 own = uvec2(id >> BUNDLE_SHIFT, 1u << (uint(id) / MAX_TRIANGLES % BUNDLE_MESHLETS));
        if (keys[row] == EMPTY_KEY) own = uvec2(NONE);
        // A pixel leaves the marking to a neighbour that shows the same.
        uvec2 left = subgroupShuffleUp(own, 1u);
        if (gl_SubgroupInvocationID == 0u) left = below;
        if (keys[row] != EMPTY_KEY) {
            view.keys.at[pixelIndex(first + ivec2(0, row))] = EMPTY_KEY;
            if (own != below && own != left) atomicOr(draw.seenMeshlets.at[seenWord(own.x)], own.y);
            if (own.x != below.x && own.x != left.x) {
                if (unmarked != NONE) markInstance(unmarked);
                unmarked = own.x;
            }
        }
        below = own;
    }
    if (unmarked != NONE) markInstance(unmarked);
}
