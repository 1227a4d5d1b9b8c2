#version 460
// Packs what Blender's overlays need of the picture: its depth, and outlines round some objects.
#include "screen.glsl"

layout(local_size_x = 128) in;

uint instanceAt(ivec2 pixel) { return instances.at[pixelIndex(clamp(pixel, ivec2(0), view.size - 1))]; }

uint outlineOf(uint instance) {
    return instance == 0u ? 0u : outlines.at[view.scene.instances.at[instance - 1u].owner];
}

uint outlineRank(ivec2 pixel) {
    ivec2 across = ivec2(outlineWidth, 0);
    uint own = instanceAt(pixel), rank = 0u;
    uvec4 around = uvec4(instanceAt(pixel + across), instanceAt(pixel - across), instanceAt(pixel + across.yx), instanceAt(pixel - across.yx));
    if (around == uvec4(own)) return 0u;
    own = outlineOf(own);
    [[unroll]] for (int side = 0; side < 4; side++) {
        uint other = outlineOf(around[side]);
        if (other != own) rank = max(rank, max(own & 3u, other & 3u));
    }
    return rank;
}

uint selectedAt(ivec2 pixel) {
    uint index = pixelIndex(clamp(pixel, ivec2(0), view.size - 1));
    uint64_t key = min(selectedKeys.at[index], selectedLayers.at[index]);
    return key == EMPTY_KEY ? 0u : outlineOf(1u + bundleOwner(uint((key & view.scene.idMask) >> BUNDLE_SHIFT)));
}

// Where another object hides a selected one, its outline is lighter: half as wide, and on its inside.
uint buriedRank(ivec2 pixel) {
    uint own = selectedAt(pixel);
    if (own == 0u || own == outlineOf(instanceAt(pixel))) return 0u;
    ivec2 across = ivec2(outlineWidth, 0);
    uvec4 around = uvec4(selectedAt(pixel + across), selectedAt(pixel - across), selectedAt(pixel + across.yx), selectedAt(pixel - across.yx));
    return around == uvec4(own) ? 0u : own & 3u;
}

void main() {
    int side = isDraft != 0u ? 2 : 1, columns = (view.size.x - 1) / (side * stride) + 1, place = 0;
    ivec2 block = ivec2(gl_GlobalInvocationID.xy);
    if (block.x >= columns) return;
    float nearest = NO_SURFACE_DEPTH, farthest = -NO_SURFACE_DEPTH;
    uint ranks = 0u;
    do {
        ivec2 pixel = min((block * side + ivec2(place & 1, place >> 1)) * stride, view.size - 1);
        float z = depths.at[pixelIndex(pixel)];
        // Where the film is clear, the overlays also hold the checks that show through it.
        if (z >= view.far || alphaAt(pixelIndex(pixel)) < 0.99) z = NO_SURFACE_DEPTH;
        nearest = min(nearest, z);
        farthest = max(farthest, z);
        uint rank = uint64_t(outlines) != 0ul ? outlineRank(pixel) : 0u;
        if (uint64_t(selectedKeys) != 0ul) rank = max(rank, buriedRank(pixel));
        ranks |= rank << 2 * place;
    } while (++place < side * side);
    // A line that lies on the surface must stay in front of it all over the block.
    farthest += min((farthest - nearest) * float(stride), 0.01 * abs(farthest));
    if (abs(farthest) < 1e-30) farthest = 1e-30;
    target.at[block.y * columns + block.x] = floatBitsToUint(farthest) & ~0u << 2 * side * side | ranks;
}
