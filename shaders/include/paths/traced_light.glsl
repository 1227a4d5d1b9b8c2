// The light that paths have found for a pixel, once it is denoised.
#ifndef PATHS_TRACED_LIGHT_GLSL
#define PATHS_TRACED_LIGHT_GLSL
#include "../fog/fog_light.glsl"
#include "totals.glsl"

const float NOISE_MARGIN = 2.0; // nine pixels of pure noise have twice their variance about one time in thirty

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

// Each cell's variance is pooled over 5x5, and paths may find a light so seldom that only the pools around know of it.
float varianceAround(ivec2 pixel) {
    float variance = 0.0;
    [[unroll]] for (int pool = 0; pool < 9; pool++) {
        ivec2 middle = clamp(pixel + 5 * (ivec2(pool % 3, pool / 3) - 1), ivec2(0), view.size - 1);
        variance += max(loadSignal(lighting.filtered, PATH_SIGNAL, middle).w, 0.0) / 9.0;
    }
    return variance;
}

// Of a pixel's filtered light, summed over the colours
float varianceAt(ivec2 pixel, Reflected reflected, float around) {
    float variance = max(loadSignal(lighting.filtered, PATH_SIGNAL, pixel).w, around) + max(loadSignal(lighting.filtered, LAMP_SIGNAL, pixel).w, 0.0);
    return variance * dot(reflected.albedo, reflected.albedo);
}

// That of its surfaces, and of the media in front of them
vec3 measuredLight(ivec2 pixel, Reflected reflected) { return filteredLight(pixel, reflected) + fogLightAt(pixelIndex(pixel)).light; }

bool isTraced(ivec2 pixel, Reflected reflected) { return reflected.albedo != vec3(0.0) || fogLightAt(pixelIndex(pixel)).albedo > 0.0; }

// The denoiser works before the film's exposure.
vec3 exactLight(uint index) { return finite(loadVector(lighting.exact, index).rgb / lighting.exposure); }

vec3 denoisedLight(uint index) { return finite(Vec3Ptr(lighting.filtered.denoised).at[index] - exactLight(index)); }

// Where Open Image Denoise changes more than there is noise, it is blurring a detail. The measured light then takes
// its place, by the rule of James and Stein (as in Gu and others, 2022). So more samples lead to the truth, and what
// has no noise stays exact.
float shareOfMeasured(ivec2 pixel, vec3 measured) {
    float around = varianceAround(pixel), change = 0.0, noise = 0.0;
    int tap = 0;
    [[dont_unroll]] do {
        ivec2 other = clamp(pixel + ivec2(tap % 3, tap / 3) - 1, ivec2(0), view.size - 1);
        Reflected reflected = loadReflected(pixelIndex(other));
        if (!isTraced(other, reflected)) continue;
        vec3 apart = denoisedLight(pixelIndex(other)) - measuredLight(other, reflected);
        change += dot(apart, apart);
        noise += varianceAt(other, reflected, around) + fogLightAt(pixelIndex(other)).variance;
    } while (++tap < 9);
    // Where all is black in a noisy picture, the paths may only have missed the light.
    if (noise == 0.0) return float(measured != vec3(0.0) || lighting.filtered.isNoisy.at[0] == 0u);
    return max(1.0 - NOISE_MARGIN * noise / change, 0.0);
}

vec3 tracedLight(ivec2 pixel) {
    Reflected reflected = loadReflected(pixelIndex(pixel));
    vec3 measured = measuredLight(pixel, reflected);
    if (lighting.filtered.denoised == 0ul) return measured;
    // The noise of a lens is not measured.
    if (has(lighting.flags, FIRST_HITS_ARE_RANDOM)) return denoisedLight(pixelIndex(pixel));
    return isTraced(pixel, reflected) ? mix(denoisedLight(pixelIndex(pixel)), measured, shareOfMeasured(pixel, measured)) : measured;
}

#endif
