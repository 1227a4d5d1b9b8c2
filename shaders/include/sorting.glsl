// What the scan and the radix sort share. Each workgroup is one subgroup, and takes one tile of a list.
#ifndef SORTING_GLSL
#define SORTING_GLSL
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#include "common.glsl"

layout(constant_id = 0) const uint SUBGROUP_SIZE = 32;
layout(constant_id = 1) const bool IS_COUNTED = false; // by the device
layout(local_size_x_id = 0) in;

const uint SCAN_TILE = 1024;
const uint SORT_TILE = 2048;
const uint DIGIT_BITS = 8;
const uint LOADS = 8; // that a lane keeps in flight, since a tile would otherwise wait for each in turn

struct Scanning {
    UintPtr words;
    UintPtr tileSums; // null for a list of one tile
    uint count;
};

struct Sorting {
    WordPtr keys;
    WordPtr values;
    UintPtr sortedKeys;
    UintPtr sortedValues;
    UintPtr histogram; // for each digit, a word for each tile
    WordPtr counted;   // with IS_COUNTED: a count that may be lower than the next
    uint count;
    uint shift;        // of this pass's digit
    uint digitMask;
};

#endif
