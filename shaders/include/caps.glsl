// Caps: the flat faces that fill a closed mesh where a clip plane cuts it.
#ifndef CAPS_GLSL
#define CAPS_GLSL
#include "clipping.glsl"
#include "raster/draw.glsl"

// A geometry is closed where every edge has a partner. Each field sums a hash of all the edges.
struct Closedness {
    uint opposed; // 0 if the partners run the other way, so that crossings can be counted with signs
    uint paired;  // 0 if they run either way, so that only the parity of crossings means anything
};

// A closed instance that planes facing the camera pass through.
struct Cut {
    uint instance;
    uint planes; // a bit each
    ivec4 box;   // the first and the last pixel that it may cover
};

POINTER(ClosednessPtr, Closedness, 8);
POINTER(CutPtr, Cut, 4);

const uint CAP_TILE_WIDTH = 128; // the bits of a uvec4

layout(push_constant, scalar) uniform CapBuffers {
    ClosednessPtr closedness; // for each geometry
    CutPtr cuts;
    UintPtr cutCount;
    uint geometryCount;
};

// Object space to view space, and the most that it stretches a length.
struct Pose {
    mat3x4 toView;
    float scale;
};

Pose poseOf(uint instance) {
    mat3x4 world = relativeTransform(instance);
    return Pose(world * view.toWorld, greatestStretch(mat3(world)));
}

// With room for rounding.
vec4 sphereInView(Pose pose, vec4 sphere) {
    vec3 center = vec4(sphere.xyz, 1.0) * pose.toView;
    return vec4(center, pose.scale * (sphere.w + 1e-5 * (sphere.w + length(sphere.xyz))) + 1e-5 * length(center));
}

bool isCutBy(vec4 plane, vec4 sphere) { return abs(dot(plane, vec4(sphere.xyz, 1.0))) <= sphere.w; }

// A triangle of a meshlet, in object space.
mat3 cornersOf(uint geometry, uint meshlet, uint triangle) {
    WordPtr topology = view.scene.geometries.at[geometry].topology;
    Vec3Ptr positions = view.scene.geometries.at[geometry].positions;
    MeshletPtr meshlets = view.scene.geometries.at[geometry].meshlets;
    uint offset = meshlets.at[meshlet].topology;
    uvec3 local = localCorners(triangleBytes(topology, offset, meshlets.at[meshlet].counts, triangle)) + offset;
    return mat3(positions.at[topology.at[local.x]], positions.at[topology.at[local.y]], positions.at[topology.at[local.z]]);
}

uint trianglesIn(uint geometry, uint meshlet) {
    return triangleCount(view.scene.geometries.at[geometry].meshlets.at[meshlet].counts);
}

#endif
