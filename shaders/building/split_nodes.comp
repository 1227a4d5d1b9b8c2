#version 460
// One level of a k-d tree. A histogram finds where to part each node, and ties keep their order.
#include "building/order.glsl"

const uint SAMPLES = 32;
const uint BINS = 64;
const float DEVIATIONS = 3.0; // that the bins span. No cut between two thirds lies outside that.

uint axis;
float start, binsAUnit;

// The axis along which a sample varies most.
void chooseBins(SplitNode node) {
    vec3 origin = placeOf(order.at[node.first]), sum = vec3(0.0), squares = vec3(0.0);
    uint taken = 0u;
    do {
        uint golden = (taken * 0x9E3779B9u + 0x80000000u) >> 16; // which no row's length is in step with
        vec3 offset = (placeOf(order.at[node.first + (golden * node.count >> 16)]) - origin) / float(SAMPLES);
        sum += offset;
        squares += offset * offset;
    } while (++taken < SAMPLES);
    vec3 variance = squares * float(SAMPLES) - sum * sum;
    float most = max(max(variance.x, variance.y), variance.z), span = DEVIATIONS * sqrt(max(most, 1e-36));
    vec3 mean = origin + sum;
    axis = variance.x == most ? 0u : variance.y == most ? 1u : 2u;
    start = (axis == 0u ? mean.x : axis == 1u ? mean.y : mean.z) - 0.5 * span;
    binsAUnit = float(BINS) / span;
}

uint binOf(uint index) {
    precise float bin = (places.at[3u * index + axis] - start) * binsAUnit;
    return uint(int(clamp(bin, 0.0, float(BINS - 1u))));
}

void main() {
    if (THREAD_INDEX >= count) return;
    SplitNode node = nodes.at[THREAD_INDEX];
    chooseBins(node);
    uint histogram[BINS];
    [[unroll]] for (uint bin = 0u; bin < BINS; bin++) histogram[bin] = 0u;
    uint at = node.first, end = node.first + node.count;
    do {
        uint index = order.at[at];
        keys.at[at] = index;
        histogram[binOf(index)]++;
    } while (++at < end);

    uint cut = 0u, ties = node.lower; // of those in the cut's bin, so many go into the first part
    while (histogram[cut] < ties) ties -= histogram[cut++];
    uint lower = node.first, upper = node.first + node.lower;
    at = node.first;
    do {
        uint index = keys.at[at], bin = binOf(index);
        bool isTie = bin == cut && ties > 0u, isLower = bin < cut || isTie;
        order.at[isLower ? lower : upper] = index;
        ties -= uint(isTie);
        lower += uint(isLower);
        upper += uint(!isLower);
    } while (++at < end);
}
