// Gaussian splats (Kerbl et al., 2023). passes/splats/ draws them, and this is what they are to rays.
#ifndef KINDS_SPLATS_GLSL
#define KINDS_SPLATS_GLSL
#include "../tracing/random.glsl"
#include "primitive.glsl"

// A meshlet of splats is pairs of words in the topology:
// - the unit of its shapes, and its flags, with its stack as a half float above them;
// - for each splat SPLAT_PAIRS: the centre as floats, and the shape, colour and opacity as half floats;
// - for each splat two pairs a degree: a half float, and its harmonics as signed bytes of that.
const uint SPLAT_PAIRS = 4;

// Flags
const uint SPLAT_DEGREE = 3;
const uint SPLAT_ANTIALIASED = 4;   // trained to fade as the pixel filter widens it
const uint SPLAT_Y_UP_HARMONICS = 8; // they take directions as in an SPZ file

const float FAINTEST_SPLAT = 1.0 / 255.0; // of alpha, as in training
const float DENSEST_SPLAT = 0.99;

struct Splat {
    vec3 center;
    mat3 shape;    // lower triangular, and shape * transpose(shape) is the covariance
    vec3 color;    // sRGB, without the harmonics
    float opacity; // over 1 only where it stands for several
    uint flags;
};

WordPairPtr splatPairs(WordPtr topology, uint offset) { return WordPairPtr(WordPtrElement(topology) + offset); }

Splat loadSplat(WordPairPtr pairs, uint index) {
    uvec2 header = pairs.at[0];
    WordPairPtr own = WordPairPtr(WordPairPtrElement(pairs) + (1u + index * SPLAT_PAIRS));
    uvec2 a = own.at[0], b = own.at[1], c = own.at[2], d = own.at[3];
    float unit = uintBitsToFloat(header.x);
    vec2 first = unpackHalf2x16(b.y) * unit, second = unpackHalf2x16(c.x) * unit, third = unpackHalf2x16(c.y) * unit;
    vec4 color = vec4(unpackHalf2x16(d.x), unpackHalf2x16(d.y));
    mat3 shape = mat3(first.x, first.y, second.y, 0.0, second.x, third.x, 0.0, 0.0, third.y);
    return Splat(uintBitsToFloat(uvec3(a, b.x)), shape, color.rgb, color.a, header.y);
}

Splat loadSplat(Primitive primitive) { return loadSplat(splatPairs(primitive.topology, primitive.offset), primitive.index); }

// The sum of the opacities that a coarse splat stands for. It is 0 at full detail.
float stackOf(Splat splat) { return unpackHalf2x16(splat.flags).y; }

// How many deviations from its centre a splat still shows
float splatReach(float opacity) { return sqrt(max(2.0 * log(opacity / FAINTEST_SPLAT), 0.0)); }

// The sRGB colour that is seen along a unit direction of object space
vec3 splatColor(WordPairPtr pairs, uint index, Splat splat, vec3 direction) {
    uint degree = splat.flags & SPLAT_DEGREE;
    if (degree == 0u) return max(splat.color, 0.0);
    WordPairPtr own = WordPairPtr(WordPairPtrElement(pairs) + (1u + MAX_TRIANGLES * SPLAT_PAIRS + index * 2u * degree));
    uvec4 rows[3];
    [[unroll]] for (uint row = 0u; row < 3u; row++) rows[row] = row < degree ? uvec4(own.at[2u * row], own.at[2u * row + 1u]) : uvec4(0u);
    if (has(splat.flags, SPLAT_Y_UP_HARMONICS)) direction = vec3(direction.x, direction.z, -direction.y);
    float x = direction.x, y = direction.y, z = direction.z, xx = x * x, yy = y * y, zz = z * z;
    // The real spherical harmonics of degrees 1 to 3, with the Condon-Shortley phase
    float basis[15] = float[](
        -0.48860251 * y, 0.48860251 * z, -0.48860251 * x,
        1.09254843 * x * y, -1.09254843 * y * z, 0.31539157 * (3.0 * zz - 1.0), -1.09254843 * x * z, 0.54627422 * (xx - yy),
        -0.59004359 * y * (3.0 * xx - yy), 2.89061144 * x * y * z, -0.45704580 * y * (5.0 * zz - 1.0), 0.37317633 * z * (5.0 * zz - 3.0),
        -0.45704580 * x * (5.0 * zz - 1.0), 1.44530572 * z * (xx - yy), -0.59004359 * x * (xx - 3.0 * yy));
    vec3 sum = vec3(0.0);
    [[unroll]] for (int term = 0; term < 15; term++)
        [[unroll]] for (int channel = 0; channel < 3; channel++) {
            int byte = 2 + 3 * term + channel;
            sum[channel] += basis[term] * float(bitfieldExtract(int(rows[byte / 16][byte / 4 % 4]), byte % 4 * 8, 8));
        }
    return max(splat.color + sum * unpackHalf2x16(rows[0].x).x, 0.0);
}

// Both go on past 1, as captures and skies do.
vec3 fromSrgb(vec3 color) { return mix(pow((max(color, 0.0) + 0.055) / 1.055, vec3(2.4)), color / 12.92, lessThan(color, vec3(0.04045))); }
vec3 toSrgb(vec3 light) { return mix(1.055 * pow(max(light, 0.0), vec3(1.0 / 2.4)) - 0.055, light * 12.92, lessThan(light, vec3(0.0031308))); }

mat2x3 boundSplat(Primitive primitive) {
    Splat splat = loadSplat(primitive);
    mat3 rows = transpose(splat.shape);
    vec3 reach = splatReach(splat.opacity) * vec3(length(rows[0]), length(rows[1]), length(rows[2]));
    return mat2x3(splat.center - reach, splat.center + reach);
}

// Into the space where it is a unit Gaussian. A flat splat gets some thickness.
vec3 inDeviations(mat3 shape, vec3 vector) {
    vec3 diagonal = vec3(shape[0].x, shape[1].y, shape[2].z);
    diagonal = max(diagonal, 1e-3 * max(max(diagonal.x, diagonal.y), diagonal.z) + 1e-12);
    vector.x /= diagonal.x;
    vector.y = (vector.y - shape[0].y * vector.x) / diagonal.y;
    vector.z = (vector.z - shape[0].z * vector.x - shape[1].z * vector.y) / diagonal.z;
    return vector;
}

// The range at which a ray finds it densest, and its alpha there. `start` is from its centre.
vec2 densestAlong(Splat splat, vec3 start, vec3 direction) {
    float nearest = -dot(start, direction) / dot(direction, direction); // from there, nothing cancels
    vec3 from = inDeviations(splat.shape, start + nearest * direction), along = inDeviations(splat.shape, direction);
    float further = -dot(from, along) / dot(along, along);
    vec3 gap = from + further * along;
    return vec2(nearest + further, min(splat.opacity * exp(-0.5 * dot(gap, gap)), DENSEST_SPLAT));
}

// It stops a ray with the chance of its alpha. The chance is a hash of the two, and so needs no order.
bool meetSplat(Primitive primitive, ObjectRay ray, out float range) {
    Splat splat = loadSplat(primitive);
    vec3 start = toRayStart(ray, splat.center);
    vec2 densest = densestAlong(splat, start, ray.direction);
    range = densest.x;
    if (!(densest.y >= FAINTEST_SPLAT)) return false;
    uvec3 bits = floatBitsToUint(ray.direction) + 0x9E3779B1u * floatBitsToUint(start);
    return unitFloat(mixBits(bits.x + mixBits(bits.y + mixBits(bits.z + primitive.index)))) < densest.y;
}

SurfacePoint surfaceOfSplat(Primitive primitive, ShadingRay ray, uint row) {
    Splat splat = loadSplat(primitive);
    vec3 start = toRayStart(ray, splat.center);
    vec3 outward = start + densestAlong(splat, start, ray.direction).x * ray.direction;
    return SurfacePoint(splat.center, outward, vec3(0.0), vec3(0.0), 0.0, uvec2(row));
}

#endif
