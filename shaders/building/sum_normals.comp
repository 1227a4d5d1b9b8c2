#version 460
// Adds each face to the normals of its vertices. Sums of integers are the same in any order.
#include "building/meshes.glsl"
#include "building/normals.glsl"

const float STEPS_A_HALF_TURN = 1048576.0;

void main() {
    uint face = THREAD_INDEX;
    if (face >= threadCount) return;
    FIND_MESH(mesh, firstFace, face);
    uvec4 vertices = ofFace(build.faces, face) + build.meshes.at[mesh].firstVertex;
    Vec3Ptr points = build.positions;
    mat4x3 weights = quadWeights(points.at[vertices.x], points.at[vertices.y], points.at[vertices.z], points.at[vertices.w], build.faceSize == 4u);
    [[unroll]] for (uint corner = 0u; corner < 4u; corner++) {
        if (corner == build.faceSize) break;
        UintPtr sum = UintPtr(uint64_t(build.normalSums) + 12ul * vertices[corner]);
        uvec3 steps = uvec3(ivec3(round(weights[corner] * STEPS_A_HALF_TURN)));
        [[unroll]] for (uint axis = 0u; axis < 3u; axis++) atomicAdd(sum.at[axis], steps[axis]);
    }
}
