// What a face's corners add to their smooth normals. As in Blender, each one's angle is its weight.
#ifndef BUILDING_NORMALS_GLSL
#define BUILDING_NORMALS_GLSL
#include "bounds.glsl"

vec3 faceNormal(vec3 area) {
    vec3 normal = direction(area);
    return normal == vec3(0.0) ? vec3(0.0, 0.0, 1.0) : normal;
}

// Abramowitz and Stegun's 4.4.45, in half turns. Vulkan promises little of the built-in acos.
float halfTurns(float cosine) {
    float x = min(abs(cosine), 1.0);
    float angle = sqrt(1.0 - x) * (1.5707288 + x * (-0.2121144 + x * (0.0742610 - x * 0.0187293))) * (1.0 / PI);
    return cosine < 0.0 ? 1.0 - angle : angle;
}

// The edges are unit, and run around the face.
vec3 cornerWeight(vec3 normal, vec3 arriving, vec3 leaving) { return normal * halfTurns(-dot(arriving, leaving)); }

// A triangle is a quad whose last corner repeats its third, and has no weight.
mat4x3 quadWeights(vec3 a, vec3 b, vec3 c, vec3 d, bool isQuad) {
    vec3 normal = faceNormal(cross(c - a, d - b));
    vec3 ab = direction(b - a), bc = direction(c - b), cd = direction(d - c), da = direction(a - d);
    return mat4x3(cornerWeight(normal, da, ab), cornerWeight(normal, ab, bc), cornerWeight(normal, bc, isQuad ? cd : da),
        cornerWeight(normal, cd, da));
}

#endif
