// In a draft: the fog between the camera and any depth, from a grid of columns that are cut into slices.
#ifndef FOG_FROXELS_GLSL
#define FOG_FROXELS_GLSL
#include "lighting/state.glsl"
#include "tracing/words.glsl"

const uint FOG_SLICES = 64;

// Slices grow with depth, and most so where the fog starts close to the camera.
float sliceScale(vec2 depths) { return max(view.orthographic != 0u ? 1e2 * (depths.y - depths.x) : depths.x, 0.01 * (depths.y - depths.x)); }

float sliceStart(vec2 depths, float slice) {
    float scale = sliceScale(depths);
    return depths.x + scale * (pow(1.0 + (depths.y - depths.x) / scale, slice / float(FOG_SLICES)) - 1.0);
}

float sliceAt(vec2 depths, float z) {
    float scale = sliceScale(depths);
    return float(FOG_SLICES) * log2(1.0 + (clamp(z, depths.x, depths.y) - depths.x) / scale) / log2(1.0 + (depths.y - depths.x) / scale);
}

struct Haze {
    vec3 light;   // that the fog sends toward the camera
    vec3 through; // and the share of other light that it lets pass
};

// Up to the start of a slice
Haze hazeBefore(uint column, uint slice) {
    if (slice == 0u) return Haze(vec3(0.0), vec3(1.0));
    uint index = column * FOG_SLICES + slice - 1u;
    return Haze(loadVector(lighting.media.froxels.lights, index).rgb, loadVector(lighting.media.froxels.throughs, index).rgb);
}

Haze froxelHazeAt(ivec2 pixel, float z) {
    vec2 place = (vec2(pixel) + 0.5) / float(lighting.media.froxels.cell) - 0.5;
    Haze sum = Haze(vec3(0.0), vec3(0.0));
    int corner = 0;
    [[dont_unroll]] do {
        ivec2 side = ivec2(corner & 1, corner >> 1), cell = clamp(ivec2(floor(place)) + side, ivec2(0), lighting.media.froxels.size - 1);
        vec2 shares = abs(vec2(1 - side) - fract(place));
        uint column = uint(cell.y * lighting.media.froxels.size.x + cell.x);
        vec2 depths = vec2(lighting.media.froxels.depths.at[2u * column], lighting.media.froxels.depths.at[2u * column + 1u]);
        float slice = depths.x < depths.y ? clamp(sliceAt(depths, z), 0.0, float(FOG_SLICES) - 1e-3) : 0.0;
        Haze before = hazeBefore(column, uint(slice)), after = hazeBefore(column, uint(slice) + 1u);
        sum.light += shares.x * shares.y * mix(before.light, after.light, fract(slice));
        sum.through += shares.x * shares.y * mix(before.through, after.through, fract(slice));
    } while (++corner < 4);
    return sum;
}

#endif
