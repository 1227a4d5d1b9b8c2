// What fog_crossing.comp found along a path's ray, for bounce.comp. These follow the batch's Found.
#ifndef FOG_CROSSINGS_GLSL
#define FOG_CROSSINGS_GLSL
#include "../paths/batch.glsl"
#include "haze.glsl"

struct FogCrossing {
    vec3 throughToLamp;
    vec3 through;
    bool isScattered; // the path did not get to the ray's end, and its next ray has taken that one's place
};

uint64_t fogCrossingAddress(uint place) { return batch.found + uint64_t(batch.paths + place) * 16u; }

void storeFogCrossing(uint place, FogCrossing crossing) {
    storeWords(fogCrossingAddress(place), uvec4(packHalves(crossing.throughToLamp, crossing.through), crossing.isScattered));
}

FogCrossing fogCrossingAt(uint place) {
    if (!HAS_FOG) return FogCrossing(vec3(1.0), vec3(1.0), false);
    uvec4 words = loadWords(fogCrossingAddress(place));
    Haze halves = unpackHaze(words.xyz);
    return FogCrossing(halves.light, halves.through, words.w != 0u);
}

#endif
