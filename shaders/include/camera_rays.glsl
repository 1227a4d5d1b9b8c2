// What the kernels in camera/ are given.
#ifndef CAMERA_RAYS_GLSL
#define CAMERA_RAYS_GLSL
#include "camera.glsl"
#include "motion.glsl"
#include "tracing/random.glsl"
#include "tracing/rays.glsl"

// How a place on the film, in the units of the camera's window, becomes a direction
const uint PROJECTION_FLAT = 0;
const uint PROJECTION_EQUIRECTANGULAR = 1; // longitude and latitude
const uint PROJECTION_CYLINDER = 2;        // longitude, and height over the radius
const uint PROJECTION_CUBE_FACE = 3;       // the angles about two axes
const uint PROJECTION_POLYNOMIAL = 4;      // a fisheye whose angle is a polynomial in the radius
const uint PROJECTION_EQUISOLID = 5;

struct CameraRays {
    View pinhole;      // that the rasterizer drew
    Moment moments[2]; // the start and the end of the sample's slice of the shutter
    KeyPtr pinholeLayers;
    KeyPtr smears;     // see smear.comp; null if nothing is smeared
    KeyPtr layers;
    uint layerCount;
    uint allAreLayers; // as under X-ray
    uint layerLobes;   // materials with any of these are layers
    uint projection;
    float polynomial[5];
    float widestAngle; // of a fisheye, from its axis
    float focus;
    vec2 aperture;     // its radii
    uint blades;       // 0 if it is round
    float bladeAngle;
    ivec2 firstPixel;  // of a crop, in the whole frame
    uint sequenceBits; // see sequenceOf
};

READ_POINTER(CameraRaysPtr, CameraRays, 8);

// The push constants
struct CameraBatch {
    CameraRaysPtr request;
    RayQueue arriving; // its header is null at the first step
    RayQueue leaving;  // and this one's at the last
    uint64_t found;
    uint firstPixel;
    uint pixels;
};

layout(push_constant, scalar) uniform CameraBatchBlock { CameraBatch batch; };
#define camera batch.request.at[0] // a copy would not fit in registers

// Uses that no path has
const uint FOR_LENS = 0x10000;
const uint FOR_TIME = 0x10001;

vec2 drawFor(uint use, ivec2 pixel) { return randomPair(sequenceOf(uvec2(pixel + camera.firstPixel), view.sampleIndex, camera.sequenceBits), use); }

#endif
