#version 460
// The centre of each face's box. Unlike centroids, these tend to keep the halves of a split quad together.
#include "building/meshes.glsl"

void main() {
    uint face = THREAD_INDEX;
    if (face >= threadCount) return;
    FIND_MESH(mesh, firstFace, face);
    uvec4 vertices = ofFace(build.faces, face) + build.meshes.at[mesh].firstVertex;
    vec3 a = build.positions.at[vertices.x], b = build.positions.at[vertices.y];
    vec3 c = build.positions.at[vertices.z], d = build.positions.at[vertices.w];
    build.centers.at[face] = 0.5 * (min(min(a, b), min(c, d)) + max(max(a, b), max(c, d)));
}
