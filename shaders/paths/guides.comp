#version 460
// Writes what Open Image Denoise takes: a plane of colours, and then one of albedos with normals, in half floats.
#include "paths/traced_light.glsl"

layout(local_size_x = 16, local_size_y = 8) in;

POINTER(PlanePtr, uvec3, 4);

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(pixel, view.size))) return;
    uint index = pixelIndex(pixel), plane = uint(view.size.x * view.size.y);
    Reflected reflected = loadReflected(index);
    CellSurface surface = loadCellSurface(lighting.filtered, pixel);
    vec3 exact = loadVector(lighting.exact, index).rgb / lighting.exposure, normal = surface.guideNormal;
    PlanePtr planes = PlanePtr(lighting.filtered.denoised);
    planes.at[index] = floatBitsToUint(max(exact + filteredLight(pixel, reflected), 0.0));
    // Where the exact light has noise, it would pass for detail if the guide had the same.
    vec3 albedo = reflected.albedo * surface.guideAlbedo + exact * float(!has(lighting.flags, FIRST_HITS_ARE_RANDOM));
    albedo = clamp(albedo, 0.0, 1.0);
    planes.at[plane + index] = uvec3(packHalf2x16(albedo.rg), packHalf2x16(vec2(albedo.b, normal.x)), packHalf2x16(normal.yz));
}
