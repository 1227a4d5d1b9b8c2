#version 460
// variant: SPREAD
// Marks the cells of a shadow map where its surface breaks. SPREAD, run along each axis in turn,
// then finds how many cells lie between each cell and the nearest break.
#include "lighting/state.glsl"

layout(local_size_x = 32, local_size_y = 4) in;
layout(push_constant, scalar) uniform Push { FloatPtr depths; KeyPtr source; KeyPtr target; ivec2 axis; };

const int FARTHEST = 12; // cells
const int SPAN = int(SHADOW_CELL) + 2;

void main() {
    ivec2 cell = ivec2(gl_GlobalInvocationID.xy), cells = shadowCells(view.size);
    if (any(greaterThanEqual(cell, cells))) return;
    ShadowCell found = ShadowCell(depths.at[pixelIndex(shadowCellMiddle(cell, view.size))], NO_CASTER, FARTHEST);
#ifdef SPREAD
    [[unroll]] for (int step = -FARTHEST; step <= FARTHEST; step++) {
        ivec2 other = clamp(cell + axis * step, ivec2(0), cells - 1);
        ShadowCell seen = unpackCell(source.at[other.y * cells.x + other.x]);
        found.calm = min(found.calm, max(seen.calm, abs(step)));
        if (abs(step) <= NEARBY_CELLS) found.nearest = min(found.nearest, seen.nearest);
    }
#else
    // The window slides inward at the map's edges, where repeated texels would look like a crease.
    ivec2 corner = max(min(cell * int(SHADOW_CELL) - 1, view.size - SPAN), 0);
    float last[SPAN], rise[SPAN], bend = 0.0, steepest = 0.0;
    for (int y = 0; y < SPAN; y++) {
        float row[SPAN];
        [[unroll]] for (int x = 0; x < SPAN; x++) {
            row[x] = depths.at[pixelIndex(min(corner + ivec2(x, y), view.size - 1))];
            float up = y > 0 ? row[x] - last[x] : 0.0;
            if (x > 0) steepest = max(steepest, max(abs(up), abs(row[x] - row[max(x - 1, 0)])));
            if (x > 1) bend = max(bend, abs(row[x] - 2.0 * row[max(x - 1, 0)] + row[max(x - 2, 0)]));
            if (y > 1) bend = max(bend, abs(up - rise[x]));
            found.nearest = min(found.nearest, row[x]);
            last[x] = row[x];
            rise[x] = up;
        }
    }
    float texel = (view.orthographic != 0u ? 1.0 : min(abs(last[0]), 1e6)) / view.focal.x;
    if (bend > texel || steepest > MAX_SHADOW_SLOPE * texel) found.calm = 0;
#endif
    target.at[cell.y * cells.x + cell.x] = packCell(found);
}
