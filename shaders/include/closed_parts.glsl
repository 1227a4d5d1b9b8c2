// Which of a mesh's triangles enclose something. Edges go by their ends' positions, so unwelded faces count.
#ifndef CLOSED_PARTS_GLSL
#define CLOSED_PARTS_GLSL
#include "view.glsl"

// Sums are signed fixed point, so that their order does not matter. Lengths are in radii of the mesh's sphere.
const uint SUM_BITS = 44;
const float SUM_UNIT = float(1ul << SUM_BITS);

uint64_t toSum(float value) { return uint64_t(int64_t(value * SUM_UNIT)); }
float fromSum(uint64_t sum) { return float(int64_t(sum)) / SUM_UNIT; }

// Role.part
const uint ENCLOSES_NOTHING = 0;
const uint FACES_OUT = 1;
const uint FACES_IN = 2;
const uint FIRST_OPEN_PART = 3; // from here on, the number of a part with holes

const float ANY_CUT = 1e38;

// What a triangle adds to the loops of a cut.
struct Role {
    uint part;
    // A part with holes counts where its loops close, face outward and enclose no more than this. ANY_CUT lets them face either way.
    float largestCut;
};

POINTER(RolePtr, Role, 4);

// Enclosure.kind
const uint OPEN = 0;
const uint CLOSED = 1;      // every edge has a partner that runs the other way
const uint UNORIENTED = 2;  // partners run either way, so only the parity of crossings means anything
const uint SMALL_HOLES = 3; // all of it is one part with holes
const uint BY_PARTS = 4;    // each triangle has its role

struct Enclosure {
    RolePtr roles;
    uint kind;
    uint spare;
};

READ_POINTER(EnclosurePtr, Enclosure, 8);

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

// Likewise, with the mesh's sphere as the unit one.
mat3 inUnitSphere(uint geometry, mat3 corners) {
    vec4 sphere = view.scene.geometries.at[geometry].sphere;
    return (corners - mat3(sphere.xyz, sphere.xyz, sphere.xyz)) / max(sphere.w, 1e-30);
}

vec3 areaVector(mat3 corners) { return 0.5 * cross(corners[1] - corners[0], corners[2] - corners[0]); }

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

uvec3 hashCorners(mat3 corners) { return uvec3(hashPoint(corners[0]), hashPoint(corners[1]), hashPoint(corners[2])); }

#endif
