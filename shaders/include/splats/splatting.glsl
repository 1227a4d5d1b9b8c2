// What the kernels that draw splats share. Each subgroup blends a tile, from the list of the bin around it.
//
// Splats hide splats, in two rounds. The first leaves out what lies behind the depth at which each tile became
// opaque in the last frame. The second draws again, with nothing left out, the tiles that this has left open.
#ifndef SPLATS_SPLATTING_GLSL
#define SPLATS_SPLATTING_GLSL
#include "../raster/spills.glsl"
#include "../clipping.glsl"
#include "../kinds/splats.glsl"
#include "../tracing/words.glsl"

const uint SPLAT_TILE = 8;  // pixels a side
const uint SPLAT_BIN = 32;  // likewise, so that a mask of its tiles and its number share a word
const uint BIN_SIDE = SPLAT_BIN / SPLAT_TILE; // in tiles
const uint SPLAT_DEPTH_BITS = 28;
const uint SPLAT_GROUP = 128;
const uint PROJECTED_BYTES = 32;
const uint HIDDEN_SAMPLING = 16; // one item in so many counts its hidden splats

// Rounds
const uint ONLY_ROUND = 0; // leaves nothing out, and counts what the first would have
const uint FIRST_ROUND = 1;
const uint SECOND_ROUND = 2;

// A meshlet that culling left. A splat's slot is its item * MAX_TRIANGLES + its index.
struct SplatItem {
    WordPairPtr pairs;
    uint64_t firstId;
    uvec4 kept; // a bit for each splat that this round draws
    uint instance;
    uint count;
};

// A list that has run over counts as empty.
struct SplatCounts {
    uint items;
    uint splats;
    uint pairs;         // of a splat and a bin
    uint hidden;
    uint hasRunOver;
    uint openTiles;     // not 0 if the second round has any to draw
    uint64_t widePairs; // those of wide splats, which tell when the sum of all has wrapped
};

struct SplatDemands {
    uint64_t items;
    uint64_t splats;
    uint64_t pairs;
    uint64_t hidden;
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
    UintPtr firstSplats; // for each item, and one more
    uint64_t projected;  // these four are by splat, in the order of their slots
    Vec2Ptr depthSlopes; // the change of depth along u and v
    UintPtr boxes;       // of bins, a byte each: the first column and row, and how many follow
    UintPtr slots;
    UintPtr depthKeys;   // these three are by depth
    UintPtr order;
    UintPtr firstPairs;
    UintPtr pairKeys;    // the bin | its tiles that the splat touches << 16
    UintPtr pairSplats;
    UintPtr binStarts;
    UintPtr opaqueKeys;  // for each tile, 1 + the depth key at which it became opaque, or 0 if it did not
    UintPtr limits;      // for each tile and then each bin, the first depth key that this round leaves out
    SplatCountsPtr counts;
    SplatDemandsPtr demands; // in the host's memory: the first round's, and the second's
    KeyPtr layers; // or a peel's lists
    Spills spills;
    uint layerCount;
    uint markWords;
    uint itemCapacity;
    uint splatCapacity;
    uint pairCapacity;
    uint round;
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

void storeProjected(uint number, Projected splat) {
    storeVector(splatting.projected, 2u * number, vec4(splat.center, splat.uSteps));
    uvec2 halves = uvec2(packHalf2x16(splat.color.rg), packHalf2x16(splat.color.ba));
    storeWords(splatting.projected + uint64_t(number) * PROJECTED_BYTES + 16u, uvec4(floatBitsToUint(vec2(splat.vStep, splat.depth)), halves));
}

Projected loadProjected(uint number) {
    vec4 first = loadVector(splatting.projected, 2u * number);
    uvec4 second = loadWords(splatting.projected + uint64_t(number) * PROJECTED_BYTES + 16u);
    vec4 color = vec4(unpackHalf2x16(second.z), unpackHalf2x16(second.w));
    return Projected(first.xy, first.zw, uintBitsToFloat(second.x), uintBitsToFloat(second.y), color);
}

// The u^2 + v^2 within which it shows, with room for rounding
float squaredReach(float opacity) { return log2(opacity / FAINTEST_SPLAT) + 0.01; }

uint depthKeyOf(float z) { return depthCode(screenDepth(z)) >> 32u - SPLAT_DEPTH_BITS; }

uint tileIndex(uvec2 tile) { return tile.y * splatting.bins.x * BIN_SIDE + tile.x; }

uint binLimitIndex(uvec2 bin) { return (splatting.bins.y * BIN_SIDE * BIN_SIDE + bin.y) * splatting.bins.x + bin.x; }

uvec4 unpackBox(uint word) { return (uvec4(word) >> uvec4(0, 8, 16, 24) & 255u) + uvec4(0, 0, 1, 1); }

#endif
