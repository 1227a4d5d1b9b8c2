#version 460
// Writes what Open Image Denoise takes: a plane of colours, and then one of albedos with normals, in half floats.
#include "paths/traced_light.glsl"

layout(local_size_x = 16, local_size_y = 8) in;

POINTER(PlanePtr, uvec3, 4);

const float NORMAL_ROUNDING = 2.0 / 511.0; // of a squared length, by packDirection

// A pixel's albedo and normal
mat2x3 guidesAt(ivec2 pixel) {
    CellSurface surface = loadCellSurface(lighting.filtered, pixel);
    vec3 albedo = loadReflected(pixelIndex(pixel)).albedo * surface.guideAlbedo + fogLightAt(pixelIndex(pixel)).albedo;
    // Where the exact light has noise, it would pass for detail if the guide had the same.
    if (!has(lighting.flags, FIRST_HITS_ARE_RANDOM)) albedo += exactLight(pixelIndex(pixel));
    return mat2x3(clamp(albedo, 0.0, 1.0), surface.guideNormal);
}

// The library takes its guides for exact, and they are not where a pixel's samples meet many small things, as in
// foliage. Their mean normal is then short, which tells how much of its change is noise (Lee, 1980).
mat2x3 smoothedGuides(ivec2 pixel) {
    mat2x3 own = guidesAt(pixel), mean = mat2x3(0.0);
    float squares = 0.0, noise = 0.0;
    int tap = 0;
    [[dont_unroll]] do {
        ivec2 offset = ivec2(tap % 3, tap / 3) - 1;
        mat2x3 guides = guidesAt(clamp(pixel + offset, ivec2(0), view.size - 1));
        float weight = exp2(-2.0 - float(abs(offset.x) + abs(offset.y))), lengthSquared = dot(guides[1], guides[1]);
        mean += weight * guides;
        squares += weight * lengthSquared;
        if (lengthSquared > 0.0) noise += weight * max(1.0 - lengthSquared - NORMAL_ROUNDING, 0.0) / float(view.sampleIndex + 1u);
    } while (++tap < 9);
    return own + (mean - own) * clamp(noise / max(squares - dot(mean[1], mean[1]), 1e-6), 0.0, 1.0);
}

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(pixel, view.size))) return;
    uint index = pixelIndex(pixel);
    PlanePtr planes = PlanePtr(lighting.filtered.denoised);
    planes.at[index] = floatBitsToUint(max(exactLight(index) + measuredLight(pixel, loadReflected(index)), 0.0));
    mat2x3 guides = smoothedGuides(pixel);
    planes.at[view.size.x * view.size.y + index] = uvec3(packHalf2x16(guides[0].rg), packHalf2x16(vec2(guides[0].b, guides[1].x)), packHalf2x16(guides[1].yz));
}
