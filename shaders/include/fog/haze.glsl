// The fog between the camera and the surfaces that it sees, as shading reads it.
#ifndef FOG_HAZE_GLSL
#define FOG_HAZE_GLSL
#include "../tracing/random.glsl"
#include "froxels.glsl"

// fog_layers.comp leaves one for each of a pixel's keys, with the depth negated in the last.
// Its light is only the fog's own glow.
uint64_t layerHazeAt(ivec2 pixel, uint layer) { return lighting.media.layers + 16ul * (layer * uint(view.size.x * view.size.y) + pixelIndex(pixel)); }

uvec3 packHalves(vec3 first, vec3 second) {
    first = min(first, 65000.0);
    second = min(second, 65000.0);
    return uvec3(packHalf2x16(first.rg), packHalf2x16(vec2(first.b, second.r)), packHalf2x16(second.gb));
}

Haze unpackHaze(uvec3 words) {
    vec2 middle = unpackHalf2x16(words.y);
    return Haze(vec3(unpackHalf2x16(words.x), middle.x), vec3(middle.y, unpackHalf2x16(words.z)));
}

// Those of a peel's keys lie in its lists, which are aligned to only 8 bytes.
uvec4 loadListedHaze(uint64_t list, uint layer) { return uvec4(unpackUint2x32(KeyPtr(list).at[2u * layer]), unpackUint2x32(KeyPtr(list).at[2u * layer + 1u])); }

void storeListedHaze(uint64_t list, uint layer, uvec4 words) {
    KeyPtr(list).at[2u * layer] = packUint2x32(words.xy);
    KeyPtr(list).at[2u * layer + 1u] = packUint2x32(words.zw);
}

uvec4 listedHaze = uvec4(0u); // of the key that is being shaded, if a peel listed it

Haze layerHazeNear(ivec2 pixel, float depth) {
    uvec4 words, nearest = listedHaze;
    uint layer = 0u;
    do {
        words = loadWords(layerHazeAt(pixel, layer++));
        vec2 apart = abs(abs(uintBitsToFloat(uvec2(words.w, nearest.w))) - depth);
        if (nearest == uvec4(0u) || apart.x < apart.y) nearest = words;
    } while (int(words.w) >= 0);
    return unpackHaze(nearest.xyz);
}

Haze hazeAt(ivec2 pixel, float depth) { return lighting.media.layers == 0ul ? froxelHazeAt(pixel, depth) : layerHazeNear(pixel, depth); }

// The fog up to a depth counts for the share of the view that ends there. Its scattered light is traced up
// to one such end, which is taken by that share of the fog's opacity.
struct HazeEnd {
    vec3 weight; // over its part of the total
    float total;
    float depth; // past view.far for the background
};

HazeEnd loadHazeEnd(ivec2 pixel) {
    vec4 first = loadVector(lighting.media.ends, 2u * pixelIndex(pixel));
    return HazeEnd(first.rgb, first.w, FloatPtr(lighting.media.ends).at[8u * pixelIndex(pixel) + 4u]);
}

void offerHazeEnd(ivec2 pixel, float depth, vec3 share) {
    if (lighting.media.ends == 0ul) return;
    // Half floats take thin fog for none.
    float part = meanOf(abs(share)) * (1.001 - meanOf(layerHazeNear(pixel, min(depth, view.far)).through));
    if (!(part > 0.0)) return;
    HazeEnd end = loadHazeEnd(pixel);
    float random = randomPair(sequenceOf(uvec2(pixel + lighting.firstPixel), view.sampleIndex, 3u), floatBitsToUint(end.total)).y;
    end.total += part;
    if (random * end.total <= part) end = HazeEnd(share / part, end.total, depth);
    storeVector(lighting.media.ends, 2u * pixelIndex(pixel), vec4(end.weight, end.total));
    FloatPtr(lighting.media.ends).at[8u * pixelIndex(pixel) + 4u] = end.depth;
}

#endif
