// Caps: the flat faces that fill a closed mesh where a clip plane cuts it.
#ifndef CAPS_GLSL
#define CAPS_GLSL
#include "clipping.glsl"
#include "closed_parts.glsl"
#include "raster/draw.glsl"

// An instance that may have a cap, where planes facing the camera pass through.
struct Cut {
    uint instance;
    uint planes; // a bit each
    ivec4 box;   // the first and the last pixel that it may cover
};

// What one plane makes of one instance's part with holes: an entry of a hash table.
struct OpenCut {
    uint name;      // 0 while the entry is free
    uint looseEnds; // the hashes of the edges that rise through the plane, less those that sink: 0 if the loops close
    uint64_t area;  // that the loops enclose, signed, in SUM_UNITs
};

POINTER(CutPtr, Cut, 4);
POINTER(OpenCutPtr, OpenCut, 8);

const uint CAP_TILE_WIDTH = 128; // the bits of a uvec4

layout(push_constant, scalar) uniform CapBuffers {
    EnclosurePtr enclosures; // for each geometry
    CutPtr cuts;
    UintPtr cutCount;
    OpenCutPtr openCuts;
    uint openCutMask;
};

const uint MOST_PROBES = 32; // of the hash table

uint nameOfCut(uint instance, uint plane, uint part) { return scramble(scramble(scramble(instance) + plane) + part) | 1u; }
uint placeOfCut(uint instance, uint plane, uint part) { return scramble(scramble(scramble(part) + instance) + plane); }

Role roleOf(uint geometry, uint meshlet, uint triangle) {
    Enclosure enclosure = enclosures.at[geometry];
    if (enclosure.kind == BY_PARTS) return enclosure.roles.at[meshlet * MAX_TRIANGLES + triangle];
    return Role(enclosure.kind == SMALL_HOLES ? FIRST_OPEN_PART : FACES_OUT, ANY_CUT);
}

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

uint bundlesIn(uint geometry) { return (view.scene.geometries.at[geometry].detailCount - 1u) / BUNDLE_MESHLETS + 1u; }

uint meshletsInBundle(uint geometry, uint first) { return min(view.scene.geometries.at[geometry].detailCount - first, BUNDLE_MESHLETS); }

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

vec3 onPlane(vec4 below, vec4 above) {
    precise vec3 point = below.xyz + (above.xyz - below.xyz) * (below.w / (below.w - above.w));
    return point;
}

// A triangle's piece of a loop runs from the edge that rises through the plane to the one that sinks.
struct Segment {
    bvec3 above; // of each corner
    vec3 from;
    vec3 to;
};

Segment segmentOf(Pose pose, vec4 plane, mat3 corners) {
    vec4 a = withHeight(pose, plane, corners[0]), b = withHeight(pose, plane, corners[1]), c = withHeight(pose, plane, corners[2]);
    bvec3 above = greaterThan(vec3(a.w, b.w, c.w), vec3(0.0));
    bvec2 rises = bvec2(!above.x && above.y, !above.y && above.z), sinks = bvec2(above.x && !above.y, above.y && !above.z);
    return Segment(
        above, onPlane(rises.x ? a : rises.y ? b : c, rises.x ? b : rises.y ? c : a),
        onPlane(sinks.x ? b : sinks.y ? c : a, sinks.x ? a : sinks.y ? b : c));
}

bool exists(Segment segment) { return any(segment.above) && !all(segment.above); }

#endif
