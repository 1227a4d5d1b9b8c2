#version 460
// variant: POOL
// One pass of an edge-stopping wavelet filter that is steered by variance (Schied and others, 2017).
// Where paths agree, nothing is blurred. POOL comes first: it estimates the variance from the
// neighbours, and fills in the cells that have no path.
#include "paths/totals.glsl"

layout(local_size_x = 16, local_size_y = 8) in;
layout(push_constant, scalar) uniform Push { Filtering filtering; };

const float DEVIATIONS = 3.0; // a difference of so many weighs 1 / e

struct Sums {
    vec3 ratio;
    float weight;
    float variance;
    vec3 spread;  // for POOL: of the differences from its own ratio
    vec2 moments; // likewise, of their weights and their squares
};

float guideLikeness(CellSurface own, CellSurface other) {
    vec3 turn = own.guideNormal - other.guideNormal, tint = own.guideAlbedo - other.guideAlbedo;
    return own.guided && other.guided ? exp2(-6.0 * dot(turn, turn) - 30.0 * dot(tint, tint)) : 0.5;
}

#ifdef POOL

const int REACH = 2;

void addTap(inout Sums sums, vec4 own, vec4 tap, float alike, ivec2 offset) {
    alike = tap.w < 0.0 ? 0.0 : alike + 1e-6;
    float near = alike * exp2(-1.5 * float(offset.x * offset.x + offset.y * offset.y));
    vec3 apart = tap.rgb - own.rgb;
    sums = Sums(sums.ratio + near * tap.rgb, sums.weight + near, sums.variance + alike * tap.w,
        sums.spread + alike * apart, sums.moments + alike * vec2(1.0, meanOf(apart * apart)));
}

vec4 filtered(Sums sums, vec4 own) {
    if (sums.weight <= 0.0) return own;
    vec3 mean = sums.spread / sums.moments.x;
    float variance = sums.variance / sums.moments.x;
    if (filtering.knowsVariance == 0u) variance *= max(sums.moments.y / sums.moments.x - meanOf(mean * mean), 0.0);
    return vec4(own.w < 0.0 ? sums.ratio / sums.weight : own.rgb, min(variance, 1e30));
}

#else

const int REACH = 1;

// The weight is the same seen from either cell, so that light is moved and not lost.
void addTap(inout Sums sums, vec4 own, vec4 tap, float alike, ivec2 offset) {
    float difference = own.w < 0.0 ? 0.0 : meanOf(abs(tap.rgb - own.rgb));
    float weight = alike * exp2(-float(abs(offset.x) + abs(offset.y)) - 1.44 / DEVIATIONS * difference * inversesqrt(max(own.w + tap.w, 1e-30)));
    if (tap.w < 0.0) weight = 0.0;
    sums = Sums(sums.ratio + weight * tap.rgb, sums.weight + weight, sums.variance + square(weight) * tap.w, vec3(0.0), vec2(0.0));
}

vec4 filtered(Sums sums, vec4 own) {
    return sums.weight > 1e-9 ? vec4(sums.ratio / sums.weight, sums.variance / square(sums.weight)) : own;
}

#endif

vec4 loadSignal(uint signal, ivec2 cell) {
    if (!has(filtering.signals, 1u << signal)) return vec4(0.0);
    return loadVector(filtering.source, signalIndex(filtering, signal, cellIndex(filtering, cell)));
}

void storeSignal(uint signal, ivec2 cell, vec4 value) {
    if (has(filtering.signals, 1u << signal)) storeVector(filtering.target, signalIndex(filtering, signal, cellIndex(filtering, cell)), value);
}

void main() {
    ivec2 cell = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(cell, filtering.size))) return;
    CellSurface surface = loadCellSurface(filtering, cell);
    vec4 lamps = loadSignal(LAMP_SIGNAL, cell), paths = loadSignal(PATH_SIGNAL, cell);
    Sums lampSums = Sums(vec3(0.0), 0.0, 0.0, vec3(0.0), vec2(0.0)), pathSums = lampSums;
    ivec2 offset = ivec2(-REACH);
    if (surface.normal != vec3(0.0) && (REACH > 1 || lamps.w != 0.0 || paths.w != 0.0)) [[dont_unroll]] do {
        ivec2 wanted = cell + offset * filtering.spacing, tap = clamp(wanted, ivec2(0), filtering.size - 1);
        CellSurface other = loadCellSurface(filtering, tap);
        float alike = offset == ivec2(0) ? 1.0 : likeness(surface.position, surface.normal, other) * float(tap == wanted);
        addTap(lampSums, lamps, loadSignal(LAMP_SIGNAL, tap), alike, offset);
        addTap(pathSums, paths, loadSignal(PATH_SIGNAL, tap), alike * guideLikeness(surface, other), offset);
        offset = offset.x == REACH ? ivec2(-REACH, offset.y + 1) : offset + ivec2(1, 0);
    } while (offset.y <= REACH);
    storeSignal(LAMP_SIGNAL, cell, filtered(lampSums, lamps));
    storeSignal(PATH_SIGNAL, cell, filtered(pathSums, paths));
}
