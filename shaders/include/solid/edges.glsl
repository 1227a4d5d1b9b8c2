// What edges.comp is asked for.
#ifndef SOLID_EDGES_GLSL
#define SOLID_EDGES_GLSL
#include "view.glsl"

struct EdgeStyle {
    UintPtr ink; // see Film
    KeyPtr layers;
    uint layerCount;
    uint seesThrough; // finds the edges of every layer, and not only of the nearest
    uint outlines;
    uint silhouettes;
    float creaseCosine; // below -1 without creases
    vec3 color;
    vec4 wireColor;
    uint cornerName;
};

layout(set = 0, binding = 1, scalar) uniform EdgeBlock { EdgeStyle style; };

#endif
