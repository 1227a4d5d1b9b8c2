#version 460
// variant: VARYING_ALPHA
// A subgroup a tile of a large triangle: finds the blocks that it touches, and draws them.
#include "raster/fragment.glsl"
#include "raster/step.glsl"

layout(local_size_x_id = 0) in;

const int BLOCK_SIZE = 8;
const int BLOCKS = int(TILE_SIZE) / BLOCK_SIZE; // along a tile's side

// Every piece has a tile and most have just one, which leaves little to search.
Piece findPiece(uint tile, uint tiles, uint count) {
    uint low = tile - min(tile, tiles - count), high = min(tile, count - 1u);
    FIND_LAST(low, high, draw.pieces.at[middle].firstTile, tile);
    return draw.pieces.at[low];
}

ivec3 edgesAt(Edges edges, ivec2 offset) { return edges.atOrigin + edges.stepX * offset.x + edges.stepY * offset.y; }

void drawTile(Piece piece, int tile) {
    Triangle t = pieceTriangle(piece);
    ivec4 box = sampleBox(t);
    int across = tileCounts(box).x;
    ivec2 origin = box.xy + ivec2(tile % across, tile / across) * int(TILE_SIZE);
    ivec2 size = min(box.zw - origin, int(TILE_SIZE));
    Edges edges = edgesFrom(t, origin, false);
    DepthPlane plane = depthPlane(t, false);
    Item item = sourceItem(piece.source);
    uint64_t id = triangleId(item, piece.source);
    ivec3 bestCorner = (max(edges.stepX, 0) + max(edges.stepY, 0)) * (BLOCK_SIZE - 1);
    int lane = int(gl_SubgroupInvocationID), lanes = int(SUBGROUP_SIZE);

    int start = 0;
    do {
        ivec2 own = ivec2((start + lane) % BLOCKS, (start + lane) / BLOCKS) * BLOCK_SIZE;
        bool touched = all(lessThan(own, size)) && isCovered(edgesAt(edges, own) + bestCorner);
        uint64_t rest = packUint2x32(subgroupBallot(touched).xy);
        if (rest != 0) do {
            int block = start + int(subgroupBallotFindLSB(uvec4(unpackUint2x32(rest), 0u, 0u)));
            ivec2 corner = ivec2(block % BLOCKS, block / BLOCKS) * BLOCK_SIZE;
            for (int i = lane; i < BLOCK_SIZE * BLOCK_SIZE; i += lanes) {
                ivec2 offset = corner + ivec2(i % BLOCK_SIZE, i / BLOCK_SIZE);
                if (all(lessThan(offset, size)) && isCovered(edgesAt(edges, offset)))
                    writeFragment(origin + offset, depthAt(plane, origin + offset), id, itemFlags(item));
            }
        } while ((rest &= rest - 1) != 0);
    } while ((start += lanes) / BLOCKS * BLOCK_SIZE < size.y);
}

void main() {
    uvec2 totals = unpackUint2x32(lists.at[0].tilePieces);
    uint tile = gl_WorkGroupID.x;
    if (totals.y > draw.pieceCapacity || tile >= totals.x) return;
    do {
        Piece piece = findPiece(tile, totals.x, totals.y);
        drawTile(piece, int(tile - piece.firstTile));
    } while ((tile += gl_NumWorkGroups.x) < totals.x);
}
