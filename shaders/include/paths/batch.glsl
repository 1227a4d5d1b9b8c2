// A batch of paths: which pixels they start from, and what they keep on their way.
#ifndef PATHS_BATCH_GLSL
#define PATHS_BATCH_GLSL
#include "../lighting/light_passes.glsl"
#include "../tracing/random.glsl"
#include "../tracing/rays.glsl"
#include "reflected.glsl"

// Each path has a vec4 in each of these slots. All start as zeros.
const uint SLOT_LIGHT = 0;       // found so far
const uint SLOT_LAST_RAY = 1;    // and by a last ray, which runs beside a shadow ray
const uint SLOT_ALBEDO = 2;      // of its first surface; w is 1 if it made a random choice
const uint SLOT_UNSHADOWED = 3;  // the key lamps' light there; w is 1 if any has a soft shadow
const uint SLOT_GUIDE = 4;       // see Guide
const uint SLOT_STATE = 5;       // two slots: see bounce.comp
const uint SLOT_KEY_LAMPS = 7;   // one for each

// With SPLITS_LIGHT these follow, from Batch.firstSplitSlot on. SLOT_LIGHT and SLOT_LAST_RAY then hold only indirect light.
const uint SPLIT_SHADOW_LIGHT = 0; // direct light, found by the first surface's shadow ray
const uint SPLIT_RAY_LIGHT = 1;    // and by the ray that left that surface
const uint SPLIT_SHADOW_SHARE = 2; // the diffuse part's share of the shadow ray
const uint SPLIT_RAY_SHARE = 3;    // and of the ray that left; w is 1 if that refracted
const uint SPLIT_ALBEDOS = 4;      // of the first surface, one for each part
const uint SPLIT_SLOTS = 7;

const uint FREE_REFRACTIONS = 4; // so many are not counted as bounces, unless there are none
const uint BLOCK_TILE = 8; // blocks are taken in squares of this side, so that neighbouring rays are alike

// A sample traces `rounds` paths from one pixel in each block of stride x stride.
struct Batch {
    RayQueue arriving; // what the last step sent on; its header is null at the first step
    RayQueue leaving;
    RayQueue shadows;
    uint64_t found;
    uint64_t slots;
    uint64_t totals;   // where the batch's results go
    uint firstBlock;
    uint paths;
    uint rounds;
    uint stride;
    uint cell;         // pixels across a cell of `totals`: 1 or the stride
    uint sequenceBits; // a block's paths, in all samples, number at most 2 to this power
    uint step;
    uint lastStep;
    float reach;       // of occlusion rays; 0 takes it from the material
    uint firstSplitSlot;
    uint part;         // whose light is gathered
};

layout(push_constant, scalar) uniform BatchBlock { Batch batch; };

ivec2 blockAt(uint number) {
    uint columns = (uint(view.size.x) + BLOCK_TILE * batch.stride - 1u) / (BLOCK_TILE * batch.stride);
    uint tile = (batch.firstBlock + number) / (BLOCK_TILE * BLOCK_TILE);
    uvec2 within = uvec2(number, number / BLOCK_TILE) % BLOCK_TILE;
    return ivec2(uvec2(tile % columns, tile / columns) * BLOCK_TILE + within);
}

// Samples take a block's pixels in turn, along its diagonals. Where it is one cell, they take its middle.
ivec2 pixelOf(ivec2 block) {
    uint turn = view.sampleIndex;
    uvec2 within = (uvec2(turn, turn + turn / batch.stride) + (batch.stride - uvec2(lighting.firstPixel) % batch.stride)) % batch.stride;
    ivec2 corner = block * int(batch.stride);
    return batch.cell == 1u ? corner + ivec2(within) : max(min(corner + int(batch.cell / 2u), view.size - 1), corner);
}

Sequence sequenceAt(ivec2 pixel, uint round) {
    return sequenceOf(uvec2(pixel + lighting.firstPixel) / batch.stride, view.sampleIndex * batch.rounds + round, batch.sequenceBits);
}

uint slotOf(uint slot, uint path) { return slot * batch.paths + path; }
uint splitSlot(uint slot) { return batch.firstSplitSlot + slot; }
vec4 loadSlot(uint slot, uint path) { return loadVector(batch.slots, slotOf(slot, path)); }
void storeSlot(uint slot, uint path, vec4 value) { storeVector(batch.slots, slotOf(slot, path), value); }

// What a mirror or clear glass shows, for the denoiser to keep sharp. A rough surface shows plain white.
struct Guide {
    vec3 normal;
    vec3 albedo;
};

void storeGuide(uint path, Guide guide) {
    storeWords(batch.slots + uint64_t(slotOf(SLOT_GUIDE, path)) * 16u, uvec4(packDirection(guide.normal), packDirection(guide.albedo), 1u, 0u));
}

#endif
