// Drawing spheres and the straight parts of curves, with a ray for each sample that they may cover.
#ifndef STROKES_GLSL
#define STROKES_GLSL
#include "dots.glsl"
#include "footprint.glsl"
#include "fragment.glsl"
#include "kinds/analytic.glsl"

// What all the strokes of a meshlet share.
struct Brush {
    mat3x4 toView;
    mat3 toObject; // of directions, as direction * toObject
    float scale;
    uint flags;
    bool drawsDots;
};

Brush brushOf(Placement placement, Item item) {
    bool drawsDots = HAS_POINTS && placedKind(placement) == DOTS; // whose placement's scale has their point size in it
    float scale = drawsDots ? greatestStretch(mat3(placement.toView)) : placement.scale;
    return Brush(placement.toView, inverse(mat3(placement.toView)), scale, itemFlags(item), drawsDots);
}

// Boxes are a centre and a half size, in pixels whose centres are whole numbers.
vec4 boxOfSlopes(vec2 center, vec2 extent) {
    return vec4(center * view.focal + view.center - 0.5, extent * abs(view.focal) + SNAP_MARGIN);
}

// Of a view-space sphere that lies wholly beyond the camera.
vec4 ballBox(vec3 center, float radius) {
    if (view.orthographic != 0u) return boxOfSlopes(center.xy, vec2(radius));
    vec2 slope = center.xy / center.z;
    return boxOfSlopes(slope, (1.0 + 0.5 * min(slope * slope, abs(slope) * 2.0)) * (radius / (center.z - radius)));
}

// Of what lies beyond the near plane, of a view-space box.
vec4 cuboidBox(vec3 low, vec3 high) {
    vec2 depths = max(vec2(low.z, high.z), view.near);
    vec2 least = min(low.xy / depths.x, low.xy / depths.y), most = max(high.xy / depths.x, high.xy / depths.y);
    return boxOfSlopes(0.5 * (least + most), 0.5001 * (most - least));
}

ivec4 samplesBetween(vec2 low, vec2 high) {
    vec2 first = vec2(0.0, draw.rows.x), end = vec2(view.size.x, min(view.size.y, draw.rows.y));
    return ivec4(ceil(clamp(low, first, end)), floor(clamp(high, first - 1.0, end - 1.0)));
}

bool isEmpty(ivec4 samples) { return any(greaterThan(samples.xy, samples.zw)); }

// The samples within the hull of two boxes.
Footprint hullFootprint(vec4 a, vec4 b) {
    ivec4 samples = samplesBetween(min(a.xy - a.zw, b.xy - b.zw), max(a.xy + a.zw, b.xy + b.zw));
    if (!HAS_CURVES) return Footprint(samples, false, vec2(samples.xz), 0.0, 0.0);
    bool turned = abs(b.x - a.x) > abs(b.y - a.y);
    if (turned) {
        a = a.yxwz;
        b = b.yxwz;
        samples = samples.yxwz;
    }
    float slope = a.y != b.y ? (b.x - a.x) / (b.y - a.y) : 0.0;
    float middle = a.x + slope * (float(samples.y) - a.y);
    float reach = max(a.z + abs(slope) * a.w, b.z + abs(slope) * b.w) + 1e-6 * (abs(a.x) + abs(a.y));
    return Footprint(samples, turned, middle + vec2(-reach, reach), slope, 0.0);
}

Footprint strokeFootprint(Brush brush, Stroke stroke) {
    vec3 a = toView(brush.toView, stroke.from.xyz), b = HAS_CURVES ? toView(brush.toView, stroke.to.xyz) : a;
    float radius = max(stroke.from.w, stroke.to.w) * brush.scale, clear = view.near + 2.0 * radius;
    vec4 first = ballBox(a, radius), second = ballBox(b, radius);
    if (view.orthographic == 0u && min(a.z, b.z) < clear) {
        // The part about the near plane is taken as one box.
        vec3 near = a.z < b.z ? a : b, far = a.z < b.z ? b : a;
        if (far.z + radius < view.near) return Footprint(ivec4(0, 0, -1, -1), false, vec2(0.0), 0.0, 0.0);
        vec2 cuts = far.z > near.z ? clamp((vec2(view.near - radius, clear) - near.z) / (far.z - near.z), 0.0, 1.0) : vec2(0.0, 1.0);
        vec3 enters = mix(near, far, cuts.x), leaves = mix(near, far, cuts.y);
        first = cuboidBox(min(enters, leaves) - radius, max(enters, leaves) + radius);
        second = far.z < clear ? first : ballBox(far, radius);
    }
    return hullFootprint(first, second);
}

// Rows of the footprint, which may be turned, between two columns.
void drawStrokeRows(Brush brush, Stroke stroke, uint64_t id, Footprint footprint, ivec2 rows, ivec2 columns) {
    vec3 from = toView(brush.toView, stroke.from.xyz);
    bool parallel = view.orthographic != 0u;
    vec2 perPixel = 1.0 / view.focal;
    [[dont_unroll]] do {
        ivec2 span = HAS_CURVES ? samplesAcross(footprint, rows.xx) : columns;
        span = ivec2(max(span.x, columns.x), min(span.y, columns.y));
        if (span.x <= span.y) [[dont_unroll]] do {
            ivec2 pixel = footprint.turned ? ivec2(rows.x, span.x) : ivec2(span.x, rows.x);
            vec2 slope = (vec2(pixel) + 0.5 - view.center) * perPixel;
            vec3 offset = vec3(slope * (parallel ? 1.0 : from.z) - from.xy, 0.0), direction = vec3(parallel ? vec2(0.0) : slope, 1.0);
            Approach found = approach(stroke, offset * brush.toObject, direction * brush.toObject);
            float z = from.z + (found.range - found.inside);
            if (brush.drawsDots) z = from.z + dotRecess(found.radius * brush.scale, dot(found.gap, found.gap) / (found.radius * found.radius), brush.flags);
            if (found.meets && z >= view.near) writeFragment(pixel, screenDepth(z), id, brush.flags);
        } while (++span.x <= span.y);
    } while (++rows.x <= rows.y);
}

// A large stroke waits for its tiles in a Piece.
mat3 packStroke(Stroke stroke) { return mat3(stroke.from.xyz, stroke.to.xyz, stroke.from.w, stroke.to.w, float(stroke.cuts >> 29)); }
Stroke unpackStroke(mat3 shape) { return Stroke(vec4(shape[0], shape[2].x), vec4(shape[1], shape[2].y), uint(shape[2].z) << 29); }

ivec2 tileCounts(Footprint footprint) { return tileCounts(footprint.box + ivec4(0, 0, 1, 1)); }

#endif
