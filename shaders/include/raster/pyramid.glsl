// The depth pyramid. A cell of level n holds the farthest depth of 2^n by 2^n keys.
#ifndef PYRAMID_GLSL
#define PYRAMID_GLSL
#include "step.glsl"

// Sizes are rounded up to whole cells of the top level, so each level is a quarter of the last.
uint pyramidCell(int level, ivec2 cell) {
    ivec2 top = ((view.size - 1) >> PYRAMID_LEVELS) + 1;
    ivec2 size = top << (PYRAMID_LEVELS - level);
    return uint((size.x * size.y - top.x * top.y) / 3 + cell.y * size.x + cell.x);
}

uint farthest(int level, ivec2 cell) {
    uint64_t cells = level == 0 ? uint64_t(view.keys) : uint64_t(draw.pyramid);
    return UintPtr(cells).at[level == 0 ? 2u * pixelIndex(cell) + 1u : pyramidCell(level, cell)];
}

#endif
