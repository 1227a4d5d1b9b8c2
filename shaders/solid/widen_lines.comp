#version 460
// Strokes the thin lines that edges.comp marked with a round pen, so that they have one weight in every direction.
#include "solid/edges.glsl"
#include "pixel_runs.glsl"

void widen(ivec2 pixel) {
    vec2 rims = 0.5 * vec2(style.lineWidth, style.cutWidth) + 0.5, cover = vec2(0.0);
    int reach = int(ceil(max(rims.x, rims.y))) - 1;
    ivec2 low = max(pixel - reach, 0), high = min(pixel + reach, view.size - 1), other = low;
    [[dont_unroll]] do {
        vec2 marked = unpackUnorm4x8(style.marks.at[pixelIndex(other)]).xy;
        cover = max(cover, marked * clamp(rims - length(vec2(other - pixel)), 0.0, 1.0));
        other = other.x < high.x ? other + ivec2(1, 0) : ivec2(low.x, other.y + 1);
    } while (other.y <= high.y);
    uint index = pixelIndex(pixel);
    style.ink.at[index] = packUnorm4x8(mix(unpackUnorm4x8(style.ink.at[index]), vec4(style.color, 1.0), max(cover.x, cover.y)));
}

void main() { FOR_EACH_PIXEL(pixel, widen(pixel)); }
