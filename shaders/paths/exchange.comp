#version 460
// variant: BACK
// Writes the paths' light and its guides for Open Image Denoise. BACK mixes its result with ours.
#include "lighting/world_map.glsl"
#include "paths/totals.glsl"

layout(local_size_x = 16, local_size_y = 8) in;
layout(push_constant, scalar) uniform Push { Filtering filtering; };

// The sum of the light in the 5x5 cells around this one that have any, and their number.
vec4 lightAround(ivec2 cell) {
    vec4 sum = vec4(0.0);
    int tap = 0;
    [[dont_unroll]] do {
        ivec2 other = clamp(cell + ivec2(tap % 5, tap / 5) - 2, ivec2(0), filtering.size - 1);
        vec4 light = loadVector(filtering.source, signalIndex(filtering, PATH_SIGNAL, cellIndex(filtering, other)));
        if (light.w >= 0.0) sum += vec4(light.rgb, 1.0);
    } while (++tap < 25);
    return sum;
}

void main() {
    ivec2 cell = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(cell, filtering.size))) return;
    uint index = cellIndex(filtering, cell), plane = uint(filtering.size.x * filtering.size.y);
    vec4 light = loadVector(filtering.source, plane + index);
#ifdef BACK
    storeVector(filtering.target, index, loadVector(filtering.source, index));
    // It shifts colours by a few percent, so it is trusted only where there was much noise, or
    // where our filter has left some.
    vec4 denoised = loadVector(filtering.exchange, index);
    vec2 noise = denoised.w < 0.0 ? vec2(1.0) : sqrt(max(vec2(denoised.w, light.w), 0.0)) / max(meanOf(light.rgb), 1e4 * sqrt(LEAST_VARIANCE));
    vec2 trust = smoothstep(vec2(0.15, 0.015), vec2(0.35, 0.035), noise);
    // It takes specks against the background for fireflies.
    if (trust != vec2(0.0) && light.w >= 0.0) trust *= smoothstep(10.0, 15.0, lightAround(cell).w);
    light.rgb = mix(light.rgb, finite(denoised.rgb) + min(light.rgb, 0.0), max(trust.x, trust.y));
    storeVector(filtering.target, plane + index, light);
#else
    if (light.w < 0.0) {
        // A black background would darken the edges beside it.
        vec4 around = lightAround(cell);
        light.rgb = around.rgb / max(around.w, 1.0);
    }
    CellSurface surface = loadCellSurface(filtering, cell);
    bool shows = surface.guided && surface.guideNormal != vec3(0.0);
    vec3 normal = shows ? surface.guideNormal : surface.normal;
    storeVector(filtering.exchange, index, vec4(max(light.rgb, 0.0), light.w));
    KeyPtr(filtering.exchange).at[2u * plane + index] = packRadiance(surface.normal == vec3(0.0) ? vec3(0.0) : surface.guideAlbedo);
    KeyPtr(filtering.exchange).at[3u * plane + index] = packUint2x32(uvec2(packHalf2x16(normal.xy), packHalf2x16(normal.zz)));
#endif
}
