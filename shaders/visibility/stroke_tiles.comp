#version 460
// variant: VARYING_ALPHA
// A subgroup a tile of a large sphere or stroke, and a lane for each row of it.
#include "raster/strokes.glsl"
#include "raster/tiles.glsl"

layout(local_size_x_id = 0) in;

void drawTiles(Piece piece, uint tile, uint end) {
    Item item = sourceItem(piece.source);
    Brush brush = brushOf(draw.placements.at[item.instance], item);
    Stroke stroke = unpackStroke(piece.shape);
    Footprint footprint = strokeFootprint(brush, stroke);
    uint64_t id = triangleId(item, piece.source);
    int across = max(tileCounts(footprint).x, 1);
    do {
        ivec2 first = footprint.box.xy + ivec2(int(tile) % across, int(tile) / across) * int(TILE_SIZE);
        ivec2 last = min(first + int(TILE_SIZE) - 1, footprint.box.zw);
        int row = first.y + int(gl_SubgroupInvocationID);
        if (row <= last.y) do drawStrokeRows(brush, stroke, id, footprint, ivec2(row), ivec2(first.x, last.x));
        while ((row += int(SUBGROUP_SIZE)) <= last.y);
    } while (++tile < end);
}

void main() { drawListedTiles(); }
