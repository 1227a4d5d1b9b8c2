#version 460
// variant: POOL
// One pass of an edge-stopping wavelet filter that is steered by variance (Schied and others, 2017).
// Where paths agree, nothing is blurred. POOL comes first: it estimates the variance from the
// neighbours, and fills in the cells that have no path.
#include "paths/totals.glsl"

layout(local_size_x = 16, local_size_y = 8) in;
layout(push_constant, scalar) uniform Push { Filtering filtering; };

float guideLikeness(CellSurface own, CellSurface other) {
    vec3 turn = own.guideNormal - other.guideNormal, tint = own.guideAlbedo - other.guideAlbedo;
    return isHair(own.normal) && isHair(other.normal) ? 1.0 : exp2(-6.0 * dot(turn, turn) - 30.0 * dot(tint, tint));
}

#ifdef POOL

const int REACH = 2;

struct Sums {
    vec4 ratios; // of the cells that have a path, and their weight
    float squares;
    float variances;
};

const Sums NO_SUMS = Sums(vec4(0.0), 0.0, 0.0);

void addTap(inout Sums sums, vec4 own, vec4 tap, float alike, ivec2 offset) {
    float weight = tap.w < 0.0 ? 0.0 : alike + 1e-3;
    sums = Sums(sums.ratios + weight * vec4(tap.rgb, 1.0), sums.squares + weight * meanOf(tap.rgb * tap.rgb), sums.variances + weight * tap.w);
}

vec4 filtered(Sums sums, vec4 own, uint signal) {
    if (sums.ratios.w == 0.0) return own;
    vec3 mean = sums.ratios.rgb / sums.ratios.w;
    float variance = sums.variances / sums.ratios.w;
    if (own.w < 0.0) own.rgb = mean;
    // A firefly must keep the variance of its own, or it would pass for a detail.
    if (knowsVariance(filtering, signal)) variance = max(variance, own.w);
    else variance *= max(sums.squares / sums.ratios.w - meanOf(mean * mean), meanOf((own.rgb - mean) * (own.rgb - mean)));
    return vec4(own.rgb, min(variance, 1e30));
}

#else

const int REACH = 1;
const float DEVIATIONS = 3.0; // a tap that differs by so many weighs 1 / e

struct Sums {
    vec4 change; // and the weight that the taps have taken from the cell
    float variance;
};

const Sums NO_SUMS = Sums(vec4(0.0), 0.0);

// The weight is the same seen from either cell, so light is moved and never lost.
void addTap(inout Sums sums, vec4 own, vec4 tap, float alike, ivec2 offset) {
    if (offset == ivec2(0) || tap.w < 0.0) return;
    vec3 apart = tap.rgb - own.rgb;
    float weight = alike * exp2(-2.0 - float(abs(offset.x) + abs(offset.y))) * exp(-meanOf(apart * apart) / max(square(DEVIATIONS) * (own.w + tap.w), 1e-30));
    sums = Sums(sums.change + weight * vec4(apart, 1.0), sums.variance + square(weight) * tap.w);
}

vec4 filtered(Sums sums, vec4 own, uint signal) {
    return own.w < 0.0 ? own : vec4(own.rgb + sums.change.rgb, square(1.0 - sums.change.w) * own.w + sums.variance);
}

#endif

void storeSignal(uint signal, ivec2 cell, vec4 value) {
    if (has(filtering.signals, 1u << signal)) storeVector(filtering.target, signalIndex(filtering, signal, cellIndex(filtering, cell)), value);
}

void main() {
    ivec2 cell = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(cell, filtering.size))) return;
    CellSurface surface = loadCellSurface(filtering, cell);
    vec4 lamps = loadSignal(filtering, LAMP_SIGNAL, cell), paths = loadSignal(filtering, PATH_SIGNAL, cell);
    Sums lampSums = NO_SUMS, pathSums = NO_SUMS;
    // With several paths a pixel, the key lamps need only the narrow passes. The wide ones would flatten penumbrae.
    float lampShare = float(filtering.spacing <= 2 || filtering.cell > 1u || !knowsVariance(filtering, LAMP_SIGNAL));
    ivec2 offset = ivec2(-REACH);
    if (surface.normal != vec3(0.0)) [[dont_unroll]] do {
        ivec2 wanted = cell + offset * filtering.spacing, tap = clamp(wanted, ivec2(0), filtering.size - 1);
        CellSurface other = loadCellSurface(filtering, tap);
        float alike = offset == ivec2(0) ? 1.0 : likeness(surface.position, surface.normal, other) * float(tap == wanted);
        addTap(lampSums, lamps, loadSignal(filtering, LAMP_SIGNAL, tap), alike * lampShare, offset);
        addTap(pathSums, paths, loadSignal(filtering, PATH_SIGNAL, tap), alike * guideLikeness(surface, other), offset);
        offset = offset.x == REACH ? ivec2(-REACH, offset.y + 1) : offset + ivec2(1, 0);
    } while (offset.y <= REACH);
    storeSignal(LAMP_SIGNAL, cell, filtered(lampSums, lamps, LAMP_SIGNAL));
    paths = filtered(pathSums, paths, PATH_SIGNAL);
    storeSignal(PATH_SIGNAL, cell, paths);
#ifdef POOL
    if (paths.w > 0.0) filtering.isNoisy.at[0] = 1u;
#endif
}
