// Which lamps reach each square of the screen.
#ifndef LIGHTING_CELLS_GLSL
#define LIGHTING_CELLS_GLSL
#include "state.glsl"

uint lampWords() { return (lighting.lampCount + 31u) / 32u; }

// Translucent fragments lie anywhere in front of the opaque ones, so they have a list of their own.
uint cellStart(uvec2 cell, bool opaque) {
    uint across = (uint(view.size.x) + LAMP_CELL - 1u) / LAMP_CELL;
    return (2u * (cell.y * across + cell.x) + uint(!opaque)) * lampWords();
}

#endif
