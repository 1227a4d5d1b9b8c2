// The light passes: what a pixel reflects, by the kind of scattering at its first surface.
#ifndef LIGHTING_LIGHT_PASSES_GLSL
#define LIGHTING_LIGHT_PASSES_GLSL
#include "../common.glsl"

layout(constant_id = 205) const bool SPLITS_LIGHT = false;

// Parts of a surface
const uint DIFFUSE_PART = 0;
const uint GLOSSY_PART = 1;
const uint TRANSMISSION_PART = 2;
const uint PARTS = 3;

// A part's two signals, which are filtered in place of those of paths/totals.glsl
const uint DIRECT_SIGNAL = 0;
const uint INDIRECT_SIGNAL = 1;

// The colours that compositor.comp keeps for each part of each pixel: see Lit
const uint LIT_EXACT = 0;
const uint LIT_ALBEDO = 1;
const uint LIT_COLORS = 2;

// The push constants of light_passes.comp
struct LightPasses {
    Vec3Ptr lit;
    uint64_t signals[PARTS];     // null where no light is traced
    FloatPtr targets[6];         // each part's direct and indirect pass; null if it is not wanted
};

#endif
