// Pages of geometry. All lie in one buffer, to which a paged geometry's positions and topology point.
#ifndef PAGES_GLSL
#define PAGES_GLSL
#include "common.glsl"

// A page starts with this. Its positions, its topology and its own shading stream follow.
struct PageHeader {
    uint shading; // word offset from the page's start
    uint normals; // these three are as in GeometryHeader
    uint seams;
    uint meshletCount;
    uint level;   // in the whole hierarchy
    uint unused;
};

const uint PAGE_HEADER_WORDS = 6;

// Where a meshlet of a paged geometry lies.
struct PagePlace {
    uint page;    // word offset in the buffer
    uint meshlet; // within the page
};

READ_POINTER(PageHeaderPtr, PageHeader, 4);
READ_POINTER(PagePlacePtr, PagePlace, 8);

#endif
