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
    return own.guided && other.guided ? exp2(-6.0 * dot(turn, turn) - 30.0 * dot(tint, tint)) : 0.5;
}

#ifdef POOL

const int REACH = 2;

struct Sums {
    vec4 near;     // the ratios of like cells nearby, and their weight
    vec4 adjacent; // and of the nearest cells, like or not
    vec4 spread;   // the differences of like cells from this one, and their weight
    float squares; // of those differences
    float variance;
    float cells;   // the weight of like cells, with or without a path
    float rare;    // the mean of the rare variances around
};

const Sums NO_SUMS = Sums(vec4(0.0), vec4(0.0), vec4(0.0), 0.0, 0.0, 0.0, 0.0);

void addTap(inout Sums sums, vec4 own, vec4 tap, float alike, ivec2 offset, uint signal) {
    float present = float(tap.w >= 0.0), falloff = present * exp2(-1.2 * float(offset.x * offset.x + offset.y * offset.y));
    vec3 apart = tap.rgb - own.rgb;
    sums.cells += alike + 1e-6;
    alike = present * (alike + 1e-6);
    sums.near += alike * falloff * vec4(tap.rgb, 1.0);
    sums.adjacent += falloff * vec4(tap.rgb, 1.0);
    sums.spread += alike * vec4(apart, 1.0);
    sums.squares += alike * meanOf(apart * apart);
    sums.variance += alike * tap.w;
}

vec4 filtered(Sums sums, vec4 own, uint signal) {
    if (sums.near.w <= 0.0) return own;
    vec3 offset = sums.spread.rgb / sums.spread.w;
    float variance = sums.variance / sums.spread.w, stray = meanOf(offset * offset);
    // A firefly must keep the variance of its own, or it would pass for a detail.
    if (knowsVariance(filtering, signal)) variance = max(variance, own.w);
    else variance *= max(sums.squares / sums.spread.w - stray, own.w < 0.0 ? 0.0 : stray);
    if (own.w != 0.0 && sums.variance > 0.0) variance = max(variance, sums.rare);
    // Cells that are filled in repeat their neighbours' noise, so averaging them takes out less of it.
    variance *= min(sums.cells / sums.spread.w, 16.0);
    if (own.w < 0.0) return vec4(sums.near.rgb / sums.near.w, min(variance, 1e30));
    // A cell on an edge or among leaves has few like it. It moves to any neighbours that noise may part it from.
    vec3 apart = sums.adjacent.rgb / sums.adjacent.w - own.rgb;
    float share = 1.0 - smoothstep(4.0, 10.0, sums.spread.w);
    // Where cells take turns, one's paths may all have met the same side of the edge, which would dot it.
    if (!has(filtering.takesTurns, 1u << signal)) share *= exp2(-0.4 * meanOf(apart * apart) / max(variance, 1e-30));
    return vec4(own.rgb + share * apart, min(variance, 1e30));
}

#else

const int REACH = 1;

// A difference of so many deviations weighs 1 / e. A variance that is only guessed at counts for more.
// Distant taps differ more by their true light than by noise, so wide passes are stricter.
float deviations(uint signal) {
    bool measured = knowsVariance(filtering, signal);
    if (signal == LAMP_SIGNAL) return measured ? 2.2 : 4.0;
    return measured ? 2.75 * pow(float(filtering.spacing), -0.7) : 5.0;
}

// Earlier passes have mixed the taps, so less variance is gone than it seems.
float correlation(uint signal) { return knowsVariance(filtering, signal) ? 1.2 : 1.6; }

struct Sums {
    vec4 ratio; // and its weight
    float variance;
    float refused; // the weight that taps lost by their difference in light
};

const Sums NO_SUMS = Sums(vec4(0.0), 0.0, 0.0);

// The weight is the same seen from either cell, so that light is moved and not lost.
// It goes by the geometric mean of their variances, which keeps a hot spot out of calm surroundings.
void addTap(inout Sums sums, vec4 own, vec4 tap, float alike, ivec2 offset, uint signal) {
    float difference = own.w < 0.0 ? 0.0 : meanOf(abs(tap.rgb - own.rgb));
    float offered = tap.w < 0.0 ? 0.0 : alike * exp2(-float(abs(offset.x) + abs(offset.y)));
    float weight = offered * exp2(-1.44 / deviations(signal) * difference * inversesqrt(max(2.0 * sqrt(max(own.w, 0.0)) * sqrt(max(tap.w, 0.0)), 1e-30)));
    sums = Sums(sums.ratio + weight * vec4(tap.rgb, 1.0), sums.variance + square(weight) * tap.w, sums.refused + offered - weight);
}

vec4 filtered(Sums sums, vec4 own, uint signal) {
    if (sums.ratio.w <= 1e-9) return own;
    // A bright cell loses more than its neighbours gain, unless it takes the refused weight itself.
    // All of it would keep the light exactly, and leave grain.
    float kept = signal == PATH_SIGNAL ? 0.5 * sums.refused : 0.0;
    sums.ratio += kept * vec4(own.rgb, 1.0);
    float variance = (sums.variance + (square(1.0 + kept) - 1.0) * own.w) / square(sums.ratio.w);
    return vec4(sums.ratio.rgb / sums.ratio.w, max(min(correlation(signal) * variance, own.w), variance));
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
    Sums lampSums = NO_SUMS, pathSums = NO_SUMS;
    ivec2 offset = ivec2(-REACH);
    if (surface.normal != vec3(0.0) && (REACH > 1 || lamps.w != 0.0 || paths.w != 0.0)) [[dont_unroll]] do {
        ivec2 wanted = cell + offset * filtering.spacing, tap = clamp(wanted, ivec2(0), filtering.size - 1);
        CellSurface other = loadCellSurface(filtering, tap);
        float alike = offset == ivec2(0) ? 1.0 : likeness(surface.position, surface.normal, other) * float(tap == wanted);
        addTap(lampSums, lamps, loadSignal(LAMP_SIGNAL, tap), alike, offset, LAMP_SIGNAL);
        addTap(pathSums, paths, loadSignal(PATH_SIGNAL, tap), alike * guideLikeness(surface, other), offset, PATH_SIGNAL);
#ifdef POOL
        pathSums.rare += filtering.rareVariances.at[rarePatchIndex(filtering, cell / RARE_PATCH + offset)] / square(float(2 * REACH + 1));
#endif
        offset = offset.x == REACH ? ivec2(-REACH, offset.y + 1) : offset + ivec2(1, 0);
    } while (offset.y <= REACH);
    storeSignal(LAMP_SIGNAL, cell, filtered(lampSums, lamps, LAMP_SIGNAL));
    storeSignal(PATH_SIGNAL, cell, filtered(pathSums, paths, PATH_SIGNAL));
}
