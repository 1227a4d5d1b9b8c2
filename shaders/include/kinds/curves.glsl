// Segments of curves. A segment's attributes are in the rows of its two control points.
#ifndef KINDS_CURVES_GLSL
#define KINDS_CURVES_GLSL
#include "stroke.glsl"

// A meshlet of curves starts with a factor on its radii. A word for each segment follows: its first
// control point, STARTS_CURVE, ENDS_CURVE and this flag. The positions are control points with radii.
const uint IS_STRAIGHT = 0x20000000;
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

Segment loadSegment(Primitive segment) { return loadSegment(segment.positions, segment.topology, segment.offset, segment.index); }

vec4 alongSegment(Segment segment, float u) {
    vec4 point = segment.terms[0] + u * (segment.terms[1] + u * (segment.terms[2] + u * segment.terms[3]));
    return vec4(point.xyz, max(point.w, 0.0));
}

Stroke strokeOf(Segment segment, uint index, uint count) {
    uint ends = (index == 0u ? STARTS_CURVE : 0u) | (index + 1u == count ? ENDS_CURVE : 0u);
    if (has(segment.word, IS_STRAIGHT)) ends = 0u; // Cycles rounds these
    vec2 range = vec2(index, index + 1u) / float(count);
    return Stroke(alongSegment(segment, range.x), alongSegment(segment, range.y), segment.word & ends | IS_RIBBON);
}

mat2x3 boundSegment(Primitive primitive) {
    Segment segment = loadSegment(primitive);
    mat2x3 box = mat2x3(vec3(3e38), vec3(-3e38));
    [[unroll]] for (uint corner = 0u; corner <= CURVE_STROKES; corner++) {
        vec4 ball = alongSegment(segment, float(corner) / float(CURVE_STROKES));
        box = mat2x3(min(box[0], ball.xyz - ball.w), max(box[1], ball.xyz + ball.w));
    }
    return box;
}

// Most rays pass a thin segment by more than it strays from its chord, which is quick to see.
bool passesChord(Segment segment, ObjectRay ray) {
    vec4 bend = segment.terms[2] + segment.terms[3], chord = segment.terms[1] + bend, endBend = bend + segment.terms[3];
    vec3 across = cross(chord.xyz, ray.direction);
    float strays = 0.25 * max(abs(dot(bend.xyz, across)), abs(dot(endBend.xyz, across)));
    float radius = segment.terms[0].w + max(chord.w, 0.0) + 0.25 * max(abs(bend.w), abs(endBend.w));
    return abs(dot(toRayStart(ray, segment.terms[0].xyz), across)) > 1.01 * (strays + radius * length(across));
}

bool meetSegment(Primitive primitive, ObjectRay ray, out float range) {
    Segment segment = loadSegment(primitive);
    float speed = length(ray.direction);
    range = 3e38;
    if (passesChord(segment, ray)) return false;
    uint part = 0u;
    [[dont_unroll]] do {
        Stroke stroke = strokeOf(segment, part, CURVE_STROKES);
        Approach found = approach(stroke, toRayStart(ray, stroke.from.xyz), ray.direction);
        // What lies within a strand's width is the strand that the ray has left.
        bool isOther = found.range * speed > 2.0 * found.radius;
        if (found.meets && isOther) range = min(range, found.range - found.inside);
    } while (++part < CURVE_STROKES);
    return range < 3e38;
}

// A ribbon is shaded as if it were a tube.
vec3 roundedNormal(Approach found, vec3 axis, vec3 direction) {
    vec3 side = unitOr(cross(axis, direction), vec3(0.0)), front = unitOr(cross(axis, side), -normalize(direction));
    float sine = clamp(dot(found.gap, side) / max(found.radius, 1e-30), -1.0, 1.0);
    return side * sine + front * sqrt(1.0 - sine * sine);
}

// On the nearest stroke that the ray meets, or else on the one that it misses by least.
SurfacePoint surfaceOfSegment(Primitive primitive, ShadingRay ray) {
    Segment segment = loadSegment(primitive);
    Stroke stroke;
    Approach found;
    float best, u;
    uint index = 0u;
    [[dont_unroll]] do {
        Stroke part = strokeOf(segment, index, CURVE_STROKES);
        Approach own = approach(part, toRayStart(ray, part.from.xyz), ray.direction);
        float rank = own.meets ? own.range - own.inside : length(own.gap) - own.radius;
        if (index == 0u || (own.meets == found.meets ? rank < best : own.meets)) {
            best = rank;
            stroke = part;
            found = own;
            u = (float(index) + own.along) / float(CURVE_STROKES);
        }
    } while (++index < CURVE_STROKES);
    vec3 center = mix(stroke.from.xyz, stroke.to.xyz, found.along), axis = (segment.terms * vec4(0.0, 1.0, 2.0 * u, 3.0 * u * u)).xyz;
    vec3 normal = roundedNormal(found, axis, ray.direction);
    return SurfacePoint(center, outwardOf(found, ray.direction), normal, axis, u, firstControlPoint(segment) + uvec2(0u, 1u));
}

#endif
