// Listing large pieces, and sharing their tiles out among subgroups.
#ifndef TILES_GLSL
#define TILES_GLSL
#include "step.glsl"

const uint TILE_RUN = 32;

void listForTiles(Piece piece, ivec2 tiles) {
    uvec2 place;
    RESERVE(lists.at[0].tilePieces, uint(tiles.x * tiles.y), place,
        COVER(lists.at[0].tileGroups, uint(start), uint(end), 1u, draw.maxGroups));
    piece.firstTile = place.x;
    if (place.y < draw.pieceCapacity) draw.pieces.at[place.y] = piece;
}

// Every piece has a tile and most have just one, which leaves little to search.
uint findPiece(uint tile, uint tiles, uint count) {
    uint low = tile - min(tile, tiles - count), high = min(tile, count - 1u);
    FIND_LAST(low, high, draw.pieces.at[middle].firstTile, tile);
    return low;
}

// The kernel's own. It draws a piece's tiles from `tile` up to `end`.
void drawTiles(Piece piece, uint tile, uint end);

void drawListedTiles() {
    uvec2 totals = unpackUint2x32(lists.at[0].tilePieces);
    // Where there are many, a run of tiles shares one search, and the set-up of its pieces.
    uint run = clamp(totals.x / (2u * gl_NumWorkGroups.x), 1u, TILE_RUN), start = gl_WorkGroupID.x * run;
    if (totals.y > draw.pieceCapacity || lists.at[0].fill > draw.fillLimit || start >= totals.x) return;
    do {
        uint index = findPiece(start, totals.x, totals.y), tile = start, end = min(start + run, totals.x);
        do {
            Piece piece = draw.pieces.at[index++];
            uint last = min(end, index < totals.y ? draw.pieces.at[min(index, totals.y - 1u)].firstTile : end);
            drawTiles(piece, tile - piece.firstTile, last - piece.firstTile);
            tile = last;
        } while (tile < end);
    } while ((start += gl_NumWorkGroups.x * run) < totals.x);
}

#endif
