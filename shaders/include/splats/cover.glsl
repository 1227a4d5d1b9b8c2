// What the splats leave for shading, in planes of a 64-bit word a pixel: the key of the splat that stands
// for the pixel, the cover in front of its opaque key, and the cover in front of each translucent layer.
#ifndef SPLATS_COVER_GLSL
#define SPLATS_COVER_GLSL
#include "../kinds/splats.glsl"
#include "../view.glsl"

const uint COVER_PLANES = 2; // without the layers'

// Splats are blended in sRGB, as they were trained.
struct Cover {
    vec3 color; // premultiplied
    float through;
};

// Rays may have put them into the keys instead.
bool splatsAreDrawn() { return HAS_SPLATS && uint64_t(view.splatCover) != 0ul; }

// In a peel, the covers of a pixel's layers follow its list of keys, from here on.
uint64_t listedCovers = 0ul;

// `layer` is NONE for all that lies in front of the opaque key.
KeyPtrElement coverOf(uint index, uint layer) {
    if (listedCovers != 0ul && layer != NONE) return KeyPtrElement(listedCovers) + layer;
    return KeyPtrElement(view.splatCover) + ((layer + COVER_PLANES) * uint(view.size.x * view.size.y) + index);
}

Cover loadCover(uint index, uint layer) {
    uvec2 halves = unpackUint2x32(coverOf(index, layer).value);
    vec4 cover = vec4(unpackHalf2x16(halves.x), unpackHalf2x16(halves.y));
    return Cover(cover.rgb, cover.a);
}

// EMPTY_KEY where no splat shows
uint64_t splatKey(uint index) { return view.splatCover.at[index]; }

// The nearer of a key and the splats', where those hide most of what lies behind
uint64_t nearestWithSplats(uint index, uint64_t key) {
    return splatsAreDrawn() && loadCover(index, NONE).through <= 0.5 ? min(key, splatKey(index)) : key;
}

bool splatsAreHoldout(uint index) {
    uint64_t key = splatKey(index);
    if (key == EMPTY_KEY) return false;
    uint instance = bundleOwner(uint((key & view.scene.idMask) >> BUNDLE_SHIFT));
    return has(view.scene.objects.at[view.scene.instances.at[instance].owner].flags, HOLDOUT);
}

// The light that it adds to `through` times what lies behind, where that is not known
vec3 coverLight(Cover cover) { return fromSrgb(cover.color / max(1.0 - cover.through, FAINTEST_SPLAT)) * (1.0 - cover.through); }

// Where it is known, the two blend as in training.
vec3 coverLight(Cover cover, vec3 behind) {
    return cover.through == 1.0 ? vec3(0.0) : fromSrgb(cover.color + cover.through * toSrgb(behind)) - cover.through * behind;
}

// Both colours are premultiplied.
vec4 underSplats(uint index, uint layer, vec4 behind) {
    if (!splatsAreDrawn()) return behind;
    Cover cover = loadCover(index, layer);
    vec3 light = behind.a == 1.0 ? coverLight(cover, behind.rgb) : coverLight(cover);
    return vec4(light, 1.0 - cover.through) + cover.through * behind;
}

// The light of a splat that a ray has met. `direction` is in object space.
vec3 splatLight(uint geometry, uint meshlet, uint index, vec3 direction) {
    WordPtr topology = view.scene.geometries.at[geometry].topology;
    WordPairPtr pairs = splatPairs(topology, view.scene.geometries.at[geometry].meshlets.at[meshlet].topology);
    return fromSrgb(splatColor(pairs, index, loadSplat(pairs, index), unitOr(direction, vec3(0.0, 0.0, 1.0))));
}

#endif
