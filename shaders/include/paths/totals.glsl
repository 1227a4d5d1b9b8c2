// What all of a cell's paths have found, and how it is filtered.
#ifndef PATHS_TOTALS_GLSL
#define PATHS_TOTALS_GLSL
#include "reflected.glsl"

// A cell has two signals: the key lamps' share in view, and all other light over the albedo.
const uint LAMP_SIGNAL = 0;
const uint PATH_SIGNAL = 1;

// Its totals are six vec4. Each signal has its sum of light, with a weighted sum of squares, and the
// sum that divides it, with a count of paths that is negative while none was random. Then come the
// sums of its guides' normals, with their count, and of their albedos.
const uint TOTAL_VECTORS = 6;
const uint TOTAL_GUIDES = 4;

// The square of a ratio times its divisor, as a mean over the colours
float weightedSquare(vec3 light, vec3 whole) { return meanOf(light / max(abs(whole), 1e-30) * light); }

// A filtered signal is a vec4: its ratio, and that ratio's variance.
const float NO_DATA = -1.0; // in place of the variance
const float LEAST_VARIANCE = 1e-24; // of random paths. Only those with no choice have none.

const int RARE_PATCH = 8; // cells across: see rare_light.comp

struct CellSurface {
    vec3 position; // in view space
    vec3 normal;
    bool guided;
    vec3 guideNormal;
    vec3 guideAlbedo;
};

bool knowsVariance(Filtering filtering, uint signal) { return has(filtering.knowsVariance, 1u << signal); }
uint cellIndex(Filtering filtering, ivec2 cell) { return uint(cell.y * filtering.size.x + cell.x); }
uint signalIndex(Filtering filtering, uint signal, uint cell) { return signal * uint(filtering.size.x * filtering.size.y) + cell; }
uint rarePatchIndex(Filtering filtering, ivec2 place) {
    ivec2 last = (filtering.size - 1) / RARE_PATCH;
    place = clamp(place, ivec2(0), last);
    return uint(place.y * (last.x + 1) + place.x);
}

ivec2 middleOf(Filtering filtering, ivec2 cell) { return min(cell * int(filtering.cell) + int(filtering.cell / 2u), view.size - 1); }

CellSurface loadCellSurface(Filtering filtering, ivec2 cell) {
    uvec4 words = loadWords(filtering.surfaces + uint64_t(cellIndex(filtering, cell)) * 16u);
    vec3 position = unproject(vec2(middleOf(filtering, cell)) + 0.5, uintBitsToFloat(words.x));
    return CellSurface(position, unpackDirection(words.y), words.z != NONE, unpackDirection(words.z), unpackDirection(words.w));
}

// From 1 where two points lie on one smooth surface, to 0 across an edge.
float likeness(vec3 position, vec3 normal, CellSurface other) {
    vec3 apart = other.position - position;
    float facing = square(square(square(square(max(dot(normal, other.normal), 0.0)))));
    float height = square(dot(normal + other.normal, apart)) / max(dot(apart, apart), 1e-30);
    return facing * square(max(1.0 - 2.0 * height, 0.0));
}

#endif
