#version 460
// One point of the next level for each POINT_FAN: the most central of them, with their whole area and their mean colour.
#include "building/conversions.glsl"
#include "building/points.glsl"

const float CROWDED = 0.3; // the share of overlap

vec4 points[POINT_FAN];
float weights[POINT_FAN];

// The share of their area that is covered twice, judged by consecutive points. It falls to 0 again where they
// crowd, since there overlap is what keeps a surface closed.
float chanceOverlap(float radius) {
    float share = 0.0;
    [[unroll]] for (uint member = 1u; member < POINT_FAN; member++) {
        float depth = max(1.0 - distance(points[member].xyz, points[member - 1u].xyz) / (2.0 * radius), 0.0);
        share += depth * sqrt(depth) * (1.5 / float(POINT_FAN - 1u));
    }
    return min(share, max(2.0 * CROWDED - share, 0.0));
}

// Only colours are averaged: a mean of classes or IDs would be another one.
void mergeValues(PointTable table, uint first, uint central, uint row) {
    uint source = table.start + first * table.rowWords, target = table.start + row * table.rowWords, lane = 0u;
    if (table.conversion == AS_WORD || table.conversion == AS_COLOR) {
        vec4 mean = vec4(0.0);
        [[unroll]] for (uint member = 0u; member < POINT_FAN; member++) mean += weights[member] * unpackColor(build.shading.at[source + member]);
        build.shading.at[target] = packColor(mean);
    } else if (table.rowWords == 4u) do {
        float mean = 0.0;
        [[unroll]] for (uint member = 0u; member < POINT_FAN; member++)
            mean += weights[member] * uintBitsToFloat(build.shading.at[source + 4u * member + lane]);
        build.shading.at[target + lane] = floatBitsToUint(mean);
    } while (++lane < 4u);
    else do build.shading.at[target + lane] = build.shading.at[source + central * table.rowWords + lane];
    while (++lane < table.rowWords);
}

void main() {
    if (THREAD_INDEX >= threadCount) return;
    uint first = POINT_FAN * filledUp(THREAD_INDEX, (pointCount + POINT_FAN - 1u) / POINT_FAN);
    float area = 0.0;
    [[unroll]] for (uint member = 0u; member < POINT_FAN; member++) {
        points[member] = build.points.at[firstRow + first + member];
        area += weights[member] = first + member < pointCount ? points[member].w * points[member].w : 0.0;
    }
    vec4 mean = vec4(0.0); // its place counts from the first's, which keeps its precision
    [[unroll]] for (uint member = 0u; member < POINT_FAN; member++)
        mean += (weights[member] /= area) * (points[member] - vec4(points[0].xyz, 0.0));

    float spread = 0.0, nearest = 3e38;
    uint central = 0u;
    [[unroll]] for (uint member = 0u; member < POINT_FAN; member++) {
        vec3 offset = points[member].xyz - points[0].xyz - mean.xyz;
        float square = dot(offset, offset);
        spread += weights[member] * square;
        central = square < nearest ? member : central;
        nearest = min(nearest, square);
    }
    // Points that overlap cover less than their areas, and no more than the patch that they span.
    float radius = min(sqrt(area * (1.0 - chanceOverlap(mean.w))), mean.w + 2.0 * sqrt(spread));
    uint row = firstRow + inWholeMeshlets(pointCount) + THREAD_INDEX, index = 0u;
    build.points.at[row] = vec4(build.points.at[firstRow + first + central].xyz, max(radius, SMALLEST_RADIUS));
    build.merges.at[row - build.detailRows] = vec2(spread, radius - mean.w);
    if (build.tableCount > 0u) do mergeValues(build.tables.at[index], firstRow + first, central, row);
    while (++index < build.tableCount);
}
