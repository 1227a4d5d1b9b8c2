#version 460
// An item's key is its tree's number above its centre's Morton code. The sort takes one word at a time,
// so this runs before each of two sorts, and once after them.
#include "tracing/building.glsl"

layout(local_size_x = BUILD_GROUP) in;
layout(push_constant, scalar) uniform Push { Building building; };

// Each of 16 bits, three apart
uint64_t spreadByThree(uint64_t bits) {
    bits = (bits | bits << 16) & 0xFF0000FFul;
    bits = (bits | bits << 8) & 0xF00F00F00Ful;
    bits = (bits | bits << 4) & 0xC30C30C30C3ul;
    return (bits | bits << 2) & 0x249249249249ul;
}

void main() {
    uint place = THREAD_INDEX;
    if (place >= building.itemCount) return;
    if (building.step == 0u) building.order.at[place] = place;
    uint item = building.order.at[place], tree = building.items.trees.at[item];
    vec3 low, high;
    [[unroll]] for (uint axis = 0u; axis < 3u; axis++) {
        low[axis] = -orderedFloat(building.items.bounds.at[6u * tree + axis]);
        high[axis] = orderedFloat(building.items.bounds.at[6u * tree + 3u + axis]);
    }
    vec3 size = high - low, centre = centreOf(loadCluster(building.items.clusters, item).box);
    uvec3 cell = min(uvec3(clamp((centre - low) / max(max(size.x, size.y), max(size.z, 1e-30)), 0.0, 1.0) * 65536.0), 65535u);
    uint64_t code = spreadByThree(cell.x) << 2 | spreadByThree(cell.y) << 1 | spreadByThree(cell.z);
    uvec2 key = unpackUint2x32(uint64_t(tree) << building.mortonBits | code >> 48u - building.mortonBits);
    if (building.step == 1u) building.highKeys.at[place] = key.y;
    else building.lowKeys.at[place] = key.x;
}
