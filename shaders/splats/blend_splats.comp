#version 460
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_vote : require
// A subgroup blends one tile's splats front to back, until its pixels are opaque. No tile waits for another.
#include "splats/cover.glsl"
#include "splats/splatting.glsl"

layout(constant_id = 0) const uint SUBGROUP_SIZE = 32;
layout(constant_id = 1) const bool TRANSLUCENT = false;
layout(constant_id = 2) const bool HAS_SURFACES = false; // or sections: anything that needs a splat's depth at each pixel
layout(constant_id = 3) const bool SECTIONED = false;
layout(constant_id = 4) const bool PEELING = false; // only the covers of a peel's layers are wanted
layout(local_size_x_id = 0) in;

const uint PIXELS = SPLAT_TILE * SPLAT_TILE / SUBGROUP_SIZE; // of a lane
const uint READS = 8;                // of the bin's list, that a lane keeps in flight
const float OPAQUE = 1.0 / 512.0;    // less than this gets through a finished pixel
const float NO_SURFACE = 3e38;

// A splat about the tile's first pixel
struct Staged {
    vec4 u;     // there, and its steps along x and y; and the log2 of its opacity
    vec3 v;     // there, and its step along y; and the depth of its centre
    uint number;
    vec4 color;
    vec4 z;     // as u; and the nearest that it gets
};

shared uint queue[(READS + 1u) * SUBGROUP_SIZE]; // of pairs
shared Staged staged[SUBGROUP_SIZE];

ivec2 corner;
uint limit;        // as in Splatting
uint lastKey;      // of the last splat that this lane has staged
float keyThrough;  // a pixel's key is the splat that leaves less than this of what lies behind
vec4 sums[PIXELS]; // of colour, and what gets through
uint keySplats[PIXELS];
float opaqueDepths[PIXELS], layerDepths[PIXELS];
uint layers[PIXELS];

ivec2 inTile(uint own) {
    uint lane = gl_SubgroupInvocationID, first = own * SUBGROUP_SIZE;
    return ivec2(lane % SPLAT_TILE + first % SPLAT_TILE, lane / SPLAT_TILE + first / SPLAT_TILE);
}

float depthOfKey(uint64_t key) { return key == EMPTY_KEY ? NO_SURFACE : keyZ(key); }

uint listLength(ivec2 pixel) { return splatting.spills.pixels.at[pixelIndex(pixel)]; }
uint listEnd(ivec2 pixel) { return listStart(splatting.spills, pixel) + listLength(pixel); }

// With the nearest key last
void sortList(ivec2 pixel) {
    beginHeap(splatting.spills, splatting.layers, pixel);
    do popHeap();
    while (heapSize != 0u);
}

bool isBlended(ivec2 pixel) { return all(lessThan(pixel, view.size)) && (!PEELING || listLength(pixel) != 0u); }

float layerDepth(ivec2 pixel, uint layer) {
    if (PEELING) return layer < listLength(pixel) ? keyZ(ELEMENT(KeyPtr, splatting.layers, listEnd(pixel) - 1u - layer)) : NO_SURFACE;
    uint index = pixelIndex(pixel);
    return layer < splatting.layerCount ? depthOfKey(splatting.layers.at[layer * uint(view.size.x * view.size.y) + index]) : NO_SURFACE;
}

void storeCover(uint index, uint layer, vec4 sum) {
    if (sum.a < OPAQUE) sum = vec4(sum.rgb / (1.0 - sum.a), 0.0);
    coverOf(index, layer).value = packUint2x32(uvec2(packHalf2x16(sum.rg), packHalf2x16(sum.ba)));
}

// Hands the cover so far to the layers in front of this depth.
void passLayers(uint own, float depth) {
    ivec2 pixel = corner + inTile(own);
    if (layerDepths[own] < depth) do {
        if (PEELING) listedCovers = uint64_t(splatting.layers) + 8ul * listEnd(pixel);
        storeCover(pixelIndex(pixel), layers[own], sums[own]);
        layerDepths[own] = layerDepth(pixel, ++layers[own]);
    } while (layerDepths[own] < depth);
}

Staged stage(uint number, bool withDepths) {
    Projected splat = loadProjected(number);
    vec2 offset = vec2(corner) + 0.5 - splat.center;
    vec3 u = vec3(dot(offset, splat.uSteps), splat.uSteps), v = vec3(offset.y, 0.0, 1.0) * splat.vStep;
    vec4 z = vec4(0.0);
    if (withDepths) {
        vec2 slopes = ELEMENT(Vec2Ptr, splatting.depthSlopes, number);
        z = vec4(slopes.x * u + slopes.y * v + vec3(splat.depth, 0.0, 0.0), splat.depth - length(slopes) * sqrt(squaredReach(splat.color.a)));
    }
    return Staged(vec4(u, log2(splat.color.a)), vec3(v.xz, splat.depth), number, splat.color, z);
}

float depthAt(Staged splat, vec2 place) { return splat.z.x + splat.z.y * place.x + splat.z.z * place.y; }

void blend(Staged splat) {
    [[unroll]] for (uint own = 0u; own < PIXELS; own++) {
        if (TRANSLUCENT) passLayers(own, splat.v.z);
        vec2 place = vec2(inTile(own));
        float u = splat.u.x + splat.u.y * place.x + splat.u.z * place.y, v = splat.v.x + splat.v.y * place.y;
        float alpha = exp2(splat.u.w - u * u - v * v), through = sums[own].a;
        bool shows = all(bvec2(alpha >= FAINTEST_SPLAT, through >= OPAQUE));
        if (HAS_SURFACES) shows = all(bvec2(shows, depthAt(splat, place) < opaqueDepths[own]));
        if (SECTIONED) shows = shows && !isCutAway(vec4(unproject(vec2(corner) + place + 0.5, depthAt(splat, place)), 0.0));
        float weight = shows ? min(alpha, DENSEST_SPLAT) * through : 0.0;
        sums[own] += weight * vec4(splat.color.rgb, -1.0);
        keySplats[own] = all(bvec2(shows, through > keyThrough)) ? splat.number : keySplats[own];
    }
}

// The farthest that any pixel still sees, or less than any depth if all are finished
float openDepth() {
    float depth = -NO_SURFACE;
    [[unroll]] for (uint own = 0u; own < PIXELS; own++) depth = max(depth, sums[own].a >= OPAQUE ? opaqueDepths[own] : -NO_SURFACE);
    return HAS_SURFACES ? subgroupMax(depth) : subgroupAny(depth > 0.0) ? NO_SURFACE : -NO_SURFACE;
}

// Queues the bin's next pairs that touch this tile, at least one a lane if there are so many. Returns how many.
// In a crowded bin few do, and the tile would otherwise wait for memory once for each few.
uint enqueue(inout uint next, uint end, uint tileBit) {
    uint count = 0u;
    do {
        uint keys[READS], first = next + gl_SubgroupInvocationID;
        [[unroll]] for (uint read = 0u; read < READS; read++) keys[read] = splatting.pairKeys.at[min(first + read * SUBGROUP_SIZE, end - 1u)];
        [[unroll]] for (uint read = 0u; read < READS; read++) {
            uint pair = first + read * SUBGROUP_SIZE;
            bool touches = all(bvec2(pair < end, has(keys[read], tileBit)));
            uvec4 touching = subgroupBallot(touches);
            uint place = count + subgroupBallotExclusiveBitCount(touching);
            if (touches) queue[place] = pair;
            count += subgroupBallotBitCount(touching);
        }
    } while ((next += READS * SUBGROUP_SIZE) < end && count < SUBGROUP_SIZE);
    subgroupBarrier();
    return count;
}

void blendQueued(uint first, uint end, float open) {
    uint place = first + gl_SubgroupInvocationID;
    Staged own = stage(splatting.pairSplats.at[queue[min(place, end - 1u)]], HAS_SURFACES);
    lastKey = depthKeyOf(own.v.z);
    bool isWanted = place < end && lastKey < limit && (!HAS_SURFACES || own.z.w < open);
    uvec4 wanted = subgroupBallot(isWanted);
    uint count = subgroupBallotBitCount(wanted), each = 0u, rank = subgroupBallotExclusiveBitCount(wanted);
    if (isWanted) staged[rank] = own;
    subgroupBarrier();
    if (count != 0u) do blend(staged[each]);
    while (++each < count);
    subgroupBarrier();
}

uint64_t keyOf(uint own) {
    if (keySplats[own] == NONE) return EMPTY_KEY;
    float depth = clamp(depthAt(stage(keySplats[own], true), vec2(inTile(own))), view.near, view.far);
    uint64_t code = packUint2x32(uvec2(0u, depthCode(screenDepth(depth)))) & ~view.scene.idMask;
    if (SECTIONED) code &= ~capBit();
    uint slot = splatting.slots.at[keySplats[own]];
    return code | splatting.items.at[slot / MAX_TRIANGLES].firstId + slot % MAX_TRIANGLES;
}

void main() {
    uint bin = GROUP_INDEX / (BIN_SIDE * BIN_SIDE), tile = GROUP_INDEX % (BIN_SIDE * BIN_SIDE);
    corner = ivec2(uvec2(bin % splatting.bins.x, bin / splatting.bins.x) * SPLAT_BIN + uvec2(tile % BIN_SIDE, tile / BIN_SIDE) * SPLAT_TILE);
    if (any(greaterThanEqual(corner, view.size))) return;
    uint history = tileIndex(uvec2(corner) / SPLAT_TILE);
    limit = splatting.round == ONLY_ROUND ? NONE : splatting.limits.at[history];
    if (limit == 0u) return;
    lastKey = 0u;
    // Over the samples, each splat stands for a pixel as often as it shows there. The first takes the median.
    keyThrough = fract(0.5 + 0.618034 * float(view.sampleIndex));
    [[unroll]] for (uint own = 0u; own < PIXELS; own++) {
        ivec2 pixel = corner + inTile(own);
        bool exists = isBlended(pixel);
        if (PEELING && exists) sortList(pixel);
        sums[own] = vec4(0.0, 0.0, 0.0, float(exists));
        keySplats[own] = NONE;
        layers[own] = 0u;
        opaqueDepths[own] = HAS_SURFACES && exists ? depthOfKey(view.keys.at[pixelIndex(pixel)]) : NO_SURFACE;
        layerDepths[own] = TRANSLUCENT && exists ? layerDepth(pixel, 0u) : NO_SURFACE;
    }

    uint next = splatting.binStarts.at[bin], end = splatting.binStarts.at[bin + 1u];
    float open = openDepth();
    if (next < end) do {
        uint count = enqueue(next, end, 0x10000u << tile), first = 0u;
        if (count != 0u) do {
            blendQueued(first, count, open);
            open = openDepth();
        } while ((first += SUBGROUP_SIZE) < count && open > -NO_SURFACE && subgroupAll(lastKey < limit));
    } while (next < end && open > -NO_SURFACE && subgroupAll(lastKey < limit));
    uint opaqueKey = open > -NO_SURFACE ? 0u : min(subgroupMax(lastKey) + 1u, limit);
    if (!PEELING && subgroupElect() && splatting.counts.at[0].hasRunOver == 0u) splatting.opaqueKeys.at[history] = opaqueKey;

    [[unroll]] for (uint own = 0u; own < PIXELS; own++) {
        ivec2 pixel = corner + inTile(own);
        if (any(greaterThanEqual(pixel, view.size))) continue;
        if (TRANSLUCENT) passLayers(own, NO_SURFACE);
        if (PEELING) continue;
        storeCover(pixelIndex(pixel), NONE, sums[own]);
        view.splatCover.at[pixelIndex(pixel)] = keyOf(own);
    }
}
