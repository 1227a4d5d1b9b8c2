// The tests that instances, bundles and meshlets share. None may change a pixel.
#ifndef CULL_GLSL
#define CULL_GLSL
#include "pyramid.glsl"
#include "sphere.glsl"

const int OCCLUSION_CELLS = 3; // the most pyramid cells that a box spans, less one
const float SNAP_MARGIN = 1.0 / 128.0; // pixels: snapping's 1/512, and rounding

vec4 toViewSphere(Placement placement, vec4 sphere) {
    return vec4(vec4(sphere.xyz, 1.0) * placement.toView, sphere.w * placement.scale + placement.slack);
}

// `samples` is the first and the last pixel that the sphere may cover.
uint screenFate(vec4 sphere, out ivec4 samples) {
    samples = ivec4(0);
    if (draw.culls == 0u) return DRAWN;
    if (sphere.z + sphere.w < view.near || sphere.z - sphere.w > view.far) return FRUSTUM;
    vec4 box = view.orthographic != 0u ? sphere.xyxy + vec4(-1, -1, 1, 1) * sphere.w
                                       : projectedBox(sphere, view.near);
    box = box * view.focal.xyxy + view.center.xyxy + vec4(-1, -1, 1, 1) * SNAP_MARGIN;
    vec2 size = vec2(view.size);
    if (any(lessThan(box.zw, vec2(0.0))) || any(greaterThan(box.xy, size))) return FRUSTUM;
    samples = ivec4(ceil(max(box.xy, 0.0) - 0.5), floor(min(box.zw, size) - 0.5));
    bool tooSmall = max(box.z - box.x, box.w - box.y) < draw.minSize;
    return tooSmall || any(greaterThan(samples.xy, samples.zw)) ? CONTRIBUTION : DRAWN;
}

bool isOccluded(vec4 sphere, ivec4 samples) {
    if (!has(options, TESTS_DEPTH)) return false;
    float z = sphere.z - sphere.w;
    if (z <= view.near) return false;
    // A few units of the last place cover the rounding of the depth itself.
    uint code = depthCode(screenDepth(z));
    code = (max(code, 1024u) - 1024u) & ~uint(view.scene.idMask >> 32);
    ivec2 span = samples.zw - samples.xy;
    int finest = has(options, ONLY_TRANSLUCENT) ? 1 : 0; // the keys do not show finished pixels
    int level = clamp(findMSB(max(span.x, span.y) / OCCLUSION_CELLS) + 1, finest, int(PYRAMID_LEVELS));
    ivec4 cells = samples >> level;
    ivec2 cell = cells.xy;
    bool hidden;
    do {
        hidden = max(farthest(level, cell), farthest(level, ivec2(min(cell.x + 1, cells.z), cell.y))) < code;
        cell = cell.x + 2 > cells.z ? ivec2(cells.x, cell.y + 1) : ivec2(cell.x + 2, cell.y);
    } while (hidden && cell.y <= cells.w);
    return hidden;
}

// True if the ID prepass settles it: only translucent things could have been missed.
bool unmarkedIsHidden() { return has(options, TRUSTS_MARKS) && !has(options, TESTS_DEPTH); }

// Whether an error at this view-space distance is larger than allowed.
bool errorShows(Placement placement, float error, float distance) {
    float divisor = view.orthographic != 0u ? 1.0 : max(distance, view.near);
    precise float shown = error * placement.scale * draw.lodScale;
    return shown > divisor;
}

// The distances to the nearest and the farthest point of an object-space sphere.
vec2 distanceRange(Placement placement, vec4 sphere) {
    precise vec4 point = vec4(sphere.xyz, 1.0);
    precise vec3 center = vec3(dot(point, placement.toView[0]), dot(point, placement.toView[1]), dot(point, placement.toView[2]));
    precise vec2 range = sqrt(dot(center, center)) + vec2(-1.0, 1.0) * (sphere.w * placement.scale);
    return range;
}

// As distanceRange, for a sphere around others: no rounding puts one of theirs outside it.
vec2 outerRange(Placement placement, vec4 sphere) {
    return distanceRange(placement, sphere) + vec2(-4.0, 4.0) * placement.slack;
}

#endif
