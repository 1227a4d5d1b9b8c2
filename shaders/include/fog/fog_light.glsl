// The light that media scatter in front of what the camera sees, as fog_light.comp leaves it.
#ifndef FOG_FOG_LIGHT_GLSL
#define FOG_FOG_LIGHT_GLSL
#include "../lighting/state.glsl"

struct FogLight {
    vec3 light;     // for the picture: as it was measured if Open Image Denoise follows, and else filtered
    float variance; // of that, summed over the colours
    vec3 filtered;  // for the passes
    float albedo;
};

FogLight fogLightAt(uint index) {
    if (lighting.media.light == 0ul) return FogLight(vec3(0.0), 0.0, vec3(0.0), 0.0);
    vec4 first = loadVector(lighting.media.light, 2u * index), second = loadVector(lighting.media.light, 2u * index + 1u);
    return FogLight(first.rgb, first.w, second.rgb, second.w);
}

// The media's part of a pixel's denoised light. Surfaces have the rest.
vec3 fogPartOf(uint index, vec3 whole, vec3 surfaceAlbedo) {
    if (lighting.media.light == 0ul) return vec3(0.0);
    return surfaceAlbedo == vec3(0.0) ? whole : min(fogLightAt(index).filtered, whole);
}

#endif
