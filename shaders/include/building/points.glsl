// A cloud on its way into meshlets: see native_bridge/geometry/analytic/points.py.
//
// A row is a point's place in the finished geometry: level after level, each filled up to whole meshlets.
#ifndef BUILDING_POINTS_GLSL
#define BUILDING_POINTS_GLSL
#include "kinds/points.glsl"
#include "packing.glsl"
#include "threads.glsl"

const uint POINT_FAN = 8; // points that make one of the next level
const uint MESHLET_POINTS = MAX_TRIANGLES;
const float SMALLEST_RADIUS = 1e-18; // its square must fit a float

struct PointTable {
    WordPtr values;
    uint width;      // words in a row of the values
    uint conversion;
    uint start;      // in the shading stream
    uint rowWords;   // there
};

// What the host learns of a meshlet
struct PointSummary {
    vec4 sphere;
    float error;  // of the merges that made its points
    uint isExact; // its points stay floats
};

READ_POINTER(PointTablePtr, PointTable, 8);
POINTER(PointSummaryPtr, PointSummary, 4);
POINTER(BuiltGridPtr, PointGrid, 8);
POINTER(MergeErrorPtr, vec2, 8);
POINTER(BuiltPairPtr, uvec2, 8);

struct PointBuild {
    Vec3Ptr positions;
    FloatPtr radii;        // of the source's points, or null
    FloatPtr spacings;     // the radius for each meshlet of dots, or null
    WordPtr order;
    PointTablePtr tables;
    Vec4Ptr points;        // each row's centre and radius
    MergeErrorPtr merges;  // each coarse row's squared spread, and how much its radius grew
    BuiltGridPtr grids;
    PointSummaryPtr summaries;
    WordPtr starts;        // of each meshlet in the topology
    UintPtr topology;
    UintPtr shading;
    float radius;          // of all points, where they have none of their own
    uint tableCount;
    uint detailRows;
};

layout(set = 0, binding = 1, scalar) uniform PointBuildBlock { PointBuild build; };
layout(push_constant) uniform PointBuildStep {
    uint threadCount;
    uint pointCount; // of the level that it reads
    uint firstRow;   // likewise
};

// The last meshlet is filled up with repeats of its own points.
uint filledUp(uint row, uint count) {
    uint first = row - row % MESHLET_POINTS;
    return row < count ? row : first + row % MESHLET_POINTS % (count - first);
}

uint inWholeMeshlets(uint count) { return (count + MESHLET_POINTS - 1u) / MESHLET_POINTS * MESHLET_POINTS; }

#endif
