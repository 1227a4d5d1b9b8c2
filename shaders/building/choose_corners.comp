#version 460
// Each vertex takes the values of its first corner: of a smooth face, if it has any.
#include "building/meshes.glsl"

void main() {
    uint face = THREAD_INDEX;
    if (face >= threadCount) return;
    FIND_MESH(index, firstFace, face);
    MeshPlaces mesh = build.meshes.at[index];
    uvec4 vertices = ofFace(build.faces, face) + mesh.firstVertex;
    uvec4 corners = faceCorners(mesh, face) | (isFlat(face) ? IS_FLAT_CORNER : 0u);
    [[unroll]] for (uint corner = 0u; corner < 4u; corner++)
        if (corners[corner] < build.chosen.at[vertices[corner]]) atomicMin(build.chosen.at[vertices[corner]], corners[corner]);
}
