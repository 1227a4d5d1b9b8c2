// What edges.comp is asked for.
#ifndef SOLID_EDGES_GLSL
#define SOLID_EDGES_GLSL
#include "view.glsl"

struct EdgeStyle {
    UintPtr ink; // see Film
    UintPtr marks; // for widen_lines.comp: the cover of thin lines and of cuts' outlines, a byte each
    WordPtr hatches; // for each instance, the angle of its hatching as a float; or null
    KeyPtr layers;
    uint layerCount;
    uint seesThrough; // finds the edges of every layer, and not only of the nearest
    uint outlines;
    uint silhouettes;
    float creaseCosine; // below -1 without creases
    vec3 color;
    vec4 wireColor;
    uint cornerName;
    vec4 capInk; // fills caps or hatches them; premultiplied
    // In pixels
    float lineWidth;
    float cutWidth; // 0 leaves cuts without an outline
    float hatchSpacing;
};

layout(set = 0, binding = 1, scalar) uniform EdgeBlock { EdgeStyle style; };

#endif
