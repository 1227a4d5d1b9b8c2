#version 460
// Adds a shaded sample to the mean of the earlier ones.
//
// A few samples say too little of how much of a pixel a bright edge or wire covers. So the light above white
// is shared among the pixels around a sample, by the filter's weights. That changes the noise, and not the mean.
#include "tracing/words.glsl"
#include "view.glsl"

layout(local_size_x = 16, local_size_y = 8) in;
layout(push_constant, scalar) uniform Push {
    uint64_t shaded;
    uint64_t mean;
    ivec2 nearest; // from a pixel to the one whose sample lies nearest to its centre
    vec3 columns;  // the weights of that sample and its neighbours
    vec3 rows;
};

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(pixel, view.size))) return;
    uint index = pixelIndex(pixel);
    vec4 color = min(loadVector(shaded, index), vec4(vec3(1.0), 1e30));
    [[unroll]] for (int tap = 0; tap < 9; tap++) {
        ivec2 other = clamp(pixel + nearest + ivec2(tap % 3, tap / 3) - 1, ivec2(0), view.size - 1);
        color.rgb += columns[tap % 3] * rows[tap / 3] * max(loadVector(shaded, pixelIndex(other)).rgb - 1.0, 0.0);
    }
    vec4 earlier = view.sampleIndex == 0u ? color : loadVector(mean, index);
    storeVector(mean, index, earlier + (color - earlier) / float(view.sampleIndex + 1u));
}
