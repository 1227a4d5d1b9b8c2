#version 460
// Splits each meshlet's quads as Blender does in this pose, and finds its sphere, cone and slab.
#include "posing.glsl"

const float NEVER_CULLS = 127.0;
const uint AXIS_SAMPLES = 4; // triangles whose normals give the cone's axis

uint index, start, counts; // of this thread's meshlet

vec3 vertexPoint(uint local) { return positions.at[topology.at[start + local]]; }

uvec3 cornersOf(uint triangle) { return localCorners(triangleBytes(WordPtr(topology), start, counts, triangle)); }

// Keeps the byte's top bit.
void setCorner(uint triangle, uint corner, uint local) {
    uint byte = 3u * triangle + corner, word = start + vertexCount(counts) + (byte >> 2);
    topology.at[word] = bitfieldInsert(topology.at[word], local, int(byte & 3u) * 8, 7);
}

// From (a, b, c) and (a, c, d) to (a, b, d) and (b, c, d). On a seam, both halves list their rows.
void turnQuad(uint triangle, uint b, uint d) {
    setCorner(triangle, 2u, d);
    setCorner(triangle + 1u, 0u, b);
    if (seams == NONE) return;
    uint entry = seams + (index * (MAX_TRIANGLES / 32u) + triangle / 32u) * 2u;
    uint onSeam = shading.at[entry], bit = 1u << (triangle % 32u);
    if ((onSeam & bit) == 0u) return;
    uint rank = shading.at[entry + 1u] + uint(bitCount(onSeam & (bit - 1u)));
    uint rows = seams + meshletCount * (MAX_TRIANGLES / 16u) + 3u * rank;
    shading.at[rows + 2u] = shading.at[rows + 5u];
    shading.at[rows + 3u] = shading.at[rows + 1u];
}

// Blender's test, rounded as there: the halves face away from each other.
bool isFolded(vec3 ab, vec3 ac, vec3 ad) {
    precise vec3 first = ab.yzx * ac.zxy - ab.zxy * ac.yzx, second = ad.yzx * ac.zxy - ad.zxy * ac.yzx;
    precise float along = first.x * second.x + first.y * second.y + first.z * second.z;
    return along > 0.0;
}

// A triangle with no area faces no way.
float cosineTo(vec3 axis, vec3 u, vec3 v) {
    vec3 normal = direction(cross(u, v));
    return normal == vec3(0.0) ? 1.0 : dot(normal, axis);
}

// The least cosine between the axis and a normal. `scale` keeps products in range.
float poseTriangles(vec3 axis, float scale) {
    bool paired = index < quadMeshlets;
    float least = 1.0;
    uint triangle = 0u;
    do {
        uvec3 corners = cornersOf(triangle);
        vec3 a = vertexPoint(corners.x), ab = vertexPoint(corners.y) - a, ac = vertexPoint(corners.z) - a;
        if (paired) {
            uint d = cornersOf(triangle + 1u).z;
            vec3 ad = vertexPoint(d) - a;
            bool folded = isFolded(ab, ac, ad);
            if (folded) turnQuad(triangle, corners.y, d);
            vec3 from = folded ? ab : vec3(0.0);
            least = min(least, cosineTo(axis, (ac - from) * scale, (ad - from) * scale));
            ac = folded ? ad : ac;
        }
        least = min(least, cosineTo(axis, ab * scale, ac * scale));
        triangle += paired ? 2u : 1u;
    } while (triangle < triangleCount(counts));
    return least;
}

// In steps of 1/127. Rounding toward zero shortens it, which only makes the cone's test stricter.
vec3 guessAxis(float scale) {
    vec3 sum = vec3(0.0);
    uint taken = 0u;
    do {
        uvec3 corners = cornersOf((2u * taken + 1u) * triangleCount(counts) / (2u * AXIS_SAMPLES));
        vec3 a = vertexPoint(corners.x);
        sum += direction(cross((vertexPoint(corners.y) - a) * scale, (vertexPoint(corners.z) - a) * scale));
    } while (++taken < AXIS_SAMPLES);
    return trunc(direction(sum) * 127.0) / 127.0;
}

void main() {
    index = THREAD_INDEX;
    if (index >= meshletCount) return;
    start = meshlets.at[index].topology;
    counts = meshlets.at[index].counts;

    vec3 low = vec3(3e38), high = -low;
    uint vertex = 0u;
    do {
        vec3 point = vertexPoint(vertex);
        low = min(low, point);
        high = max(high, point);
    } while (++vertex < vertexCount(counts));
    vec3 center = (low + high) * 0.5, sides = high - low;
    float scale = 1.0 / max(max(sides.x, sides.y), max(sides.z, 1e-18));
    vec3 axis = guessAxis(scale);

    float farthest = 0.0;
    vec2 heights = vec2(3e38, -3e38);
    vertex = 0u;
    do {
        vec3 offset = vertexPoint(vertex) - center;
        farthest = max(farthest, dot(offset, offset));
        heights = vec2(min(heights.x, dot(offset, axis)), max(heights.y, dot(offset, axis)));
    } while (++vertex < vertexCount(counts));
    float radius = sqrt(farthest) * ROUNDING;

    float cosine = poseTriangles(direction(axis), scale);
    float cutoff = cosine > 0.0 ? floor(sqrt(max(1.0 - cosine * cosine, 0.0)) * 127.0 + 1.1) : NEVER_CULLS;
    meshlets.at[index].sphere = vec4(center, radius);
    meshlets.at[index].cone = packSnorm4x8(vec4(axis, cutoff / 127.0));
    meshlets.at[index].slab = packSnorm2x16(heights / max(radius, 1e-30) + vec2(-1.5, 1.5) / 32767.0);
}
