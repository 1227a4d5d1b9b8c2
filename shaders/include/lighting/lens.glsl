// The blur that a thin lens gives each depth.
#ifndef LIGHTING_LENS_GLSL
#define LIGHTING_LENS_GLSL
#include "../view.glsl"
#include "arithmetic.glsl"

const uint LENS_CELL = 16; // pixels across

struct Lens {
    KeyPtr sharp;      // the shaded sample, as half floats
    FloatPtr depths;
    FloatPtr cells;    // each cell's least blur, then the least that reaches it
    KeyPtr gathered;
    FloatPtr gaps;     // between the taps that were gathered for each pixel
    ivec2 cellCounts;
    ivec2 cellOffset;  // lines a tile's cells up with the whole frame's
    float focus;
    float aperture;    // its radius
    float maxRadius;   // pixels
    uint maxTaps;
};

layout(set = 0, binding = 1, scalar) uniform LensBlock { Lens lens; };

// A radius in pixels, negative in front of the plane in focus.
float blurOf(uint index) {
    float z = lens.depths.at[index];
    float blur = lens.aperture * view.focal.x * (z - lens.focus) / lens.focus / (view.orthographic != 0u ? 1.0 : z);
    return clamp(blur, -lens.maxRadius, lens.maxRadius);
}

uint cellIndex(ivec2 cell, bool spread) { return uint((int(spread) * lens.cellCounts.y + cell.y) * lens.cellCounts.x + cell.x); }

// Taps lie on a spiral, which turns from one sample to the next.
vec2 firstSpoke() { return unitVector(1.1 * float(view.sampleIndex)); }
vec2 nextSpoke(vec2 spoke) { return turned(spoke, unitVector(GOLDEN_ANGLE)); }

uint tapIndex(ivec2 pixel, vec2 offset) {
    offset.y *= view.focal.y / view.focal.x;
    return pixelIndex(clamp(pixel + nearestInt(offset), ivec2(0), view.size - 1));
}

vec4 loadHalves(KeyPtr image, uint index) {
    uvec2 words = unpackUint2x32(image.at[index]);
    return vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y));
}

#endif
