// Snapping, the fill rule and depth. Every path draws with these, so all give the same keys.
#ifndef TRIANGLE_GLSL
#define TRIANGLE_GLSL
#include "draw.glsl"

// Positions are fixed point, with pixel centres at whole multiples of SUBPIXELS.
const uint SUBPIXEL_BITS = 8;
const int SUBPIXELS = 1 << SUBPIXEL_BITS;

// The hardware viewport is a square of GUARD_SIZE about a frame of at most MAX_FRAME. Triangles
// are clipped to it in compute, so the hardware never clips and never snaps them again.
const uint GUARD_SIZE = 16384;
const uint MAX_FRAME = 8192;
const int GUARD_CENTER = int(MAX_FRAME) / 2 * SUBPIXELS;
const int UNCLIPPED_REACH = (int(GUARD_SIZE) / 2 - 96) * SUBPIXELS;
const int CLIP_REACH = UNCLIPPED_REACH + 32 * SUBPIXELS;

const int THREAD_EXTENT = 128 * SUBPIXELS; // the longest side that one thread draws: products fit 32 bits
const uint TILE_SIZE = 64;

// The snapped corners decide what it covers, and the true ones its depth.
struct Triangle {
    ivec2 a;
    ivec2 b;
    ivec2 c;
    mat3 projected; // a corner a column: see project()
};

vec3 toView(mat3x4 matrix, vec3 point) {
    precise vec3 result;
    for (int row = 0; row < 3; row++)
        result[row] = fma(matrix[row].x, point.x, fma(matrix[row].y, point.y, fma(matrix[row].z, point.z, matrix[row].w)));
    return result;
}

bool isBehind(vec3 point) { return view.orthographic == 0u && point.z < view.near; }

// Adding 2 rounds to 22 bits, which are a position's, faster than a cast. As SNAP_ZERO is a subpixel
// short of a pixel, the bits above SUBPIXEL_BITS tell the first pixel at or after the position.
const int SNAP_ZERO = 0x40000000 + int(GUARD_SIZE) / 2 * SUBPIXELS - GUARD_CENTER + SUBPIXELS - 1;

// A view-space point as x / z, y / z and its screenDepth.
vec3 project(vec3 point) {
    precise float inverse = view.orthographic != 0u ? 1.0 : 1.0 / point.z;
    precise vec3 projected = vec3(point.xy * inverse, (view.orthographic != 0u ? point.z - view.near : inverse) * draw.depthScale);
    return projected;
}

ivec2 snap(vec3 projected) {
    precise vec2 rounded = clamp(fma(projected.xy, view.toGuard.xy, view.toGuard.zw), 0.0, 1.0) + 2.0;
    return floatBitsToInt(rounded) - SNAP_ZERO;
}

Triangle snapped(mat3 projected) { return Triangle(snap(projected[0]), snap(projected[1]), snap(projected[2]), projected); }

ivec2 lowCorner(Triangle t) { return min(min(t.a, t.b), t.c); }
ivec2 highCorner(Triangle t) { return max(max(t.a, t.b), t.c); }

bool leavesGuardBand(Triangle t) {
    ivec2 reach = max(GUARD_CENTER - lowCorner(t), highCorner(t) - GUARD_CENTER);
    return max(reach.x, reach.y) > UNCLIPPED_REACH;
}

// The first pixel whose centre is at or after a position, kept within the frame.
ivec2 nextPixel(ivec2 position) { return clamp((position + SUBPIXELS - 1) >> SUBPIXEL_BITS, ivec2(0, draw.rows.x), ivec2(view.size.x, min(view.size.y, draw.rows.y))); }

// The first pixel and one past the last. The fill rule never covers a centre on the high sides.
ivec4 sampleBox(Triangle t) { return ivec4(nextPixel(lowCorner(t)), nextPixel(highCorner(t))); }
uint boxSamples(ivec4 box) { return uint((box.z - box.x) * (box.w - box.y)); }

int narrowCross(ivec2 u, ivec2 v) { return u.x * v.y - u.y * v.x; }
int64_t wideCross(ivec2 u, ivec2 v) { return int64_t(u.x) * v.y - int64_t(u.y) * v.x; }

// Twice the area, positive if anticlockwise. A `small` triangle is within THREAD_EXTENT.
float signedArea(Triangle t, bool small) {
    return small ? float(narrowCross(t.b - t.a, t.c - t.a)) : float(wideCross(t.b - t.a, t.c - t.a));
}

bool isDropped(float area, uint flags) {
    return area == 0.0 || (has(flags, CULLS_BACKFACES) && (area < 0.0) != has(flags, MIRRORED));
}

// Its projected corners keep their order, so that every path rounds its depth alike.
Triangle anticlockwise(Triangle t, float area) {
    bool swaps = area < 0.0;
    return Triangle(t.a, swaps ? t.c : t.b, swaps ? t.b : t.c, t.projected);
}

// Three edge functions, none negative at a covered pixel. Good for 128 pixels from the origin.
struct Edges {
    ivec3 atOrigin;
    ivec3 stepX;
    ivec3 stepY;
};

Edges edgesFrom(Triangle t, ivec2 origin, bool small) {
    ivec2 corners[3] = ivec2[](t.a, t.b, t.c);
    Edges edges;
    [[unroll]] for (int i = 0; i < 3; i++) {
        ivec2 along = corners[(i + 1) % 3] - corners[i];
        ivec2 toOrigin = origin * SUBPIXELS - corners[i];
        int bias = int(along.y >= int(along.x > 0)); // the top-left rule
        // Steps are whole pixels, so the low bits never change the sign.
        edges.atOrigin[i] = small ? (narrowCross(along, toOrigin) - bias) >> SUBPIXEL_BITS
            : int(clamp((wideCross(along, toOrigin) - bias) >> SUBPIXEL_BITS, int64_t(-(1 << 30)), int64_t(1 << 30)));
        edges.stepX[i] = -along.y;
        edges.stepY[i] = along.x;
    }
    return edges;
}

ivec3 edgesAt(Edges edges, ivec2 offset) { return edges.atOrigin + edges.stepX * offset.x + edges.stepY * offset.y; }

bool isCovered(ivec3 edges) { return (edges.x | edges.y | edges.z) >= 0; }

// What rowSpan() takes. A level edge gets a huge value, which empties the rows outside it.
vec3 pixelsPerUnit(ivec3 stepX) { return -1.0 / (vec3(stepX) + 1e-9); }

// The first and the last pixel of a row that may be covered, given the edges at its start. It errs
// outward, so isCovered() still decides.
ivec2 rowSpan(ivec3 edges, vec3 perUnit, int width) {
    vec3 crossings = vec3(edges) * perUnit;
    bvec3 enters = lessThan(perUnit, vec3(0.0));
    vec3 from = mix(vec3(0.0), crossings, enters), to = mix(crossings, vec3(width - 1), enters);
    float first = min(max(max(from.x, from.y), from.z), float(width));
    float last = clamp(min(min(to.x, to.y), to.z), -1.0, float(width - 1));
    return ivec2(ceil(max(first, 0.0) - 0.001), floor(last + 0.001));
}

struct DepthPlane {
    vec2 origin; // in pixels, whose centres are whole numbers
    vec3 plane;  // slopes in x and y, and the depth at the origin
    vec2 range;  // which slivers would otherwise leave
};

// The plane of the true triangle. Through the snapped corners it would be off by up to 1/512 of
// the depth that a pixel spans, which is centimetres on a map.
DepthPlane depthPlane(mat3 projected) {
    // From the farthest corner, since rounding at a near one would swamp the depths of the rest.
    vec3 a = projected[0], b = projected[1], c = projected[2];
    float least = min(min(a.z, b.z), c.z), most = max(max(a.z, b.z), c.z);
    vec3 from = a.z == least ? a : b.z == least ? b : c;
    precise vec3 u = (a.z == least ? b : a) - from, v = (min(a.z, b.z) == least ? c : b) - from;
    precise vec2 area = (u.x * v.y - u.y * v.x) * view.focal;
    precise vec2 slopes = vec2(u.z * v.y - v.z * u.y, v.z * u.x - u.z * v.x) / area;
    slopes = mix(vec2(0.0), slopes, greaterThan(abs(area), vec2(1e-30)));
    precise vec2 origin = fma(from.xy, view.focal, view.center - 0.5);
    precise vec2 slack = (view.orthographic != 0u ? vec2(draw.depthScale) : vec2(least, most)) * depthSlack();
    precise vec2 range = vec2(least - slack.x, most + slack.y);
    return DepthPlane(origin, vec3(slopes, least), range);
}

float depthAt(DepthPlane p, ivec2 pixel) {
    precise vec2 offset = vec2(pixel) - p.origin;
    precise float depth = p.plane.z + fma(p.plane.x, offset.x, p.plane.y * offset.y);
    return clamp(depth, p.range.x, p.range.y);
}

uint itemFlags(Item item) { return materialSlot(item.counts); }

Item sourceItem(uint source) { return ELEMENT(ItemPtr, draw.items, source / MAX_TRIANGLES); }

uint64_t triangleId(Item item, uint source) {
    uint64_t firstBundle = draw.placements.at[item.instance].firstBundle;
    return (firstBundle << BUNDLE_SHIFT) + (uint64_t(item.meshlet) * MAX_TRIANGLES + source % MAX_TRIANGLES);
}

// A triangle's corners in view space, a corner a column.
mat3 loadCorners(Item item, uint source) {
    Placement placement = draw.placements.at[item.instance];
    uvec3 local = localCorners(triangleBytes(placement.topology, item.topology, item.counts, source % MAX_TRIANGLES));
    mat3 corners;
    [[unroll]] for (int i = 0; i < 3; i++)
        corners[i] = toView(placement.toView, placement.positions.at[placement.topology.at[item.topology + local[i]]]);
    return corners;
}

Triangle snapAll(mat3 corners) { return snapped(mat3(project(corners[0]), project(corners[1]), project(corners[2]))); }

bool needsClipping(mat3 corners, Triangle t) {
    return isBehind(corners[0]) || isBehind(corners[1]) || isBehind(corners[2]) || leavesGuardBand(t);
}

// The one rule that splits triangles between compute and hardware.
bool goesToHardware(bool clipped, uint samples) {
    return clipped ? draw.clipsInSoftware == 0u : samples > draw.softwareLimit;
}

Triangle pieceTriangle(Piece piece) {
    Triangle t = snapped(piece.shape);
    return anticlockwise(t, signedArea(t, false));
}

// In the numbering of the tiles that cover a box, from its first pixel.
ivec2 tileCounts(ivec4 box) { return (box.zw - box.xy + int(TILE_SIZE) - 1) / int(TILE_SIZE); }

#endif
