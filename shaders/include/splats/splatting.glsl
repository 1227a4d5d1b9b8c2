// What the kernels that draw splats share. Each subgroup blends a tile, from the list of the bin around it.
#ifndef SPLATS_SPLATTING_GLSL
#define SPLATS_SPLATTING_GLSL
#include "../raster/spills.glsl"
#include "../clipping.glsl"
#include "../kinds/splats.glsl"
#include "../tracing/words.glsl"

const uint SPLAT_TILE = 8;  // pixels a side
const uint SPLAT_BIN = 32;  // likewise, so that a mask of its tiles and its number share a word
const uint SPLAT_DEPTH_BITS = 28;
const uint SPLAT_GROUP = 128;
const uint PROJECTED_BYTES = 32;
const uint UNSEEN_SPLAT = (1u << SPLAT_DEPTH_BITS) - 1u; // a depth key

// A meshlet that culling left. A splat's slot is its item * MAX_TRIANGLES + its index.
struct SplatItem {
    WordPairPtr pairs;
    uint64_t firstId;
    uint instance;
    uint count;
};

// The first two are 0 if a list has run over.
struct SplatCounts {
    uint slots;
    uint pairs;         // of a splat and a bin
    uint64_t widePairs; // those of wide splats, which tell when the sum of all has wrapped
};

struct SplatDemands {
    uint64_t items;
    uint64_t pairs;
};

POINTER(SplatItemPtr, SplatItem, 8);
POINTER(SplatCountsPtr, SplatCounts, 8);
POINTER(SplatDemandsPtr, SplatDemands, 8);
POINTER(Vec2Ptr, vec2, 8);

struct Splatting {
    WordPtr firstMarks;  // for each instance, and one more: see Draw.splatMarks
    WordPtr marks;
    WordPtr firstItems;  // for each word of marks, and one more
    SplatItemPtr items;
    uint64_t projected;  // these three are by slot
    Vec2Ptr depthSlopes; // the change of depth along u and v
    UintPtr boxes;       // of bins, a byte each: the first column and row, and how many follow
    UintPtr depthKeys;   // these three are by depth
    UintPtr order;
    UintPtr firstPairs;
    UintPtr pairKeys;    // the bin | its tiles that the splat touches << 16
    UintPtr pairSlots;
    UintPtr binStarts;
    SplatCountsPtr counts;
    SplatDemandsPtr demands; // in the host's memory
    KeyPtr layers; // or a peel's lists
    Spills spills;
    uint layerCount;
    uint markWords;
    uint itemCapacity;
    uint pairCapacity;
    uvec2 bins;
};

layout(set = 0, binding = 1, scalar) uniform SplattingBlock { Splatting splatting; };

// At an offset (x, y) from its centre, u = uSteps . (x, y), v = vStep * y, and alpha = opacity * exp2(-u^2 - v^2).
// Unlike a conic's three terms, these do not cancel for a long, thin splat.
struct Projected {
    vec2 center;
    vec2 uSteps;
    float vStep;
    float depth;
    vec4 color; // and opacity
};

void storeProjected(uint slot, Projected splat) {
    storeVector(splatting.projected, 2u * slot, vec4(splat.center, splat.uSteps));
    uvec2 halves = uvec2(packHalf2x16(splat.color.rg), packHalf2x16(splat.color.ba));
    storeWords(splatting.projected + uint64_t(slot) * PROJECTED_BYTES + 16u, uvec4(floatBitsToUint(vec2(splat.vStep, splat.depth)), halves));
}

Projected loadProjected(uint slot) {
    vec4 first = loadVector(splatting.projected, 2u * slot);
    uvec4 second = loadWords(splatting.projected + uint64_t(slot) * PROJECTED_BYTES + 16u);
    vec4 color = vec4(unpackHalf2x16(second.z), unpackHalf2x16(second.w));
    return Projected(first.xy, first.zw, uintBitsToFloat(second.x), uintBitsToFloat(second.y), color);
}

// The u^2 + v^2 within which it shows, with room for rounding
float squaredReach(float opacity) { return log2(opacity / FAINTEST_SPLAT) + 0.01; }

uvec4 unpackBox(uint word) { return (uvec4(word) >> uvec4(0, 8, 16, 24) & 255u) + uvec4(0, 0, 1, 1); }

#endif
