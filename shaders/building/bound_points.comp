#version 460
// The grid, the sphere and the error of each meshlet of points, in all levels.
#include "building/bounds.glsl"
#include "building/points.glsl"

const float COARSEST_GRID = 1.0 / 16.0; // of the mean radius

// How far the merges moved its points, or made them grow.
float errorOf(uint first) {
    vec2 errors = vec2(0.0);
    uint member = 0u;
    do {
        vec2 merge = build.merges.at[first + member];
        errors = vec2(errors.x + merge.x / float(MESHLET_POINTS), max(errors.y, merge.y));
    } while (++member < MESHLET_POINTS);
    return max(sqrt(errors.x), errors.y);
}

void main() {
    if (THREAD_INDEX >= threadCount) return;
    uint first = THREAD_INDEX * MESHLET_POINTS, member = 0u;
    vec4 low = vec4(3e38), high = -low;
    float meanRadius = 0.0;
    do {
        vec4 point = build.points.at[first + member];
        low = min(low, point);
        high = max(high, point);
        meanRadius += point.w / float(MESHLET_POINTS);
    } while (++member < MESHLET_POINTS);

    vec3 sides = high.xyz - low.xyz, center = 0.5 * (low.xyz + high.xyz);
    float step = max(max(max(sides.x, sides.y), sides.z) / float(LAST_CELL), 1e-30);
    // An outlier must not move its neighbours, nor a giant swell them.
    bool isExact = step > COARSEST_GRID * meanRadius || low.w < high.w * exp2(-float(LAST_RADIUS) / float(RADIUS_STEPS));
    float reach = length(max(high.xyz - center, center - low.xyz)) + high.w + step;
    float error = first < build.detailRows ? 0.0 : errorOf(first - build.detailRows);
    build.grids.at[THREAD_INDEX] = PointGrid(low.xyz, isExact ? 0.0 : step, high.w, 0u);
    build.summaries.at[THREAD_INDEX] = PointSummary(vec4(center, reach * ROUNDING), error, uint(isExact));
}
