// Memory in steps of 16 bytes, moved as two 64-bit words: lavapipe pays for each component that it
// loads, and a GPU for each 16 bytes.
#ifndef TRACING_WORDS_GLSL
#define TRACING_WORDS_GLSL
#include "../common.glsl"

POINTER(WidePtr, u64vec2, 16);

uvec4 loadWords(uint64_t address) {
    u64vec2 pair = WidePtrElement(address).value;
    return uvec4(unpackUint2x32(pair.x), unpackUint2x32(pair.y));
}

void storeWords(uint64_t address, uvec4 words) {
    WidePtrElement(address).value = u64vec2(packUint2x32(words.xy), packUint2x32(words.zw));
}

vec4 loadVector(uint64_t array, uint index) { return uintBitsToFloat(loadWords(array + uint64_t(index) * 16u)); }
void storeVector(uint64_t array, uint index, vec4 value) { storeWords(array + uint64_t(index) * 16u, floatBitsToUint(value)); }

#endif
