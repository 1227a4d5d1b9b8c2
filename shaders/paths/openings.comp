#version 460
// Turns each cell's counts of escaping rays into the chances by which shadow rays aim: see openings.glsl.
#include "paths/openings.glsl"

layout(local_size_x = 64) in;

const float MOST_BINS = 8.0; // a quarter of a hemisphere. A surface's own rays find a wider opening as well.

float countAt(uint cell, uint bin) { return float(lighting.escapes.at[cell * OPENING_BINS + bin]); }

void main() {
    uint cell = THREAD_INDEX, bin = 0u;
    if (cell >= OPENING_CELLS) return;
    float total = 0.0, pairs = 0.0;
    do {
        float count = countAt(cell, bin);
        total += count;
        pairs += count * (count - 1.0);
    } while (++bin < OPENING_BINS);
    // The chance that two rays share a bin is one over the number of bins that the opening fills.
    bool isNarrow = pairs * MOST_BINS > total * (total - 1.0);
    FloatPtr shares = openingShares(cell);
    shares.at[OPENING_BINS] = float(isNarrow);
    float before = 0.0;
    bin = 0u;
    if (isNarrow) do {
        shares.at[bin] = before / total;
        before += countAt(cell, bin);
    } while (++bin < OPENING_BINS);
}
