// How much of the world other geometry hides, kept at a fraction of the frame's resolution.
#ifndef LIGHTING_OCCLUSION_GLSL
#define LIGHTING_OCCLUSION_GLSL
#include "state.glsl"

const float NO_SURFACE = 1e18; // the depth of a texel that shows the background

// An occlusion is a vec4. Over cosine-weighted directions, w is the share that is hidden, and xyz is
// four times the covariance of being hidden with the direction, on world axes.
uint64_t packOcclusion(vec4 occlusion, float z) {
    vec4 scaled = vec4(clamp(occlusion.xyz, -1.0, 1.0) * 127.0 + 127.0, clamp(occlusion.w, 0.0, 1.0) * 255.0);
    uvec4 bytes = uvec4(nearestInt(scaled.xy), nearestInt(scaled.zw)) << uvec4(0, 8, 16, 24);
    return packUint2x32(uvec2(bytes.x | bytes.y | bytes.z | bytes.w, floatBitsToUint(z)));
}

vec4 unpackOcclusion(uint64_t texel, out float z) {
    uvec2 words = unpackUint2x32(texel);
    z = uintBitsToFloat(words.y);
    vec4 bytes = vec4(ivec4(uvec4(words.x) >> uvec4(0, 8, 16, 24) & 0xFFu));
    return (bytes - vec4(127.0, 127.0, 127.0, 0.0)) * vec4(vec3(1.0 / 127.0), 1.0 / 255.0);
}

uint occlusionIndex(ivec2 texel) {
    texel = clamp(texel, ivec2(0), lighting.occlusionSize - 1);
    return uint(texel.y * lighting.occlusionSize.x + texel.x);
}

// The width of a texel at depth z.
float occlusionTexelSize(float z) { return (view.orthographic != 0u ? 1.0 : z) / (view.focal.x * lighting.occlusionScale); }

// Blends the four texels around a pixel, favouring those at its depth.
vec4 occlusionAt(ivec2 pixel, float z) {
    vec2 place = vec2(pixel) * lighting.occlusionScale + lighting.occlusionOffset;
    vec2 low = floor(place), part = place - low;
    float perTexel = 0.25 / occlusionTexelSize(z), total = 1e-9;
    vec4 sum = vec4(0.0);
    [[unroll]] for (int corner = 0; corner < 4; corner++) {
        ivec2 step = ivec2(corner & 1, corner >> 1);
        float texelZ;
        vec4 occlusion = unpackOcclusion(lighting.occlusion.at[occlusionIndex(nearestInt(low) + step)], texelZ);
        vec2 share = mix(1.0 - part, part, bvec2(step));
        float weight = (share.x * share.y + 1e-3) / (1.0 + square(min(abs(texelZ - z) * perTexel, 1e9)));
        sum += occlusion * weight;
        total += weight;
    }
    return sum / total;
}

// The share of a lobe that sees the world, by linear regression on its mean direction.
float lobeVisibility(vec4 occlusion, vec3 normal, vec3 direction, float alpha) {
    float along = dot(occlusion.xyz, normal), cosine = dot(direction, normal);
    float excess = dot(occlusion.xyz, direction) - along * cosine + 4.5 * along * (cosine - 2.0 / 3.0);
    float hidden = clamp(occlusion.w + excess * (1.0 - alpha), 0.0, 1.0);
    return 1.0 - mix(smoothstep(0.0, 1.0, hidden), hidden, alpha);
}

#endif
