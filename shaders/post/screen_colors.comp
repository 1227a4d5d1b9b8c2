#version 460
// Packs the picture's colours for the screen.
#include "screen.glsl"

layout(local_size_x = 128) in;

uint draftWord(uvec2 words) {
    vec4 color = max(vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y)), 0.0);
    int least = -int(DRAFT_EXPONENTS / 2u);
    int exponent = max((floatBitsToInt(max(max(color.r, color.g), color.b)) >> 23 & 0xFF) - 127, least);
    uvec3 rgb = uvec3(min(color.rgb * intBitsToFloat(127 + 7 - exponent << 23) + 0.5, 255.0));
    uint alpha = uint(min(color.a, 1.0) * float(DRAFT_ALPHAS - 1u) + 0.5);
    uint bits = rgb.r | rgb.g << 8 | rgb.b << 16;
    return bits & 0x7FFFFFu | bits >> 23 << 31 | 1u + uint(exponent - least) * DRAFT_ALPHAS + alpha << 23;
}

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    if (pixel.x >= view.size.x) return;
    uint index = pixelIndex(pixel);
    uvec2 words = unpackUint2x32(halves.at[index]);
    if (isDraft != 0u) target.at[index] = draftWord(words);
    else KeyPtr(target).at[index] = packUint2x32(words + HALVES_BIAS);
}
