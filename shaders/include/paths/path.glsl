// The path that a thread of bounce.comp follows, and the surface that it is on.
#ifndef PATHS_PATH_GLSL
#define PATHS_PATH_GLSL
#include "../material.glsl"
#include "batch.glsl"
#include "light_choice.glsl"

const float SPREAD_PER_ALPHA = 0.05; // a texture's filter takes so little of a lobe's blur, and paths average the rest

// What each of a step's random numbers is for
const uint FOR_DIRECTION = 0;
const uint FOR_CROSSING = 1; // glass, and for Russian roulette
const uint FOR_CHOICE = 2;   // of a light among its kind, and of one among the candidates
const uint FOR_TINT = 3;
const uint FOR_LAYER = 4;    // hair or the rest, and the subsurface or the rest
const uint FOR_INSIDE = 5;   // the way through a hair, or the first leg of a walk
const uint FOR_LIGHTS = 8;   // one for each candidate

// What a path keeps between steps, besides its ray
struct Path {
    float pdf;          // of its last direction; 0 after a delta lobe
    float diffuseShare; // of the BSDF in that direction
    float width;        // of the cone that filters textures
    float spread;
    float travelled;    // through tinted surfaces, since it last turned
    float minimumPdf;   // of all its directions, up to 1
    uint bounces;
    uint diffuseBounces;
    uint glossyBounces;
    bool seeksGuide;    // it has met only mirrors and glass
    uint owner;         // of the surface where it last turned
    uint volumeBounces;
};

uint number; // of the path in its batch
Path path;
vec3 throughput;
Sequence sequence;

Hit hit;
vec3 outward; // its face's normal, on the side that the path came from
vec3 bulge;   // see toSmoothSurface
float margin; // see clearance

void loadPath() {
    uvec4 words = loadWords(slotAddress(SLOT_STATE, number));
    vec4 first = uintBitsToFloat(words);
    first.y = unpackUnorm2x16(words.y).x;
    openingCell = words.y >> 16;
    uvec4 second = loadWords(slotAddress(SLOT_STATE + 1u, number)), counts = second.zzzz >> uvec4(0, 8, 16, 24) & 255u;
    path = Path(first.x, first.y, first.z, first.w, uintBitsToFloat(second.x), uintBitsToFloat(second.y), counts.x, counts.y, counts.z, has(counts.w, 1u), second.w, counts.w >> 1);
}

void storePath() {
    uint counts = path.bounces | path.diffuseBounces << 8 | path.glossyBounces << 16 | uint(path.seeksGuide) << 24 | path.volumeBounces << 25;
    uint shareAndCell = packUnorm2x16(vec2(path.diffuseShare, 0.0)) | openingCell << 16;
    storeWords(slotAddress(SLOT_STATE, number), uvec4(floatBitsToUint(path.pdf), shareAndCell, floatBitsToUint(vec2(path.width, path.spread))));
    storeWords(slotAddress(SLOT_STATE + 1u, number), uvec4(floatBitsToUint(vec2(path.travelled, path.minimumPdf)), counts, path.owner));
}

vec2 draw(uint use) { return randomPair(sequence, 64u * batch.step + use); }

// Where the light goes that the path's present ray finds
uint slotForRay(uint usual) { return SPLITS_LIGHT && path.bounces == 1u ? splitSlot(SPLIT_RAY_LIGHT) : usual; }

bool mayScatter() { return max(path.diffuseBounces, path.glossyBounces) <= lighting.bounces && path.bounces <= lighting.totalBounces; }

// For light that this many surfaces scatter on its way to the camera
vec3 clamped(vec3 light, uint surfaces) { return surfaces > 1u ? clampedIndirect(finite(light)) : finite(light); }

// The share of its light that the path's present ray takes from a light which shadow rays draw with this pdf
float weightOfRay(float lightPdf) { return path.pdf > 0.0 ? powerHeuristic(path.pdf, lightPdf) : 1.0; }

// From a flat triangle out to the curved surface that its normals describe (Hanika, 2021).
vec3 toSmoothSurface(Curvature curvature) {
    vec3 point = hit.corners * hit.weights, offset = vec3(0.0);
    [[unroll]] for (int corner = 0; corner < 3; corner++) {
        vec3 normal = curvature.normals[corner];
        float height = dot(hit.corners[corner] - point, normal);
        offset += hit.weights[corner] * (hit.backfacing ? min(height, 0.0) : max(height, 0.0)) * normal;
    }
    return offset * mat3(hit.transform);
}

// A grazing ray starts on the curved surface, or the facets of a coarse mesh would shadow each other.
vec3 rayOrigin(vec3 direction, bool mayCross) {
    float cosine = dot(direction, outward);
    if (mayCross && cosine < 0.0) return hit.position - outward * margin;
    return hit.position + outward * margin + bulge * clamp(1.5 - 6.0 * cosine, 0.0, 1.0);
}

#endif
