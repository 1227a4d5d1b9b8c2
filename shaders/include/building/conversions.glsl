// How a source's values become a row of the shading stream.
#ifndef BUILDING_CONVERSIONS_GLSL
#define BUILDING_CONVERSIONS_GLSL
#include "common.glsl"
#include "packing.glsl"

const uint AS_FLOATS = 0; // with 0 for what is not a number
const uint AS_NORMAL = 1;
const uint AS_WORD = 2;
const uint AS_SUMMED_NORMAL = 3; // from three integers
const uint AS_COLOR = 4;         // four floats between 0 and 1, as sRGB bytes

float usable(uint bits) { return (bits & 0x7FFFFFFFu) < floatBitsToUint(1e30) ? uintBitsToFloat(bits) : 0.0; }

// One word of the row. Only floats have more than one.
uint converted(WordPtr values, uint lane, uint conversion) {
    uint word = values.at[lane];
    if (conversion == AS_FLOATS) return floatBitsToUint(usable(word));
    if (conversion == AS_WORD) return word;
    uvec3 three = uvec3(word, values.at[1], values.at[2]);
    if (conversion == AS_COLOR) return packColor(uintBitsToFloat(uvec4(three, values.at[3])));
    return packNormal(conversion == AS_NORMAL ? vec3(usable(three.x), usable(three.y), usable(three.z)) : vec3(ivec3(three)));
}

#endif
