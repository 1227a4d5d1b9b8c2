#version 460
// A workgroup empties the keys of one tile, if the mask has it. The others are left as near as can
// be, so that the depth pyramid hides all that lies only there.
#include "view.glsl"

layout(constant_id = 2) const uint TILE_SIDE = 64;
layout(local_size_x_id = 2) in;

layout(set = 0, binding = 1, scalar) uniform MaskBlock { uint tileBits[512]; };

void main() {
    uint tile = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    if (!has(tileBits[tile / 32u], 1u << tile % 32u)) return;
    ivec2 pixel = ivec2(gl_GlobalInvocationID.x, gl_WorkGroupID.y * gl_WorkGroupSize.x);
    int end = min(pixel.y + int(gl_WorkGroupSize.x), view.size.y);
    if (pixel.x < view.size.x) do view.keys.at[pixelIndex(pixel)] = EMPTY_KEY;
    while (++pixel.y < end);
}
