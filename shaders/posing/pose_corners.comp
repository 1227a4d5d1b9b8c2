#version 460
// What each corner of a face adds to its smooth normal.
#include "posing.glsl"
#include "building/normals.glsl"

vec3 cornerPoint(uint corner) { return positions.at[cornerVertices.at[corner]]; }

void weigh(uint corner, vec3 weight) { weights.at[corner] = uvec2(packSnorm2x16(weight.xy), packSnorm2x16(weight.zz)); }

void weighQuad(uint first, uint last) {
    bool isQuad = last == first + 3u;
    mat4x3 own = quadWeights(cornerPoint(first), cornerPoint(first + 1u), cornerPoint(first + 2u), cornerPoint(last), isQuad);
    [[unroll]] for (uint corner = 0u; corner < 4u; corner++)
        if (corner < 3u || isQuad) weigh(first + corner, own[corner]);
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
        weigh(corner, cornerWeight(normal, arriving, leaving));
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
