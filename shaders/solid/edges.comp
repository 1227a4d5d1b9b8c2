#version 460
// Finds lines in the keys, and leaves them as ink that the film lays over each pixel's colour.
#include "attributes.glsl"
#include "pixel_runs.glsl"
#include "solid/clouds.glsl"
#include "solid/edges.glsl"

// Without it only outlines are drawn, which need no triangle.
layout(constant_id = 0) const bool READS_TRIANGLES = false;
layout(constant_id = 1) const bool HAS_LAYERS = false;
layout(constant_id = 3) const int WIDTH = 1; // of outlines, in pixels
layout(constant_id = 4) const bool MARKS_CAPS = false;
layout(constant_id = 5) const bool WIDENS = false; // leaves its thin lines to widen_lines.comp

const float LEAST_GAP = 3.0; // pixels; smaller steps are the roughness of a scan
const float HIDDEN_OPACITY = 0.6; // of lines behind the nearest surface

uint indexNear(ivec2 pixel) { return pixelIndex(clamp(pixel, ivec2(0), view.size - 1)); }

// The layer past the last is the opaque key.
uint64_t keyIn(uint index, uint layer) {
    uint64_t key = view.keys.at[index];
    if (HAS_LAYERS && layer < style.layerCount) key = min(key, style.layers.at[layer * uint(view.size.x * view.size.y) + index]);
    return key;
}

uint bundleOf(uint64_t key) { return key == EMPTY_KEY ? NONE : uint((key & view.scene.idMask) >> BUNDLE_SHIFT); }

// An instance's bundles are a run of numbers: this is its first and its length.
uvec2 bundlesOf(uint instance) {
    uint first = view.scene.firstBundles.at[instance];
    return uvec2(first, view.scene.firstBundles.at[instance + 1u] - first);
}

uint bundleNear(ivec2 pixel) { return bundleOf(keyIn(indexNear(pixel), 0u)); }

// A thread keeps what it has read along its run.
uvec3 alongRow; // the bundles left of the pixel, at it, and right of it
uvec2 ownBundles = uvec2(0u);

// The share of the four neighbours that show another instance, as in Solid mode.
float outline(ivec2 pixel) {
    ivec2 step = ivec2(WIDTH, 0);
    if (RUN == 1u || WIDTH > 1) alongRow.yz = uvec2(bundleNear(pixel - step), bundleNear(pixel));
    alongRow = uvec3(alongRow.yz, bundleNear(pixel + step));
    uvec4 around = uvec4(alongRow.xz, bundleNear(pixel - step.yx), bundleNear(pixel + step.yx));
    uint own = alongRow.y;
    if (own != NONE && own - ownBundles.x >= ownBundles.y) ownBundles = bundlesOf(bundleOwner(own));
    uvec2 range = own == NONE ? uvec2(NONE, 1u) : ownBundles;
    return dot(vec4(greaterThanEqual(around - range.x, range.yyyy)), vec4(0.25));
}

bool isDot(uint64_t key) {
    if (!HAS_POINTS || key == EMPTY_KEY) return false;
    return view.scene.geometries.at[view.scene.instances.at[bundleOwner(bundleOf(key))].geometry].kind == DOTS;
}

// As outline(), for a pixel that has one. A cloud draws its own, and none round its gaps or its tiles.
float outlineAmongDots(ivec2 pixel) {
    uint64_t key = keyIn(indexNear(pixel), 0u);
    uvec2 own = key == EMPTY_KEY ? uvec2(NONE, 1u) : ownBundles;
    bool ownIsDot = isDot(key);
    ivec2 direction = ivec2(1, 0);
    float cover = 0.0;
    [[dont_unroll]] for (uint side = 0u; side < 4u; side++, direction = ivec2(-direction.y, direction.x)) {
        uint64_t other = keyIn(indexNear(pixel + direction * WIDTH), 0u);
        if (bundleOf(other) - own.x < own.y) continue;
        if (ownIsDot) cover += 0.5 * float(cloudEndsToward(loadHit(key, pixel), key, pixel, direction, WIDTH));
        else if (key < other || !isDot(other)) cover += 0.25;
    }
    return min(cover, 1.0);
}

// How much of the pixel the mesh's own edges cover. Those that only divide a polygon are left out.
float wires(Hit hit) {
    // A corner's weight is its distance from the opposite edge.
    vec3 pixels = hit.weights * inversesqrt(max(hit.weightsDx * hit.weightsDx + hit.weightsDy * hit.weightsDy, 1e-30));
    vec3 covered = clamp(0.5 * style.lineWidth + 0.8 - pixels, 0.0, 1.0);
    // With these weights, the attribute's value and changes give its three corners.
    hit.weights = vec3(1.0, 0.0, 0.0);
    hit.weightsDx = vec3(-1.0, 1.0, 0.0);
    hit.weightsDy = vec3(-1.0, 0.0, 1.0);
    vec4 first, toSecond, toThird;
    if (levelOf(hit) == 0u && readAttribute(hit, style.cornerName, first, toSecond, toThird)) {
        vec3 places = first.x + vec3(0.0, toSecond.x, toThird.x);
        vec3 low = min(places.yzx, places.zxy), high = max(places.yzx, places.zxy);
        covered *= max(vec3(lessThan(high - low, vec3(1.75))), vec3(equal(low, vec3(0.0))) * 2.0 * fract(high));
    }
    return max(max(covered.x, covered.y), covered.z);
}

// Of a neighbouring pixel's keys, the one where this surface most likely goes on.
uint64_t continuation(Hit hit, uint64_t key, ivec2 neighbour) {
    uint index = indexNear(neighbour), layer = 0u;
    if (!HAS_LAYERS || style.seesThrough == 0u) return keyIn(index, 0u);
    uvec2 own = bundlesOf(hit.instance);
    uint64_t best = EMPTY_KEY, other, opaqueKey = view.keys.at[index];
    float least = 1e38;
    do {
        other = keyIn(index, layer++);
        if (((other ^ key) & view.scene.idMask) == 0ul) return other;
        float apart = abs(dot(view.toWorld * unproject(vec2(neighbour) + 0.5, keyZ(other)) - hit.position, hit.faceNormal));
        if (bundleOf(other) - own.x < own.y && apart < least) {
            least = apart;
            best = other;
        }
    } while (other != opaqueKey);
    // The surface may go on behind an opaque one, or behind the last layer that was kept.
    uint64_t last = keyIn(index, style.layerCount - 1u);
    return last < key ? key : best;
}

// Of the two pixels along a line, the one with the nearer surface draws it.
bool endsToward(Hit hit, uint64_t key, ivec2 pixel, ivec2 neighbour) {
    if (any(notEqual(neighbour, clamp(neighbour, ivec2(0), view.size - 1)))) return false;
    if (HAS_POINTS && hit.kind == DOTS)
        return style.silhouettes != 0u && cloudEndsToward(hit, key, pixel, neighbour - pixel, 1);
    uint64_t other = continuation(hit, key, neighbour);
    if (other == EMPTY_KEY) return style.silhouettes != 0u;
    if (other <= key || ((other ^ key) & view.scene.idMask) == 0ul) return false;
    Hit next = loadHit(other, neighbour);
    vec3 normal = hit.backfacing ? -hit.faceNormal : hit.faceNormal;
    vec3 nextNormal = next.backfacing ? -next.faceNormal : next.faceNormal;
    vec3 toNext = next.position - hit.position;
    // Across a gap the far point is below this plane, and this point above the far one's. Across a
    // fold only one of those holds.
    float gap = -max(dot(toNext, normal), dot(toNext, nextNormal));
    float pixelSize = (view.orthographic != 0u ? 1.0 : keyZ(key)) / view.focal.x * style.lineWidth;
    bool isGap = gap > 0.5 * LEAST_GAP * pixelSize && dot(toNext, nextNormal) < -LEAST_GAP * pixelSize;
    if (isGap || next.instance != hit.instance) return style.silhouettes != 0u;
    if (dot(normal, nextNormal) >= style.creaseCosine) return false;
    // Facets that are shaded smooth stand for a curve.
    return dot(shadingNormal(hit), shadingNormal(next)) * (hit.backfacing == next.backfacing ? 1.0 : -1.0) < style.creaseCosine;
}

// The cover of silhouettes and creases, and of wires.
vec2 linesOn(uint64_t key, ivec2 pixel) {
    Hit hit = loadHit(key, pixel);
    vec2 cover = vec2(0.0, style.wireColor.a > 0.0 && !isAnalytic(hit.kind) ? wires(hit) : 0.0);
    if (style.silhouettes == 0u && style.creaseCosine < -1.0) return cover;
    ivec2 step = ivec2(1, 0);
    uint side = 0u;
    [[dont_unroll]] do {
        cover.x = float(endsToward(hit, key, pixel, pixel + step));
        step = ivec2(-step.y, step.x);
    } while (cover.x == 0.0 && ++side < 4u);
    return cover;
}

// A cap ends where anything else shows. Between two caps, the one with the lower ID draws the line.
bool capEnds(uint64_t key, ivec2 pixel) {
    ivec2 step = ivec2(1, 0);
    bool ends = false;
    [[unroll]] for (uint side = 0u; side < 4u; side++, step = ivec2(-step.y, step.x)) {
        uint64_t other = keyIn(indexNear(pixel + step), 0u);
        ends = ends || other == EMPTY_KEY || !isCap(other) || (other & view.scene.idMask) > (key & view.scene.idMask);
    }
    return ends;
}

// Hatching is fixed to the whole frame, so it runs on from tile to tile.
vec4 capInk(uint64_t key, ivec2 pixel) {
    if (uint64_t(style.hatches) == 0ul) return style.capInk;
    float angle = uintBitsToFloat(style.hatches.at[bundleOwner(bundleOf(key))]);
    float across = dot(vec2(pixel) + 0.5 + view.frame.zw / view.frame.xy, vec2(-sin(angle), cos(angle)));
    float away = abs(fract(across / style.hatchSpacing) - 0.5) * style.hatchSpacing;
    return style.capInk * clamp(0.5 * style.lineWidth + 0.5 - away, 0.0, 1.0);
}

void drawLines(ivec2 pixel) {
    uint index = pixelIndex(pixel), layer = 0u;
    uint64_t key = READS_TRIANGLES ? keyIn(index, 0u) : EMPTY_KEY;
    float outlined = !(READS_TRIANGLES || MARKS_CAPS) || style.outlines != 0u ? outline(pixel) : 0.0, cut = 0.0;
    if (HAS_POINTS && outlined > 0.0) outlined = outlineAmongDots(pixel);
    vec2 cover = vec2(0.0);
    if (key != EMPTY_KEY) {
        uint64_t opaqueKey = view.keys.at[index];
        bool more;
        [[dont_unroll]] do {
            cover = max(cover, linesOn(key, pixel) * (layer == 0u ? 1.0 : HIDDEN_OPACITY));
            more = HAS_LAYERS && style.seesThrough != 0u && key != opaqueKey;
            key = keyIn(index, ++layer);
        } while (more && key != EMPTY_KEY);
    }
    vec4 ink = vec4(style.wireColor.rgb, 1.0) * (cover.y * style.wireColor.a);
    if (MARKS_CAPS && (key = keyIn(index, 0u)) != EMPTY_KEY && isCap(key)) {
        ink = capInk(key, pixel);
        cut = float(style.cutWidth > 0.0 && capEnds(key, pixel));
    }
    if (WIDENS) style.marks.at[index] = packUnorm4x8(vec4(cover.x, cut, 0.0, 0.0));
    style.ink.at[index] = packUnorm4x8(mix(ink, vec4(style.color, 1.0), WIDENS ? outlined : max(outlined, max(cover.x, cut))));
}

void main() {
    if (RUN > 1u) alongRow.yz = uvec2(bundleNear(startOfRun() - ivec2(1, 0)), bundleNear(startOfRun()));
    FOR_EACH_PIXEL(pixel, drawLines(pixel));
}
