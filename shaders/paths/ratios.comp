#version 460
// Turns each cell's totals into the signals that are filtered, and notes its surface.
#include "paths/totals.glsl"

layout(local_size_x = 16, local_size_y = 8) in;
layout(push_constant, scalar) uniform Push { Filtering filtering; };

// The last number is the variance or, where that is not known, whether there is any.
vec4 ratioOf(vec4 light, vec4 whole, bool measured) {
    float count = abs(whole.w), weight = meanOf(abs(whole.rgb));
    if (weight == 0.0) return vec4(vec3(0.0), NO_DATA);
    // A colour that the surface lacks takes the others' ratio, for its neighbours' sake.
    vec3 ratio = light.rgb / whole.rgb;
    ratio = mix(ratio, vec3(meanOf(light.rgb) / meanOf(whole.rgb)), lessThan(abs(whole.rgb), vec3(1e-6 * weight)));
    float variance = max(light.w - weightedSquare(light.rgb, whole.rgb), 0.0) / weight / max(count - 1.0, 1.0);
    return vec4(finite(ratio), whole.w < 0.0 ? 0.0 : measured ? min(variance, 1e30) : 1.0);
}

void main() {
    ivec2 cell = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(cell, filtering.size))) return;
    uint index = cellIndex(filtering, cell), first = TOTAL_VECTORS * index;
    [[unroll]] for (uint signal = 0u; signal < 2u; signal++) {
        if (!has(filtering.signals, 1u << signal)) continue;
        vec4 whole = loadVector(filtering.totals, first + 2u * signal + 1u);
        vec4 ratio = ratioOf(loadVector(filtering.totals, first + 2u * signal), whole, knowsVariance(filtering, signal));
        storeVector(filtering.target, signalIndex(filtering, signal, index), ratio);
    }
    vec4 shape = shapeOf(loadReflected(pixelIndex(middleOf(filtering, cell))));
    vec3 normal = shape.xyz * inversesqrt(max(dot(shape.xyz, shape.xyz), 1e-6)), guideNormal = shape.xyz, guideAlbedo = vec3(1.0);
    vec4 normals = loadVector(filtering.totals, first + TOTAL_GUIDES), shown = loadVector(filtering.totals, first + TOTAL_GUIDES + 1u);
    if (normals.w > 0.0 && shown.w > 0.0) {
        vec3 own = loadVector(filtering.totals, first + 2u * PATH_SIGNAL + 1u).rgb;
        guideNormal = normals.xyz / shown.w;
        guideAlbedo = (shown.rgb + 1e-4) / (own * shown.w / meanOf(own) + 1e-4);
    }
    storeWords(filtering.surfaces + uint64_t(index) * 16u, uvec4(floatBitsToUint(shape.w), packDirection(normal), packDirection(guideNormal), packDirection(guideAlbedo)));
}
