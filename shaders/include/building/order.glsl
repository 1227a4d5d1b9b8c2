// Putting places in spatial order: see native_bridge/geometry/on_device/order.py.
#ifndef BUILDING_ORDER_GLSL
#define BUILDING_ORDER_GLSL
#include "threads.glsl"

const uint CURVE_BITS = 20; // of a cell's number along each axis

// The words of a place's key, from the least significant
const uint FINE_KEY = 0;
const uint COARSE_KEY = 1;
const uint PART_KEY = 2;

// A run of places that is ordered by itself, along a Hilbert curve through a cube.
struct CurveGrid {
    vec3 low;
    float scale;   // cells a unit; 0 keeps the run's order
    uint first;
    uint fineMask; // the bits of FINE_KEY that it needs
};

// A run of the order that is parted in two along its widest axis.
struct SplitNode {
    uint first;
    uint count;
    uint lower; // how many go into the first part
};

READ_POINTER(CurveGridPtr, CurveGrid, 4);
READ_POINTER(SplitNodePtr, SplitNode, 4);

layout(push_constant, scalar) uniform Ordering {
    FloatPtr places;  // three floats each
    UintPtr order;
    UintPtr keys;     // as many words as places
    CurveGridPtr grids;
    WordPtr parts;    // a number for each place that comes before all else, or null for its grid's
    SplitNodePtr nodes;
    uint count;       // of places, or of nodes
    uint gridCount;
    uint keyWord;
    uint fineShift;   // the low bits of FINE_KEY that no grid needs
    uint startsOrder;
};

vec3 placeOf(uint index) { return Vec3Ptr(places).at[index]; }

#endif
