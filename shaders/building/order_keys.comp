#version 460
// One word of each place's sort key.
#include "building/order.glsl"

// The cell's distance along a Hilbert curve, with its bits dealt out to three words (Skilling 2004).
uvec3 hilbertTransposed(uvec3 cell) {
    [[unroll]] for (uint bit = 1u << CURVE_BITS - 1u; bit > 1u; bit >>= 1) {
        [[unroll]] for (uint axis = 0u; axis < 3u; axis++) {
            bool reflects = has(cell[axis], bit);
            uint swapped = reflects ? 0u : (cell.x ^ cell[axis]) & bit - 1u;
            cell.x ^= reflects ? bit - 1u : swapped;
            cell[axis] ^= swapped;
        }
    }
    cell.y ^= cell.x;
    cell.z ^= cell.y;
    uint parity = cell.z >> 1;
    [[unroll]] for (uint shift = 1u; shift < CURVE_BITS; shift *= 2u) parity ^= parity >> shift;
    return cell ^ parity;
}

// Of the low ten bits of each.
uint interleaved(uvec3 bits) {
    bits &= 0x3FFu;
    bits = (bits | bits << 16) & 0x030000FFu;
    bits = (bits | bits << 8) & 0x0300F00Fu;
    bits = (bits | bits << 4) & 0x030C30C3u;
    bits = (bits | bits << 2) & 0x09249249u;
    return bits.x << 2 | bits.y << 1 | bits.z;
}

void main() {
    uint at = THREAD_INDEX;
    if (at >= count) return;
    if (startsOrder != 0u) order.at[at] = at;
    uint index = startsOrder != 0u ? at : order.at[at], own = 0u, last = gridCount - 1u;
    FIND_LAST(own, last, grids.at[middle].first, index);
    if (keyWord == PART_KEY) {
        keys.at[at] = uint64_t(parts) != 0ul ? parts.at[index] : own;
        return;
    }
    CurveGrid grid = grids.at[own];
    vec3 cell = clamp((placeOf(index) - grid.low) * grid.scale, 0.0, float((1u << CURVE_BITS) - 1u));
    uvec3 bits = hilbertTransposed(uvec3(ivec3(cell)));
    keys.at[at] = keyWord == COARSE_KEY ? interleaved(bits >> CURVE_BITS / 2u) : (interleaved(bits) & grid.fineMask) >> fineShift;
}
