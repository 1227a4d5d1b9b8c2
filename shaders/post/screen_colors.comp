#version 460
// Packs the picture's colours for the screen. A thread writes two words.
#include "screen.glsl"

layout(local_size_x = 128) in;

// Returns a pixel's brightness and, in bit 11, its alpha. Adds its colour to the block's.
uint draftPixel(ivec2 pixel, float dither, inout vec3 sum) {
    uvec2 words = unpackUint2x32(halves.at[pixelIndex(min(pixel, view.size - 1))]);
    vec4 color = vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y));
    vec3 roots = sqrt(max(color.rgb, 0.0));
    sum += roots;
    int bits = floatBitsToInt(max(max(roots.r, roots.g), roots.b));
    return uint(clamp(bits - int(DRAFT_DARKEST) + 0x8000 >> 16, 0, 0x7FF)) | uint(color.a > dither) << 11;
}

uvec2 draftBlock(ivec2 corner) {
    vec3 sum = vec3(1e-20);
    uvec2 left = uvec2(draftPixel(corner, 0.125, sum), draftPixel(corner + ivec2(0, 1), 0.875, sum));
    uvec2 right = uvec2(draftPixel(corner + ivec2(1, 0), 0.625, sum), draftPixel(corner + 1, 0.375, sum));
    vec2 hue = (sum.rb - sum.g) / max(max(sum.r, sum.g), sum.b);
    uvec2 codes = uvec2((hue + 1.0) * float(DRAFT_HUE_STEPS) + 1.5);
    return left & 0x7FFu | (right & 0x7FFu) << 11 | left >> 11 << 22 | codes << 23 | right >> 11 << 31;
}

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    int columns = isDraft != 0u ? (view.size.x + 1) / 2 : view.size.x;
    if (at.x >= columns) return;
    uint index = uint(at.y * columns + at.x);
    if (isDraft != 0u) KeyPtr(target).at[index] = packUint2x32(draftBlock(2 * at));
    else KeyPtr(target).at[index] = packUint2x32(unpackUint2x32(halves.at[index]) + HALVES_BIAS);
}
