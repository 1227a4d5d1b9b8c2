#version 460
// What each corner of a face adds to its smooth normal. As in Blender, its angle is its weight.
#include "posing.glsl"

vec3 cornerPoint(uint corner) { return positions.at[cornerVertices.at[corner]]; }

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
void weigh(uint corner, vec3 normal, vec3 arriving, vec3 leaving) {
    vec3 weight = normal * halfTurns(-dot(arriving, leaving));
    weights.at[corner] = uvec2(packSnorm2x16(weight.xy), packSnorm2x16(weight.zz));
}

// A triangle is a quad whose last corner repeats its third.
void weighQuad(uint first, uint last) {
    vec3 a = cornerPoint(first), b = cornerPoint(first + 1u), c = cornerPoint(first + 2u), d = cornerPoint(last);
    vec3 normal = faceNormal(cross(c - a, d - b));
    vec3 ab = direction(b - a), bc = direction(c - b), cd = direction(d - c), da = direction(a - d);
    bool isQuad = last == first + 3u;
    weigh(first, normal, da, ab);
    weigh(first + 1u, normal, ab, bc);
    weigh(first + 2u, normal, bc, isQuad ? cd : da);
    if (isQuad) weigh(last, normal, cd, da);
}

void weighPolygon(uint first, uint last) {
    vec3 start = cornerPoint(first), area = vec3(0.0), before = vec3(0.0);
    uint corner = first + 1u;
    do {
        vec3 offset = cornerPoint(corner) - start;
        area += cross(before, offset);
        before = offset;
    } while (++corner <= last);

    vec3 normal = faceNormal(area), point = start, arriving = direction(-before);
    corner = first;
    do {
        vec3 next = cornerPoint(corner == last ? first : corner + 1u), leaving = direction(next - point);
        weigh(corner, normal, arriving, leaving);
        point = next;
        arriving = leaving;
    } while (++corner <= last);
}

void main() {
    uint face = THREAD_INDEX;
    if (face >= faceCount) return;
    uint first = faceStarts.at[face], last = faceStarts.at[face + 1u] - 1u;
    if (last - first < 4u) weighQuad(first, last);
    else weighPolygon(first, last);
}
