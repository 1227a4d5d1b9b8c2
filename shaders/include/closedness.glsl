// What the host hands to the kernels that study meshes for caps, and what it reads back.
#ifndef CLOSEDNESS_GLSL
#define CLOSEDNESS_GLSL
#include "closed_parts.glsl"

// A mesh is closed where every edge has a partner. The first two fields sum a hash of all the edges.
struct Closedness {
    uint opposed; // 0 if the partners run the other way
    uint paired;  // 0 if they run either way
    uint64_t area;
    // A mat4x3: the sum of each triangle's area vector times (its centre, 1). By the divergence
    // theorem, a closed mesh gives its volume times the identity.
    uint64_t moments[12];
};

// One mesh of a batch. Its triangles are numbered from firstMeshlet * MAX_TRIANGLES.
struct StudiedMesh {
    uint geometry;
    uint firstMeshlet;
    float areaIfNearlyClosed; // or 0
};

// The sums of a part stand at its first triangle.
struct PartSums {
    uint64_t area;
    uint64_t rim;     // the length of its edges that lack a partner
    uint64_t outward; // the area of its outside that shows fronts, less that which shows backs
};

// The sides of triangles that face one region of space.
struct ShellSums {
    uint64_t volume; // negative if the region lies outside
    uint64_t areas[2]; // of backs and of fronts
};

POINTER(ClosednessPtr, Closedness, 8);
READ_POINTER(StudiedMeshPtr, StudiedMesh, 4);
POINTER(PartSumsPtr, PartSums, 8);
POINTER(ShellSumsPtr, ShellSums, 8);

struct ClosednessJob {
    WordPtr geometries;
    ClosednessPtr closedness;
    uint meshCount;
};

// Of find_parts.comp
const uint LINK_EDGES = 0;
const uint JOIN_PATCHES = 1;
const uint MARK_BORDERS = 2;
const uint JOIN_PARTS = 3;
const uint SUM_PARTS = 4;
const uint ORIENT_PARTS = 5;
const uint GIVE_ROLES = 6;
const uint PART_STEPS = 7;

// Edge e of triangle t is 3t + e, and its back and front are sides 2t and 2t + 1.
struct PartsJob {
    StudiedMeshPtr meshes; // and one more, where the last ends
    RolePtr roles;
    UintPtr buckets;   // a hash table of edges: the first of each chain
    UintPtr nextEdges; // in the chain
    UintPtr starts;    // the hash of each edge's first corner
    UintPtr parts;     // a union-find forest of triangles
    UintPtr shells;    // and one of sides
    UintPtr patches;   // of each triangle
    UintPtr flags;
    PartSumsPtr partSums;
    ShellSumsPtr shellSums;
    uint meshCount;
    uint bucketCount;
};

#endif
