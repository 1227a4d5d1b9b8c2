// All that the tracer and shading ask of a primitive that is no triangle. Each kind has a file, and a
// line in each function.
#ifndef KINDS_ANALYTIC_GLSL
#define KINDS_ANALYTIC_GLSL
#include "curves.glsl"
#include "points.glsl"
#include "splats.glsl"

// Its low and its high corner.
mat2x3 boundAnalytic(Primitive primitive) {
    if (isCurves(primitive.kind)) return boundSegment(primitive);
    if (isPoints(primitive.kind)) return boundPoint(primitive);
    if (isSplats(primitive.kind)) return boundSplat(primitive);
    return mat2x3(0.0);
}

// A ray meets it only from outside, as in Cycles. The range is in lengths of the ray's direction.
bool meetAnalytic(Primitive primitive, ObjectRay ray, out float range) {
    if (isCurves(primitive.kind)) return meetSegment(primitive, ray, range);
    if (isPoints(primitive.kind)) return meetPoint(primitive, ray, range);
    if (isSplats(primitive.kind)) return meetSplat(primitive, ray, range);
    range = 0.0;
    return false;
}

// `row` is its meshlet * MAX_TRIANGLES + its index.
SurfacePoint surfaceOfAnalytic(Primitive primitive, ShadingRay ray, uint row) {
    if (isCurves(primitive.kind)) return surfaceOfSegment(primitive, ray);
    if (isPoints(primitive.kind)) return surfaceOfPoint(primitive, ray, row);
    if (isSplats(primitive.kind)) return surfaceOfSplat(primitive, ray, row);
    return SurfacePoint(vec3(0.0), vec3(0.0), vec3(0.0), vec3(0.0), 0.0, uvec2(0u));
}

#endif
