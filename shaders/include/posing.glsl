// What the passes that pose a deforming mesh share: see native_bridge/resident/posing.py.
#ifndef POSING_GLSL
#define POSING_GLSL
#include "geometry.glsl"

const uint POSING_GROUP = 64;
layout(local_size_x = POSING_GROUP) in;

POINTER(PosedMeshletPtr, Meshlet, 8);
POINTER(PosedBundlePtr, Bundle, 4);
POINTER(WeightPtr, uvec2, 8);

layout(push_constant, scalar) uniform Posing {
    Vec3Ptr positions;
    // These four start as copies of the rest pose's.
    UintPtr topology;
    PosedMeshletPtr meshlets;
    PosedBundlePtr bundles;
    UintPtr shading;

    WordPtr faceStarts;     // each face's first corner, and one past the last
    WordPtr cornerVertices;
    WordPtr fanStarts;      // a fan is the corners that share a normal
    WordPtr fanCorners;
    WeightPtr weights;      // of each corner: its face's normal times its angle, as three snorm16

    uint meshletCount;
    uint quadMeshlets;      // the first, in which each two triangles are a quad
    uint faceCount;
    uint rowCount;          // of the shading stream
    uint normals;           // as in GeometryHeader
    uint seams;
};

const float ROUNDING = 1.000002; // covers the error of a distance

// Zero for a vector of no length.
vec3 direction(vec3 vector) {
    float square = dot(vector, vector);
    return vector * (square > 1e-35 ? inversesqrt(square) : 0.0);
}

#endif
