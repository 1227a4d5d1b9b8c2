#version 460
// variant: VARYING_ALPHA
// A subgroup a meshlet of points or curves, and a lane for each of those. It draws the small ones,
// and lists the rest for stroke_tiles.comp.
#include "raster/strokes.glsl"
#include "raster/tiles.glsl"

layout(local_size_x_id = 8) in; // RASTER_THREADS

const float SMALL_DOT = 6.0;          // a radius in pixels; larger dots are drawn as strokes are
const float STRAIGHT_ENOUGH = 0.0625; // pixels that a curve may stray from the stroke that draws it

void drawStroke(Brush brush, Stroke stroke, uint64_t id, uint source) {
    // Round ends overlap the next stroke, which would show through a translucent strand.
    if (TRANSLUCENT && has(brush.flags, LETS_LIGHT_THROUGH) && has(stroke.cuts, IS_RIBBON)) stroke.cuts |= STARTS_CURVE | ENDS_CURVE;
    Footprint footprint = strokeFootprint(brush, stroke);
    if (isEmpty(footprint.box)) return;
    ivec2 size = footprint.box.zw - footprint.box.xy + 1;
    uint samples = uint(size.y) * uint(min(float(size.x), footprint.across.y - footprint.across.x + 1.0));
    if (samples <= 2u * THREAD_AREA) {
        drawStrokeRows(brush, stroke, id, footprint, footprint.box.yw, footprint.box.xz);
        return;
    }
    uvec2 sums = subgroupAdd(uvec2(1u, samples / FILL_UNIT));
    if (subgroupElect()) {
        atomicAdd(lists.at[0].toSetup, sums.x);
        atomicAdd(lists.at[0].fill, uint64_t(sums.y) * FILL_UNIT);
    }
    listForTiles(Piece(packStroke(stroke), source, 0u), tileCounts(footprint));
}

// A disc that faces the camera, and covers at least the nearest sample. It returns the radius, in
// object space, of one that is too large to be drawn here, and otherwise 0.
float drawSmallDot(Brush brush, DotSize size, vec4 point, uint64_t id) {
    vec3 center = toView(brush.toView, point.xyz);
    if (center.z < view.near || (SECTIONED && isCutAway(vec4(center, 0.0)))) return 0.0;
    float toPixels = pixelsPerUnit(center.z), radius = dotPixels(size, point.w, brush.scale * toPixels);
    if (radius > SMALL_DOT) return radius / (brush.scale * toPixels);
    vec2 at = center.xy * (view.orthographic != 0u ? 1.0 : 1.0 / center.z) * view.focal + view.center - 0.5, nearest = round(at);
    ivec4 box = samplesBetween(min(at - radius, nearest), max(at + radius, nearest));
    float perSquare = 1.0 / max(radius * radius, 1e-20), depthRadius = radius / toPixels;
    ivec2 pixel = box.xy;
    if (!isEmpty(box)) [[dont_unroll]] do {
        vec2 apart = vec2(pixel) - at;
        float squared = dot(apart, apart) * perSquare;
        if (squared <= 1.0 || vec2(pixel) == nearest) writeFragment(pixel, screenDepth(center.z + dotRecess(depthRadius, squared, brush.flags)), id, brush.flags);
        pixel = pixel.x < box.z ? pixel + ivec2(1, 0) : ivec2(box.x, pixel.y + 1);
    } while (pixel.y <= box.w);
    return 0.0;
}

uint strokesNeeded(Brush brush, Segment segment) {
    // Its second derivative is greatest at an end, and it strays by at most an eighth of that.
    vec4 bend = 2.0 * segment.terms[2];
    float stray = 0.125 * max(length(bend), length(bend + 6.0 * segment.terms[3])) * brush.scale * abs(view.focal.x);
    float reach = (length(segment.terms[1]) + length(segment.terms[2]) + length(segment.terms[3])) * brush.scale;
    float allowed = STRAIGHT_ENOUGH * (view.orthographic != 0u ? 1.0 : toView(brush.toView, segment.terms[0].xyz).z - reach);
    return stray < allowed ? 1u : stray < 4.0 * allowed ? 2u : CURVE_STROKES;
}

void drawMeshlet(uint listed) {
    Item item = ELEMENT(ItemPtr, draw.items, listed);
    Placement placement = ELEMENT(PlacementPtr, draw.placements, item.instance);
    Brush brush = brushOf(placement, item);
    uint geometryKind = placedKind(placement), count = triangleCount(item.counts), start = 0u;
    bool drawsCurves = HAS_CURVES && (!HAS_POINTS || geometryKind == CURVES);
    uint64_t firstId = triangleId(item, 0u);
    DotSize dotSize;
    if (brush.drawsDots) dotSize = dotSizeOf(item.instance);
    PointGrid grid;
    if (HAS_POINTS) grid = loadGrid(placement.topology, drawsCurves ? 0u : item.topology);
    [[dont_unroll]] do {
        uint index = start + gl_SubgroupInvocationID;
        if (index >= count) continue;
        Segment segment;
        Stroke stroke;
        uint strokes = 1u, part = 0u;
        if (drawsCurves) {
            segment = loadSegment(placement.positions, placement.topology, item.topology, index);
            strokes = strokesNeeded(brush, segment);
        } else {
            stroke = strokeOf(loadPoint(placement.topology, item.topology, grid, index));
        }
        if (brush.drawsDots) stroke.from.w = stroke.to.w = drawSmallDot(brush, dotSize, stroke.from, firstId + index);
        if (!brush.drawsDots || stroke.from.w > 0.0) [[dont_unroll]] do {
            if (drawsCurves) stroke = strokeOf(segment, part, strokes);
            drawStroke(brush, stroke, firstId + index, listed * MAX_TRIANGLES + index);
        } while (HAS_CURVES && ++part < strokes);
    } while ((start += SUBGROUP_SIZE) < count);
}

void main() {
    uint count = lists.at[0].items, next = gl_WorkGroupID.x * RASTER_SUBGROUPS + gl_SubgroupID;
    if (count > draw.itemCapacity || next >= count) return;
    do drawMeshlet(kind * draw.itemCapacity + next);
    while ((next += gl_NumWorkGroups.x * RASTER_SUBGROUPS) < count);
}
