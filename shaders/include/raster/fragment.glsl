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

bool mayJoinLayers(uint index, uint64_t key) {
    if (PEELING && key <= draw.floors.at[index]) return false;
    return key < draw.layers.at[(draw.layerCount - 1u) * uint(view.size.x * view.size.y) + index];
}

// Keys are unique and a slot's key only shrinks, so each slot ends with the smallest that reached
// it, whatever the order. A stale read is too large, and costs only an atomic.
void joinLayers(uint index, uint64_t key) {
    uint plane = uint(view.size.x * view.size.y);
    for (uint layer = 0u; layer < draw.layerCount; layer++, index += plane) {
        if (draw.layers.at[index] < key) continue;
        uint64_t displaced = atomicMin(draw.layers.at[index], key);
        if (displaced == EMPTY_KEY) break;
        key = max(key, displaced);
    }
}

void writeFragment(ivec2 pixel, float depth, uint64_t id, uint flags) {
    if (depth < draw.depthRange.x || depth > draw.depthRange.y) return;
    uint code = depthCode(depth);
    if (SECTIONED) {
        vec4 point = vec4(unproject(vec2(pixel) + 0.5, codeToZ(code)), 1.0);
        for (uint i = 0u; i < view.clipCount; i++)
            if (dot(view.clipPlanes[i], point) < 0.0) return;
    }
    uint index = pixelIndex(pixel);
    if (COUNTS_OVERDRAW) atomicAdd(draw.overdraw.at[index], 1u);
    uint64_t key = (packUint2x32(uvec2(0u, code)) & ~view.scene.idMask) | id;
    if (SECTIONED) key &= ~capBit();

    if (TRANSLUCENT && has(flags, LETS_LIGHT_THROUGH)) {
        // The first pass has found all that is opaque, so a peel needs no alpha that would not be kept.
        if ((PEELING && !mayJoinLayers(index, key)) || key >= view.keys.at[index]) return;
        bool hides = false;
#ifdef VARYING_ALPHA
        // Nor does it need any at a pixel where the first pass found nothing empty.
        uint word = index / 32u, bit = 1u << index % 32u;
        if (!PEELING || has(draw.holes.at[word], bit)) {
            float opacity = materialOpacity(loadHit(key, pixel), false);
            if (opacity <= 0.0) {
                if (!PEELING && !has(draw.holes.at[word], bit)) atomicOr(draw.holes.at[word], bit);
                return;
            }
            hides = opacity >= 1.0 && draw.extraSlotFlags == 0u;
        }
#endif
        if (!hides) {
            if (PEELING || mayJoinLayers(index, key)) joinLayers(index, key);
            return;
        }
    } else if (READS_FIRST && key >= view.keys.at[index]) {
        return;
    }
    atomicMin(view.keys.at[index], key);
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
