// The lamps and the world of one sample, and where its light is gathered.
#ifndef LIGHTING_STATE_GLSL
#define LIGHTING_STATE_GLSL
#include "../tracing/words.glsl"
#include "../view.glsl"
#include "arithmetic.glsl"

layout(constant_id = 200) const bool TRACED = false;
layout(constant_id = 202) const bool HAS_LOCAL_LAMPS = false;
layout(constant_id = 203) const bool HAS_WORLD_MAP = false;
layout(constant_id = 204) const bool HAS_FOG = false;
layout(constant_id = 207) const bool SHOWS_LAMPS = false; // some lamp is visible to the camera

const uint LAMP_SUN = 0;
const uint LAMP_SPHERE = 1;
const uint LAMP_GLOW = 2; // a disc that faces whatever it lights: Blender's soft falloff
const uint LAMP_RECTANGLE = 3;
const uint LAMP_ELLIPSE = 4;

// A lamp's flags
const uint LAMP_SEEN_BY_CAMERA = 1;
const uint LAMP_IN_WORLD_NODES = 2; // it was taken out of the world's map

struct Lamp {
    vec3 position;
    uint rayFlags;      // of its shadow rays
    mat3 axes;          // orthonormal; it shines along -z
    vec3 intensity;     // irradiance on its axis, at distance 1
    uint kind;
    vec2 extent;        // radii or half sizes; for a sun, the tangent of half its angle
    vec2 coneScale;     // what stretches a spot's x and y to a round cone
    float coneCosine;
    float coneSharpness; // 0 where there is no cone
    float spreadTangent; // of half an area lamp's spread; 0 where it has no grid
    float spreadScale;   // keeps the power the same
    vec3 factors;        // on its light, for each of the parts of a surface
    float scattered;     // and for fog
    uint flags;
    uint receiverSet;    // see inLinkSet
    uint record;         // of its nodes: see MaterialTable.lamp_record
    vec3 scale;          // of its axes, for its nodes
};

// A patch of a glowing mesh
struct Emitter {
    vec3 radiance;
    uint instance;
    uint first; // of its entries in LightingState.emitterTriangles
    uint last;
};

struct EmitterTriangle {
    uint primitive; // meshlet * MAX_TRIANGLES + triangle
    float before;   // the share of its patch's area that the earlier ones have
    float share;
};

// It is binary, and its nodes are numbered from 1. Each is three vec4: its children's bounding spheres,
// then their powers and, if they are leaves, their lights. Emitters are numbered on from the lamps.
struct LightTree {
    uint64_t nodes;
    uint firstLeaf; // 0 if there is no tree
    uint spare;
};

READ_POINTER(LampPtr, Lamp, 4);
READ_POINTER(EmitterPtr, Emitter, 4);
READ_POINTER(EmitterTrianglePtr, EmitterTriangle, 4);

// One pass over the traced light: see paths/totals.glsl
struct Filtering {
    uint64_t totals;
    uint64_t surfaces; // a CellSurface for each cell
    uint64_t source;   // a plane of cells for each signal
    uint64_t target;
    uint64_t denoised; // what Open Image Denoise made of the picture, or 0: see guides.comp
    UintPtr isNoisy;   // whether the paths of any cell disagree
    ivec2 size;        // in cells
    uint cell;         // pixels across one
    uint signals;      // a bit for each that is wanted
    int spacing;       // between the filter's taps
    uint knowsVariance; // a bit for each signal whose cells have enough paths to measure their own
};

// See fog/froxels.glsl
struct FogGrid {
    uint64_t lights;    // a vec4 for each froxel
    uint64_t throughs;  // likewise: the share of light that passes
    FloatPtr depths;    // where each column starts and ends
    ivec2 size;
    uint cell;          // pixels across a column
    uint spare;
};

// See the folder fog/
struct Media {
    uint64_t volumes;
    uint64_t tree;    // of their boxes
    uint64_t layers;  // the haze in front of each key, or 0 where froxels have it
    uint64_t ends;    // a HazeEnd for each pixel, or 0
    uint64_t light;   // that is scattered toward the camera, once it is filtered, or 0: see fog_light.comp
    FogGrid froxels;
    uint count;
    uint firstLeaf;
    uint bounces;     // in media, after the first
    float fineness;   // a factor on the steps through uneven ones
};

// Flags
const uint TRACES_KEY_LAMPS = 1;      // the first surface sends a shadow ray to each
const uint ESTIMATES_KEY_LAMPS = 2;   // shading works out their light, and those rays only dim it
const uint FOLLOWS_PATHS = 4;         // there is other light to trace: the world's, other lamps', or bounces
const uint OCCLUDES_WORLD = 8;        // for diffuse surfaces too
const uint BENDS_LIGHT = 16;          // glass refracts. Otherwise the camera sees straight through it.
const uint RAYS_MEET_LAMPS = 32;      // some lamp has a size
const uint LAST_RAYS_MEET_LIGHT = 64; // such a lamp, a glowing surface, or the world's nodes
const uint FIRST_HITS_ARE_RANDOM = 128; // by a lens, or by the time within the shutter
const uint COUNTS_ESCAPES = 256;      // see openings.glsl

struct LightingState {
    LampPtr lamps;        // key lamps, which every pixel samples; then other suns; then those of the trees
    KeyPtr worldMap;      // see world_map.glsl
    FloatPtr worldShares; // see light_choice.glsl
    UintPtr escapes;      // see openings.glsl
    uint64_t openings;
    LightTree lightTree;  // of lamps and emitters, to draw one from
    LightTree lampTree;   // of lamps alone, for rays to meet
    EmitterPtr emitters;
    EmitterTrianglePtr emitterTriangles;
    FloatPtr patchAreas;  // for each instance, the mean area of its emitters; 0 if it has none
    uint64_t reflected;   // see reflected.glsl
    uint64_t starts;      // likewise; 0 where every path starts at the opaque key
    FloatPtr occlusion;   // each pixel's open share, for the Ambient Occlusion node
    uint64_t bevels;      // and its change of normal, with the instance that has it: see bevel.comp
    uint64_t exact;       // the light that needs no paths, a vec4 for each pixel
    Filtering filtered;   // the rest
    Media media;
    uint keyCount;
    uint otherSuns;
    uint lampCount;
    uint flags;
    uint bounces;         // of the diffuse kind at most, and as many glossy ones
    uint totalBounces;    // of all kinds
    ivec2 firstPixel;     // of a crop, in the whole frame
    float exposure;       // the film's, which scales all light
    vec4 worldSun;        // the axis and the cosine of the cone where a sun was taken out of the map
    vec3 ambient[9];      // the world's irradiance over pi, as a quadratic in the normal
};

layout(set = 0, binding = 1, scalar) uniform LightingBlock { LightingState lighting; };

float occlusionAt(ivec2 pixel) { return uint64_t(lighting.occlusion) == 0ul ? 1.0 : lighting.occlusion.at[pixelIndex(pixel)]; }

vec3 bevelAt(ivec2 pixel, uint instance) {
    uvec4 words = lighting.bevels == 0ul ? uvec4(NONE) : loadWords(lighting.bevels + uint64_t(pixelIndex(pixel)) * 16u);
    return words.w == instance ? uintBitsToFloat(words.xyz) : vec3(0.0);
}

vec3 aboutCamera(vec3 world) {
    precise vec3 position = (world - view.origin) - view.originRest;
    return position;
}

#endif
