// One batch of the Solid view's shadow rays.
#ifndef SOLID_SHADOWS_GLSL
#define SOLID_SHADOWS_GLSL
#include "tracing/rays.glsl"

layout(push_constant, scalar) uniform ShadowBatch {
    RayQueue queue;
    uint64_t arrived; // a vec4 for each of its pixels
    FloatPtr shades;  // see SolidLook
    vec3 toLight;
    vec2 ramp;
    float intensity;
    uint firstPixel;
    uint endPixel;
};

#endif
