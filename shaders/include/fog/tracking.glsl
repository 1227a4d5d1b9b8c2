// Follows a ray through the media. Even ones have a closed form. Uneven ones are sampled at steps of
// equal optical depth under their cells' maxima, from a random start.
#ifndef FOG_TRACKING_GLSL
#define FOG_TRACKING_GLSL
#include "even_medium.glsl"
#include "medium.glsl"
#include "spans.glsl"

// At a fineness of 1. Steps of this depth take 2% from the light that a dense medium's lit side sends back.
const float STEP_DEPTH = 0.5;
const float MOST_STEPS = 1024.0; // across a cube
const float OPAQUE_BELOW = 1e-4;
const uint LONGEST_WALK = 4096;

// A place that scatters light toward the ray's origin
struct ScatteringPoint {
    float range;
    vec3 amount; // its scattering coefficient, times the transmittance up to it
    float anisotropy;
    uint instance;
};

const ScatteringPoint NO_POINT = ScatteringPoint(0.0, vec3(0.0), 0.0, NONE);

struct Tracked {
    vec3 through;
    vec3 emission;         // that reaches the origin
    vec3 albedo;           // the integral of the points' amounts
    ScatteringPoint drawn; // by the mean of its amount
    ScatteringPoint asked;
    vec3 throughToLamp;
};

// What a walk is asked for, besides the sums
struct Errand {
    float steps;     // across a cube, at least
    float offset;    // of the first step, from 0 to 1
    bool draws;
    vec2 random;     // for the point that is drawn
    float askedRange;
    float lampRange;
};

Errand sumsOnly(float steps, float offset) { return Errand(steps, offset, false, vec2(0.0), -1.0, -1.0); }

// A part of a ray where the even media, and the others' cells, stay the same
struct Stretch {
    float end;
    Medium even;
    float rate; // steps in a unit of length
};

void enterCell(inout Stretch stretch, uint volume, FogRay ray, float at, float steps, float visibility) {
    CubeRay local = inCube(volume, ray.origin, ray.direction);
    vec3 size = vec3(VOLUME(volume).size), place = local.start + local.step * at;
    vec3 cell = floor(place * size + 1e-3 * sign(local.step));
    float greatest = VOLUME(volume).cells.at[indexIn(uvec3(size), uvec3(clamp(cell, vec3(0.0), size - 1.0)))];
    float speed = length(local.step), outside = largest(abs(place - 0.5)) - 0.5;
    vec3 inverse = inverseOf(local.step);
    float range = -largest(((cell + step(0.0, inverse)) / size - place) * -inverse);
    vec2 limits = speed * vec2(steps * (greatest > 0.0 ? 1.0 : 0.25), MOST_STEPS);
    // Past the cube, steps grow with the distance from it.
    if (outside > 0.05) {
        range = outside / speed;
        limits = vec2(0.125 * steps, 32.0) / range;
    }
    stretch.end = min(stretch.end, at + max(range, 1e-6 * at));
    // Little of an error is seen behind what is nearly opaque.
    float wanted = greatest * sqrt(visibility) * lighting.media.fineness / STEP_DEPTH;
    if (greatest >= 0.0) stretch.rate = max(stretch.rate, max(min(wanted, limits.y), limits.x));
}

Stretch stretchFrom(FogRay ray, float at, float steps, float visibility) {
    Stretch stretch = Stretch(spansEnd, NO_MEDIUM, 0.0);
    uint index = 0u;
    if (spanCount != 0u) [[dont_unroll]] do {
        Span span = spans[index];
        if (span.range.y <= at) continue;
        stretch.end = min(stretch.end, span.range.x > at ? span.range.x : span.range.y);
        if (span.range.x > at) continue;
        if (HAS_UNEVEN_MEDIA && has(VOLUME(span.volume).traits, VOLUME_IS_UNEVEN)) enterCell(stretch, span.volume, ray, at, steps, visibility);
        else addMedium(stretch.even, VOLUME(span.volume).even);
    } while (++index < spanCount);
    return stretch;
}

Medium unevenMediaAt(FogRay ray, float at) {
    Medium sum = NO_MEDIUM;
    uint index = 0u;
    [[dont_unroll]] do {
        Span span = spans[index];
        if (span.range.x > at || span.range.y < at || !has(VOLUME(span.volume).traits, VOLUME_IS_UNEVEN)) continue;
        CubeRay local = inCube(span.volume, ray.origin, ray.direction);
        addMedium(sum, mediumAt(span.volume, local.start + local.step * at));
    } while (++index < spanCount);
    return sum;
}

// Takes the walk through a length of a medium. A step's medium is lumped at its one point.
void passThrough(inout Tracked tracked, inout Errand errand, Medium medium, float from, float range, bool isLumped) {
    vec3 visible = tracked.through * visibleLength(medium.extinction, range), albedo = visible * medium.scattering;
    tracked.emission += visible * medium.emission;
    tracked.albedo += albedo;
    if (MEDIA_SCATTER && errand.draws && meanOf(albedo) > 0.0 && takes(errand.random.x, meanOf(albedo) / meanOf(tracked.albedo))) {
        tracked.drawn = ScatteringPoint(from, albedo / range, medium.anisotropy, medium.instance);
        if (!isLumped) {
            float random = errand.random.y;
            int channel = takes(random, albedo.r / (3.0 * meanOf(albedo))) ? 0 : takes(random, albedo.g / (albedo.g + albedo.b)) ? 1 : 2;
            float depth = sampleFreePath(medium.extinction[channel], range, random);
            tracked.drawn.range += depth;
            tracked.drawn.amount = tracked.through * medium.scattering * transmittanceOf(medium.extinction * depth);
        }
    }
    tracked.through *= transmittanceOf(medium.extinction * range);
}

Tracked track(FogRay ray, Errand errand) {
    Tracked tracked = Tracked(vec3(1.0), vec3(0.0), vec3(0.0), NO_POINT, NO_POINT, vec3(1.0));
    float at = ray.range.x, toStep = errand.offset, steps = errand.steps * lighting.media.fineness;
    Stretch stretch = Stretch(at, NO_MEDIUM, 0.0);
    spansEnd = at;
    uint walked = 0u;
    if (at < ray.range.y) [[dont_unroll]] do {
        if (at >= spansEnd) findSpans(ray, at);
        if (at >= stretch.end) stretch = stretchFrom(ray, at, steps, largest(tracked.through));
        float end = stretch.end, nextStep = at + toStep / max(stretch.rate, 1e-30);
        if (errand.askedRange > at) end = min(end, errand.askedRange);
        if (errand.lampRange > at) end = min(end, errand.lampRange);
        bool isStep = HAS_UNEVEN_MEDIA && stretch.rate > 0.0 && nextStep < end;
        if (isStep) end = nextStep;
        toStep = isStep ? 1.0 : max(toStep - (end - at) * stretch.rate, 0.0);
        if (stretch.even.extinction + stretch.even.emission != vec3(0.0)) passThrough(tracked, errand, stretch.even, at, end - at, false);
        bool isAsked = MEDIA_SCATTER && !isStep && end == errand.askedRange;
        Medium medium = NO_MEDIUM;
        if (HAS_UNEVEN_MEDIA && stretch.rate > 0.0 && (isStep || isAsked)) medium = unevenMediaAt(ray, end);
        if (isStep) passThrough(tracked, errand, medium, end, 1.0 / stretch.rate, true);
        if (isAsked) {
            addMedium(medium, stretch.even);
            tracked.asked = ScatteringPoint(end, tracked.through * medium.scattering, medium.anisotropy, medium.instance);
        }
        if (largest(tracked.through) < OPAQUE_BELOW) tracked.through = vec3(0.0);
        if (at < errand.lampRange) tracked.throughToLamp = tracked.through;
        at = end;
    } while (at < ray.range.y && tracked.through != vec3(0.0) && ++walked < LONGEST_WALK);
    return tracked;
}

#endif
