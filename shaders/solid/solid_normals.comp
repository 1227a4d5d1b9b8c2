#version 460
// Notes the instance and the normal of each opaque pixel, for cavity.
#include "attributes.glsl"
#include "pixel_runs.glsl"
#include "solid/look.glsl"

void noteNormal(ivec2 pixel) {
    uint64_t word = view.keys.at[pixelIndex(pixel)];
    if (word != EMPTY_KEY) {
        Hit hit = loadHit(word, pixel);
        word = packNormal(hit.instance, shadingNormal(hit) * view.toWorld * (hit.backfacing ? -1.0 : 1.0));
    }
    look.normals.at[pixelIndex(pixel)] = word;
}

void main() { FOR_EACH_PIXEL(pixel, noteNormal(pixel)); }
