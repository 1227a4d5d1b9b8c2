#version 460
// Evaluates the world over the finest level of its map.
#include "hit.glsl"
#include "material.glsl"
#include "lighting/world_map.glsl"

layout(local_size_x = 8, local_size_y = 8) in;
layout(push_constant, scalar) uniform Push { Vec4Ptr radiance; };

void main() {
    uvec2 texel = gl_GlobalInvocationID.xy;
    uint size = worldLevelSize(0u);
    if (any(greaterThanEqual(texel, uvec2(size)))) return;
    // An image's sun is about a texel across, and one sample would misjudge its power.
    vec3 sum = vec3(0.0);
    uint index = 0u;
    [[dont_unroll]] do {
        vec2 position = vec2(texel) + 0.5 * vec2(index & 1u, index >> 1) - 0.25;
        vec3 direction = worldDirection(clamp(position / float(size - 1u) * 2.0 - 1.0, -1.0, 1.0));
        sum += evaluateWorld(direction, direction, false);
    } while (++index < 4u);
    radiance.at[texel.y * size + texel.x] = vec4(0.25 * sum, 0.0);
}
