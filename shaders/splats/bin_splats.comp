#version 460
// variant: COUNT
// variant: STARTS
// COUNT finds how many bins each splat's box has. Once those are summed, a thread makes each pair of a splat and a
// bin, so that a huge splat holds up no other. Once the pairs are sorted, STARTS finds each bin's first.
#include "splats/splatting.glsl"

layout(local_size_x = SPLAT_GROUP) in;

#if defined(COUNT)

const uint WIDE = 16; // bins

void main() {
    uint rank = THREAD_INDEX, count = 0u;
    if (rank > splatting.splatCapacity) return;
    if (rank < splatting.counts.at[0].splats) {
        uvec4 box = unpackBox(splatting.boxes.at[splatting.order.at[rank]]);
        count = box.z * box.w;
    }
    splatting.firstPairs.at[rank] = count;
    if (count > WIDE) atomicAdd(splatting.counts.at[0].widePairs, uint64_t(count));
}

#elif defined(STARTS)

void main() {
    uint bin = THREAD_INDEX, start = 0u, high = splatting.counts.at[0].pairs;
    if (bin > splatting.bins.x * splatting.bins.y) return;
    FIND_LAST(start, high, (splatting.pairKeys.at[middle - 1u] & 0xFFFFu) + 1u, bin);
    splatting.binStarts.at[bin] = start;
}

#else

// A bit for each tile of the bin that the splat's ellipse reaches, a row of tiles at a time.
uint tilesTouched(Projected splat, uvec2 bin) {
    vec2 corner = vec2(bin * SPLAT_BIN) + 0.5 - splat.center;
    float squared = squaredReach(splat.color.a), reach = sqrt(squared), width = 1.0 / splat.uSteps.x;
    // Its sides are at x = lean * v -+ width * sqrt(squared - v^2), and reach furthest at v = -+furthest.
    float lean = -splat.uSteps.y * width / splat.vStep, furthest = reach * lean * inversesqrt(lean * lean + width * width);
    uint tiles = 0u;
    [[unroll]] for (uint row = 0u; row < BIN_SIDE; row++) {
        vec2 band = (corner.y + float(row * SPLAT_TILE) + vec2(0.0, SPLAT_TILE - 1u)) * splat.vStep;
        vec2 v = clamp(vec2(-furthest, furthest), band.x, band.y);
        vec2 sides = lean * v + vec2(-width, width) * sqrt(max(squared - v * v, 0.0)) - corner.x;
        uvec2 columns = uvec2(clamp(vec2(ceil(sides.x), floor(sides.y) + SPLAT_TILE), 0.0, float(SPLAT_BIN))) / SPLAT_TILE;
        if (band.x <= reach && band.y >= -reach) tiles |= (~0u << columns.x & ~(~0u << columns.y)) << row * BIN_SIDE;
    }
    return tiles;
}

void main() {
    uint pair = THREAD_INDEX, splats = splatting.counts.at[0].splats;
    uint64_t total = max(uint64_t(splatting.firstPairs.at[splats]), splatting.counts.at[0].widePairs);
    bool fits = total <= splatting.pairCapacity;
    if (pair == 0u) {
        splatting.counts.at[0].pairs = fits ? uint(total) : 0u;
        if (!fits) splatting.counts.at[0].hasRunOver = 1u;
        splatting.demands.at[uint(splatting.round == SECOND_ROUND)] = SplatDemands(
            splatting.firstItems.at[splatting.markWords], splatting.firstSplats.at[splatting.itemCapacity], total, splatting.counts.at[0].hidden);
    }
    if (!fits || pair >= total) return;
    uint rank = 0u, high = min(splats - 1u, pair); // each splat has a pair
    FIND_LAST(rank, high, splatting.firstPairs.at[middle], pair);
    uint splat = splatting.order.at[rank], within = pair - splatting.firstPairs.at[rank];
    uvec4 box = unpackBox(splatting.boxes.at[splat]);
    uvec2 bin = box.xy + uvec2(within % box.z, within / box.z);
    splatting.pairKeys.at[pair] = bin.y * splatting.bins.x + bin.x | tilesTouched(loadProjected(splat), bin) << 16;
    splatting.pairSplats.at[pair] = splat;
}

#endif
