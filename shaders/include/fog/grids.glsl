// The sparse grids of a volume object. A table of blocks leads to tables of bricks, and those to voxels.
#ifndef FOG_GRIDS_GLSL
#define FOG_GRIDS_GLSL
#include "../common.glsl"

const uint BRICK_SIDE = 8; // voxels. A brick also repeats the first of its neighbours, for interpolation.
const uint BLOCK_SIDE = 8; // bricks
const uint BRICK_VALUES = 729;

struct Grid {
    WordPtr tables; // the blocks', which holds the offsets of their own. Those hold numbers of bricks. Either may be NONE.
    WordPtr values; // half floats: a brick has BRICK_VALUES for each channel
    mat4x3 toVoxels; // from object space
    uvec3 blocks;
    uint name;
    vec3 background;
    uint channels;
};

READ_POINTER(GridPtr, Grid, 8);

// NONE where the grid has only its background
uint brickAt(GridPtr grid, ivec3 brick) {
    uvec3 block = uvec3(brick) / BLOCK_SIDE, within = uvec3(brick) % BLOCK_SIDE, blocks = grid.at[0].blocks;
    if (any(greaterThanEqual(block, blocks))) return NONE;
    uint table = grid.at[0].tables.at[(block.x * blocks.y + block.y) * blocks.z + block.z];
    return table == NONE ? NONE : grid.at[0].tables.at[table + (within.x * BLOCK_SIDE + within.y) * BLOCK_SIDE + within.z];
}

vec3 inVoxels(GridPtr grid, vec3 position) { return grid.at[0].toVoxels * vec4(position, 1.0); }
ivec3 brickOf(vec3 place) { return ivec3(floor(place / float(BRICK_SIDE))); }
GridPtr nextGrid(GridPtr grid) { return GridPtr(uint64_t(GridPtrElement(grid) + 1)); }

vec2 twoValues(WordPtr values, uint first) {
    vec4 halves = vec4(unpackHalf2x16(values.at[first >> 1]), unpackHalf2x16(values.at[first + 1u >> 1]));
    return has(first, 1u) ? halves.yz : halves.xy;
}

// Trilinear, at a position in object space
vec3 readGrid(GridPtr grid, vec3 position) {
    const uint ROW = BRICK_SIDE + 1u;
    vec3 place = inVoxels(grid, position), value = grid.at[0].background;
    uint brick = brickAt(grid, brickOf(place)), channels = grid.at[0].channels, channel = 0u;
    if (brick == NONE) return value;
    uvec3 voxel = uvec3(ivec3(place)) % BRICK_SIDE;
    uint first = brick * channels * BRICK_VALUES + (voxel.x * ROW + voxel.y) * ROW + voxel.z;
    WordPtr values = grid.at[0].values;
    vec3 share = fract(place);
    [[dont_unroll]] do {
        vec4 near = vec4(twoValues(values, first), twoValues(values, first + ROW));
        vec4 face = mix(near, vec4(twoValues(values, first + ROW * ROW), twoValues(values, first + ROW * ROW + ROW)), share.x);
        vec2 edge = mix(face.xy, face.zw, share.y);
        value = vec3(value.yz, mix(edge.x, edge.y, share.z));
        first += BRICK_VALUES;
    } while (++channel < channels);
    return channels == 1u ? value.zzz : value;
}

// Those of the volume whose nodes run
GridPtr shadedGrids;
uint shadedGridCount = 0u;

// The value, and then whether there is a grid of that name
mat4x3 readNamedGrid(uint name, vec3 position) {
    GridPtr grid = shadedGrids;
    uint left = shadedGridCount;
    if (left != 0u && grid.at[0].name != name) do grid = nextGrid(grid);
    while (--left != 0u && grid.at[0].name != name);
    return left == 0u ? mat4x3(0.0) : mat4x3(readGrid(grid, position), vec3(1.0), vec3(0.0), vec3(0.0));
}

#endif
