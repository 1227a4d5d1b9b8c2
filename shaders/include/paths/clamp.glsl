// The limit on light that has been scattered more than once.
#ifndef PATHS_CLAMP_GLSL
#define PATHS_CLAMP_GLSL
#include "../lighting/arithmetic.glsl"

const float INDIRECT_CLAMP = 10.0; // Cycles' default

vec3 clampedIndirect(vec3 light) { return light * min(INDIRECT_CLAMP / max(meanOf(abs(light)), 1e-30), 1.0); }

#endif
