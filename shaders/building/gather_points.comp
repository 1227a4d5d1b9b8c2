#version 460
// The rows of the full detail: each point and its attributes, in their order along the curve.
#include "building/conversions.glsl"
#include "building/points.glsl"

void main() {
    uint row = THREAD_INDEX;
    if (row >= threadCount) return;
    uint point = build.order.at[filledUp(row, pointCount)], index = 0u;
    float radius = build.radius;
    if (uint64_t(build.radii) != 0ul) radius = build.radii.at[point];
    if (uint64_t(build.spacings) != 0ul) radius = build.spacings.at[row / MESHLET_POINTS];
    build.points.at[row] = vec4(build.positions.at[point], max(radius, SMALLEST_RADIUS));
    if (build.tableCount > 0u) do {
        PointTable table = build.tables.at[index];
        WordPtr values = WordPtr(uint64_t(table.values) + 4ul * table.width * point);
        uint lane = 0u;
        do build.shading.at[table.start + row * table.rowWords + lane] = converted(values, lane, table.conversion);
        while (++lane < table.rowWords);
    } while (++index < build.tableCount);
}
