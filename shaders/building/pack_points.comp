#version 460
// Each point's words in the topology, as loadPoint reads them. A meshlet's first also writes its grid.
#include "building/points.glsl"

void main() {
    uint row = THREAD_INDEX;
    if (row >= threadCount) return;
    uint meshlet = row / MESHLET_POINTS, member = row % MESHLET_POINTS;
    uint64_t start = uint64_t(build.topology) + 4ul * build.starts.at[meshlet];
    PointGrid grid = build.grids.at[meshlet];
    if (member == 0u) BuiltGridPtr(start).at[0] = grid;

    BuiltPairPtr pairs = BuiltPairPtr(start + 4ul * GRID_WORDS);
    vec4 point = build.points.at[row];
    if (grid.step == 0.0) {
        pairs.at[2u * member] = floatBitsToUint(point.xy);
        pairs.at[2u * member + 1u] = floatBitsToUint(point.zw);
        return;
    }
    uvec3 cell = uvec3(min(ivec3((point.xyz - grid.origin) / grid.step + 0.5), int(LAST_CELL)));
    uint shrink = uint(clamp(int(log2(grid.radius / point.w) * float(RADIUS_STEPS) + 0.5), 0, int(LAST_RADIUS)));
    pairs.at[member] = uvec2(cell.x | cell.z << GRID_BITS, cell.y | cell.z >> 32u - GRID_BITS << GRID_BITS | shrink << RADIUS_SHIFT);
}
