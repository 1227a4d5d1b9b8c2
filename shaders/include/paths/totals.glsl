// What all of a cell's paths have found, and how it is filtered.
#ifndef PATHS_TOTALS_GLSL
#define PATHS_TOTALS_GLSL
#include "../camera.glsl"
#include "reflected.glsl"

// A cell has two signals: the key lamps', and that of all other light. See reflected.glsl.
const uint LAMP_SIGNAL = 0;
const uint PATH_SIGNAL = 1;

// Its totals are six vec4. Each signal has its sum of light, with a weighted sum of squares, and the
// sum that divides it, with a count of paths that is negative while none was random. Then come the
// sums of its guides' normals, with a count of mirrors, and of their albedos, with the sum that divides both.
const uint TOTAL_VECTORS = 6;
const uint TOTAL_GUIDES = 4;

// The square of a ratio times its divisor, as a mean over the colours
float weightedSquare(vec3 light, vec3 whole) { return meanOf(light / max(abs(whole), 1e-30) * light); }

// A filtered signal is a vec4: its ratio, and that ratio's variance.
const float NO_DATA = -1.0; // in place of the variance

struct CellSurface {
    vec3 position; // in view space
    vec3 normal;
    vec3 guideNormal;
    vec3 guideAlbedo; // over the surface's own, so it is 1 on all but mirrors and glass
};

bool knowsVariance(Filtering filtering, uint signal) { return has(filtering.knowsVariance, 1u << signal); }
uint cellIndex(Filtering filtering, ivec2 cell) { return uint(cell.y * filtering.size.x + cell.x); }
uint signalIndex(Filtering filtering, uint signal, uint cell) { return signal * uint(filtering.size.x * filtering.size.y) + cell; }

vec4 loadSignal(Filtering filtering, uint signal, ivec2 cell) {
    if (!has(filtering.signals, 1u << signal)) return vec4(0.0);
    return loadVector(filtering.source, signalIndex(filtering, signal, cellIndex(filtering, cell)));
}

ivec2 middleOf(Filtering filtering, ivec2 cell) { return min(cell * int(filtering.cell) + int(filtering.cell / 2u), view.size - 1); }

CellSurface loadCellSurface(Filtering filtering, ivec2 cell) {
    uvec4 words = loadWords(filtering.surfaces + uint64_t(cellIndex(filtering, cell)) * 16u);
    vec3 position = pointSeen(middleOf(filtering, cell), uintBitsToFloat(words.x));
    return CellSurface(position, unpackDirection(words.y), unpackDirection(words.z), unpackDirection(words.w));
}

const float HAIR_DEPTH = 0.05; // strands within this share of their distance count as one mass

// From 1 where two points lie on one smooth surface, to 0 across an edge.
float likeness(vec3 position, vec3 normal, CellSurface other) {
    vec3 apart = other.position - position;
    if (isHair(normal) && isHair(other.normal)) return exp2(-square(apart.z / (HAIR_DEPTH * position.z)));
    float facing = square(square(square(square(max(dot(normal, other.normal), 0.0)))));
    float height = square(dot(normal + other.normal, apart)) / max(dot(apart, apart), 1e-30);
    return facing * square(max(1.0 - 2.0 * height, 0.0));
}

#endif
