// Hands a pass that shades translucent layers a pixel's keys, from front to back.
//
// The first pass has the k+-buffer. A peel has all the rest in no order, and makes a heap of them, since
// the light may run out long before they do.
#ifndef LAYERS_GLSL
#define LAYERS_GLSL
#include "film.glsl"

const float NEGLIGIBLE = 1.0 / 1024.0; // a share of the light, behind which nothing is blended

uint layersTaken;

bool isPeel() { return has(film.flags, FILM_RESUMES); }

// False if the pixel is finished, or waits for another peel.
bool beginLayers(ivec2 pixel) {
    uint index = pixelIndex(pixel);
    layersTaken = 0u;
    if (!isPeel()) {
        writeNearest(index, min(layerKey(index, 0u), view.keys.at[index]));
        return true;
    }
    if (pixel.y < int(film.rows & 0xFFFFu) || pixel.y >= int(film.rows >> 16) || film.floors.at[index] == EMPTY_KEY) return false;
    beginHeap(film.spills, film.layers, pixel);
    if (HAS_SPLATS) listedCovers = heapEnd();
    return true;
}

// EMPTY_KEY after the last.
uint64_t nextLayer(uint index) {
    if (layersTaken++ >= film.mostLayers) return EMPTY_KEY;
    if (!isPeel()) return layerKey(index, layersTaken - 1u);
    return heapSize != 0u ? popHeap() : EMPTY_KEY;
}

void skipLayers() { layersTaken = film.mostLayers; }

// Whether the k+-buffer is used up, and more may lie behind it.
bool overflows(uint index) {
    if (isPeel() || layersTaken != film.layerCount) return false;
    return !countsSpills(film.spills) || film.spills.pixels.at[index] != 0u;
}

// `lastKey` is the last that was blended, or EMPTY_KEY if the pixel needs no more.
void endLayers(ivec2 pixel, uint64_t lastKey, bool hasHaze) {
    film.floors.at[pixelIndex(pixel)] = lastKey;
    if (lastKey != EMPTY_KEY) reserveList(film.spills, pixel, wordsToList(hasHaze));
}

#endif
