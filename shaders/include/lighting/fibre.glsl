// How a hair scatters light, by the model of Chiang, Bitterli, Tappan and Burley (2016).
//
// Light is reflected (R), passes through (TT), is reflected once inside (TRT), or more often. Each vec4 has these four lobes.
#ifndef LIGHTING_FIBRE_GLSL
#define LIGHTING_FIBRE_GLSL
#include "../closure.glsl"
#include "../kinds/primitive.glsl"
#include "microfacet.glsl"

struct Fibre {
    float weight;
    vec3 color;      // of a mass of such hair
    vec3 absorption; // over one radius
    float ior;
    float tilt;      // of its scales, toward the tip
    mat3 frame;      // toward the viewer, across, and along it
    vec2 inclination; // the cosine and the sine of the viewer's, from the plane across it
    float offset;    // of the ray from its axis, from -1 to 1

    vec4 variances;  // of the lobes' inclinations
    vec3 spreads;    // the logistic scales of the first three's azimuths
    vec3 azimuths;   // about which those lie
    mat4x3 colors;   // the light in each

    float facets;    // GGX's alpha, if it follows paths/faceted_fibre.glsl instead
    vec3 gains;      // of R, TT and TRT there
    mat2 toCircle;   // from its elliptical section, in the frame
};

// Light meets many hairs, so this is the mass's colour, with the highlight on top.
vec3 albedoOf(Fibre fibre) { return fibre.weight > 0.0 ? fibre.weight * mix(fibre.color, vec3(1.0), reflectanceFacing(fibre.ior)) : vec3(0.0); }

Fibre enteredAt(Fibre fibre, float offset) {
    fibre.offset = offset;
    float inside = sqrt(square(fibre.ior) - square(fibre.inclination.y)), refracted = fibre.offset * fibre.inclination.x / inside;
    fibre.azimuths = 2.0 * asin(fibre.offset) + vec3(0.0, 1.0, 2.0) * (PI - 2.0 * asin(refracted));
    float fresnel = dielectricFresnel(fibre.inclination.x * sqrt(1.0 - square(fibre.offset)), fibre.ior);
    vec3 crossing = exp(-fibre.absorption * (2.0 * sqrt(1.0 - square(refracted)) * fibre.ior / inside));
    vec3 through = square(1.0 - fresnel) * crossing, again = fresnel * crossing;
    fibre.colors = mat4x3(vec3(fresnel), through, through * again, through * again * again / max(1.0 - again, 1e-6));
    return fibre;
}

Fibre fibreOf(Closure closure, vec3 incoming, vec3 outward) {
    Fibre fibre;
    fibre.weight = closure.hair;
    fibre.facets = closure.hairFacets;
    if (closure.hair <= 0.0) return fibre;
    fibre.color = closure.hairColor;
    fibre.absorption = closure.hairAbsorption;
    fibre.ior = closure.hairIor;
    fibre.tilt = closure.hairTilt;
    fibre.gains = closure.hairGains;
    vec3 axis = closure.hairAxis, across = unitOr(cross(axis, incoming), basisAround(axis)[0]);
    fibre.frame = mat3(cross(across, axis), across, axis);
    fibre.inclination = vec2(max(dot(incoming, fibre.frame[0]), 1e-4), dot(incoming, axis));
    vec2 normal = unitOr(vec3((closure.hairNormal * fibre.frame).xy, 0.0), vec3(1.0, 0.0, 0.0)).xy;
    vec2 radii = vec2(1.0, closure.hairAspect) / max(closure.hairAspect, 1.0);
    fibre.toCircle = transpose(mat2(normal / radii.x, vec2(-normal.y, normal.x) / radii.y));
    fibre.variances = closure.hairWidths.xyyy * vec4(1.0, 0.25, 4.0, 4.0);
    fibre.spreads = closure.hairWidths.zzz;
    return enteredAt(fibre, clamp(dot(outward, across), -0.9999, 0.9999));
}

// Its mean over its width, roughly, for drafts: one sample of a strand that is thinner than a pixel would glitter.
// The spreads are those of a smooth rod of hair's usual IOR.
Fibre fromAfar(Fibre fibre) {
    const vec3 SPREADS = vec3(1.15, 0.28, 0.12);
    fibre.spreads = sqrt(fibre.spreads * fibre.spreads + SPREADS * SPREADS);
    return enteredAt(fibre, 0.0);
}

vec4 lobeChances(Fibre fibre) {
    vec4 light = vec3(1.0) * fibre.colors;
    return light / dot(light, vec4(1.0));
}

// The cosines and the sines of the inclinations about which the lobes lie
mat2x4 lobeInclinations(Fibre fibre) {
    vec4 shifts = fibre.tilt * vec4(2.0, -1.0, -4.0, 0.0), cosines = cos(shifts), sines = sin(shifts);
    return mat2x4(abs(fibre.inclination.x * cosines + fibre.inclination.y * sines), fibre.inclination.x * sines - fibre.inclination.y * cosines);
}

// Bessel's I0 times exp(-x) (Abramowitz and Stegun, 9.8.1 and 9.8.2)
vec4 scaledBessel(vec4 x) {
    vec4 t = min(x * x / 14.0625, 1.0), u = 3.75 / max(x, 3.75);
    vec4 small = 1.0 + t * (3.5156229 + t * (3.0899424 + t * (1.2067492 + t * (0.2659732 + t * (0.0360768 + t * 0.0045813)))));
    vec4 large = (0.39894228 + u * (0.01328592 + u * 0.00225319)) * inversesqrt(max(x, 3.75));
    return mix(large, small * exp(-x), lessThan(x, vec4(3.75)));
}

// The densities of an inclination (d'Eon and others, 2011), in a form that stays exact for narrow lobes
vec4 inclinationDensities(mat2x4 middles, vec4 variances, vec2 inclination) {
    vec4 cosines = middles[0] - inclination.x, sines = middles[1] - inclination.y;
    vec4 falloff = exp(-0.5 * (cosines * cosines + sines * sines) / variances);
    return falloff * scaledBessel(middles[0] * inclination.x / variances) / (variances * (1.0 - exp(-2.0 / variances)));
}

// The share of a logistic distribution that lies beyond half a turn, on one side
vec3 logisticTails(vec3 spreads) { return 1.0 / (1.0 + exp(min(PI / spreads, 80.0))); }

// The BSDF times the cosine, and the density with which sampleFibre draws the direction
vec4 fibreToward(Fibre fibre, vec3 direction) {
    vec3 local = direction * fibre.frame, apart = atan(local.y, local.x + 1e-20) - fibre.azimuths;
    vec3 falloff = exp(-abs(apart - 2.0 * PI * round(apart / (2.0 * PI))) / fibre.spreads);
    vec3 around = falloff / ((1.0 + falloff) * (1.0 + falloff) * fibre.spreads * (1.0 - 2.0 * logisticTails(fibre.spreads)));
    vec4 densities = vec4(around, 0.5 / PI) * inclinationDensities(lobeInclinations(fibre), fibre.variances, vec2(length(local.xy), local.z));
    return vec4(fibre.weight * (fibre.colors * densities), dot(lobeChances(fibre), densities));
}

// The sine of an inclination, drawn about that with this cosine and sine
float sampleInclination(vec2 middle, float variance, vec2 random) {
    float drop = clamp(-variance * log(mix(exp(-2.0 / variance), 1.0, max(random.x, 1e-6))), 0.0, 2.0);
    return clamp((1.0 - drop) * middle.y + sqrt(drop * (2.0 - drop)) * cos(PI * random.y) * middle.x, -1.0, 1.0);
}

vec3 directionOf(float sine, float azimuth) {
    return vec3(sqrt(1.0 - square(sine)) * unitVector(azimuth - 2.0 * PI * round(azimuth / (2.0 * PI))), sine);
}

// Picks one of four by their chances, and leaves `random` uniform.
uint pickLobe(vec4 chances, inout float random) {
    vec3 ends = vec3(chances.x, chances.x + chances.y, 1.0 - chances.w);
    uint lobe = uint(dot(step(ends, vec3(random)), vec3(1.0)));
    random = clamp((random - vec4(0.0, ends)[lobe]) / max(chances[lobe], 1e-20), 0.0, 0.99999994);
    return lobe;
}

vec3 sampleFibre(Fibre fibre, vec3 random, out uint lobe) {
    lobe = pickLobe(lobeChances(fibre), random.z);
    mat2x4 middles = lobeInclinations(fibre);
    float sine = sampleInclination(vec2(middles[0][lobe], middles[1][lobe]), fibre.variances[lobe], random.xz);
    float tail = logisticTails(fibre.spreads)[min(lobe, 2u)], share = clamp(mix(tail, 1.0 - tail, random.y), 1e-7, 0.9999999);
    float azimuth = lobe < 3u ? (fibre.azimuths + fibre.spreads * log(share / (1.0 - share)))[min(lobe, 2u)] : 2.0 * PI * random.y;
    return fibre.frame * directionOf(sine, azimuth);
}

#endif
