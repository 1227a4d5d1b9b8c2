#version 460
// Blurs one level of the world's map with GGX, seen face on. Each sample reads the plain mipmap
// whose texels are as large as the solid angle that it stands for.
#include "lighting/world_map.glsl"

layout(local_size_x = 8, local_size_y = 8) in;
layout(push_constant, scalar) uniform Push { KeyPtr mipmaps; KeyPtr map; uint level; };

void main() {
    uvec2 texel = gl_GlobalInvocationID.xy;
    uint size = worldLevelSize(level), samples = min(12u << level, 512u);
    if (any(greaterThanEqual(texel, uvec2(size)))) return;
    vec3 normal = worldDirection(vec2(texel) / float(size - 1u) * 2.0 - 1.0);
    vec3 tangent = normalize(cross(normal, abs(normal.z) < 0.99 ? vec3(0.0, 0.0, 1.0) : vec3(1.0, 0.0, 0.0)));
    mat3 basis = mat3(tangent, cross(normal, tangent), normal);
    float a2 = square(square(worldLevelRoughness(level)));
    vec4 sum = vec4(0.0);
    for (uint index = 0u; index < samples; index++) {
        // Facets past 45 degrees reflect below the horizon.
        float share = (float(index) + 0.5) / float(samples) / (1.0 + a2);
        float c2 = (1.0 - share) / (1.0 + (a2 - 1.0) * share), cosine = 2.0 * c2 - 1.0;
        vec3 direction = basis * vec3(unitVector(GOLDEN_ANGLE * float(index)) * sqrt(1.0 - square(cosine)), cosine);
        float solidAngle = 4.0 * PI * square(1.0 + (a2 - 1.0) * c2) / (a2 * (1.0 + a2) * float(samples));
        float mip = 0.5 * log2(solidAngle * float(WORLD_MAP_SIZE * WORLD_MAP_SIZE) / (4.0 * PI));
        float masking = 2.0 * cosine / (cosine + sqrt(mix(square(cosine), 1.0, a2)));
        sum += masking * vec4(sampleWorldMap(mipmaps, direction, mip), 1.0);
    }
    map.at[worldLevelStart(level) + texel.y * size + texel.x] = packRadiance(sum.rgb / sum.w);
}
