// The light that paths have found for a pixel, once it is denoised.
#ifndef PATHS_TRACED_LIGHT_GLSL
#define PATHS_TRACED_LIGHT_GLSL
#include "totals.glsl"

const float CONFIDENCE = 3.0; // standard errors

// A signal's ratio times a weight, and then that weight
vec4 weighted(uint signal, ivec2 cell, float weight) {
    vec4 value = loadSignal(lighting.filtered, signal, cell);
    return value.w < 0.0 ? vec4(0.0) : vec4(value.rgb, 1.0) * weight;
}

// Cells that are larger than a pixel lend it their light by how like it their surfaces are.
vec3 filteredLight(ivec2 pixel, Reflected reflected) {
    Filtering filtering = lighting.filtered;
    if (reflected.albedo == vec3(0.0)) return vec3(0.0);
    if (filtering.cell == 1u) return finite(reflected.lamps * weighted(LAMP_SIGNAL, pixel, 1.0).rgb + reflected.albedo * weighted(PATH_SIGNAL, pixel, 1.0).rgb);
    vec2 place = vec2(pixel - int(filtering.cell / 2u)) / float(filtering.cell);
    vec4 shape = shapeOf(reflected), lamps = vec4(0.0), paths = vec4(0.0);
    vec3 position = pointSeen(pixel, shape.w);
    int corner = 0;
    [[dont_unroll]] do {
        ivec2 side = ivec2(corner & 1, corner >> 1), cell = clamp(ivec2(floor(place)) + side, ivec2(0), filtering.size - 1);
        vec2 near = abs(vec2(1 - side) - fract(place)) + 0.01;
        float weight = near.x * near.y * (likeness(position, shape.xyz, loadCellSurface(filtering, cell)) + 1e-3);
        lamps += weighted(LAMP_SIGNAL, cell, weight);
        paths += weighted(PATH_SIGNAL, cell, weight);
    } while (++corner < 4);
    return finite(reflected.lamps * (lamps.w > 0.0 ? lamps.rgb / lamps.w : vec3(1.0)) + reflected.albedo * paths.rgb / max(paths.w, 1e-30));
}

// Of a pixel's light, over its albedo. Each cell's variance is pooled over 5x5, and paths may find a light so
// seldom that only the pools around know of it.
float standardError(ivec2 pixel) {
    float variance = 0.0;
    [[unroll]] for (int pool = 0; pool < 9; pool++) {
        ivec2 middle = clamp(pixel + 5 * (ivec2(pool % 3, pool / 3) - 1), ivec2(0), view.size - 1);
        variance += max(loadSignal(lighting.filtered, PATH_SIGNAL, middle).w, 0.0) / 9.0;
    }
    variance = max(variance, loadSignal(lighting.filtered, PATH_SIGNAL, pixel).w);
    return sqrt(variance + max(loadSignal(lighting.filtered, LAMP_SIGNAL, pixel).w, 0.0));
}

// Open Image Denoise is held to what the paths measured, within their error, so that more samples lead to
// the truth and what has no noise stays exact. The noise of a lens is not measured.
vec3 tracedLight(ivec2 pixel) {
    uint index = pixelIndex(pixel);
    Reflected reflected = loadReflected(index);
    vec3 light = filteredLight(pixel, reflected);
    if (lighting.filtered.denoised == 0ul) return light;
    vec3 denoised = finite((loadVector(lighting.filtered.denoised, index).rgb - loadVector(lighting.exact, index).rgb) / lighting.exposure);
    vec3 leeway = CONFIDENCE * standardError(pixel) * reflected.albedo;
    return has(lighting.flags, FIRST_HITS_ARE_RANDOM) ? denoised : clamp(denoised, light - leeway, light + leeway);
}

#endif
