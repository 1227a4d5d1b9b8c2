// The Solid view's settings. Directions are in view space.
#ifndef SOLID_LOOK_GLSL
#define SOLID_LOOK_GLSL
#include "view.glsl"

const uint LIGHT_STUDIO = 0;
const uint LIGHT_MATCAP = 1;
const uint LIGHT_FLAT = 2;

const uint COLOR_MATERIAL = 0;
const uint COLOR_OBJECT = 1;
const uint COLOR_RANDOM = 2;
const uint COLOR_VERTEX = 3;
const uint COLOR_TEXTURE = 4;
const uint COLOR_SINGLE = 5;
const uint COLOR_PARTS = 6;

// A material's Viewport Display settings
struct Display {
    vec4 color;
    float roughness;
    float metallic;
    uint textured; // its program's first texture takes the place of the colour
    uint showsColors; // the colour attribute or the ramp, also where the view asks for materials
    uint ramp;        // its first colour in look.ramps; NONE if the colour attribute shows
    uint rampName;    // the hash of the attribute that picks a colour; NONE for a position's Z
    float rampLow;
    float rampScale;  // colours for each unit
};

const uint RAMP_SIZE = 256;

READ_POINTER(DisplayPtr, Display, 4);

struct SolidLook {
    DisplayPtr displays;
    FloatPtr ramps;   // three floats a colour
    KeyPtr matcap;    // two texels of four half floats a pixel: diffuse and specular
    FloatPtr shades;  // what cavity and shadow leave of each opaque pixel; null without them
    KeyPtr normals;   // see packNormal; only with cavity
    mat3x4 lampDirections; // a lamp a row, so that all four are shaded at once
    mat3x4 lampDiffuse;
    mat3x4 lampSpecular;
    vec4 lampWraps;
    vec3 ambient;
    ivec2 matcapSize;
    uint specular;
    uint colorSource;
    uint colorName; // the hashes of two attributes
    uint uvName;
    vec3 singleColor;
    vec3 background[2];
    uint radialBackground;
    vec2 screenCavity; // for ridges and valleys, the bend at which they are strongest
    vec2 worldCavity;  // their strengths
    float cavityDistance;
    float cavityAttenuation;
    uint cavitySamples; // 0 without world cavity
    int lineWidth;
    float depthShading; // of dots without normals
};

layout(set = 0, binding = 1, scalar) uniform SolidBlock { SolidLook look; };

// An instance and a unit normal in one word. No surface is EMPTY_KEY.
uint64_t packNormal(uint instance, vec3 normal) {
    uvec3 steps = uvec3(normal * 511.0 + 511.5);
    return packUint2x32(uvec2(steps.x | steps.y << 10 | steps.z << 20, instance));
}

vec3 normalOf(uint64_t word) { return vec3(uvec3(word) >> uvec3(0, 10, 20) & 0x3FFu) / 511.0 - 1.0; }
uint instanceOf(uint64_t word) { return uint(word >> 32); }

#endif
