// The lamps, shadow maps, world and occlusion of one sample.
#ifndef LIGHTING_STATE_GLSL
#define LIGHTING_STATE_GLSL
#include "../view.glsl"
#include "arithmetic.glsl"

layout(constant_id = 200) const bool USE_SHADOWS = false;
layout(constant_id = 201) const bool USE_OCCLUSION = false;
layout(constant_id = 202) const bool HAS_LOCAL_LAMPS = false;
layout(constant_id = 203) const bool HAS_WORLD_MAP = false;
layout(constant_id = 204) const int SHADOW_FILTER = 1; // half its width, in texels

const uint LAMP_SUN = 0;
const uint LAMP_SPHERE = 1;
const uint LAMP_GLOW = 2; // a disc that faces whatever it lights: Blender's soft falloff
const uint LAMP_RECTANGLE = 3;
const uint LAMP_ELLIPSE = 4;

const uint LAMP_CELL = 32;  // pixels across
const uint SHADOW_CELL = 8; // texels across
const int NEARBY_CELLS = 3;
const float MAX_SHADOW_SLOPE = 10.0;
const float NO_CASTER = 1e18;

struct Lamp {
    vec3 position;
    float inverseRange; // 0 reaches everywhere
    mat3 axes;          // orthonormal; it shines along -z
    vec3 intensity;     // irradiance on its axis, at distance 1
    uint kind;
    vec2 extent;        // radii or half sizes; for a sun, the tangent of half its angle
    vec2 coneScale;     // what stretches a spot's x and y to a round cone
    float coneCosine;   // -2 where there is no cone
    float coneSharpness;
    float spreadTangent; // of half an area lamp's spread; 0 where it has no grid
    float spreadScale;   // keeps the power the same
    float diffuse;
    float specular;
    uint firstMap;
    uint mapCount;
};

// A window of a sun's plane, or of a face of the cube around a lamp.
struct ShadowMap {
    FloatPtr depths; // z for a sun and -1 / z for the rest: both are linear across the map
    KeyPtr cells;    // see ShadowCell
    vec3 origin;
    uint face;       // see toFace
    vec2 center;     // texel = xy / z * focal + center, with z = 1 for a sun
    ivec2 size;
    float focal;
    float nearest;   // no caster has less depth
};

READ_POINTER(LampPtr, Lamp, 4);
READ_POINTER(ShadowMapPtr, ShadowMap, 8);

struct LightingState {
    LampPtr lamps;
    ShadowMapPtr maps;
    UintPtr cells;        // for each cell, a bit per lamp: opaque, then translucent. 0 if lamps are few.
    KeyPtr worldMap;      // see world_map.glsl
    KeyPtr occlusion;     // see occlusion.glsl
    uint lampCount;
    ivec2 firstPixel;     // of a crop, in the whole frame
    float lodError;       // pixels
    float exposure;       // the film's, which scales all light
    vec3 ambient[9];      // the world's irradiance over pi, as a quadratic in the normal
    ivec2 occlusionSize;
    vec2 occlusionOffset; // texel = pixel * occlusionScale + occlusionOffset
    float occlusionScale;
    uint hasFloor;
    mat3x4 toFloor;       // from view space to where the floor is the square from -1 to 1 at height 0
};

layout(set = 0, binding = 1, scalar) uniform LightingBlock { LightingState lighting; };

vec3 aboutCamera(vec3 world) {
    precise vec3 position = (world - view.origin) - view.originRest;
    return position;
}

struct ShadowCell {
    float middle;  // the depth there
    float nearest; // the least depth within NEARBY_CELLS
    int calm;      // how many cells away the surface breaks, below 16: it takes the low bits of `nearest`
};

uint64_t packCell(ShadowCell cell) {
    return packUint2x32(uvec2(floatBitsToUint(cell.middle), floatBitsToUint(cell.nearest) & ~15u | uint(cell.calm)));
}

ShadowCell unpackCell(uint64_t word) {
    uvec2 halves = unpackUint2x32(word);
    return ShadowCell(uintBitsToFloat(halves.x), uintBitsToFloat(halves.y), int(halves.y & 15u));
}

ivec2 shadowCells(ivec2 size) { return ivec2((uvec2(size) + SHADOW_CELL - 1u) / SHADOW_CELL); }

ivec2 shadowCellMiddle(ivec2 cell, ivec2 size) { return min(cell * int(SHADOW_CELL) + int(SHADOW_CELL) / 2, size - 1); }

#endif
