// Points and curves, in object space: how they are stored, and where a ray meets them.
//
// Their meshlets hold one point, or one segment between two control points, in place of each triangle.
#ifndef ROUNDS_GLSL
#define ROUNDS_GLSL
#include "geometry.glsl"

// A meshlet of points starts with this in the topology. Two words for each point follow:
// x | z << GRID_BITS, and y | the rest of z << GRID_BITS | its radius << RADIUS_SHIFT.
struct PointGrid {
    vec3 origin;
    float step;   // 0 where a grid would be too coarse; each point is then four floats
    float radius; // the largest. A point's is smaller by so many RADIUS_STEPS to an octave.
    uint unused;
};

READ_POINTER(PointGridPtr, PointGrid, 8);
READ_POINTER(WordPairPtr, uvec2, 8);
READ_POINTER(BallPtr, vec4, 16);

const uint GRID_BITS = 18;
const uint RADIUS_SHIFT = 22;
const uint RADIUS_STEPS = 64;
const uint GRID_WORDS = 6;

PointGrid loadGrid(WordPtr topology, uint offset) { return PointGridPtrElement(WordPtrElement(topology) + offset).value; }

// Its centre and radius.
vec4 loadPoint(WordPtr topology, uint offset, PointGrid grid, uint point) {
    WordPairPtr pairs = WordPairPtr(WordPtrElement(topology) + (offset + GRID_WORDS));
    if (grid.step == 0.0) return uintBitsToFloat(uvec4(pairs.at[2u * point], pairs.at[2u * point + 1u]));
    uvec2 words = ELEMENT(WordPairPtr, pairs, point), low = words & (1u << GRID_BITS) - 1u;
    uint z = words.x >> GRID_BITS | (words.y >> GRID_BITS & 15u) << 32u - GRID_BITS;
    precise vec3 center = fma(vec3(ivec3(low, z)), vec3(grid.step), grid.origin);
    return vec4(center, grid.radius * exp2(float(int(words.y >> RADIUS_SHIFT)) / -float(RADIUS_STEPS)));
}

// A meshlet of curves starts with a factor on its radii. A word for each segment follows: its first
// control point, and these flags. The positions are control points, each with its radius.
const uint IS_STRAIGHT = 0x20000000;
const uint STARTS_CURVE = 0x40000000;
const uint ENDS_CURVE = 0x80000000;
const uint CURVE_STROKES = 4; // straight parts of a segment, as in Cycles

// A Catmull-Rom segment, as a polynomial of centre and radius.
struct Segment {
    mat4 terms;
    uint word;
};

uint firstControlPoint(Segment segment) { return segment.word & IS_STRAIGHT - 1u; }

Segment loadSegment(Vec3Ptr positions, WordPtr topology, uint offset, uint index) {
    Segment segment;
    segment.word = topology.at[offset + 1u + index];
    BallPtr points = BallPtr(positions);
    uint first = firstControlPoint(segment);
    vec4 widen = vec4(1.0, 1.0, 1.0, uintBitsToFloat(topology.at[offset]));
    vec4 start = ELEMENT(BallPtr, points, first);
    vec4 before = ELEMENT(BallPtr, points, first - uint(!has(segment.word, STARTS_CURVE))) - start;
    vec4 end = ELEMENT(BallPtr, points, first + 1u) - start;
    vec4 after = ELEMENT(BallPtr, points, first + 2u - uint(has(segment.word, ENDS_CURVE))) - start;
    if (has(segment.word, IS_STRAIGHT)) {
        before = -end;
        after = 2.0 * end;
    }
    segment.terms = mat4(start * widen, 0.5 * (end - before) * widen,
        (before + 2.0 * end - 0.5 * after) * widen, (0.5 * (after - before) - 1.5 * end) * widen);
    return segment;
}

vec4 alongSegment(Segment segment, float u) {
    vec4 point = segment.terms[0] + u * (segment.terms[1] + u * (segment.terms[2] + u * segment.terms[3]));
    return vec4(point.xyz, max(point.w, 0.0));
}

// A sphere, or a ribbon between two that turns to face each ray, as Cycles' hair does.
const uint IS_RIBBON = 0x20000000;

struct Stroke {
    vec4 from;
    vec4 to;
    uint cuts; // IS_RIBBON, with STARTS_CURVE and ENDS_CURVE, for ends that are cut off square
};

Stroke strokeOf(Segment segment, uint index, uint count) {
    uint ends = (index == 0u ? STARTS_CURVE : 0u) | (index + 1u == count ? ENDS_CURVE : 0u);
    if (has(segment.word, IS_STRAIGHT)) ends = 0u; // Cycles rounds these
    vec2 range = vec2(index, index + 1u) / float(count);
    return Stroke(alongSegment(segment, range.x), alongSegment(segment, range.y), segment.word & ends | IS_RIBBON);
}

// Where a ray comes closest to a stroke's axis. Ranges are in lengths of the ray's direction.
struct Approach {
    bool meets;
    float along;  // the stroke, from 0 to 1
    float radius; // there
    vec3 gap;     // from the axis to the ray
    float range;  // to that point of the ray
    float inside; // and how much earlier the ray meets the surface
};

// `offset` runs from the stroke's start to the ray's.
Approach approach(Stroke stroke, vec3 offset, vec3 direction) {
    Approach found;
    float inverse = 1.0 / dot(direction, direction);
    found.range = -dot(offset, direction) * inverse;
    found.gap = offset + direction * found.range;
    found.along = 0.0;
    found.radius = stroke.from.w;
    found.meets = true;
    float bulge = 1.0;
    if (HAS_CURVES) {
        vec3 axis = stroke.to.xyz - stroke.from.xyz;
        float rise = dot(axis, direction) * inverse;
        axis -= direction * rise;
        float along = dot(found.gap, axis) / max(dot(axis, axis), 1e-36);
        found.meets = !has(stroke.cuts, along < 0.0 ? STARTS_CURVE : along > 1.0 ? ENDS_CURVE : 0u);
        found.along = clamp(along, 0.0, 1.0);
        // A round end only fills the gap at a bend, so it lies behind the next stroke.
        if (has(stroke.cuts, IS_RIBBON)) bulge = along == found.along ? 0.0 : -1.0;
        found.gap -= axis * found.along;
        found.range += rise * found.along;
        found.radius = mix(stroke.from.w, stroke.to.w, found.along);
    }
    float room = found.radius * found.radius - dot(found.gap, found.gap);
    found.meets = found.meets && room > 0.0;
    found.inside = bulge * sqrt(max(room, 0.0) * inverse);
    return found;
}

#endif
