// The voxels of a volume, and what they are baked from.
#ifndef FOG_VOXELS_GLSL
#define FOG_VOXELS_GLSL
#include "common.glsl"

const uint VOXEL_WORDS = 3; // of four half floats: extinction, scattering with its phase, and emission

struct Baking {
    KeyPtr voxels;
    uvec3 size;
    uint instance; // whose mesh holds the medium, or NONE where it fills the grid
    mat4x3 toWorld;
    vec3 low;      // the grid's box, in object space
    vec3 extent;
    vec3 generatedScale;
    vec3 generatedOffset;
    vec3 color;
    vec3 numbers;  // the object's alpha, pass index and random
};

#endif
