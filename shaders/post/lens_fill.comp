#version 460
// Smooths over the gaps between the gathered taps, and adds the sample to the film.
#include "film.glsl"
#include "lighting/lens.glsl"

layout(local_size_x = 16, local_size_y = 8) in;

const uint TAPS = 10;

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(pixel, view.size))) return;
    uint index = pixelIndex(pixel);
    vec4 sum = loadHalves(lens.gathered, index);
    float gap = lens.gaps.at[index], count = 1.0;
    vec2 spoke = firstSpoke();
    uint tap = 0u;
    if (gap > 0.7) do {
        float radius = 1.4 * gap * sqrt((float(tap) + 1.0) / float(TAPS));
        uint other = tapIndex(pixel, spoke * radius);
        if (2.0 * lens.gaps.at[other] >= radius) sum += loadHalves(lens.gathered, other), count += 1.0;
        spoke = nextSpoke(spoke);
    } while (++tap < TAPS);
    writeColor(index, sum / count);
}
