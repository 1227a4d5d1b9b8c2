// The depth pyramid. A cell of level n holds the farthest depth of 2^n by 2^n keys.
#ifndef PYRAMID_GLSL
#define PYRAMID_GLSL
#include "step.glsl"

// The words of one level. Level 0 is the keys' high halves.
struct TexelGrid {
    UintPtr words;
    ivec2 steps;
};

// Sizes are rounded up to whole cells of the top level, so each level is a quarter of the last.
TexelGrid pyramidLevel(int level) {
    ivec2 top = ((view.size - 1) >> PYRAMID_LEVELS) + 1;
    int below = int(PYRAMID_LEVELS) - level, before = top.x * top.y * (0x55555555 & ~(~0 << 2 * below));
    uint64_t address = level == 0 ? uint64_t(view.keys) + 4u : uint64_t(draw.pyramid) + uint(4 * before);
    return TexelGrid(UintPtr(address), level == 0 ? ivec2(2, 2 * view.size.x) : ivec2(1, top.x << below));
}

#define CELL(grid, cell) ELEMENT(UintPtr, (grid).words, uint((cell).x * (grid).steps.x + (cell).y * (grid).steps.y))

uint farthest(TexelGrid grid, ivec2 cell) { return CELL(grid, cell); }

#endif
