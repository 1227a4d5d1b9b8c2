#version 460
// variant: SPREAD
// Finds the widest foreground blur in each cell, and with SPREAD the widest that reaches it.
#include "lighting/lens.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

void main() {
    ivec2 cell = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(cell, lens.cellCounts))) return;
    float least = 0.0;
#ifdef SPREAD
    int reach = int(ceil(lens.maxRadius / float(LENS_CELL)));
    for (int y = -reach; y <= reach; y++) {
        for (int x = -reach; x <= reach; x++) {
            float blur = lens.cells.at[cellIndex(clamp(cell + ivec2(x, y), ivec2(0), lens.cellCounts - 1), false)];
            if (-blur > length(max(abs(vec2(x, y)) - 1.0, 0.0)) * float(LENS_CELL)) least = min(least, blur);
        }
    }
    lens.cells.at[cellIndex(cell, true)] = least;
#else
    for (uint index = 0u; index < LENS_CELL * LENS_CELL; index++) {
        ivec2 pixel = cell * int(LENS_CELL) - lens.cellOffset + ivec2(index % LENS_CELL, index / LENS_CELL);
        least = min(least, blurOf(pixelIndex(clamp(pixel, ivec2(0), view.size - 1))));
    }
    lens.cells.at[cellIndex(cell, false)] = least;
#endif
}
