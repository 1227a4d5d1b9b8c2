#version 460
// A thread a deferred triangle: clips it, and lists the pieces for tiles or hardware.
#include "raster/triangle.glsl"
#include "raster/tiles.glsl"

layout(local_size_x_id = 0) in;

const uint MAX_CORNERS = 8; // a triangle cut by five planes

vec3 polygon[MAX_CORNERS];
uint cornerCount;

// Cuts always run from the kept end, so that two triangles cut their shared edge at one point.
void clipBy(vec4 plane) {
    vec3 kept[MAX_CORNERS];
    uint count = 0u;
    for (uint i = 0u; i < cornerCount; i++) {
        vec3 a = polygon[i], b = polygon[i + 1u < cornerCount ? i + 1u : 0u];
        precise float sideA = plane.x * a.x + plane.y * a.y + plane.z * a.z + plane.w;
        precise float sideB = plane.x * b.x + plane.y * b.y + plane.z * b.z + plane.w;
        bool keepsA = sideA >= 0.0;
        if (keepsA && count < MAX_CORNERS) kept[count++] = a;
        if (keepsA != (sideB >= 0.0) && count < MAX_CORNERS) {
            vec3 from = keepsA ? a : b, to = keepsA ? b : a;
            precise vec3 cut = from + (to - from) * (max(sideA, sideB) / abs(sideA - sideB));
            if (view.orthographic == 0u) cut.z = max(cut.z, view.near);
            kept[count++] = cut;
        }
    }
    polygon = kept;
    cornerCount = count;
}

void clip() {
    bool parallel = view.orthographic != 0u;
    [[dont_unroll]] for (int side = parallel ? 0 : -1; side < 4; side++) {
        int axis = side >> 1 & 1;
        float inward = (side & 1) == 0 ? 1.0 : -1.0;
        float edge = (float(GUARD_CENTER) - inward * float(CLIP_REACH)) / float(SUBPIXELS) + 0.5;
        float slope = (edge - view.center[axis]) / view.focal[axis];
        vec4 plane = inward * vec4(1 - axis, axis, parallel ? vec2(0.0, -slope) : vec2(-slope, 0.0));
        clipBy(side < 0 ? vec4(0.0, 0.0, 1.0, -view.near) : plane);
    }
}

Triangle fanTriangle(uint i) { return snapAll(mat3(polygon[0], polygon[i - 1u], polygon[i])); }

// Lanes that arrive together share one atomic.
void listForHardware(Piece piece) {
    uvec4 lanes = subgroupBallot(true);
    uint start = 0u, count = laneCount(lanes);
    if (subgroupElect()) {
        start = atomicAdd(lists.at[0].hardwarePieces, count);
        atomicMax(lists.at[0].pieceDraw.x, 3u * min(start + count, draw.pieceCapacity));
        lists.at[0].pieceDraw.y = 1u;
    }
    uint index = subgroupBroadcastFirst(start) + lanesBefore(lanes);
    if (index < draw.pieceCapacity) draw.pieces.at[draw.pieceCapacity + index] = piece;
}

// Returns how many triangles it sent to software and to hardware: one at most.
uvec2 setUp(uint source) {
    Item item = sourceItem(source);
    mat3 corners = loadCorners(item, source);
    Triangle t = snapAll(corners);
    bool clipped = needsClipping(corners, t);
    bool hardware = goesToHardware(clipped, boxSamples(sampleBox(t)));
    float area = signedArea(t, false);
    cornerCount = 3u;
    if (clipped) {
        polygon[0] = corners[0];
        polygon[1] = corners[1];
        polygon[2] = corners[2];
        clip();
        area = 0.0;
        for (uint i = 2u; i < cornerCount; i++) area += signedArea(fanTriangle(i), false);
    }
    if (isDropped(area, itemFlags(item))) return uvec2(0u);

    bool listed = false;
    uint corner = 2u;
    do {
        if (clipped) t = fanTriangle(corner);
        t = anticlockwise(t, area);
        ivec4 box = sampleBox(t);
        if (signedArea(t, false) > 0.0 && boxSamples(box) > 0u) {
            Piece piece = Piece(t.projected, source, 0u);
            // Lavapipe overflows on a huge triangle of which only one tile shows, and drops it.
            bool barelyShows = clipped && tileCounts(box) == ivec2(1);
            if (hardware && !barelyShows) listForHardware(piece);
            else listForTiles(piece, tileCounts(box));
            listed = true;
        }
    } while (++corner < cornerCount);
    return uvec2(listed && !hardware, listed && hardware);
}

void main() {
    uint first = gl_WorkGroupID.x * SUBGROUP_SIZE, count = lists.at[0].toSetup;
    if (deferredOverflowed() || first >= count) return;
    uvec2 totals = uvec2(0u);
    do {
        uint index = first + gl_SubgroupInvocationID;
        if (index < count) totals += setUp(draw.deferred.at[index]);
    } while ((first += gl_NumWorkGroups.x * SUBGROUP_SIZE) < count);
    COUNT_DRAWN(totals);
}
