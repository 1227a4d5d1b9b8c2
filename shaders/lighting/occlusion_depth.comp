#version 460
// Picks a depth from the keys for each texel of the occlusion.
#include "lighting/occlusion.glsl"

layout(local_size_x = 16, local_size_y = 16) in;
layout(push_constant, scalar) uniform Push { FloatPtr depths; };

void main() {
    ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(texel, lighting.occlusionSize))) return;
    ivec2 pixel = nearestInt((vec2(texel) - lighting.occlusionOffset) / lighting.occlusionScale);
    uint64_t key = view.keys.at[pixelIndex(min(pixel, view.size - 1))];
    depths.at[occlusionIndex(texel)] = key == EMPTY_KEY ? NO_SURFACE : keyZ(key);
}
