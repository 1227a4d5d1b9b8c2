// A picture on its way to Blender's screen.
//
// Blender's Python API uploads only floats, and a driver may flush a denormal or change a NaN. So
// every word here is a normal float: its exponent is neither 0 nor 255.
#ifndef SCREEN_GLSL
#define SCREEN_GLSL
#include "view.glsl"

// A still pixel is two words of two half floats, each with this added.
const uint HALVES_BIAS = 0x800000;
// A draft's pixel is one word. The sign and mantissa hold 8 bits each of red, green and blue. The
// exponent is 1 + (their shared power of two + DRAFT_EXPONENTS / 2) * DRAFT_ALPHAS + alpha.
const uint DRAFT_EXPONENTS = 31;
const uint DRAFT_ALPHAS = 8;

// A word of the surface is the depth of a block of pixels. Its lowest bits are replaced by two for
// each pixel, which hold the rank of its outline.
const uint DRAFT_BLOCK = 2; // pixels a side; a still picture's is 1
const float NO_SURFACE_DEPTH = 1e30;

layout(push_constant, scalar) uniform Screen {
    KeyPtr halves;
    FloatPtr depths;
    UintPtr instances;
    WordPtr outlines; // for each object, the group that it is outlined with << 2 | a rank; or null
    UintPtr target;
    int outlineWidth;
    uint isDraft;
};

float alphaAt(uint index) { return unpackHalf2x16(uint(halves.at[index] >> 32)).y; }

#endif
