#version 460
// variant: CELLS
// A thread a voxel: runs its volume's nodes. Then, with CELLS, a thread a cell: finds the greatest extinction there.
#include "fog/batches.glsl"
#include "fog/haze.glsl"
#include "fog/medium.glsl"

layout(local_size_x = 64) in; // a cell's voxels

uvec3 placeIn(uvec3 size, uint index) { return uvec3(index % size.x, index / size.x % size.y, index / (size.x * size.y)); }

void bakeVoxel(uint volume, uvec3 voxel) {
    uvec3 size = VOLUME(volume).size * CELL_VOXELS;
    bool isUneven = has(VOLUME(volume).traits, VOLUME_IS_UNEVEN);
    if (!isUneven && voxel != uvec3(0u)) return;
    Medium medium = runMedium(volume, (vec3(voxel) + 0.5) / vec3(size));
    if (!isUneven) {
        VOLUME(volume).even = medium;
        return;
    }
    uint word = VOXEL_WORDS * indexIn(size, voxel);
    KeyPtr voxels = VOLUME(volume).voxels;
    voxels.at[word] = packUint2x32(packHalves(medium.extinction, vec3(0.0)).xy);
    voxels.at[word + 1u] = packUint2x32(packHalves(medium.scattering, vec3(medium.anisotropy)).xy);
    voxels.at[word + 2u] = packUint2x32(packHalves(medium.emission, vec3(0.0)).xy);
}

// Whether a grid has a brick in a box of object space
bool hasBrickWithin(GridPtr grid, vec3 middle, vec3 reach) {
    mat4x3 toVoxels = grid.at[0].toVoxels;
    middle = inVoxels(grid, middle);
    reach = mat3(abs(toVoxels[0]), abs(toVoxels[1]), abs(toVoxels[2])) * reach;
    ivec3 low = brickOf(middle - reach);
    uvec3 size = uvec3(brickOf(middle + reach) - low + 1);
    uint index = 0u, count = size.x * size.y * size.z;
    bool found = largest(vec3(size)) > 16.0; // too many to ask
    do found = found || brickAt(grid, low + ivec3(placeIn(size, index))) != NONE;
    while (!found && ++index < count);
    return found;
}

// It takes in the voxels around the cell too, since the medium may grow toward them.
float greatestExtinction(uint volume, uvec3 cell) {
    const uint SIDE = CELL_VOXELS + 2u;
    float greatest = 0.0;
    uint left = VOLUME(volume).gridCount, index = 0u;
    if (left != 0u) {
        vec3 size = vec3(VOLUME(volume).size);
        GridPtr grid = VOLUME(volume).grids;
        do {
            if (hasBrickWithin(grid, cubeToObject(volume, (vec3(cell) + 0.5) / size), 0.5 * VOLUME(volume).extent / size)) greatest = 1e-30;
            grid = nextGrid(grid);
        } while (--left != 0u);
        if (greatest == 0.0) return -1.0;
    }
    [[dont_unroll]] do {
        Medium medium = loadVoxel(volume, ivec3(cell * CELL_VOXELS + placeIn(uvec3(SIDE), index)) - 1);
        greatest = max(greatest, max(largest(medium.extinction), 1e-30 * sign(largest(medium.emission))));
    } while (++index < SIDE * SIDE * SIDE);
    return greatest;
}

void main() {
#ifdef CELLS
    uint cell = first + THREAD_INDEX;
#else
    uint cell = first + GROUP_INDEX;
#endif
    if (cell >= end) return;
    uint volume = 0u, high = lighting.media.count - 1u;
    FIND_LAST(volume, high, VOLUME(middle).firstCell, cell);
    cell -= VOLUME(volume).firstCell;
    uvec3 place = placeIn(VOLUME(volume).size, cell);
#ifdef CELLS
    if (has(VOLUME(volume).traits, VOLUME_IS_UNEVEN)) VOLUME(volume).cells.at[cell] = greatestExtinction(volume, place);
#else
    bakeVoxel(volume, place * CELL_VOXELS + placeIn(uvec3(CELL_VOXELS), gl_LocalInvocationID.x));
#endif
}
