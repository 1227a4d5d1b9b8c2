// Which samples a bound may cover.
#ifndef FOOTPRINT_GLSL
#define FOOTPRINT_GLSL
#include "draw.glsl"

const float SNAP_MARGIN = 1.0 / 128.0; // pixels: snapping's 1/512, and rounding

vec4 toViewSphere(Placement placement, vec4 sphere) {
    sphere = vec4(vec4(sphere.xyz, 1.0) * placement.toView, sphere.w * placement.scale + placement.slack);
    if (HAS_POINTS && placedKind(placement) == DOTS) { // each moves to its nearest sample
        float distance = view.orthographic != 0u ? 1.0 : max(sphere.z + sphere.w, 0.0);
        sphere.w += 0.75 * distance / min(abs(view.focal.x), abs(view.focal.y));
    }
    if (isSplats(placedKind(placement))) { // their projection is linear, and then filtered
        bool parallel = view.orthographic != 0u;
        vec4 limits = abs(splatSlopeLimits());
        vec2 slopes = min((abs(sphere.xy) + sphere.w) / max(sphere.z - sphere.w, view.near), max(limits.xy, limits.zw));
        float distance = parallel ? 1.0 : max(sphere.z + sphere.w, 0.0);
        if (!parallel) sphere.w *= length(vec2(1.0, max(slopes.x, slopes.y)));
        sphere.w += draw.splatMargin * distance / min(abs(view.focal.x), abs(view.focal.y));
    }
    return sphere;
}

// The samples of a box that lie in a slanted strip.
struct Footprint {
    ivec4 box;   // the first and the last sample, as (across, along)
    bool turned; // whether across is y
    vec2 across; // the strip's sides in the box's first row
    float slope; // how far they move with each row
    float z;     // the nearest depth
};

Footprint boxFootprint(vec4 sphere, ivec4 samples) {
    return Footprint(samples, false, vec2(samples.xz), 0.0, sphere.z - sphere.w);
}

// The range of dot(direction, point - centre) over a meshlet's points, all in view space.
vec2 reach(Placement placement, Meshlet meshlet, vec3 direction) {
    vec3 axis = unpackSnorm4x8(meshlet.cone).xyz, own = mat3(placement.toView) * direction;
    float along = dot(own, axis);
    vec2 ends = along * unpackSnorm2x16(meshlet.slab);
    float rest = length(own - along * axis) * meshlet.sphere.w + 2.0 * placement.slack * length(direction);
    return vec2(min(ends.x, ends.y), max(ends.x, ends.y)) * meshlet.sphere.w + vec2(-rest, rest);
}

// A flat meshlet seen from the side covers a thin strip of its sphere's box.
Footprint meshletFootprint(Placement placement, Meshlet meshlet, vec4 sphere, ivec4 samples) {
    Footprint footprint = boxFootprint(sphere, samples);
    bool parallel = view.orthographic != 0u;
    if (isAnalytic(placedKind(placement)) || (!parallel && footprint.z <= view.near)) return footprint;
    vec3 ray = vec3(parallel ? vec2(0.0) : sphere.xy / sphere.z, 1.0);
    // Any slope gives a strip that holds the meshlet. This one, along its plane, gives the thinnest.
    vec3 normal = unpackSnorm4x8(meshlet.cone).xyz * mat3(placement.toView);
    vec2 side = (normal.xy - ray.xy * (dot(normal, ray) / dot(ray, ray))) / view.focal;
    bool turned = abs(side.y) > abs(side.x);
    side = turned ? side.yx : side;
    float slope = abs(side.x) > 1e-30 ? side.y / side.x : 0.0;
    side = (turned ? vec2(slope, 1.0) : vec2(1.0, slope)) * view.focal;
    vec2 across = reach(placement, meshlet, vec3(side, -dot(side, ray.xy)));
    if (!parallel) {
        vec2 near = across / footprint.z, far = across / (sphere.z + sphere.w);
        across = vec2(min(near.x, far.x), max(near.y, far.y));
    }
    vec2 center = (parallel ? sphere.xy : ray.xy) * view.focal + view.center - 0.5;
    center = turned ? center.yx : center;
    samples = turned ? samples.yxwz : samples;
    across += center.x + slope * (center.y - float(samples.y)) + vec2(-2.0, 2.0) * SNAP_MARGIN;
    return Footprint(samples, turned, across, -slope, footprint.z);
}

// The first and the last sample across, in these rows.
ivec2 samplesAcross(Footprint footprint, ivec2 rows) {
    vec2 shifts = footprint.slope * vec2(rows - footprint.box.y);
    vec2 sides = footprint.across + vec2(min(shifts.x, shifts.y), max(shifts.x, shifts.y));
    return ivec2(ceil(max(sides.x, float(footprint.box.x))), floor(min(sides.y, float(footprint.box.z))));
}

#endif
