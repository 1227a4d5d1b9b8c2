// Small functions that the lighting shaders share.
#ifndef LIGHTING_ARITHMETIC_GLSL
#define LIGHTING_ARITHMETIC_GLSL

const float GOLDEN_ANGLE = 2.39996323;

vec2 unitVector(float angle) { return vec2(cos(angle), sin(angle)); }
vec2 turned(vec2 v, vec2 turn) { return vec2(v.x * turn.x - v.y * turn.y, dot(v, turn.yx)); }
float square(float x) { return x * x; }
float largest(vec3 v) { return max(v.x, max(v.y, v.z)); }

// Rounds to the nearest, within 2^22. Lavapipe makes a plain conversion one lane at a time.
int nearestInt(float x) { return floatBitsToInt(x + 12582912.0) - 0x4B400000; }
ivec2 nearestInt(vec2 v) { return ivec2(nearestInt(v.x), nearestInt(v.y)); }

#endif
