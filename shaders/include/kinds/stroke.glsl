// The shape that points and curves are made of, and where a ray meets it.
#ifndef KINDS_STROKE_GLSL
#define KINDS_STROKE_GLSL
#include "primitive.glsl"

READ_POINTER(BallPtr, vec4, 16);

const uint IS_RIBBON = 0x20000000;
const uint STARTS_CURVE = 0x40000000;
const uint ENDS_CURVE = 0x80000000;

// A sphere, or a ribbon between two that turns to face each ray, as Cycles' hair does.
struct Stroke {
    vec4 from;
    vec4 to;
    uint cuts; // IS_RIBBON, with STARTS_CURVE and ENDS_CURVE, for ends that are cut off square
};

// Where a ray comes closest to a stroke's axis. Ranges are in lengths of the ray's direction.
struct Approach {
    bool meets;
    float along;  // the stroke, from 0 to 1
    float radius; // there
    vec3 gap;     // from the axis to the ray
    float range;  // to that point of the ray
    float inside; // and how much earlier the ray meets the surface
};

// `offset` runs from the stroke's start to the ray's.
Approach approach(Stroke stroke, vec3 offset, vec3 direction) {
    Approach found;
    float inverse = 1.0 / dot(direction, direction);
    found.range = -dot(offset, direction) * inverse;
    found.gap = offset + direction * found.range;
    found.along = 0.0;
    found.radius = stroke.from.w;
    found.meets = true;
    float bulge = 1.0;
    if (HAS_CURVES) {
        vec3 axis = stroke.to.xyz - stroke.from.xyz;
        float rise = dot(axis, direction) * inverse;
        axis -= direction * rise;
        float along = dot(found.gap, axis) / max(dot(axis, axis), 1e-36);
        found.meets = !has(stroke.cuts, along < 0.0 ? STARTS_CURVE : along > 1.0 ? ENDS_CURVE : 0u);
        found.along = clamp(along, 0.0, 1.0);
        // A round end only fills the gap at a bend, so it lies behind the next stroke.
        if (has(stroke.cuts, IS_RIBBON)) bulge = along == found.along ? 0.0 : -1.0;
        found.gap -= axis * found.along;
        found.range += rise * found.along;
        found.radius = mix(stroke.from.w, stroke.to.w, found.along);
    }
    float room = found.radius * found.radius - dot(found.gap, found.gap);
    found.meets = found.meets && room > 0.0;
    found.inside = bulge * sqrt(max(room, 0.0) * inverse);
    return found;
}

// From the axis to the surface. A ray that just misses, as rounding may make it, gets the outline.
vec3 outwardOf(Approach found, vec3 direction) {
    return found.gap * min(found.radius / max(length(found.gap), 1e-30), 1.0) - direction * found.inside;
}

#endif
