#version 460
// Writes what Open Image Denoise takes: a plane of colours, and then one of albedos and one of normals in half floats.
#include "lighting/world_map.glsl"
#include "paths/traced_light.glsl"

layout(local_size_x = 16, local_size_y = 8) in;

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(pixel, view.size))) return;
    uint index = pixelIndex(pixel), plane = uint(view.size.x * view.size.y);
    uint64_t planes = lighting.filtered.denoised;
    Reflected reflected = loadReflected(index);
    CellSurface surface = loadCellSurface(lighting.filtered, pixel);
    vec3 exact = loadVector(lighting.exact, index).rgb, normal = surface.guideNormal;
    storeVector(planes, index, vec4(max(exact + lighting.exposure * filteredLight(pixel, reflected), 0.0), 0.0));
    // Where the exact light has noise, it would pass for detail if the guide had the same.
    vec3 albedo = reflected.albedo * surface.guideAlbedo + exact * float(!has(lighting.flags, FIRST_HITS_ARE_RANDOM));
    KeyPtr(planes).at[2u * plane + index] = packRadiance(min(albedo, 1.0));
    KeyPtr(planes).at[3u * plane + index] = packUint2x32(uvec2(packHalf2x16(normal.xy), packHalf2x16(normal.zz)));
}
