// The hashes behind Cycles' procedural textures, bit for bit.
#ifndef HASH_GLSL
#define HASH_GLSL

uint rotated(uint word, uint by) { return word << by | word >> (32u - by); }

// Jenkins' lookup3 of the first `count` words. The others must be zero.
uint lookup3(uvec4 key, uint count) {
    uvec3 s = key.xyz + (0xDEADBEEFu + count * 4u + 13u);
    if (count == 4u) {
        const uint turns[6] = {4u, 6u, 8u, 16u, 19u, 4u};
        [[unroll]] for (int i = 0; i < 6; i++) {
            s = uvec3(s.y, s.z + s.y, (s.x - s.z) ^ rotated(s.z, turns[i]));
        }
        s.x += key.w;
    }
    const uint turns[7] = {14u, 11u, 25u, 16u, 4u, 14u, 24u};
    [[unroll]] for (int i = 0; i < 7; i++) {
        s = uvec3(s.y, (s.z ^ s.y) - rotated(s.y, turns[i]), s.x);
    }
    return s.y;
}

// From 0 to 1
float hashFloats(vec4 key, uint count) { return float(lookup3(floatBitsToUint(key), count)) / 4294967295.0; }
float hashFloats(vec2 key, uint count) { return hashFloats(vec4(key, 0.0, 0.0), count); }

// The shade of a brick, from 0 to 1
float hashBrick(ivec2 brick) {
    uint n = uint((brick.y << 16) + (brick.x & 0xFFFF) + 1013) & 0x7FFFFFFFu;
    n ^= n >> 13;
    return float((n * (n * n * 60493u + 19990303u) + 1376312589u) & 0x7FFFFFFFu) / 2147483648.0;
}

ivec4 pcgRound(ivec4 v, uint dimensions) {
    if (dimensions == 2u) {
        v.x += v.y * 1664525;
        v.y += v.x * 1664525;
        return v;
    }
    v.x += v.y * (dimensions == 3u ? v.z : v.w);
    v.y += v.z * v.x;
    v.z += v.x * v.y;
    v.w += v.y * v.z;
    return v;
}

// Jarzynski and Olano's PCG hashes for 2 to 4 dimensions, with signed shifts. From 0 to 1.
vec4 hashCell(ivec4 cell, uint dimensions) {
    ivec4 v = pcgRound(cell * 1664525 + 1013904223, dimensions);
    return vec4(pcgRound(v ^ v >> 16, dimensions) & 0x7FFFFFFF) / 2147483647.0;
}

// 1 in the lanes that a texture of so many dimensions uses
ivec4 lanesInUse(uint dimensions) { return ivec4(lessThan(uvec4(0, 1, 2, 3), uvec4(dimensions))); }

#endif
