#version 460
// Averages traced occlusion over four texels along one axis, within a surface.
#include "lighting/occlusion.glsl"

layout(local_size_x = 16, local_size_y = 16) in;
layout(push_constant, scalar) uniform Push { KeyPtr source; KeyPtr target; ivec2 axis; };

void main() {
    ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(texel, lighting.occlusionSize))) return;
    float z;
    vec4 sum = unpackOcclusion(source.at[occlusionIndex(texel)], z);
    if (z < NO_SURFACE) {
        vec4 others[4], rises;
        const vec4 STEPS = vec4(-2.0, -1.0, 1.0, 2.0);
        [[unroll]] for (int tap = 0; tap < 4; tap++) {
            others[tap] = unpackOcclusion(source.at[occlusionIndex(texel + axis * int(STEPS[tap]))], rises[tap]);
        }
        rises = (rises - z) / occlusionTexelSize(z);
        float slope = abs(rises.y) < abs(rises.z) ? -rises.y : rises.z;
        vec4 weights = clamp(2.0 - abs(rises - clamp(slope, -200.0, 200.0) * STEPS) / (0.8 * abs(STEPS)), 0.0, 1.0);
        // The outer two stand at the same place in the tracer's block, and share one weight.
        weights.xw /= max(weights.x + weights.w, 1.0);
        sum += mat4(others[0], others[1], others[2], others[3]) * weights;
        sum /= 1.0 + dot(weights, vec4(1.0));
    }
    target.at[occlusionIndex(texel)] = packOcclusion(sum, z);
}
