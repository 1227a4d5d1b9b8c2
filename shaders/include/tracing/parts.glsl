// Parts of a triangle. A large one that lies askew is listed once for each part, under a box of its own.
//
// Parts are cells of a grid in barycentric coordinates, so they follow a pose. Its rows run from an apex
// to the opposite edge, and its columns fan out from that apex.
#ifndef TRACING_PARTS_GLSL
#define TRACING_PARTS_GLSL
#include "tree.glsl"

const uint MOST_CELLS_A_SIDE = 64;

struct TrianglePart {
    uint apex;
    uvec2 cells; // rows and columns
    uvec2 cell;
};

// A whole triangle is 0.
uint packPart(TrianglePart part) {
    return part.cell.x | part.cell.y << 6 | part.cells.x - 1u << 12 | part.cells.y - 1u << 18 | part.apex << 24;
}

TrianglePart unpackPart(uint word) {
    uvec4 fields = uvec4(word) >> uvec4(0, 6, 12, 18) & MOST_CELLS_A_SIDE - 1u;
    return TrianglePart(word >> 24, fields.zw + 1u, fields.xy);
}

vec3 apexFirst(vec3 byCorner, uint apex) { return apex == 0u ? byCorner : apex == 1u ? byCorner.yzx : byCorner.zxy; }

// The first of at most so many parts, which are about as long as they are wide.
TrianglePart firstPart(mat3 corners, uint most) {
    vec3 opposite = vec3(distance(corners[1], corners[2]), distance(corners[2], corners[0]), distance(corners[0], corners[1]));
    float shortest = min(min(opposite.x, opposite.y), opposite.z), longest = max(max(opposite.x, opposite.y), opposite.z);
    uint apex = opposite.x == shortest ? 0u : opposite.y == shortest ? 1u : 2u;
    uint columns = clamp(uint(sqrt(float(most) * shortest / max(longest, 1e-30))), 1u, min(most, MOST_CELLS_A_SIDE));
    return TrianglePart(most > 1u ? apex : 0u, uvec2(min(most / columns, MOST_CELLS_A_SIDE), columns), uvec2(0u));
}

Box boundCorners(mat3 corners) { return Box(min(min(corners[0], corners[1]), corners[2]), max(max(corners[0], corners[1]), corners[2])); }

Box boundPart(mat3 corners, uint word) {
    Box whole = boundCorners(corners), box = NO_BOX;
    if (word == 0u) return whole;
    TrianglePart part = unpackPart(word);
    mat3 byAxis = transpose(corners);
    corners = transpose(mat3(apexFirst(byAxis[0], part.apex), apexFirst(byAxis[1], part.apex), apexFirst(byAxis[2], part.apex)));
    [[unroll]] for (uint corner = 0u; corner < 4u; corner++) {
        vec2 at = vec2(part.cell + uvec2(corner % 2u, corner / 2u)) / vec2(part.cells);
        vec3 point = corners[0] + at.x * mix(corners[1] - corners[0], corners[2] - corners[0], at.y);
        box = joined(box, Box(point, point));
    }
    // A hit's weights and range are only as exact as the whole triangle is large.
    vec3 rounding = 1e-5 * distance(whole.low, whole.high) + 2e-7 * max(abs(whole.low), abs(whole.high));
    return Box(max(box.low - rounding, whole.low), min(box.high + rounding, whole.high));
}

// Exactly one part holds each hit, so that a see-through triangle dims a ray once.
bool isInPart(vec2 weights, uint word) {
    TrianglePart part = unpackPart(word);
    vec2 others = apexFirst(vec3(max(1.0 - weights.x - weights.y, 0.0), weights), part.apex).yz;
    vec2 at = vec2(others.x + others.y, others.y / max(others.x + others.y, 1e-30));
    return min(uvec2(at * vec2(part.cells)), part.cells - 1u) == part.cell;
}

#endif
