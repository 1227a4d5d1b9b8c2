#version 460
// Adds one sample to the compositor's passes, as Cycles defines them. Colours, mist and mattes blend
// through translucent layers. The rest describe the first surface that is opaque enough.
#include "lighting.glsl"
#include "lighting/compositor.glsl"

layout(local_size_x = 16, local_size_y = 8) in;
layout(push_constant, scalar) uniform Push { CompositorPtr request; };
#define passes request.at[0] // a copy would not fit in registers

const float BACKGROUND_DEPTH = 1e10;

struct Values {
    bool found;
    float depth;
    vec3 normal;
    vec3 position;
    vec4 vector;
    uvec2 indices;
    float clarity; // 1 - mist
    Lit parts[PARTS];
    vec3 volume;
    vec3 emission;
    float ao;
    vec3 through;
    vec3 lightThrough; // more than that where no rays are traced, and glass is seen straight through
    vec3 uv;
};

// A pass that is not `averaged` keeps the first sample, since a mean across an edge is nonsense.
void store(uint64_t address, uint index, uint channels, vec4 value, bool averaged) {
    if (address == 0ul || (view.sampleIndex > 0u && !averaged)) return;
    FloatPtr pass = FloatPtr(address);
    value = mix(value, vec4(0.0), isnan(value));
    [[unroll]] for (uint channel = 0u; channel < channels; channel++) {
        uint place = index * channels + channel;
        float mean = view.sampleIndex > 0u ? pass.at[place] : 0.0;
        pass.at[place] = mean + (value[channel] - mean) / float(view.sampleIndex + 1u);
    }
}

// Call it once the material has run. A pixel without a surface passes NONE.
void storeAovs(uint index, uint materialIndex) {
    for (uint aov = 0u; aov < passes.aovCount; aov++) {
        vec4 value = vec4(0.0);
        if (materialIndex != NONE) {
            MaterialRecordPtr material = materialRecord(materialIndex);
            FloatPtr data = FloatPtr(view.scene.materials + material.at[0].data * 4u);
            uint at = material.at[0].aovs.first, end = material.at[0].aovs.end;
            if (at < end) do {
                vec3 operands = vec3(data.at[at + 1u], data.at[at + 2u], data.at[at + 3u]);
                if (data.at[at] == passes.aovNumbers.at[aov]) value = vec4(resolve(SURFACE_FEATURES, operands), 1.0);
            } while ((at += 4u) < end);
        }
        store(uint64_t(passes.aovs), index * passes.aovCount + aov, 4u, value, true);
    }
}

// Makes room for this sample in the means.
void fadeMattes(uint index) {
    float kept = float(view.sampleIndex) / float(view.sampleIndex + 1u);
    for (uint kind = 0u; kind < 3u; kind++) {
        FloatPtr slots = passes.mattes[kind].slots;
        uint at = 2u * index * passes.matteSlots, end = at + 2u * passes.matteSlots;
        if (uint64_t(slots) != 0ul) do {
            if (view.sampleIndex == 0u) slots.at[at] = slots.at[at + 1u] = 0.0;
            slots.at[at + 1u] *= kept;
        } while ((at += 2u) < end);
    }
}

// In a full pixel, a new ID takes the place of the faintest if it covers more.
void addToMattes(Hit hit, uint index, float share) {
    share /= float(view.sampleIndex + 1u);
    for (uint kind = 0u; kind < 3u; kind++) {
        Matte matte = passes.mattes[kind];
        if (uint64_t(matte.slots) == 0ul) continue;
        float id = uintBitsToFloat(matte.ids.at[kind == MATERIAL_MATTE ? hit.material : hit.instance]);
        uint at = 2u * index * passes.matteSlots, end = at + 2u * passes.matteSlots, chosen = at;
        do {
            if (matte.slots.at[at] == id || matte.slots.at[at + 1u] < matte.slots.at[chosen + 1u]) chosen = at;
        } while (matte.slots.at[at] != id && (at += 2u) < end);
        float total = matte.slots.at[chosen] == id ? matte.slots.at[chosen + 1u] + share : share;
        if (total > matte.slots.at[chosen + 1u]) {
            matte.slots.at[chosen] = id;
            matte.slots.at[chosen + 1u] = total;
        }
    }
}

void addLight(inout Values values, Surface surface, Hit hit, vec3 through) {
    values.emission += through * surface.emission;
    [[unroll]] for (uint part = 0u; part < PARTS; part++) {
        Lit lit = Lit(vec3(0.0), vec3(0.0), albedoOf(partOf(surface, part)));
        if (SPLITS_LIGHT && part != TRANSMISSION_PART) lit = lightSurface(partOf(surface, part), hit);
        values.parts[part].exact += through * lit.exact;
        values.parts[part].albedo += through * lit.albedo;
    }
}

void storeLight(Values values, uint index) {
    store(uint64_t(passes.diffuseColor), index, 3u, values.parts[DIFFUSE_PART].albedo.rgbb, true);
    store(uint64_t(passes.glossyColor), index, 3u, values.parts[GLOSSY_PART].albedo.rgbb, true);
    store(uint64_t(passes.transmissionColor), index, 3u, values.parts[TRANSMISSION_PART].albedo.rgbb, true);
    store(uint64_t(passes.emission), index, 3u, values.emission.rgbb * lighting.exposure, true);
    store(uint64_t(passes.volume), index, 3u, values.volume.rgbb * lighting.exposure, true);
    if (SPLITS_LIGHT) [[unroll]] for (uint part = 0u; part < PARTS; part++) {
        uint first = (index * PARTS + part) * LIT_COLORS;
        store(uint64_t(passes.lit), first + LIT_EXACT, 3u, values.parts[part].exact.rgbb, true);
        store(uint64_t(passes.lit), first + LIT_ALBEDO, 3u, values.parts[part].albedo.rgbb, true);
    }
}

// The splats between two surfaces count as one more, with the pixel's splat key. `sheet` is their light, and
// the share that they let through.
void addSurface(inout Values values, uint64_t key, ivec2 pixel, bool opaque, bool isSheet, vec4 sheet) {
    Hit hit = firstHit(loadTriangle(key), pixel);
    if (isSheet) hit.position = view.toWorld * pointSeen(pixel, keyZ(key));
    pixelOcclusion = occlusionAt(pixel);
    if (has(SCENE_LOBES, LOBE_BEVEL)) pixelBevel = bevelAt(pixel, hit.instance);
    Closure closure = evaluateMaterial(hit);
    if (isSheet) {
        closure.emission = sheet.rgb;
        closure.transparent = sheet.aaa;
    }
    Surface surface = flatten(closure, hit.incoming, hit.backfacing ? -hit.faceNormal : hit.faceNormal, hit.backfacing);
    float kept = CAMERA_RAYS ? 1.0 / (1.0 - greyTransparency(closure)) : 1.0;
    vec3 transparent = opaque ? vec3(0.0) : mix(vec3(1.0), closure.transparent, kept);
    float alpha = 1.0 - dot(transparent, vec3(1.0 / 3.0)), share = alpha * dot(values.through, vec3(1.0 / 3.0));
    float z = depthOf(hit.position);
    bool holdout = has(view.scene.objects.at[hit.owner].flags, HOLDOUT) || closure.holdout == 1.0;
    vec3 transmittance = opaque || holdout ? transparent : mix(vec3(1.0), surface.transmittance, kept);
    Haze haze = hazeUpTo(pixel, z);
    if (!holdout) addLight(values, surface, hit, values.lightThrough * haze.through * kept);
    values.volume += values.lightThrough * (1.0 - transmittance) * haze.light;
    values.lightThrough *= transmittance;
    if (holdout) {
        values.through *= transparent;
        return;
    }

    float range = view.orthographic != 0u ? z : length(hit.position);
    values.clarity += share * (1.0 - pow(clamp((range - passes.mistStart) * passes.mistScale, 1e-30, 1.0), passes.mistExponent));
    if (passes.matteSlots != 0u) addToMattes(hit, pixelIndex(pixel), share);
    if (uint64_t(passes.ao) != 0ul) values.ao += share * (opaque ? passes.openShares.at[pixelIndex(pixel)] : 1.0);
    values.through *= transparent;
    if (values.found || alpha < passes.alphaThreshold) return;

    values.found = true;
    values.depth = z;
    storeAovs(pixelIndex(pixel), hit.material);
    vec4 uv, dx, dy;
    if (uint64_t(passes.uv) != 0ul && readAttribute(hit, passes.uvName, uv, dx, dy)) values.uv = vec3(uv.xy, 1.0);
    values.normal = closure.normal;
    values.position = hit.position + view.originRest + view.origin;
    values.indices = uvec2(view.scene.objects.at[hit.owner].passIndex, materialPassIndex(hit.material));
    if (uint64_t(passes.vector) != 0ul) {
        vec2 now = pixelAt(passes.moments[1], hit);
        values.vector = vec4(pixelAt(passes.moments[0], hit) - now, now - pixelAt(passes.moments[2], hit));
    }
}

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(pixel, view.size))) return;
    uint index = pixelIndex(pixel);
    if (passes.matteSlots != 0u) fadeMattes(index);
    uint64_t opaqueKey = view.keys.at[index];
    vec3 none = vec3(0.0);
    Lit dark = Lit(none, none, none);
    Values values = Values(false, BACKGROUND_DEPTH, none, none, vec4(0.0), uvec2(0u), 0.0, Lit[](dark, dark, dark), none, none, 0.0, vec3(1.0), vec3(1.0), none);
    uint64_t key;
    uint layer = 0u;
    vec4 passed = vec4(0.0, 0.0, 0.0, 1.0); // all the sheets so far
    bool isSheet = false;
    do {
        key = opaqueKey;
        if (layer < passes.layerCount) key = min(key, passes.layers.at[layer * uint(view.size.x * view.size.y) + index]);
        isSheet = splatsAreDrawn() && !isSheet;
        vec4 sheet = vec4(0.0);
        if (isSheet) {
            Cover cover = loadCover(index, key == opaqueKey ? NONE : layer);
            sheet = vec4(coverLight(cover) - passed.rgb, cover.through) / passed.a;
            passed = vec4(coverLight(cover), cover.through);
            key = sheet.a < 1.0 ? splatKey(index) : EMPTY_KEY;
        }
        if (key != EMPTY_KEY) addSurface(values, key, pixel, key == opaqueKey, isSheet, sheet);
        layer += uint(!isSheet);
    } while ((isSheet || key != opaqueKey) && largest(values.lightThrough) > 0.0);
    Haze haze = hazeUpTo(pixel, 1e30);
    values.volume += values.lightThrough * haze.light;
    storeLight(values, index);
    store(uint64_t(passes.depth), index, 1u, vec4(values.depth), false);
    store(uint64_t(passes.position), index, 3u, values.position.xyzz, false);
    store(uint64_t(passes.objectIndex), index, 1u, vec4(values.indices.x), false);
    store(uint64_t(passes.materialIndex), index, 1u, vec4(values.indices.y), false);
    store(uint64_t(passes.vector), index, 4u, values.vector, false);
    store(uint64_t(passes.mist), index, 1u, vec4(1.0 - values.clarity), true);
    store(uint64_t(passes.normal), index, 3u, values.normal.xyzz, true);
    store(uint64_t(passes.uv), index, 3u, values.uv.xyzz, true);
    if (!values.found) storeAovs(index, NONE);
    if (uint64_t(passes.environment) != 0ul) {
        store(uint64_t(passes.environment), index, 3u, vec4(values.lightThrough * haze.through * background(pixel) * lighting.exposure, 0.0), true);
    }
    store(uint64_t(passes.ao), index, 1u, vec4(values.ao), true);
}
