// A batch of meshes on its way into meshlets: see native_bridge/geometry/meshlets/device_build.py.
#ifndef BUILDING_MESHES_GLSL
#define BUILDING_MESHES_GLSL
#include "bounds.glsl"
#include "conversions.glsl"
#include "threads.glsl"

// Where a mesh starts in the batch's arrays. Its faces count vertices and corners from its own first.
struct MeshPlaces {
    uint firstFace;
    uint firstVertex;
    uint firstCorner;
    // The rest are known once its leaves are indexed.
    uint firstMeshlet;
    uint meshletCount;
    uint firstBundle;
    uint firstWord;   // of the topology
    uint stream;      // the first word of its shading stream
    uint seams;       // these two count from there
    uint rows;
    uint rowCount;
};

// Floats as integers that sort alike, for atomics
struct MeshExtent {
    ivec3 low;
    ivec3 high;
    uint radius;
};

// A run of ordered faces of one mesh and slot. It is one meshlet, unless it has too many vertices.
struct Leaf {
    uint first;
    uint count;
    uint mesh;
    uint slot;
};

struct LeafSizes {
    uint vertexCounts; // a byte for each of its meshlets, which share its faces evenly
    uint meshlets;
    uint words;
    uint rows;         // for corners that differ from their vertices
    uint seamTriangles;
};

// Each counts from its mesh's first.
struct LeafStarts {
    uint meshlet;
    uint word;
    uint row;
    uint seamTriangle;
};

struct SourceTable {
    WordPtr values;
    uint width;       // words in a row of the values
    uint conversion;
    uint isOnCorners;
    uint wordsBefore; // in a row of the stream's earlier tables
};

struct TableName {
    uint hash;
    uint wordsBefore;
    uint width;       // as attributes.glsl reads it
};

READ_POINTER(MeshPlacesPtr, MeshPlaces, 4);
POINTER(MeshExtentPtr, MeshExtent, 4);
READ_POINTER(LeafPtr, Leaf, 4);
POINTER(LeafSizesPtr, LeafSizes, 4);
READ_POINTER(LeafStartsPtr, LeafStarts, 4);
READ_POINTER(SourceTablePtr, SourceTable, 8);
READ_POINTER(TableNamePtr, TableName, 4);
POINTER(CenterPtr, vec3, 4);
POINTER(RowPairsPtr, uvec2, 8);

struct MeshBuild {
    MeshPlacesPtr meshes;
    Vec3Ptr positions;
    WordPtr faces;       // faceSize vertices each
    WordPtr corners;     // likewise, or null where they are numbered in order
    WordPtr flats;       // a byte for each face, or null
    SourceTablePtr tables;
    TableNamePtr names;

    UintPtr normalSums;  // three for each vertex, where the faces give the normals
    CenterPtr centers;   // of the faces, and later of the meshlets
    WordPtr order;
    LeafPtr leaves;
    LeafSizesPtr sizes;
    LeafStartsPtr starts;
    UintPtr locals;      // for each ordered face: a byte for each corner's vertex in the meshlet, and IS_FOLDED
    UintPtr chosen;      // for each vertex, the corner that gives it its values
    RowPairsPtr ownRows; // for each ordered face, 16 bits a corner: 0, or its row among its leaf's plus 1

    BuiltMeshletPtr unordered; // leaf by leaf
    WordPtr meshletOrder;
    UintPtr meshletPlaces;     // its inverse
    MeshExtentPtr extents;
    BuiltMeshletPtr meshlets;
    BuiltBundlePtr bundles;
    UintPtr topology;
    UintPtr shading;

    uint meshCount;
    uint faceSize;       // 3 or 4
    uint tableCount;
    uint nameCount;
};

layout(set = 0, binding = 1, scalar) uniform MeshBuildBlock { MeshBuild build; };
layout(push_constant) uniform MeshBuildStep { uint threadCount; };

const uint IS_FOLDED = 0x80;
const uint IS_FLAT_CORNER = 0x80000000; // in `chosen`, where it makes a smooth corner win

// The last mesh whose `field` is at most `wanted`.
#define FIND_MESH(mesh, field, wanted) \
    uint mesh = 0u, lastMesh = build.meshCount - 1u; \
    FIND_LAST(mesh, lastMesh, build.meshes.at[middle].field, wanted)

// A triangle's fourth repeats its third.
uvec4 ofFace(WordPtr words, uint face) {
    uint at = face * build.faceSize;
    return uvec4(words.at[at], words.at[at + 1u], words.at[at + 2u], words.at[at + build.faceSize - 1u]);
}

// Its rows in the batch's tables on corners.
uvec4 faceCorners(MeshPlaces mesh, uint face) {
    if (uint64_t(build.corners) != 0ul) return ofFace(build.corners, face) + mesh.firstCorner;
    return uvec4(0u, 1u, 2u, build.faceSize - 1u) + ((face - mesh.firstFace) * build.faceSize + mesh.firstCorner);
}

bool isFlat(uint face) { return uint64_t(build.flats) != 0ul && has(build.flats.at[face / 4u] >> face % 4u * 8u, 0xFFu); }

uint trianglesAFace() { return build.faceSize - 2u; }

// Of a face's four values, those of one of its triangles.
uvec3 ofTriangle(uvec4 values, uint locals, uint which) {
    if (has(locals, IS_FOLDED)) return which == 0u ? values.xyw : values.yzw;
    return which == 0u ? values.xyz : values.xzw;
}

uvec4 localVertices(uint locals) { return uvec4(locals, locals >> 8, locals >> 16, locals >> 24) & 0x7Fu; }

// The first of the ordered faces in one of a leaf's meshlets, and one past the last.
uvec2 facesOfMeshlet(Leaf leaf, uint meshlet, uint meshlets) { return leaf.first + uvec2(meshlet, meshlet + 1u) * leaf.count / meshlets; }

Patch patchOf(MeshPlaces mesh, Meshlet meshlet) {
    Vec3Ptr positions = Vec3Ptr(uint64_t(build.positions) + 12ul * mesh.firstVertex);
    return Patch(positions, WordPtr(build.topology), mesh.firstWord + meshlet.topology, meshlet.counts);
}

// It is its own inverse.
ivec3 sortable(ivec3 floatBits) { return floatBits ^ (floatBits >> 31 & 0x7FFFFFFF); }

#endif
