#version 460
// variant: VARYING_ALPHA
// A subgroup a tile of a large triangle. Each lane draws a row of it or, if it is wide, a column.
#include "raster/fragment.glsl"
#include "raster/tiles.glsl"

layout(local_size_x_id = 0) in;

void drawTile(Paint paint, Edges edges, ivec2 origin, ivec2 size, bool wide) {
    ivec3 bestCorner = (max(edges.stepX, 0) + max(edges.stepY, 0)) * int(TILE_SIZE - 1u);
    if (!isCovered(edges.atOrigin + bestCorner)) return;
    vec3 perUnit = pixelsPerUnit(wide ? edges.stepY : edges.stepX);
    size = wide ? size.yx : size;
    int start = 0;
    do {
        int line = start + int(gl_SubgroupInvocationID);
        ivec2 span = rowSpan(edges.atOrigin + (wide ? edges.stepX : edges.stepY) * line, perUnit, size.x);
        if (line < size.y && span.x <= span.y) do {
            writeIfCovered(paint, edges, origin, wide ? ivec2(line, span.x) : ivec2(span.x, line));
        } while (++span.x <= span.y);
    } while ((start += int(SUBGROUP_SIZE)) < size.y);
}

void drawTiles(Piece piece, uint tile, uint end) {
    Triangle t = pieceTriangle(piece);
    Item item = sourceItem(piece.source);
    Paint paint = Paint(depthPlane(t.projected), triangleId(item, piece.source), itemFlags(item));
    ivec4 box = sampleBox(t);
    ivec2 counts = tileCounts(box), extent = highCorner(t) - lowCorner(t);
    ivec2 origin = box.xy + ivec2(int(tile) % counts.x, int(tile) / counts.x) * int(TILE_SIZE);
    do {
        ivec2 size = min(box.zw - origin, int(TILE_SIZE));
        drawTile(paint, edgesFrom(t, origin, false), origin, size, extent.x > extent.y);
        origin = origin.x + size.x < box.z ? origin + ivec2(TILE_SIZE, 0) : ivec2(box.x, origin.y + int(TILE_SIZE));
    } while (++tile < end);
}

void main() { drawListedTiles(); }
