#version 460
// Keeps the depth of a shadow map's keys, in the form that ShadowMap describes.
#include "lighting/state.glsl"

layout(local_size_x = 256) in;
layout(push_constant, scalar) uniform Push { FloatPtr depths; bool isPatch; };

void main() {
    ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
    if (texel.x >= view.size.x) return;
    uint64_t key = view.keys.at[pixelIndex(texel)];
    if (isPatch && key == 0) return; // mask.comp left this tile out
    float z = keyZ(key);
    depths.at[pixelIndex(texel)] = key == EMPTY_KEY ? NO_CASTER : view.orthographic != 0u ? z : -1.0 / z;
}
