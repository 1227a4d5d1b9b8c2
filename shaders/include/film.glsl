// Where shaded samples are averaged, and handed to the host.
#ifndef FILM_GLSL
#define FILM_GLSL
#include "view.glsl"

// Flags
const uint FILM_TRANSPARENT = 1;
const uint FILM_RESUMES = 2;   // this pass shades layers behind those of the last
const uint FILM_LAST_PEEL = 4; // whatever lies behind these layers is left out

// A pixel part of the way through its translucent layers.
struct Blend {
    vec3 color;
    float holdout;
    vec3 through; // the share of light from further back that still arrives
    float clear;  // the share of that which crossed no glass, and so may show as empty film
};

struct FilmCounters {
    uint fragments;
    uint overflowing;
};

POINTER(BlendPtr, Blend, 16);
POINTER(FilmCountersPtr, FilmCounters, 8);

// A pointer is null where that output is not wanted. Colours move as 64-bit words, since lavapipe
// pays for each component that it loads or stores.
struct Film {
    KeyPtr mean;        // of the earlier samples
    KeyPtr result;      // the mean with this sample in it
    KeyPtr halves;      // the same, as half floats
    FloatPtr depths;
    UintPtr instances;
    KeyPtr layers;
    KeyPtr floors;
    BlendPtr blends;
    UintPtr overdraw;
    FilmCountersPtr counters;
    uint layerCount;
    uint flags;
    float xrayAlpha;
};

layout(push_constant, scalar) uniform FilmBlock { Film film; };

#define IS_SET(pointer) (uint64_t(pointer) != 0)

uint64_t packFloats(vec2 pair) { return packUint2x32(floatBitsToUint(pair)); }
vec2 unpackFloats(uint64_t word) { return uintBitsToFloat(unpackUint2x32(word)); }

void writeColor(uint index, vec4 color) {
    // One NaN from a material would otherwise spoil every later sample.
    color = mix(clamp(color, -1e30, 1e30), vec4(0.0), isnan(color));
    if (view.sampleIndex > 0u && IS_SET(film.mean)) {
        vec4 mean = vec4(unpackFloats(film.mean.at[2u * index]), unpackFloats(film.mean.at[2u * index + 1u]));
        color = mean + (color - mean) / float(view.sampleIndex + 1u);
    }
    if (IS_SET(film.result)) {
        film.result.at[2u * index] = packFloats(color.rg);
        film.result.at[2u * index + 1u] = packFloats(color.ba);
    }
    if (IS_SET(film.halves)) {
        color = clamp(color, -65504.0, 65504.0);
        film.halves.at[index] = packUint2x32(uvec2(packHalf2x16(color.rg), packHalf2x16(color.ba)));
    }
}

void writeNearest(uint index, uint64_t key) {
    bool empty = key == EMPTY_KEY;
    if (IS_SET(film.depths)) film.depths.at[index] = empty ? view.far : keyZ(key);
    if (IS_SET(film.instances))
        film.instances.at[index] = empty ? 0u : 1u + bundleOwner(uint((key & view.scene.idMask) >> BUNDLE_SHIFT));
}

uint64_t layerKey(uint index, uint layer) { return film.layers.at[layer * uint(view.size.x * view.size.y) + index]; }

#endif
