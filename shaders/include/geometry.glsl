// A mesh on the device, in object space.
#ifndef GEOMETRY_GLSL
#define GEOMETRY_GLSL
#include "kinds/table.glsl"
#include "pages.glsl"

const uint MAX_VERTICES = 128;
const uint MAX_TRIANGLES = 128;
const uint BUNDLE_MESHLETS = 32;

layout(constant_id = 112) const bool HAS_PAGES = true;

// Meshlets are sorted by level, full detail first, and by place within a level.
struct Meshlet {
    vec4 sphere;   // centre and radius; holds every vertex
    uint cone;     // meshoptimizer's cone_axis_s8 and cone_cutoff_s8; a cutoff of 127 never culls
    uint slab;     // two snorm16: its vertices' range along the cone's axis, from the centre, in radii
    uint topology; // word offset of its vertex indices; three bytes a triangle follow them
    uint counts;   // vertices | triangles << 8 | material slot << 16
    uint source;   // the group that was simplified to make it, or NONE at full detail
    uint parent;   // the group that replaces it further away, or NONE
};

// Meshlets that are simplified together. Error and sphere only grow toward the root.
struct Group {
    vec4 sphere;
    float error;
};

// BUNDLE_MESHLETS consecutive meshlets, culled as one. The last may be short.
struct Bundle {
    vec4 sphere;        // holds every vertex of its meshlets
    vec4 parentSphere;  // holds their parents' spheres
    float parentError;  // the largest of their parents'; infinite if one has no parent
    uint triangleCount; // in its full-detail meshlets
};

struct Level {
    uint endMeshlet;   // one past its last
    float sourceError; // the smallest of its meshlets' sources; 0 at full detail
    float parentError; // the largest of their parents'; infinite if one has no parent
};

READ_POINTER(MeshletPtr, Meshlet, 8);
READ_POINTER(GroupPtr, Group, 4);
READ_POINTER(BundlePtr, Bundle, 4);
READ_POINTER(LevelPtr, Level, 4);

struct GeometryHeader {
    Vec3Ptr positions;
    WordPtr topology;
    MeshletPtr meshlets;
    BundlePtr bundles;
    GroupPtr groups;
    LevelPtr levels;
    WordPtr shading;    // normals and attributes: see attributes.glsl
    PagePlacePtr places; // one for each meshlet of a paged geometry, and otherwise null
    vec4 sphere;        // holds every vertex
    vec4 groupSphere;   // holds every group's sphere
    vec3 generatedScale;
    vec3 generatedOffset;
    uint triangleCount; // at full detail
    uint detailCount;   // meshlets at full detail
    uint meshletCount;  // in all levels
    uint levelCount;    // at least 1
    uint normals;       // word offset in shading, or NONE
    uint seams;         // likewise
    uint hasTangents;
    uint attributeCount;
    uint kind;
    // The host fits lighting to these, so that levels which are not drawn change no picture.
    vec4 detailSphere;   // holds every vertex of the full detail
    uint detailVertices; // which come first
};

READ_POINTER(GeometryPtr, GeometryHeader, 8);

uint vertexCount(uint counts) { return counts & 0xFFu; }
uint triangleCount(uint counts) { return (counts >> 8) & 0xFFu; }
uint materialSlot(uint counts) { return counts >> 16; }

// A triangle's three bytes. The low seven bits of each pick a vertex of the meshlet, and the top
// bits are for attributes.glsl. Reads run up to four words on, so topology ends with four spare.
uint triangleBytes(WordPtr topology, uint offset, uint counts, uint triangle) {
    uint word = offset + vertexCount(counts) + (triangle * 3u >> 2);
    uint64_t pair = packUint2x32(uvec2(topology.at[word], topology.at[word + 1u]));
    return uint(pair >> ((triangle * 3u & 3u) * 8u)) & 0xFFFFFFu;
}

// Of a triangle's bytes: it ignores the stored normals.
const uint FLAT_BIT = 0x80;

uvec3 localCorners(uint bytes) { return uvec3(bytes, bytes >> 8, bytes >> 16) & 0x7Fu; }

#endif
