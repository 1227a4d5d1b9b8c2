#version 460
// Adds the traced light to the exact, and writes the picture.
#include "film.glsl"
#include "paths/totals.glsl"

layout(local_size_x = 16, local_size_y = 8) in;

// The lamps' signal and the paths', each times a weight, and then those weights.
struct Ratios {
    vec4 lamps;
    vec4 paths;
};

vec4 weighted(Filtering filtering, uint signal, ivec2 cell, float weight) {
    if (!has(filtering.signals, 1u << signal)) return vec4(0.0);
    vec4 value = loadVector(filtering.source, signalIndex(filtering, signal, cellIndex(filtering, cell)));
    return value.w < 0.0 ? vec4(0.0) : vec4(value.rgb, 1.0) * weight;
}

// Cells that are larger than a pixel lend it their light by how like it their surfaces are.
Ratios ratiosAt(Filtering filtering, ivec2 pixel, vec4 shape) {
    if (filtering.cell == 1u) return Ratios(weighted(filtering, LAMP_SIGNAL, pixel, 1.0), weighted(filtering, PATH_SIGNAL, pixel, 1.0));
    vec2 place = vec2(pixel - int(filtering.cell / 2u)) / float(filtering.cell);
    vec3 position = unproject(vec2(pixel) + 0.5, shape.w);
    Ratios sums = Ratios(vec4(0.0), vec4(0.0));
    int corner = 0;
    [[dont_unroll]] do {
        ivec2 side = ivec2(corner & 1, corner >> 1), cell = clamp(ivec2(floor(place)) + side, ivec2(0), filtering.size - 1);
        vec2 near = abs(vec2(1 - side) - fract(place)) + 0.01;
        float weight = near.x * near.y * (likeness(position, shape.xyz, loadCellSurface(filtering, cell)) + 1e-3);
        sums.lamps += weighted(filtering, LAMP_SIGNAL, cell, weight);
        sums.paths += weighted(filtering, PATH_SIGNAL, cell, weight);
    } while (++corner < 4);
    return sums;
}

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(pixel, view.size))) return;
    uint index = pixelIndex(pixel);
    vec4 color = loadVector(lighting.exact, index);
    Reflected reflected = loadReflected(index);
    if (reflected.albedo != vec3(0.0)) {
        Ratios ratios = ratiosAt(lighting.filtered, pixel, shapeOf(reflected));
        vec3 lamps = ratios.lamps.w > 0.0 ? ratios.lamps.rgb / ratios.lamps.w : vec3(1.0);
        color.rgb += finite((reflected.lamps * lamps + reflected.albedo * ratios.paths.rgb / max(ratios.paths.w, 1e-30)) * lighting.exposure);
    }
    storeColor(index, color);
}
