// The bounds of meshlets and bundles, for those that are built and those that are posed.
#ifndef BUILDING_BOUNDS_GLSL
#define BUILDING_BOUNDS_GLSL
#include "geometry.glsl"

POINTER(BuiltMeshletPtr, Meshlet, 8);
POINTER(BuiltBundlePtr, Bundle, 4);

const float ROUNDING = 1.000002; // covers the error of a distance
const float NEVER_CULLS = 127.0; // as a cone's cutoff

// Zero for a vector of no length.
vec3 direction(vec3 vector) {
    float square = dot(vector, vector);
    return vector * (square > 1e-35 ? inversesqrt(square) : 0.0);
}

// Blender's test for splitting a quad from b to d, rounded as there: its halves face away from each other.
bool isFolded(vec3 ab, vec3 ac, vec3 ad) {
    precise vec3 first = ab.yzx * ac.zxy - ab.zxy * ac.yzx, second = ad.yzx * ac.zxy - ad.zxy * ac.yzx;
    precise float along = first.x * second.x + first.y * second.y + first.z * second.z;
    return along > 0.0;
}

// Makes `around` a sphere around some spheres. `sphere` is an expression in `member`.
#define ENCLOSE(around, first, end, sphere) { \
    vec3 low = vec3(3e38), high = -low; \
    uint member = first; \
    do { \
        vec4 inner = sphere; \
        low = min(low, inner.xyz - inner.w); \
        high = max(high, inner.xyz + inner.w); \
    } while (++member < end); \
    around = vec4((low + high) * 0.5, 0.0); \
    member = first; \
    do { \
        vec4 inner = sphere; \
        around.w = max(around.w, (distance(inner.xyz, around.xyz) + inner.w) * ROUNDING); \
    } while (++member < end); \
}

// The triangles of one meshlet
struct Patch {
    Vec3Ptr positions;
    WordPtr topology;
    uint start; // these two are as Meshlet.topology and Meshlet.counts
    uint counts;
};

vec3 vertexPoint(Patch own, uint local) { return own.positions.at[own.topology.at[own.start + local]]; }

uvec3 cornersOf(Patch own, uint triangle) { return localCorners(triangleBytes(own.topology, own.start, own.counts, triangle)); }

// `scale` keeps products in range.
vec3 unitNormal(vec3 ab, vec3 ac, float scale) { return direction(cross(ab * scale, ac * scale)); }

vec3 unitNormal(Patch own, uint triangle, float scale) {
    uvec3 corners = cornersOf(own, triangle);
    vec3 a = vertexPoint(own, corners.x);
    return unitNormal(vertexPoint(own, corners.y) - a, vertexPoint(own, corners.z) - a, scale);
}

// A triangle with no area faces no way.
float cosineTo(vec3 axis, vec3 normal) { return normal == vec3(0.0) ? 1.0 : dot(normal, axis); }

struct PatchBounds {
    vec3 low;
    vec3 high;
    vec4 sphere;
    vec3 axis;   // of its cone, in steps of 1/127
    uint slab;
    float scale; // 1 over its size
};

// The axis is the mean normal of so many of its triangles.
PatchBounds boundPatch(Patch own, uint axisSamples) {
    PatchBounds found;
    found.low = vec3(3e38);
    found.high = -found.low;
    uint vertex = 0u;
    do {
        vec3 point = vertexPoint(own, vertex);
        found.low = min(found.low, point);
        found.high = max(found.high, point);
    } while (++vertex < vertexCount(own.counts));
    vec3 center = (found.low + found.high) * 0.5, sides = found.high - found.low, sum = vec3(0.0);
    found.scale = 1.0 / max(max(sides.x, sides.y), max(sides.z, 1e-18));

    uint taken = 0u;
    do sum += unitNormal(own, (2u * taken + 1u) * triangleCount(own.counts) / (2u * axisSamples), found.scale);
    while (++taken < axisSamples);
    found.axis = trunc(direction(sum) * 127.0) / 127.0; // a shorter axis only makes the cone's test stricter

    float farthest = 0.0;
    vec2 heights = vec2(3e38, -3e38);
    vertex = 0u;
    do {
        vec3 offset = vertexPoint(own, vertex) - center;
        farthest = max(farthest, dot(offset, offset));
        heights = vec2(min(heights.x, dot(offset, found.axis)), max(heights.y, dot(offset, found.axis)));
    } while (++vertex < vertexCount(own.counts));
    found.sphere = vec4(center, sqrt(farthest) * ROUNDING);
    found.slab = packSnorm2x16(heights / max(found.sphere.w, 1e-30) + vec2(-1.5, 1.5) / 32767.0);
    return found;
}

// `cosine` is the least between the axis and a triangle's normal.
uint packCone(vec3 axis, float cosine) {
    float cutoff = cosine > 0.0 ? floor(sqrt(max(1.0 - cosine * cosine, 0.0)) * 127.0 + 1.1) : NEVER_CULLS;
    return packSnorm4x8(vec4(axis, cutoff / 127.0));
}

#endif
