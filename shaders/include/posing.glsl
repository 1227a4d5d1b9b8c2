// What the passes that pose a deforming mesh share: see native_bridge/resident/posing.py.
#ifndef POSING_GLSL
#define POSING_GLSL
#include "building/bounds.glsl"

const uint POSING_GROUP = 64;
layout(local_size_x = POSING_GROUP) in;

POINTER(WeightPtr, uvec2, 8);

layout(push_constant, scalar) uniform Posing {
    Vec3Ptr positions;
    // These four start as copies of the rest pose's.
    UintPtr topology;
    BuiltMeshletPtr meshlets;
    BuiltBundlePtr bundles;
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

#endif
