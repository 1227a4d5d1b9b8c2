// The translucent fragments that a pixel's layers had no room for: see docs/internals/translucency.md.
#ifndef RASTER_SPILLS_GLSL
#define RASTER_SPILLS_GLSL
#include "../view.glsl"

struct Spills {
    // Two planes: each pixel's count, and where its list starts among those of its row. Null where nothing is peeled.
    UintPtr pixels;
    UintPtr rows; // the room that each row needs, which the host replaces by where that starts
};

bool countsSpills(Spills spills) { return uint64_t(spills.pixels) != 0ul; }

uint startPlane() { return uint(view.size.x * view.size.y); }

// `words` is the room for each fragment.
void reserveList(Spills spills, ivec2 pixel, uint words) {
    uint index = pixelIndex(pixel);
    spills.pixels.at[startPlane() + index] = atomicAdd(spills.rows.at[pixel.y], words * spills.pixels.at[index]);
}

uint listStart(Spills spills, ivec2 pixel) { return spills.rows.at[pixel.y] + spills.pixels.at[startPlane() + pixelIndex(pixel)]; }

// One pixel's list, as a binary heap with the nearest key on top
KeyPtr heap;
uint heapSize;

// While the heap is whole. After its keys come their splats' covers, and then two words of haze for each.
uint64_t heapEnd() { return uint64_t(heap) + 8ul * heapSize; }
uint64_t listedHazes() { return heapEnd() + 8ul * heapSize * uint(HAS_SPLATS); }
uint wordsToList(bool hasHaze) { return 1u + uint(HAS_SPLATS) + 2u * uint(hasHaze); }

void siftDown(uint place, uint64_t key) {
    uint child = 2u * place + 1u;
    if (child < heapSize) [[dont_unroll]] do {
        uint64_t left = heap.at[child], right = heap.at[min(child + 1u, heapSize - 1u)];
        if (key <= min(left, right)) break;
        heap.at[place] = min(left, right);
        place = child + uint(right < left);
    } while ((child = 2u * place + 1u) < heapSize);
    heap.at[place] = key;
}

void beginHeap(Spills spills, KeyPtr lists, ivec2 pixel) {
    heap = KeyPtr(uint64_t(lists) + 8ul * listStart(spills, pixel));
    heapSize = spills.pixels.at[pixelIndex(pixel)];
    uint parent = heapSize / 2u;
    if (parent != 0u) [[dont_unroll]] do {
        parent--;
        siftDown(parent, heap.at[parent]);
    } while (parent != 0u);
}

// The key stays in the list, so the last pop leaves that sorted with the nearest last.
uint64_t popHeap() {
    uint64_t nearest = heap.at[0];
    heapSize--;
    siftDown(0u, heap.at[heapSize]);
    heap.at[heapSize] = nearest;
    return nearest;
}

#endif
