#version 460
// Splits each meshlet's quads as Blender does in this pose, and finds its sphere, cone and slab.
#include "posing.glsl"

const uint AXIS_SAMPLES = 4;

uint index, start, counts; // of this thread's meshlet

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

// Returns the least cosine between the axis and a normal.
float poseTriangles(Patch own, vec3 axis, float scale) {
    bool paired = index < quadMeshlets;
    float least = 1.0;
    uint triangle = 0u;
    do {
        uvec3 corners = cornersOf(own, triangle);
        vec3 a = vertexPoint(own, corners.x), ab = vertexPoint(own, corners.y) - a, ac = vertexPoint(own, corners.z) - a;
        if (paired) {
            uint d = cornersOf(own, triangle + 1u).z;
            vec3 ad = vertexPoint(own, d) - a;
            bool folded = isFolded(ab, ac, ad);
            if (folded) turnQuad(triangle, corners.y, d);
            vec3 from = folded ? ab : vec3(0.0);
            least = min(least, cosineTo(axis, unitNormal(ac - from, ad - from, scale)));
            ac = folded ? ad : ac;
        }
        least = min(least, cosineTo(axis, unitNormal(ab, ac, scale)));
        triangle += paired ? 2u : 1u;
    } while (triangle < triangleCount(counts));
    return least;
}

void main() {
    index = THREAD_INDEX;
    if (index >= meshletCount) return;
    start = meshlets.at[index].topology;
    counts = meshlets.at[index].counts;
    Patch own = Patch(positions, WordPtr(topology), start, counts);
    PatchBounds bounds = boundPatch(own, AXIS_SAMPLES);
    meshlets.at[index].sphere = bounds.sphere;
    meshlets.at[index].cone = packCone(bounds.axis, poseTriangles(own, direction(bounds.axis), bounds.scale));
    meshlets.at[index].slab = bounds.slab;
}
