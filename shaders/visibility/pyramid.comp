#version 460
// A workgroup builds the depth pyramid under one cell of its top level. A thread takes 4x4 keys.
#include "raster/pyramid.glsl"

const int SIDE = 1 << (PYRAMID_LEVELS - 2);
layout(local_size_x = SIDE, local_size_y = SIDE) in;

shared uint depths[SIDE][SIDE];

uint keyDepth(ivec2 pixel) {
    pixel = min(pixel, view.size - 1);
    // When peeling, a finished pixel needs nothing more, as if something covered it.
    bool finished = has(options, ONLY_TRANSLUCENT) && draw.floors.at[pixelIndex(pixel)] == EMPTY_KEY;
    return finished ? 0u : farthest(pyramidLevel(0), pixel);
}

void store(int level, ivec2 cell, uint depth) {
    TexelGrid grid = pyramidLevel(level);
    CELL(grid, cell) = depth;
}

void main() {
    ivec2 cell = ivec2(gl_GlobalInvocationID.xy), own = ivec2(gl_LocalInvocationID.xy);
    uvec4 quarters = uvec4(0u);
    [[unroll]] for (int i = 0; i < 4; i++)
        [[unroll]] for (int j = 0; j < 4; j++)
            quarters[i] = max(quarters[i], keyDepth(cell * 4 + ivec2(i & 1, i >> 1) * 2 + ivec2(j & 1, j >> 1)));
    [[unroll]] for (int i = 0; i < 4; i++) store(1, cell * 2 + ivec2(i & 1, i >> 1), quarters[i]);

    uint depth = max(max(quarters.x, quarters.y), max(quarters.z, quarters.w));
    store(2, cell, depths[own.y][own.x] = depth);
    [[unroll]] for (int level = 3; level <= PYRAMID_LEVELS; level++) {
        int step = 1 << (level - 3);
        barrier();
        if (((own.x | own.y) & (2 * step - 1)) == 0) {
            depth = max(max(depth, depths[own.y][own.x + step]), max(depths[own.y + step][own.x], depths[own.y + step][own.x + step]));
            store(level, cell >> (level - 2), depths[own.y][own.x] = depth);
        }
    }
}
