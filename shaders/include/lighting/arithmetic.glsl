// Small functions that the lighting shaders share.
#ifndef LIGHTING_ARITHMETIC_GLSL
#define LIGHTING_ARITHMETIC_GLSL
#include "../common.glsl"

const float GOLDEN_ANGLE = 2.39996323;

vec2 unitVector(float angle) { return vec2(cos(angle), sin(angle)); }
vec2 turned(vec2 v, vec2 turn) { return vec2(v.x * turn.x - v.y * turn.y, dot(v, turn.yx)); }
float square(float x) { return x * x; }
float largest(vec3 v) { return max(v.x, max(v.y, v.z)); }
float meanOf(vec3 color) { return (color.r + color.g + color.b) / 3.0; }
vec3 finite(vec3 color) { return mix(clamp(color, -1e30, 1e30), vec3(0.0), isnan(color)); }

// Two unit vectors across a unit normal, then the normal (Duff and others, 2017).
mat3 basisAround(vec3 n) {
    float side = n.z < 0.0 ? -1.0 : 1.0, a = -1.0 / (side + n.z), b = n.x * n.y * a;
    return mat3(vec3(1.0 + side * n.x * n.x * a, side * b, -side * n.x), vec3(b, side + n.y * n.y * a, -n.y), n);
}

vec2 pointInDisc(vec2 random) { return sqrt(random.x) * unitVector(PI * (2.0 * random.y - 1.0)); }

vec3 cosineDirection(vec3 normal, vec2 random) { return basisAround(normal) * vec3(pointInDisc(random), sqrt(1.0 - random.x)); }

// Rounds to the nearest, within 2^22. Lavapipe makes a plain conversion one lane at a time.
int nearestInt(float x) { return floatBitsToInt(x + 12582912.0) - 0x4B400000; }
ivec2 nearestInt(vec2 v) { return ivec2(nearestInt(v.x), nearestInt(v.y)); }

#endif
