// The push constants of the fog's kernels, but for fog_crossing.comp, which has the paths'.
#ifndef FOG_BATCHES_GLSL
#define FOG_BATCHES_GLSL
#include "../raster/spills.glsl"
#include "../tracing/rays.glsl"

layout(push_constant, scalar) uniform FogBatch {
    RayQueue queue;  // of shadow rays
    uint64_t target; // their sums, or a pass
    KeyPtr layers;   // of translucent keys, or a peel's lists
    Spills spills;   // null unless it is a peel
    uint layerCount;
    uint first;      // of the cells, froxels or pixels
    uint end;
    uint isIndirect; // the rays' light is clamped
    uint paths;      // that each pixel has had
    uint isForPicture;
};

#endif
