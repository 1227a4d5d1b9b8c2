// What shading leaves of each pixel for the passes that trace its light.
//
// A pixel's colour is exact + lamps * (the key lamps' signal) + albedo * (the paths' signal). In a result, `lamps`
// is the albedo too. In a draft it is an estimate of their light, and the signal is the share of them in view
// (Heitz, Hill and McGuire, 2018). So a signal may be filtered, or traced for fewer pixels, and textures stay sharp.
#ifndef PATHS_REFLECTED_GLSL
#define PATHS_REFLECTED_GLSL
#include "../lighting/state.glsl"

const uint REFLECTED_BYTES = 32;
const uint START_BYTES = 32;

struct Reflected {
    vec3 lamps;
    vec3 albedo;
    vec4 shape; // the normal in view space, and the depth, both times the albedo's mean
};

const Reflected NOTHING_REFLECTED = Reflected(vec3(0.0), vec3(0.0), vec4(0.0));

// Hair has no smooth surface to filter along. It gives this normal, which no surface in view has.
const vec3 NORMAL_OF_HAIR = vec3(0.0, 0.0, 1.0);

bool isHair(vec3 normal) { return normal.z > 0.9; }

uint packDirection(vec3 direction) {
    uvec3 steps = uvec3(ivec3(clamp(direction, -1.0, 1.0) * 511.0 + 511.5));
    return steps.x | steps.y << 10 | steps.z << 20;
}

vec3 unpackDirection(uint word) { return vec3(ivec3(uvec3(word) >> uvec3(0, 10, 20) & 1023u) - 511) / 511.0; }

vec4 shapeOf(Reflected reflected) { return reflected.shape / max(meanOf(reflected.albedo), 1e-30); }

Reflected loadReflected(uint index) {
    vec4 a = loadVector(lighting.reflected, 2u * index), b = loadVector(lighting.reflected, 2u * index + 1u);
    return Reflected(a.rgb, b.rgb, vec4(unpackDirection(floatBitsToUint(a.w)), b.w) * meanOf(b.rgb));
}

void storeReflected(uint index, Reflected reflected) {
    vec4 shape = shapeOf(reflected);
    storeWords(lighting.reflected + uint64_t(index) * REFLECTED_BYTES, uvec4(floatBitsToUint(reflected.lamps), packDirection(shape.xyz)));
    storeVector(lighting.reflected, 2u * index + 1u, vec4(reflected.albedo, shape.w));
}

// `resumes` says that nearer layers of the same sample are already in.
void addReflected(uint index, Reflected own, bool resumes) {
    own.lamps = finite(own.lamps);
    own.albedo = finite(own.albedo);
    own.shape = mix(own.shape, vec4(0.0), isnan(own.shape));
    float share = 1.0 / float(view.sampleIndex + 1u);
    if (resumes || share < 1.0) {
        Reflected mean = loadReflected(index);
        float kept = resumes ? 1.0 : 1.0 - share;
        own = Reflected(mean.lamps * kept + own.lamps * share, mean.albedo * kept + own.albedo * share, mean.shape * kept + own.shape * share);
    }
    storeReflected(index, own);
}

// The layer that a translucent pixel's paths start from. Their weight is weight * total.
struct Start {
    uint64_t key;
    vec3 weight;
    float total;
    bool isRandom; // another layer might have been taken, so even a sharp shadow is noisy
};

Start loadStart(uint index) {
    vec4 weights = loadVector(lighting.starts, 2u * index);
    return Start(KeyPtr(lighting.starts).at[4u * index + 2u], weights.rgb, weights.w, UintPtr(lighting.starts).at[8u * index + 6u] != 0u);
}

void storeStart(uint index, Start start) {
    storeVector(lighting.starts, 2u * index, vec4(start.weight, start.total));
    KeyPtr(lighting.starts).at[4u * index + 2u] = start.key;
    UintPtr(lighting.starts).at[8u * index + 6u] = uint(start.isRandom);
}

#endif
