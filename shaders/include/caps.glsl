// Caps: the flat faces that fill a closed mesh where a clip plane cuts it.
#ifndef CAPS_GLSL
#define CAPS_GLSL
#include "clipping.glsl"
#include "raster/draw.glsl"

// A geometry is closed where every edge has a partner. The first two fields sum a hash of all the edges.
struct Closedness {
    uint opposed; // 0 if the partners run the other way, so that crossings can be counted with signs
    uint paired;  // 0 if they run either way, so that only the parity of crossings means anything
    // A mat4x3 in signed fixed point: the sum of each triangle's area vector times (its centre, 1), with the
    // bounding sphere scaled to a unit one. By the divergence theorem, a closed mesh gives its volume times the identity.
    uint64_t moments[12];
};

const float MOMENT_UNIT = 4294967296.0;

// A closed or nearly closed instance that planes facing the camera pass through.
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

uint bundlesIn(uint geometry) { return (view.scene.geometries.at[geometry].detailCount - 1u) / BUNDLE_MESHLETS + 1u; }

uint meshletsInBundle(uint geometry, uint first) { return min(view.scene.geometries.at[geometry].detailCount - first, BUNDLE_MESHLETS); }

uint trianglesIn(uint geometry, uint meshlet) {
    return triangleCount(view.scene.geometries.at[geometry].meshlets.at[meshlet].counts);
}

#define LANE gl_SubgroupInvocationID

// Runs a statement, with all lanes on, for each number below `count` that passes a test. The lanes
// share the tests.
#define FOR_THOSE(number, count, passes, statement) { \
    uint number##Start = 0u, number##End = count; \
    [[dont_unroll]] do { \
        uint number = min(number##Start + LANE, number##End - 1u); \
        uint64_t number##Lanes = packUint2x32(subgroupBallot(number##Start + LANE < number##End && (passes)).xy); \
        if (number##Lanes != 0ul) [[dont_unroll]] do { \
            number = number##Start + lowestBit(number##Lanes); \
            statement; \
        } while ((number##Lanes &= number##Lanes - 1ul) != 0ul); \
    } while ((number##Start += SUBGROUP_SIZE) < number##End); \
}

uint lowestBit(uint64_t bits) { return uint(bits) != 0u ? findLSB(uint(bits)) : 32u + findLSB(uint(bits >> 32)); }

// Both triangles along an edge get the same bits from these, which keeps the loops closed.
vec4 withHeight(Pose pose, vec4 plane, vec3 corner) {
    precise vec3 point = vec3(dot(vec4(corner, 1.0), pose.toView[0]), dot(vec4(corner, 1.0), pose.toView[1]), dot(vec4(corner, 1.0), pose.toView[2]));
    precise float height = dot(plane, vec4(point, 1.0));
    return vec4(point, height);
}

uint scramble(uint word) {
    word = (word ^ word >> 16) * 0x7FEB352Du;
    word = (word ^ word >> 15) * 0x846CA68Bu;
    return word ^ word >> 16;
}

uint hashPoint(vec3 point) {
    uvec3 bits = mix(floatBitsToUint(point), uvec3(0u), equal(point, vec3(0.0))); // -0 is 0
    return scramble(scramble(scramble(bits.x + 1u) + bits.y) + bits.z);
}

uint hashEdge(uint from, uint to) { return from == to ? 0u : scramble(min(from, to) * 0x9E3779B1u + max(from, to)); }

bool isClosed(uint geometry) { return closedness.at[geometry].opposed == 0u || closedness.at[geometry].paired == 0u; }

#endif
