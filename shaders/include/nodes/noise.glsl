// The Noise texture. One body serves every dimension and kind of fractal, to keep shaders small.
#ifndef NOISE_GLSL
#define NOISE_GLSL
#include "nodes/hash.glsl"

// OP_NOISE's immediate is dimensions | kind << 4 | normalize << 8 | seed << 12.
const uint NOISE_FBM = 0;
const uint NOISE_MULTIFRACTAL = 1;
const uint NOISE_HETERO_TERRAIN = 2;
const uint NOISE_HYBRID_MULTIFRACTAL = 3;
const uint NOISE_RIDGED_MULTIFRACTAL = 4;

float negatedIf(float value, uint bit) { return bit != 0u ? -value : value; }

// The height at `p` of the slope that a lattice point's hash picks
float slope(uint hash, vec4 p, uint dimensions) {
    if (dimensions == 1u) return negatedIf(float(1u + (hash & 7u)) * p.x, hash & 8u);
    uint h = hash & ((2u << dimensions) - 1u);
    vec3 terms = vec3(h < 24u ? p.x : p.y, h < 16u ? p.y : p.z, h < 8u ? p.z : p.w);
    if (dimensions == 2u) terms = vec3(h < 4u ? p.xy : p.yx, 0.0) * vec3(1.0, 2.0, 0.0);
    if (dimensions == 3u) terms = vec3(h < 8u ? p.x : p.y, h < 4u ? p.y : h == 12u || h == 14u ? p.x : p.z, 0.0);
    return negatedIf(terms.x, h & 1u) + negatedIf(terms.y, h & 2u) + negatedIf(terms.z, h & 4u);
}

// Perlin's noise, from about -1 to 1. Unused lanes of `p` are zero.
float perlin(vec4 p, uint dimensions) {
    p = p - 1e5 * trunc(p / 1e5) + 0.5 * step(1e6, abs(p));
    vec4 cell = floor(p), inside = p - cell;
    vec4 fade = inside * inside * inside * (inside * (inside * 6.0 - 15.0) + 10.0);
    float sum = 0.0;
    int index = 0;
    [[dont_unroll]] do {
        ivec4 corner = ivec4(index) >> ivec4(0, 1, 2, 3) & 1;
        vec4 weights = mix(1.0 - fade, fade, bvec4(corner));
        uint hash = lookup3(uvec4(ivec4(cell) + corner), dimensions);
        sum += weights.x * weights.y * weights.z * weights.w * slope(hash, inside - vec4(corner), dimensions);
    } while (++index < 1 << dimensions);
    return sum * (dimensions == 1u ? 0.25 : dimensions == 2u ? 0.6616 : dimensions == 3u ? 0.982 : 0.8344);
}

// `shape` is detail, roughness and lacunarity. A seed above 0 moves to another part of the field.
float fractalNoise(uint mode, vec4 p, vec3 shape, float offset, float gain) {
    uint dimensions = mode & 7u, kind = mode >> 4 & 7u, seed = mode >> 12;
    uint lane = 0u;
    if (seed != 0u) [[dont_unroll]] do {
        float jump = hashFloats(vec2(seed - 1u, lane), min(dimensions, 2u));
        p += vec4(equal(uvec4(lane), uvec4(0, 1, 2, 3))) * (100.0 + jump * 100.0);
    } while (++lane < dimensions);
    float detail = kind == NOISE_RIDGED_MULTIFRACTAL ? floor(shape.x) : shape.x;
    float sum = float(kind == NOISE_MULTIFRACTAL), result = 0.0;
    float amplitude = 1.0, amplitudes = 0.0, frequency = 1.0, weight = 1.0;
    float octave = 0.0;
    [[dont_unroll]] do {
        float noise = perlin(p * frequency, dimensions);
        if (kind == NOISE_FBM) {
            sum += noise * amplitude;
        } else if (kind == NOISE_MULTIFRACTAL) {
            sum *= noise * amplitude + 1.0;
        } else if (kind == NOISE_HETERO_TERRAIN) {
            sum += (noise + offset) * amplitude * weight;
            weight = sum;
        } else if (kind == NOISE_HYBRID_MULTIFRACTAL) {
            float signal = weight > 0.001 ? (noise + offset) * amplitude * min(weight, 1.0) : 0.0;
            sum += signal;
            weight = signal * gain;
        } else {
            float signal = (offset - abs(noise)) * (offset - abs(noise)) * weight;
            sum += signal * amplitude;
            weight = clamp(signal * gain, 0.0, 1.0);
        }
        amplitudes += amplitude;
        amplitude *= shape.y;
        frequency *= shape.z;
        // A fractional detail fades the last octave in.
        float whole = (mode & 256u) != 0u ? 0.5 * sum / amplitudes + 0.5 : sum;
        result = mix(result, whole, min(detail + 1.0 - octave, 1.0));
    } while (octave++ < detail);
    return result;
}

#endif
