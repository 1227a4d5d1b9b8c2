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

vec3 partShare(uint slot, uint path) {
    vec4 share = loadSlot(splitSlot(slot), path);
    return batch.part == DIFFUSE_PART ? share.rgb : batch.part == GLOSSY_PART ? 1.0 - share.rgb - share.w : share.www;
}

void addPath(uint path) {
    vec3 light = loadSlot(SLOT_LIGHT, path).rgb + loadSlot(SLOT_LAST_RAY, path).rgb;
    vec3 byShadowRay = loadSplit(SPLIT_SHADOW_LIGHT, path), byRay = loadSplit(SPLIT_RAY_LIGHT, path);
    vec4 albedo = loadSlot(SLOT_ALBEDO, path);
#ifdef ONE_PART
    albedo.rgb = loadSplit(SPLIT_ALBEDOS + batch.part, path);
    vec3 share = partShare(SPLIT_RAY_SHARE, path);
    addSignal(DIRECT_SIGNAL, byShadowRay * partShare(SPLIT_SHADOW_SHARE, path) + byRay * share, albedo);
    addSignal(INDIRECT_SIGNAL, light * share, albedo);
#else
    if (has(lighting.flags, SHADOWS_KEY_LAMPS)) {
        vec3 lamps = vec3(0.0);
        uint key = 0u;
        do lamps += loadSlot(SLOT_KEY_LAMPS + key, path).rgb;
        while (++key < lighting.keyCount);
        addSignal(LAMP_SIGNAL, lamps, loadSlot(SLOT_UNSHADOWED, path));
    }
    if (!has(lighting.flags, FOLLOWS_PATHS)) return;
    addSignal(PATH_SIGNAL, light + byShadowRay + byRay, albedo);
#endif
    uvec4 guide = loadWords(batch.slots + uint64_t(slotOf(SLOT_GUIDE, path)) * 16u);
    totals[TOTAL_GUIDES] += vec4(unpackDirection(guide.x), 1.0) * float(guide.z);
    totals[TOTAL_GUIDES + 1u].rgb += unpackDirection(guide.y) * float(guide.z);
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
