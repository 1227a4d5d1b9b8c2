// Gabor noise (Lagae and others, 2009) as a phasor (Tricard and others, 2019), with Cycles' impulses.
#ifndef GABOR_GLSL
#define GABOR_GLSL
#include "common.glsl"
#include "nodes/hash.glsl"

const uint GABOR_IMPULSES = 8; // in each cell

// Three numbers for one use in a cell. They are hashes of its key, with the words in three orders.
vec3 hashImpulse(vec3 cell, uint use, uint dimensions) {
    if (dimensions == 2u) {
        vec4 key = vec4(cell.xy, use, 0.0);
        return vec3(hashFloats(key, 3u), hashFloats(key.zxyw, 3u), 0.0);
    }
    vec4 key = vec4(cell, use);
    return vec3(hashFloats(key, 4u), hashFloats(key.zxwy, 4u), hashFloats(key.wzyx, 4u));
}

// The cosine and the sine of any angle, given in turns. Devices are only accurate between -pi and pi.
vec2 phasorOf(float turns) {
    float angle = 2.0 * PI * (turns - round(turns));
    return vec2(cos(angle), sin(angle));
}

// `heading` is the waves' angle from the z axis and their angle around it, in turns. `scatter` is 1 for
// noise that is the same in every direction.
vec2 gaborPhasor(uint dimensions, vec3 point, float frequency, vec2 heading, float scatter) {
    vec2 sum = vec2(0.0);
    uint index = 0u, count = (dimensions == 2u ? 9u : 27u) * GABOR_IMPULSES;
    [[dont_unroll]] do {
        uint neighbour = index / GABOR_IMPULSES, uses = 3u * (index % GABOR_IMPULSES);
        vec3 shift = vec3(neighbour % 3u, neighbour / 3u % 3u, dimensions == 2u ? 1u : neighbour / 9u) - 1.0;
        vec3 cell = floor(point) + shift, offset = fract(point) - shift - hashImpulse(cell, uses + 1u, dimensions);
        float rangeSquared = dot(offset, offset);
        if (rangeSquared >= 1.0) continue;
        vec2 random = hashImpulse(cell, uses, dimensions).xy;
        vec2 angles = heading + 0.5 * scatter * (dimensions == 2u ? vec2(0.0, random.x - 0.5) : random);
        vec2 fromPole = phasorOf(angles.x);
        vec3 direction = vec3(phasorOf(angles.y) * fromPole.y, fromPole.x);
        // A Gaussian, which a Hann window brings to zero at the edge of the neighbouring cells
        float envelope = exp(-PI * rangeSquared) * (0.5 + 0.5 * cos(PI * rangeSquared));
        sum += (hashImpulse(cell, uses + 2u, dimensions).x < 0.5 ? -envelope : envelope) * phasorOf(frequency * dot(offset, direction));
    } while (++index < count);
    return sum;
}

#endif
