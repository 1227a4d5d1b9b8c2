// The tests that instances, bundles and meshlets share. None may change a pixel.
#ifndef CULL_GLSL
#define CULL_GLSL
#include "clipping.glsl"
#include "footprint.glsl"
#include "pyramid.glsl"
#include "sphere.glsl"

// The most pyramid cells, less one, that a footprint spans across and along
const ivec2 BOX_CELLS = ivec2(3), MESHLET_CELLS = ivec2(6, 12);
const int PROBES = 4; // cells read at once

// The nearest that a fragment can be, of a surface that lies beyond z.
float nearestFragment(float z) { return z - depthSlack() * (view.orthographic != 0u ? 1.0 : abs(z)); }

// `samples` is the first and the last pixel that the sphere may cover.
uint screenFate(vec4 sphere, out ivec4 samples) {
    samples = ivec4(0);
    if (draw.culls == 0u) return DRAWN;
    if (sphere.z + sphere.w < nearestFragment(view.near) || nearestFragment(sphere.z - sphere.w) > view.far) return FRUSTUM;
    // Snapping moves a fragment less than a pixel off its triangle.
    float pixelSize = (view.orthographic != 0u ? 1.0 : abs(sphere.z) + sphere.w) / min(view.focal.x, view.focal.y);
    if (isCutAway(sphere + vec4(0.0, 0.0, 0.0, pixelSize))) return FRUSTUM;
    vec4 box = view.orthographic != 0u ? sphere.xyxy + vec4(-1, -1, 1, 1) * sphere.w
                                       : projectedBox(sphere, view.near);
    box = box * view.focal.xyxy + view.center.xyxy + vec4(-1, -1, 1, 1) * SNAP_MARGIN;
    vec2 size = vec2(view.size);
    if (any(lessThan(box.zw, vec2(0.0))) || any(greaterThan(box.xy, size))) return FRUSTUM;
    samples = ivec4(ceil(max(box.xy, 0.0) - 0.5), floor(min(box.zw, size) - 0.5));
    samples.yw = ivec2(max(samples.y, draw.rows.x), min(samples.w, draw.rows.y - 1));
    bool tooSmall = max(box.z - box.x, box.w - box.y) < draw.minSize;
    return tooSmall || any(greaterThan(samples.xy, samples.zw)) ? CONTRIBUTION : DRAWN;
}

// Whether all cells under the footprint hold less than `code`.
bool isBeyondCells(Footprint footprint, ivec2 mostCells, uint code) {
    vec2 span = vec2(footprint.box.zw - footprint.box.xy);
    span.x = min(span.x, floor(footprint.across.y - footprint.across.x));
    span = (span + 0.5) / vec2(mostCells);
    int finest = has(options, ONLY_TRANSLUCENT) ? 1 : 0; // the keys do not show finished pixels
    int level = clamp(findMSB(int(max(span.x, span.y))) + 1, finest, int(PYRAMID_LEVELS));
    TexelGrid grid = pyramidLevel(level);
    if (footprint.turned) grid.steps = grid.steps.yx;
    int row = footprint.box.y >> level, done = 0;
    uint depth = 0u;
    do {
        ivec2 rows = ivec2(max(row << level, footprint.box.y), min((row + 1 << level) - 1, footprint.box.w));
        ivec2 samples = samplesAcross(footprint, rows), cells = ivec2(done, 0) + (samples >> level);
        if (samples.x <= samples.y) [[unroll]] for (int i = 0; i < PROBES; i++)
            depth = max(depth, farthest(grid, ivec2(min(cells.x + i, cells.y), row)));
        done = cells.x + PROBES > cells.y ? 0 : done + PROBES;
        row += int(done == 0);
    } while (depth < code && row <= footprint.box.w >> level);
    return depth < code;
}

bool isOccluded(Footprint footprint, ivec2 mostCells) {
    if (!has(options, TESTS_DEPTH)) return false;
    // A few units of the last place cover the rounding of the depth itself.
    uint idBits = uint(view.scene.idMask >> 32);
    float nearest = nearestFragment(footprint.z);
    uint code = nearest > view.near ? (max(depthCode(screenDepth(nearest)), 1024u) - 1024u) & ~idBits : 0u;
    return code != 0u && isBeyondCells(footprint, mostCells, code);
}

bool isOccluded(vec4 sphere, ivec4 samples) { return isOccluded(boxFootprint(sphere, samples), BOX_CELLS); }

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
