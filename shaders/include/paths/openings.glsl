// Where the world can be seen from, as earlier samples have found it. Indoors, shadow rays then aim at the windows.
//
// Space is cut into cells, which are hashed into a table. Each counts the rays that left it for the world, by their
// directions. Cells that share an entry only aim worse.
#ifndef PATHS_OPENINGS_GLSL
#define PATHS_OPENINGS_GLSL
#include "../lighting/state.glsl"
#include "../lighting/world_map.glsl"
#include "../tracing/random.glsl"

const uint OPENING_CELLS = 16384;
const uint OPENING_SIDE = 8; // of a cell's octahedral map of directions
const uint OPENING_BINS = 64;
const uint NO_OPENING = 0xFFFF;

// A cell is an eighth to a quarter as wide as it is far from the camera, and faces along one axis.
uint openingCellAt(vec3 position, vec3 normal) {
    if (uint64_t(lighting.escapes) == 0ul) return NO_OPENING;
    float level = floor(log2(max(length(position), 1e-9))) - 2.0;
    uvec3 place = uvec3(ivec3(floor(position * exp2(-level))));
    vec3 slant = abs(normal);
    uint axis = slant.x > max(slant.y, slant.z) ? 0u : slant.y > slant.z ? 1u : 2u;
    uint side = 2u * axis + uint((axis == 0u ? normal.x : axis == 1u ? normal.y : normal.z) < 0.0);
    return mixBits(place.x + mixBits(place.y + mixBits(place.z + mixBits(8u * uint(int(level)) + side)))) % OPENING_CELLS;
}

uint binOf(vec3 direction, uint side) {
    uvec2 bin = min(uvec2(ivec2((worldPlace(direction) * 0.5 + 0.5) * float(side))), side - 1u);
    return bin.y * side + bin.x;
}

void countEscape(uint cell, vec3 direction) {
    if (cell != NO_OPENING && has(lighting.flags, COUNTS_ESCAPES)) atomicAdd(lighting.escapes.at[cell * OPENING_BINS + binOf(direction, OPENING_SIDE)], 1u);
}

// The running sum of a cell's chances. It ends in 0 where the cell has no opening to aim at.
FloatPtr openingShares(uint cell) { return FloatPtr(lighting.openings + uint64_t(cell * (OPENING_BINS + 1u)) * 4u); }

bool hasOpening(uint cell) { return cell != NO_OPENING && lighting.openings != 0ul && openingShares(cell).at[OPENING_BINS] > 0.0; }

#endif
