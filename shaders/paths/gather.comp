#version 460
// variant: ONE_PART
// Adds a batch's finished paths to their cells' totals. ONE_PART takes only what batch.part scatters.
#include "paths/batch.glsl"
#include "paths/totals.glsl"

layout(local_size_x = RAY_GROUP) in;

vec4 totals[TOTAL_VECTORS];

// `whole.w` says whether the path was random.
void addSignal(uint signal, vec3 light, vec4 whole) {
    float weight = meanOf(abs(whole.rgb)), count = totals[2u * signal + 1u].w;
    if (weight == 0.0) return;
    totals[2u * signal] += vec4(light, weightedSquare(light, whole.rgb));
    count = (abs(count) + 1.0) * (count > 0.0 || whole.w > 0.0 ? 1.0 : -1.0);
    totals[2u * signal + 1u] = vec4(totals[2u * signal + 1u].rgb + whole.rgb, count);
}

vec3 loadSplit(uint slot, uint path) { return SPLITS_LIGHT ? loadSlot(splitSlot(slot), path).rgb : vec3(0.0); }

// The slot has the diffuse part's share of a ray's light, and then 1 if the rest was refracted.
vec3 partShare(uint slot, uint path) {
    vec4 share = loadSlot(splitSlot(slot), path);
    return batch.part == DIFFUSE_PART ? share.rgb : (1.0 - share.rgb) * float(batch.part == TRANSMISSION_PART == (share.w > 0.0));
}

// What the first surface's rays to the key lamps found
vec3 keyLight(uint path) {
    vec3 light = vec3(0.0);
    uint key = 0u;
    if (has(lighting.flags, TRACES_KEY_LAMPS)) do {
        vec3 own = loadSlot(SLOT_KEY_LAMPS + key, path).rgb;
#ifdef ONE_PART
        own *= partShare(SPLIT_SHADOW_SHARES + key, path);
#endif
        light += own;
    } while (++key < lighting.keyCount);
    return light;
}

void addPath(uint path) {
    vec3 light = loadSlot(SLOT_LIGHT, path).rgb + loadSlot(SLOT_LAST_RAY, path).rgb + clampedIndirect(loadSlot(SLOT_SHADOW_RAY, path).rgb);
    vec3 byShadowRay = loadSplit(SPLIT_SHADOW_LIGHT, path), byRay = loadSplit(SPLIT_RAY_LIGHT, path), ambient = loadSplit(SPLIT_DIFFUSE_LIGHT, path);
#ifdef ONE_PART
    vec4 albedo = loadSlot(splitSlot(SPLIT_ALBEDOS + batch.part), path);
    vec3 share = partShare(SPLIT_RAY_SHARE, path), direct = keyLight(path) + byRay * share + ambient * float(batch.part == DIFFUSE_PART);
    addSignal(DIRECT_SIGNAL, direct + byShadowRay * partShare(SPLIT_SHADOW_SHARES + lighting.keyCount, path), albedo);
    addSignal(INDIRECT_SIGNAL, light * share, albedo);
#else
    vec4 albedo = loadSlot(SLOT_ALBEDO, path);
    if (has(lighting.flags, TRACES_KEY_LAMPS)) addSignal(LAMP_SIGNAL, keyLight(path), loadSlot(SLOT_LAMP_WEIGHT, path));
    if (has(lighting.flags, FOLLOWS_PATHS)) addSignal(PATH_SIGNAL, light + byShadowRay + byRay + ambient, albedo);
#endif
    Guide guide = loadGuide(path);
    if (!has(lighting.flags, FOLLOWS_PATHS) || guide.deferred != vec3(0.0)) return;
    vec4 first = loadSlot(SLOT_ALBEDO, path);
    totals[TOTAL_GUIDES] += vec4(guide.normal * meanOf(first.rgb), first.w > 1.0);
    totals[TOTAL_GUIDES + 1u] += vec4(guide.albedo, meanOf(first.rgb));
}

void main() {
    uint block = THREAD_INDEX;
    if (block >= batch.paths / batch.rounds) return;
    ivec2 pixel = pixelOf(blockAt(block));
    if (any(greaterThanEqual(pixel, view.size))) return;
    uvec2 cell = uvec2(pixel) / batch.cell;
    uint first = TOTAL_VECTORS * (cell.y * ((uint(view.size.x) + batch.cell - 1u) / batch.cell) + cell.x);
    [[unroll]] for (uint index = 0u; index < TOTAL_VECTORS; index++) totals[index] = loadVector(batch.totals, first + index);
    uint round = 0u;
    do addPath(block * batch.rounds + round);
    while (++round < batch.rounds);
    [[unroll]] for (uint index = 0u; index < TOTAL_VECTORS; index++) storeVector(batch.totals, first + index, totals[index]);
}
