#version 460
// Vertex pulling: three vertices for each piece that set-up listed.
#include "raster/hardware.glsl"

layout(location = 0) flat out Handover handover;

void main() {
    Piece piece = draw.pieces.at[draw.pieceCapacity + uint(gl_VertexIndex) / 3u];
    Triangle t = pieceTriangle(piece);
    int corner = gl_VertexIndex % 3;
    gl_Position = clipPosition(corner == 0 ? t.a : corner == 1 ? t.b : t.c);
    handover = handOver(t, sourceItem(piece.source), piece.source);
}
