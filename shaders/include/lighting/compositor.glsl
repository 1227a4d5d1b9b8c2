// What compositor.comp is asked for.
#ifndef LIGHTING_COMPOSITOR_GLSL
#define LIGHTING_COMPOSITOR_GLSL
#include "../motion.glsl"

// For each pixel, pairs of an ID's bits and its mean coverage. Unused ones are zero.
struct Matte {
    FloatPtr slots;
    WordPtr ids; // by instance, or for MATERIAL_MATTE by material
};

const uint MATERIAL_MATTE = 1;

// A pass that is not wanted has a null pointer.
struct Compositor {
    FloatPtr depth;
    FloatPtr mist;
    FloatPtr normal;
    FloatPtr position;
    FloatPtr vector;
    FloatPtr diffuseColor;
    FloatPtr glossyColor;
    FloatPtr transmissionColor;
    FloatPtr volume;
    FloatPtr lit; // see light_passes.glsl
    FloatPtr emission;
    FloatPtr ao;
    FloatPtr objectIndex;
    FloatPtr materialIndex;
    FloatPtr uv;
    FloatPtr environment;
    FloatPtr aovs;       // four channels for each
    FloatPtr aovNumbers; // see MaterialRecord
    FloatPtr openShares; // of this sample, for ao
    KeyPtr layers;
    Matte mattes[3]; // of objects, materials and assets
    Moment moments[3]; // earlier, now and later
    uint layerCount;
    uint matteSlots;
    uint aovCount;
    uint uvName; // see readAttribute
    float alphaThreshold;
    float mistStart;
    float mistScale;
    float mistExponent;
};

READ_POINTER(CompositorPtr, Compositor, 8);

#endif
