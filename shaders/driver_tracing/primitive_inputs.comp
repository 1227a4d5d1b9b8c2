#version 460
// Writes each triangle's corners, or each other primitive's box, about its geometry's pivot.
#include "tracing/driver_inputs.glsl"
#include "tracing/primitives.glsl"

layout(local_size_x = 64) in;
layout(push_constant, scalar) uniform Push { PrimitiveInputs inputs; };

void main() {
    uint place = THREAD_INDEX, index = 0u, last = inputs.jobCount - 1u;
    if (place >= inputs.placeCount) return;
    FIND_LAST(index, last, inputs.jobs.at[middle].firstPlace, place);
    InputJob job = inputs.jobs.at[index];
    place -= job.firstPlace;
    Source source = sourceOf(job.geometry);
    Meshlet meshlet = meshletOf(job.geometry, place / MAX_TRIANGLES);
    vec3 pivot = pivotOf(job.geometry);
    bool isUsed = place % MAX_TRIANGLES < triangleCount(meshlet.counts);
    uint word = wordOf(source, meshlet, isUsed ? place % MAX_TRIANGLES : 0u);
    mat3 points;
    if (isAnalytic(source.kind)) {
        Box box = boundPrimitive(source, meshlet.topology, word);
        points = mat3(box.low, box.high, box.high);
    } else {
        points = loadCorners(source, meshlet.topology, word);
    }
    // An unused place shrinks to a point. Vulkan would take a NaN, but lavapipe then loses its neighbours.
    if (!isUsed) points = mat3(points[0], points[0], points[0]);
    points = isSound(boundCorners(points)) ? points - mat3(pivot, pivot, pivot) : mat3(0.0);
    uint floats = (isAnalytic(source.kind) ? AABB_BYTES : CORNERS_BYTES) / 4u;
    FloatPtr target = FloatPtr(job.target + uint64_t(place) * floats * 4u);
    [[unroll]] for (uint each = 0u; each < 9u; each++)
        if (each < floats) target.at[each] = points[each / 3u][each % 3u];
}
