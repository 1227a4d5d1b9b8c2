// Where a covered sample goes: the visibility buffer, or the k+-buffer.
#ifndef FRAGMENT_GLSL
#define FRAGMENT_GLSL
#include "clipping.glsl"
#include "triangle.glsl"
#ifdef VARYING_ALPHA
#include "hit.glsl"
#include "material.glsl"
#endif

layout(constant_id = 1) const bool TRANSLUCENT = false;
layout(constant_id = 2) const bool PEELING = false;
layout(constant_id = 3) const bool SECTIONED = false;
layout(constant_id = 4) const bool COUNTS_OVERDRAW = false;
layout(constant_id = 5) const bool READS_FIRST = false; // where a load is much cheaper than an atomic

// Keys are unique and a slot's key only shrinks, so each slot ends with the smallest that reached
// it, whatever the order. A stale read is too large, and costs only an atomic.
void joinLayers(uint index, uint64_t key) {
    uint plane = uint(view.size.x * view.size.y), at = index, last = index + (draw.layerCount - 1u) * plane;
    if (key < draw.layers.at[last]) do {
        if (draw.layers.at[at] < key) continue;
        uint64_t displaced = atomicMin(draw.layers.at[at], key);
        if (displaced == EMPTY_KEY) return;
        key = max(key, displaced);
    } while ((at += plane) <= last);
    if (countsSpills(draw.spills)) atomicAdd(draw.spills.pixels.at[index], 1u);
}

// The first pass has counted each of these among the spills, so the list has room.
void joinList(ivec2 pixel, uint64_t key) {
    uint start = listStart(draw.spills, pixel);
    ELEMENT(KeyPtr, draw.layers, start + atomicAdd(draw.spills.pixels.at[pixelIndex(pixel)], 1u)) = key;
}

// False if the fragment is clipped.
bool keyOf(ivec2 pixel, float depth, uint64_t id, out uint64_t key) {
    if (depth < draw.depthRange.x || depth > draw.depthRange.y) return false;
    uint code = depthCode(depth);
    if (SECTIONED) {
        vec4 point = vec4(unproject(vec2(pixel) + 0.5, codeToZ(code)), 1.0);
        for (uint i = 0u; i < view.clipCount; i++)
            if (dot(view.clipPlanes[i], point) < 0.0) return false;
    }
    if (COUNTS_OVERDRAW) atomicAdd(draw.overdraw.at[pixelIndex(pixel)], 1u);
    key = (packUint2x32(uvec2(0u, code)) & ~view.scene.idMask) | id;
    if (SECTIONED) key &= ~capBit();
    return true;
}

// Whether a translucent fragment is neither hidden nor blended already
bool isWanted(uint index, uint64_t key) {
    uint64_t opaqueKey = view.keys.at[index];
    return (!PEELING || key > draw.floors.at[index]) && key < opaqueKey;
}

void writeTranslucent(ivec2 pixel, uint64_t key) {
    uint index = pixelIndex(pixel);
#ifdef VARYING_ALPHA
    // The first pass has found all that is opaque, so a peel needs alpha only where that found something empty.
    uint word = index / 32u, bit = 1u << index % 32u;
    if (!PEELING || has(draw.holes.at[word], bit)) {
        float opacity = materialOpacity(loadHit(key, pixel));
        if (opacity <= 0.0) {
            if (!PEELING && !has(draw.holes.at[word], bit)) atomicOr(draw.holes.at[word], bit);
            return;
        }
        if (opacity >= 1.0 && draw.extraSlotFlags == 0u) {
            atomicMin(view.keys.at[index], key);
            return;
        }
    }
#endif
    if (PEELING) joinList(pixel, key);
    else joinLayers(index, key);
}

void writeFragment(ivec2 pixel, float depth, uint64_t id, uint flags) {
    uint index = pixelIndex(pixel);
    uint64_t key;
    if (!keyOf(pixel, depth, id, key)) return;
    if (TRANSLUCENT && has(flags, LETS_LIGHT_THROUGH)) {
        if (isWanted(index, key)) writeTranslucent(pixel, key);
    } else if (!READS_FIRST || key < view.keys.at[index]) {
        atomicMin(view.keys.at[index], key);
    }
}

// What all the samples of a triangle share, in compute.
struct Paint {
    DepthPlane plane;
    uint64_t id;
    uint flags;
};

void writeSample(Paint paint, ivec2 pixel) { writeFragment(pixel, depthAt(paint.plane, pixel), paint.id, paint.flags); }

void writeIfCovered(Paint paint, Edges edges, ivec2 origin, ivec2 offset) {
    if (isCovered(edgesAt(edges, offset))) writeSample(paint, origin + offset);
}

#endif
