#version 460
#extension GL_KHR_shader_subgroup_arithmetic : require
// Shades each pixel's keys, once each, and blends them front to back.
#include "film.glsl"
#include "lighting.glsl"

layout(local_size_x = 16, local_size_y = 8) in;
layout(constant_id = 1) const bool TRANSLUCENT = false;

// Pixels that a thread takes along its row. On a CPU, a run spreads the cost of starting a thread
// and lets the processor prefetch the keys.
layout(constant_id = 2) const uint RUN = 1;
const uint RUN_LANES = 8; // threads that go along side by side: lavapipe's subgroup

const float NEGLIGIBLE = 1.0 / 1024.0;

float meanOf(vec3 color) { return (color.r + color.g + color.b) / 3.0; }

void blendSurface(inout Blend blend, uint64_t key, ivec2 pixel, bool opaque) {
    Hit hit = loadHit(key, pixel);
    Closure closure = evaluateMaterial(hit);
    vec3 transmittance;
    vec3 light = lightSurface(hit, closure, pixel, opaque, transmittance);
    vec3 transparent = closure.transparent;
    float holdout = closure.holdout;
    if (has(view.scene.objects.at[hit.owner].flags, HOLDOUT)) {
        light = vec3(0.0);
        transmittance = transparent;
        holdout = 1.0 - meanOf(transparent);
    }
    float kept = TRANSLUCENT ? film.xrayAlpha : 1.0;
    blend.color += blend.through * light * kept;
    blend.holdout += meanOf(blend.through) * holdout * kept;
    transmittance = opaque ? vec3(0.0) : mix(vec3(1.0), transmittance, kept);
    blend.through *= transmittance;
    if (TRANSLUCENT)
        blend.clear *= min((1.0 - kept + kept * meanOf(transparent)) / max(meanOf(transmittance), 1e-9), 1.0);
}

vec4 finish(Blend blend, ivec2 pixel) {
    float empty = has(film.flags, FILM_TRANSPARENT) ? blend.clear : 0.0;
    vec3 behind = blend.through * (1.0 - empty);
    if (meanOf(behind) > 0.0) blend.color += behind * background(pixel);
    return vec4(blend.color, clamp(1.0 - meanOf(blend.through) * empty - blend.holdout, 0.0, 1.0));
}

// Returns the translucent fragments that it shaded, and whether more may lie behind them.
uvec2 shadePixel(ivec2 pixel) {
    uint index = pixelIndex(pixel);
    uint64_t opaqueKey = view.keys.at[index];
    Blend blend = Blend(vec3(0.0), 0.0, vec3(1.0), 1.0);
    if (!TRANSLUCENT) {
        writeNearest(index, opaqueKey);
        if (opaqueKey != EMPTY_KEY) blendSurface(blend, opaqueKey, pixel, true);
        writeColor(index, finish(blend, pixel));
        return uvec2(0u);
    }

    if (!has(film.flags, FILM_RESUMES)) writeNearest(index, min(layerKey(index, 0u), opaqueKey));
    else if (film.floors.at[index] == EMPTY_KEY) return uvec2(0u);
    else blend = film.blends.at[index];
    uvec2 counts = uvec2(0u);
    uint64_t key;
    uint layer = 0u;
    bool more;
    do {
        key = layer < film.layerCount ? min(layerKey(index, layer), opaqueKey) : opaqueKey;
        if (key != EMPTY_KEY) blendSurface(blend, key, pixel, key == opaqueKey);
        more = key != opaqueKey;
        counts.x += uint(more);
        if (more && all(lessThan(abs(blend.through), vec3(NEGLIGIBLE)))) {
            blend.through = vec3(0.0);
            more = false;
        }
        if (more && ++layer == film.layerCount) counts.y = 1u;
    } while (more && (counts.y == 0u || has(film.flags, FILM_LAST_PEEL)));
    if (more) {
        film.floors.at[index] = key;
        film.blends.at[index] = blend;
        return counts;
    }
    film.floors.at[index] = EMPTY_KEY;
    writeColor(index, finish(blend, pixel));
    return counts;
}

void main() {
    uvec2 counts = uvec2(0u);
    uint x = gl_GlobalInvocationID.x;
    ivec2 pixel = ivec2(x / RUN_LANES * RUN_LANES * RUN + x % RUN_LANES, gl_GlobalInvocationID.y);
    int end = min(pixel.x + int(RUN * RUN_LANES), view.size.x);
    if (all(lessThan(pixel, view.size))) [[dont_unroll]] do counts += shadePixel(pixel);
    while (RUN > 1u && (pixel.x += int(RUN_LANES)) < end);
    if (!TRANSLUCENT) return;
    counts = subgroupAdd(counts);
    if (subgroupElect() && counts.x != 0u) {
        atomicAdd(film.counters.at[gl_WorkGroupID.x].fragments, counts.x);
        if (counts.y != 0u) atomicAdd(film.counters.at[gl_WorkGroupID.x].overflowing, counts.y);
    }
}
