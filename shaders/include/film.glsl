// Where shaded samples are averaged, and handed to the host.
#ifndef FILM_GLSL
#define FILM_GLSL
#include "raster/spills.glsl"
#include "splats/cover.glsl"

// Flags
const uint FILM_TRANSPARENT = 1;
const uint FILM_RESUMES = 2; // this pass shades a peel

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
    WordPtr ink;        // lines to lay over the colour: premultiplied RGBA, a byte each
    KeyPtr layers;
    KeyPtr floors;
    BlendPtr blends;
    UintPtr overdraw;
    FilmCountersPtr counters;
    Spills spills;
    uint layerCount;
    uint mostLayers;    // that this pass blends
    uint rows;          // of a peel: the first, and above it the end
    uint flags;
    float xrayAlpha;
};

layout(push_constant, scalar) uniform FilmBlock { Film film; };

#define IS_SET(pointer) (uint64_t(pointer) != 0)

uint64_t packFloats(vec2 pair) { return packUint2x32(floatBitsToUint(pair)); }
vec2 unpackFloats(uint64_t word) { return uintBitsToFloat(unpackUint2x32(word)); }

// Rounds to the nearest half float. Lavapipe's own conversion takes a tree of branches.
uvec4 halfBits(vec4 color) {
    vec4 size = min(abs(color), 65504.0);
    uvec4 bits = floatBitsToUint(size);
    uvec4 normal = (bits - 0x37FFF001u + (bits >> 13 & 1u)) >> 13;
    uvec4 subnormal = floatBitsToUint(size + 0.5) - 0x3F000000u;
    return mix(normal, subnormal, lessThan(size, vec4(1.0 / 16384.0))) | floatBitsToUint(color) >> 16 & 0x8000u;
}

void storeColor(uint index, vec4 color) {
    if (IS_SET(film.result)) {
        film.result.at[2u * index] = packFloats(color.rg);
        film.result.at[2u * index + 1u] = packFloats(color.ba);
    }
    if (IS_SET(film.halves)) {
        uvec4 halves = halfBits(color);
        film.halves.at[index] = packUint2x32(halves.xz | halves.yw << 16);
    }
}

vec4 inkAt(uint index) { return unpackUnorm4x8(film.ink.at[index]) * (splatsAreDrawn() ? loadCover(index, NONE).through : 1.0); }

void writeColor(uint index, vec4 color) {
    // One NaN from a material would otherwise spoil every later sample.
    color = mix(clamp(color, -1e30, 1e30), vec4(0.0), isnan(color));
    if (IS_SET(film.ink)) {
        vec4 ink = inkAt(index);
        color = color * (1.0 - ink.a) + ink;
    }
    // Each side stores, since lavapipe pays for every value that leaves a branch.
    if (all(bvec2(view.sampleIndex > 0u, IS_SET(film.mean)))) {
        vec4 mean = vec4(unpackFloats(film.mean.at[2u * index]), unpackFloats(film.mean.at[2u * index + 1u]));
        storeColor(index, mean + (color - mean) / float(view.sampleIndex + 1u));
    } else {
        storeColor(index, color);
    }
}

void writeNearest(uint index, uint64_t key) {
    // Lavapipe would run each short branch below with its lanes off.
    if ((uint64_t(film.depths) | uint64_t(film.instances)) == 0ul) return;
    key = nearestWithSplats(index, key);
    bool empty = key == EMPTY_KEY;
    if (IS_SET(film.depths)) film.depths.at[index] = empty ? view.far : keyZ(key);
    if (IS_SET(film.instances))
        film.instances.at[index] = empty ? 0u : 1u + bundleOwner(uint((key & view.scene.idMask) >> BUNDLE_SHIFT));
}

uint64_t layerKey(uint index, uint layer) { return film.layers.at[layer * uint(view.size.x * view.size.y) + index]; }

#endif
