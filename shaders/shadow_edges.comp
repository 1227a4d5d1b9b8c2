#version 460
// variant: SPREAD
// Marks the cells of a shadow map where its surface breaks. SPREAD, run along each axis in turn,
// then finds how many cells lie between each cell and the nearest break.
#include "lighting/state.glsl"

layout(local_size_x = 32, local_size_y = 4) in;
layout(push_constant, scalar) uniform Push { FloatPtr depths; FloatPtr source; FloatPtr target; ivec2 axis; };

const int FARTHEST = 12; // cells
const int SPAN = int(SHADOW_CELL) + 2;

void main() {
    ivec2 cell = ivec2(gl_GlobalInvocationID.xy), cells = shadowCells(view.size);
    if (any(greaterThanEqual(cell, cells))) return;
    float calm = float(FARTHEST);
#ifdef SPREAD
    for (int step = -FARTHEST; step <= FARTHEST; step++) {
        ivec2 other = clamp(cell + axis * step, ivec2(0), cells - 1);
        calm = min(calm, max(source.at[2 * (other.y * cells.x + other.x) + 1], abs(float(step))));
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
            last[x] = row[x];
            rise[x] = up;
        }
    }
    float texel = (view.orthographic != 0u ? 1.0 : min(abs(last[0]), 1e6)) / view.focal.x;
    if (bend > texel || steepest > MAX_SHADOW_SLOPE * texel) calm = 0.0;
#endif
    int index = 2 * (cell.y * cells.x + cell.x);
    target.at[index] = depths.at[pixelIndex(shadowCellMiddle(cell, view.size))];
    target.at[index + 1] = calm;
}
