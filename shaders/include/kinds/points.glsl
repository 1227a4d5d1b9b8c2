// Spheres and dots. A point's attributes are in the row of its meshlet * MAX_TRIANGLES + its index.
#ifndef KINDS_POINTS_GLSL
#define KINDS_POINTS_GLSL
#include "stroke.glsl"

// A meshlet of points starts with this in the topology. Two words for each point follow:
// x | z << GRID_BITS, and y | the rest of z << GRID_BITS | its radius << RADIUS_SHIFT.
struct PointGrid {
    vec3 origin;
    float step;   // 0 where a grid would be too coarse; each point is then four floats
    float radius; // the largest. A point's is smaller by so many RADIUS_STEPS to an octave.
    uint unused;
};

READ_POINTER(PointGridPtr, PointGrid, 8);

const uint GRID_BITS = 18;
const uint RADIUS_SHIFT = 22;
const uint RADIUS_STEPS = 128;
const uint GRID_WORDS = 6;
const uint LAST_CELL = (1u << GRID_BITS) - 1u;
const uint LAST_RADIUS = (1u << 32u - RADIUS_SHIFT) - 1u;

PointGrid loadGrid(WordPtr topology, uint offset) { return PointGridPtrElement(WordPtrElement(topology) + offset).value; }

// Its centre and radius.
vec4 loadPoint(WordPtr topology, uint offset, PointGrid grid, uint point) {
    WordPairPtr pairs = WordPairPtr(WordPtrElement(topology) + (offset + GRID_WORDS));
    if (grid.step == 0.0) return uintBitsToFloat(uvec4(pairs.at[2u * point], pairs.at[2u * point + 1u]));
    uvec2 words = ELEMENT(WordPairPtr, pairs, point), low = words & LAST_CELL;
    uint z = words.x >> GRID_BITS | (words.y >> GRID_BITS & 15u) << 32u - GRID_BITS;
    precise vec3 center = fma(vec3(ivec3(low, z)), vec3(grid.step), grid.origin);
    return vec4(center, grid.radius * exp2(float(int(words.y >> RADIUS_SHIFT)) / -float(RADIUS_STEPS)));
}

vec4 loadPoint(Primitive point) { return loadPoint(point.topology, point.offset, loadGrid(point.topology, point.offset), point.index); }

Stroke strokeOf(vec4 point) { return Stroke(point, point, 0u); }

mat2x3 boundPoint(Primitive primitive) {
    vec4 point = loadPoint(primitive);
    return mat2x3(point.xyz - point.w, point.xyz + point.w);
}

bool meetPoint(Primitive primitive, ObjectRay ray, out float range) {
    vec4 point = loadPoint(primitive);
    Approach found = approach(strokeOf(point), toRayStart(ray, point.xyz), ray.direction);
    range = found.range - found.inside;
    return found.meets;
}

SurfacePoint surfaceOfPoint(Primitive primitive, ShadingRay ray, uint row) {
    vec4 point = loadPoint(primitive);
    Approach found = approach(strokeOf(point), toRayStart(ray, point.xyz), ray.direction);
    vec3 outward = outwardOf(found, ray.direction);
    bool isDot = primitive.kind == DOTS;
    vec3 normal = isDot ? vec3(0.0) : unitOr(outward, vec3(0.0, 0.0, 1.0));
    return SurfacePoint(point.xyz, isDot ? found.gap : outward, normal, vec3(0.0), 0.0, uvec2(row));
}

#endif
