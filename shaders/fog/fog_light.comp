#version 460
// variant: ALBEDO
// variant: VOLUME_PASS
// The light that media scatter in front of what the camera sees is filtered as a surface's is. ALBEDO describes
// them to the filter, the plain kernel keeps what comes out, and VOLUME_PASS adds their part of the picture to a pass.
#include "fog/batches.glsl"
#include "paths/traced_light.glsl"

layout(local_size_x = 16, local_size_y = 8) in;

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(pixel, view.size))) return;
    uint index = pixelIndex(pixel);
#if defined(ALBEDO)
    vec3 albedo = loadVector(target, TOTAL_VECTORS * index + 2u * PATH_SIGNAL + 1u).rgb / float(paths);
    storeReflected(index, Reflected(vec3(0.0), albedo, vec4(0.0, 0.0, -1.0, 1.0) * meanOf(albedo)));
#elif defined(VOLUME_PASS)
    vec3 light = fogPartOf(index, tracedLight(pixel), loadReflected(index).albedo) * lighting.exposure;
    [[unroll]] for (uint channel = 0u; channel < 3u; channel++) FloatPtr(target).at[3u * index + channel] += light[channel];
#else
    Reflected reflected = loadReflected(index);
    vec3 light = filteredLight(pixel, reflected);
    if (isForPicture != 0u) storeVector(target, 2u * index, vec4(light, varianceAt(pixel, reflected, varianceAround(pixel))));
    storeVector(target, 2u * index + 1u, vec4(light, meanOf(reflected.albedo)));
#endif
}
