// Image textures, filtered as Cycles does: premultiplied, and before sRGB is decoded.
#ifndef IMAGE_GLSL
#define IMAGE_GLSL
#include "nodes/bytecode.glsl"
#include "view.glsl"

layout(set = 1, binding = 0) uniform sampler2D textures[];

layout(constant_id = 105) const bool ANISOTROPIC = false; // the samplers are

// The share of a pixel that is filtered over. Bilinear taps and the blend of two mipmaps widen it
// about fourfold, and Cycles filters nothing.
const float FOOTPRINT = 0.25;
const vec4 MISSING_TILE = vec4(1.0, 0.0, 1.0, 1.0);

// The weight of a texel at some distance: a tent, or a cubic B-spline
vec2 filterWeight(vec2 offset, bool cubic) {
    vec2 inner = max(1.0 - abs(offset), 0.0), outer = 2.0 - abs(offset);
    return cubic ? (outer * outer * outer - 4.0 * inner * inner * inner) / 6.0 : inner;
}

vec4 filtered(Texture image, vec2 uv, vec2 dx, vec2 dy) {
    bool cubic = (image.flags & TEXTURE_CUBIC) != 0u;
    uint side = cubic ? 4u : (image.flags & TEXTURE_EXACT) != 0u ? 2u : 1u;
    vec2 size = image.size, texel = vec2(0.0), first = vec2(0.0);
    float footprint = max(length(dx * size), length(dy * size));
    // A magnified image needs no anisotropic taps, which would blur it.
    float kept = footprint > 1.0 ? 1.0 : 0.0;
    if (!ANISOTROPIC || side > 1u) {
        // At a grazing angle, a little aliasing along the view is better than a blur across it.
        float area = abs(determinant(mat2(dx * size, dy * size)));
        kept *= clamp(2.0 * area / max(footprint * footprint, 1.0), 0.125, 1.0);
    }
    dx *= kept;
    dy *= kept;
    footprint *= kept;
    if (side > 1u) {
        // Reads single texels of one mipmap, and weighs them here.
        float shrink = exp2(floor(log2(clamp(footprint, 1.0, 65536.0))));
        dx = vec2(shrink / size.x, 0.0);
        dy = vec2(0.0, shrink / size.y);
        size = max(floor(size / shrink), 1.0);
        texel = uv * size - 0.5;
        first = floor(texel) - float(cubic);
    }
    vec4 sum = vec4(0.0);
    uint tap = 0u;
    [[dont_unroll]] do {
        vec2 weight = vec2(1.0);
        if (side > 1u) {
            vec2 at = first + vec2(tap & (side - 1u), tap >> (side >> 1));
            weight = filterWeight(at - texel, cubic);
            uv = (at + 0.5) / size;
        }
        sum += weight.x * weight.y * textureGrad(textures[nonuniformEXT(image.slot)], uv, dx, dy);
    } while (++tap < side * side);
    return sum;
}

// Counts this pixel under the size of image at which it would see one texel.
void countDemand(Texture image, vec2 dx, vec2 dy) {
    float texels = min(length(dx * image.size), length(dy * image.size));
    float halfOctaves = 2.0 * log2(max(image.size.x, image.size.y) / max(texels, 1e-9));
    atomicAdd(UintPtr(packUint2x32(image.demand)).at[clamp(int(halfOctaves + 0.5), 0, int(DEMAND_BINS) - 1)], 1u);
}

vec4 sampleImage(TexturePtr entries, vec2 uv, vec2 dx, vec2 dy) {
    Texture image = entries.at[0];
    if ((image.flags & TEXTURE_TILED) != 0u) {
        vec2 tile = floor(uv);
        float index = tile.x + 10.0 * tile.y;
        if (!(tile.x >= 0.0 && tile.x < 10.0 && index >= 0.0 && index < float(image.slot))) return MISSING_TILE;
        image = entries.at[1u + uint(index)];
        if (image.slot == NONE) return MISSING_TILE;
        uv -= tile;
    }
    if (image.demand != uvec2(0u)) countDemand(image, dx, dy);
    // Later samples filter less, so that their mean tends to the unfiltered image's.
    float footprint = FOOTPRINT * inversesqrt(float(view.sampleIndex + 1u));
    vec4 color = filtered(image, uv, dx * footprint, dy * footprint);
    if ((image.flags & TEXTURE_UNPREMULTIPLY) != 0u && color.a > 0.0) color.rgb /= color.a;
    if ((image.flags & TEXTURE_SRGB) != 0u) {
        vec3 curve = pow((min(color.rgb, 1.0) + 0.055) / 1.055, vec3(2.4));
        color.rgb = mix(curve, color.rgb / 12.92, lessThan(color.rgb, vec3(0.04045)));
    }
    return color;
}

#endif
