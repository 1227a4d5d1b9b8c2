// A batch of paths: which pixels they start from, and what they keep on their way.
#ifndef PATHS_BATCH_GLSL
#define PATHS_BATCH_GLSL
#include "../camera.glsl"
#include "../lighting/light_passes.glsl"
#include "../tracing/random.glsl"
#include "../tracing/rays.glsl"
#include "clamp.glsl"
#include "reflected.glsl"

// Each path has a vec4 in each of these slots. All start as zeros.
const uint SLOT_LIGHT = 0;       // found so far
const uint SLOT_LAST_RAY = 1;    // and by a last ray, which runs beside a shadow ray
const uint SLOT_ALBEDO = 2;      // of its first surface; w is 2 if that is a mirror or glass, and else 1
const uint SLOT_LAMP_WEIGHT = 3; // what the key lamps' signal is divided by; w is not 0 if their light is random
const uint SLOT_GUIDE = 4;       // see Guide
const uint SLOT_STATE = 5;       // two slots: see Path
const uint SLOT_SHADOW_RAY = 7;  // the indirect light that its last one found, before the clamp
const uint SLOT_KEY_LAMPS = 8;   // one for each

// With SPLITS_LIGHT these follow, from Batch.firstSplitSlot on. SLOT_LIGHT and SLOT_LAST_RAY then hold only indirect light.
const uint SPLIT_SHADOW_LIGHT = 0;  // direct light, found by the first surface's ray to a light other than a key lamp
const uint SPLIT_RAY_LIGHT = 1;     // by the ray that left that surface
const uint SPLIT_DIFFUSE_LIGHT = 2; // and what is all diffuse: from a world that nothing occludes, or where a walk ends
const uint SPLIT_RAY_SHARE = 3;     // see partShare
const uint SPLIT_ALBEDOS = 4;       // of the first surface, one for each part
const uint SPLIT_SHADOW_SHARES = 7; // one for each key lamp, and one for the other light

const uint BLOCK_TILE = 8; // blocks are taken in squares of this side, so that neighbouring rays are alike

// A sample traces `rounds` paths from one pixel in each block of stride x stride.
struct Batch {
    RayQueue arriving; // what the last step sent on; its header is null at the first step
    RayQueue leaving;
    RayQueue shadows;
    uint64_t found;
    uint64_t slots;
    uint64_t walks;    // see Tracing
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
uint64_t slotAddress(uint slot, uint path) { return batch.slots + uint64_t(slotOf(slot, path)) * 16u; }

// What a path shows, through any mirrors and glass, for the denoiser to keep sharp
struct Guide {
    vec3 albedo;
    vec3 normal;
    vec3 deferred; // the share that is left to the next surface
};

void storeGuide(uint path, Guide guide) {
    uvec3 halves = uvec3(packHalf2x16(guide.albedo.rg), packHalf2x16(vec2(guide.albedo.b, guide.normal.x)), packHalf2x16(guide.normal.yz));
    storeWords(slotAddress(SLOT_GUIDE, path), uvec4(halves, packUnorm4x8(vec4(guide.deferred, 0.0))));
}

Guide loadGuide(uint path) {
    uvec4 words = loadWords(slotAddress(SLOT_GUIDE, path));
    vec2 middle = unpackHalf2x16(words.y);
    return Guide(vec3(unpackHalf2x16(words.x), middle.x), vec3(middle.y, unpackHalf2x16(words.z)), unpackUnorm4x8(words.w).rgb);
}

void addToGuide(uint path, vec3 albedo, vec3 normal, vec3 deferred) {
    Guide guide = loadGuide(path);
    storeGuide(path, Guide(guide.albedo + guide.deferred * albedo, guide.normal + meanOf(guide.deferred) * normal, guide.deferred * deferred));
}

#endif
