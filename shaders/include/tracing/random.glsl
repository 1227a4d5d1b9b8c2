// Random numbers that depend on the pixel and the sample alone, never on the frame.
#ifndef TRACING_RANDOM_GLSL
#define TRACING_RANDOM_GLSL

uint mixBits(uint x) {
    x = (x ^ x >> 16) * 0x7FEB352Du;
    x = (x ^ x >> 15) * 0x846CA68Bu;
    return x ^ x >> 16;
}

float unitFloat(uint bits) { return uintBitsToFloat(0x3F800000u | bits >> 9) - 1.0; }

// Flips each bit by a hash of those below it (Laine and Karras, 2011).
uint scrambleUpward(uint x, uint seed) {
    x ^= x * 0x3D20ADEAu;
    x = (x + seed) * (seed >> 16 | 1u);
    x ^= x * 0x05526C56u;
    return x ^ x * 0x53A22864u;
}

uint spreadBits(uint x) {
    x = (x | x << 4) & 0x0F0Fu;
    x = (x | x << 2) & 0x3333u;
    return (x | x << 1) & 0x5555u;
}

// A place in Sobol's sequence, with its bits reversed
struct Sequence {
    uint index;
    uint seed;
};

// Pixels take consecutive runs of 2^bits points in Morton order, so that neighbours' errors cancel
// (Ahmed and Wonka, 2020).
Sequence sequenceOf(uvec2 pixel, uint number, uint bits) {
    uint morton = spreadBits(pixel.x & 63u) | spreadBits(pixel.y & 63u) << 1;
    uint seed = mixBits((pixel.x >> 6 | pixel.y >> 6 << 16) + mixBits(number >> bits));
    return Sequence(bitfieldReverse(morton << bits | number & (1u << bits) - 1u), seed);
}

// Two numbers from 0 to 1, shuffled and scrambled anew for each `use` (Burley, 2020).
vec2 randomPair(Sequence sequence, uint use) {
    uint seed = mixBits(sequence.seed + use * 0x9E3779B9u);
    uint x = bitfieldReverse(scrambleUpward(sequence.index, seed)), y = x;
    y ^= y >> 1 & 0x55555555u;
    y ^= y >> 2 & 0x33333333u;
    y ^= y >> 4 & 0x0F0F0F0Fu;
    y ^= y >> 8 & 0x00FF00FFu;
    y ^= y >> 16;
    x = scrambleUpward(x, seed * 0x2C1B3C6Du + 1u);
    y = scrambleUpward(y, seed * 0x297A2D39u + 2u);
    return vec2(unitFloat(bitfieldReverse(x)), unitFloat(bitfieldReverse(y)));
}

// Takes an option with this chance, and leaves `random` uniform for the next choice.
bool takes(inout float random, float chance) {
    bool taken = random < chance;
    random = min(taken ? random / chance : (random - chance) / (1.0 - chance), 0.99999994);
    return taken;
}

#endif
