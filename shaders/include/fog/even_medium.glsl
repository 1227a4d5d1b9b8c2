// How light scatters in a medium that is the same everywhere.
#ifndef FOG_EVEN_MEDIUM_GLSL
#define FOG_EVEN_MEDIUM_GLSL
#include "../lighting/arithmetic.glsl"

// Henyey and Greenstein's (1941), which is its own density. `cosine` is 1 where light goes straight on.
float phaseFunction(float anisotropy, float cosine) {
    float spread = 1.0 + square(anisotropy) - 2.0 * anisotropy * cosine;
    return (1.0 - square(anisotropy)) / (4.0 * PI * spread * sqrt(spread));
}

vec3 samplePhase(float anisotropy, vec3 heading, vec2 random) {
    // The inverse of its distribution, in a form that holds as the anisotropy goes to 0
    float even = 2.0 * random.x - 1.0, bent = (even + anisotropy) / (1.0 + anisotropy * even);
    float cosine = clamp(bent + 0.5 * anisotropy * (1.0 - square(bent)), -1.0, 1.0);
    return basisAround(heading) * vec3(sqrt(1.0 - square(cosine)) * unitVector(PI * (2.0 * random.y - 1.0)), cosine);
}

// Beer's law. An optical depth is an extinction times a length.
vec3 transmittanceOf(vec3 opticalDepth) { return exp(-min(opticalDepth, 80.0)); }

// The integral of the transmittance over a length
vec3 visibleLength(vec3 extinction, float range) {
    vec3 depth = extinction * range;
    return mix((1.0 - transmittanceOf(depth)) / max(extinction, 1e-30), range * (1.0 - 0.5 * depth), lessThan(depth, vec3(3e-3)));
}

// How far light goes before it meets the medium. Its density is the extinction times the transmittance.
float sampleFreePath(float extinction, float random) { return -log(1.0 - random) / max(extinction, 1e-30); }

// The same, given that it does so within a range. Its density is the transmittance over visibleLength.
float sampleFreePath(float extinction, float range, float random) {
    float depth = min(extinction * range, 80.0);
    return depth < 3e-3 ? random * range : min(sampleFreePath(extinction, random * (1.0 - exp(-depth))), range);
}

#endif
