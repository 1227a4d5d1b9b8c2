#version 460
// How much the ridges and valleys around each opaque pixel brighten or darken it.
#include "solid/look.glsl"
#include "pixel_runs.glsl"

const float GOLDEN_ANGLE = 2.399963;

uint64_t normalAt(ivec2 pixel) { return look.normals.at[pixelIndex(clamp(pixel, ivec2(0), view.size - 1))]; }

// From the divergence of the normals. It rises as a parabola, and is level past the parabola's top.
float screenCavity(ivec2 pixel) {
    ivec2 step = ivec2(look.lineWidth, 0);
    uint64_t left = normalAt(pixel - step), right = normalAt(pixel + step);
    uint64_t below = normalAt(pixel - step.yx), above = normalAt(pixel + step.yx);
    if (instanceOf(left) != instanceOf(right) || instanceOf(below) != instanceOf(above)) return 1.0;
    float bend = normalOf(right).x - normalOf(left).x + normalOf(above).y - normalOf(below).y;
    float top = bend < 0.0 ? look.screenCavity.y : look.screenCavity.x, size = min(abs(bend), top);
    return 1.0 + sign(bend) * size * (2.0 - size / top);
}

// Alchemy ambient obscurance (McGuire et al., HPG 2011), with the same sum below the surface for ridges.
float worldCavity(ivec2 pixel, vec3 normal) {
    float z = keyZ(view.keys.at[pixelIndex(pixel)]), count = float(look.cavitySamples);
    vec2 middle = vec2(pixel) + 0.5, reach = view.focal * look.cavityDistance / (view.orthographic != 0u ? 1.0 : z);
    vec3 point = unproject(middle, z);
    vec2 noise = fract(vec2(0.754878, 0.618034) * float(pixel.x + 29 * int(view.sampleIndex)) + vec2(0.569840, 0.414214) * float(pixel.y));
    vec2 direction = vec2(cos(2.0 * PI * noise.x - PI), sin(2.0 * PI * noise.x - PI)), sums = vec2(0.0);
    const mat2 TURN = mat2(cos(GOLDEN_ANGLE), sin(GOLDEN_ANGLE), -sin(GOLDEN_ANGLE), cos(GOLDEN_ANGLE));
    float taken = 0.0;
    [[dont_unroll]] do {
        direction = TURN * direction;
        vec2 at = middle + direction * reach * ((taken + 0.02 + 0.98 * noise.y) / count);
        vec2 inside = clamp(at, vec2(0.0), vec2(view.size) - 0.01);
        uint64_t key = view.keys.at[pixelIndex(ivec2(inside))];
        vec3 offset = key == EMPTY_KEY ? unproject(at, z) + vec3(0.0, 0.0, look.cavityDistance) : unproject(at, keyZ(key));
        offset -= point;
        float span = max(length(offset), 1e-20), height = dot(offset, normal);
        float amount = at == inside ? height / (span * (1.0 + span * span * look.cavityAttenuation)) : 0.0;
        sums += height > -0.05 * span - 1e-4 ? vec2(0.0, amount) : vec2(-amount, 0.0);
    } while (++taken < count);
    sums *= look.worldCavity / count;
    return (1.0 + sums.x) * (1.0 - clamp(sums.y, 0.0, 1.0));
}

void findShade(ivec2 pixel) {
    uint64_t own = normalAt(pixel);
    if (own == EMPTY_KEY) return;
    float shade = 1.0;
    if (look.screenCavity.x > 0.0) shade = screenCavity(pixel);
    if (look.cavitySamples > 0u) shade *= worldCavity(pixel, normalOf(own));
    look.shades.at[pixelIndex(pixel)] = clamp(shade, 0.0, 4.0);
}

void main() { FOR_EACH_PIXEL(pixel, findShade(pixel)); }
