// A picture on its way to Blender's screen.
//
// Blender's Python API uploads only floats, and a driver may flush a denormal or change a NaN. So
// every word here is a normal float: its exponent is neither 0 nor 255.
#ifndef SCREEN_GLSL
#define SCREEN_GLSL
#include "view.glsl"

// A still pixel is two words of two half floats, each with this added.
const uint HALVES_BIAS = 0x800000;

// A draft has two words for each block of 2x2 pixels, one for each row, since on a GPU the upload
// takes longer than the frame. They describe the square roots of colours. From the lowest bit:
// - 11 bits for each pixel: its brightest channel, as a float with 4 bits of exponent; 0 is black
// - a bit of dithered alpha for each pixel, of which the second is stored in the sign
// - 7 bits for the block's hue: red less green in the first word, and blue less green in the
//   second, over the brightest channel. They hold 1 + (1 + that share) * DRAFT_HUE_STEPS.
const uint DRAFT_DARKEST = 0x3B800000; // the bits of the float that brightness counts from
const uint DRAFT_HUE_STEPS = 63;

// A word of the surface is the depth of one pixel or, in a draft, of 2x2 that are `stride` apart.
// Its lowest bits are replaced by two for each of them, which hold the rank of its outline.
const float NO_SURFACE_DEPTH = 1e30;

// Ranks. The active object's is one more.
const uint HOVERED_RANK = 1;
const uint SELECTED_RANK = 2;

layout(push_constant, scalar) uniform Screen {
    KeyPtr halves;
    FloatPtr depths;
    UintPtr instances;
    WordPtr outlines; // for each object, the group that it is outlined with << 2 | a rank; or null
    KeyPtr selectedKeys;   // of the selected objects, drawn alone; or null
    KeyPtr selectedLayers; // the same, of what is translucent
    UintPtr target;
    int outlineWidth;
    int stride;
    uint isDraft;
};

float alphaAt(uint index) { return unpackHalf2x16(uint(halves.at[index] >> 32)).y; }

#endif
