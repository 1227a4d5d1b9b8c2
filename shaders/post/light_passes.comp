#version 460
// Writes the direct and indirect passes. Each part's light was filtered by itself, and is corrected here
// so that together they are the picture's.
#include "lighting/light_passes.glsl"
#include "paths/traced_light.glsl"

layout(local_size_x = 16, local_size_y = 8) in;
layout(push_constant, scalar) uniform Push { LightPasses passes; };

vec3 ratioAt(uint64_t signals, uint signal, uint index) {
    return signals == 0ul ? vec3(0.0) : loadVector(signals, signalIndex(lighting.filtered, signal, index)).rgb;
}

vec3 loadLit(uint index, uint part, uint color) { return passes.lit.at[(index * PARTS + part) * LIT_COLORS + color]; }

// As in Cycles, a channel that the colour lacks takes the mean of the others.
vec3 overColor(vec3 light, vec3 color) {
    bvec3 present = greaterThan(abs(color), vec3(1e-12));
    vec3 ratio = mix(vec3(0.0), light / color, present);
    return mix(vec3(meanOf(ratio) / max(meanOf(vec3(present)), 0.1)), ratio, present);
}

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(pixel, view.size))) return;
    uint index = pixelIndex(pixel);
    vec3 lights[2 * PARTS], weights[2 * PARTS], missing = lighting.reflected != 0ul ? tracedLight(pixel) : vec3(0.0), totalWeight = vec3(1e-30);
    if (lighting.media.light != 0ul) missing -= fogPartOf(index, missing, loadReflected(index).albedo);
    [[unroll]] for (uint pass = 0u; pass < 2u * PARTS; pass++) {
        vec3 albedo = loadLit(index, pass / 2u, LIT_ALBEDO);
        lights[pass] = albedo * ratioAt(passes.signals[pass / 2u], pass % 2u, index);
        weights[pass] = abs(lights[pass]) + 1e-9 * abs(albedo);
        totalWeight += weights[pass];
        missing -= lights[pass];
    }
    [[unroll]] for (uint pass = 0u; pass < 2u * PARTS; pass++) {
        uint part = pass / 2u;
        if (uint64_t(passes.targets[pass]) == 0ul) continue;
        vec3 light = lights[pass] + missing * (weights[pass] / totalWeight);
        if (pass % 2u == DIRECT_SIGNAL) light += loadLit(index, part, LIT_EXACT);
        light = finite(overColor(light * lighting.exposure, loadLit(index, part, LIT_ALBEDO)));
        [[unroll]] for (uint channel = 0u; channel < 3u; channel++) passes.targets[pass].at[3u * index + channel] = light[channel];
    }
}
