#version 460
// variant: SIFT
// A workgroup an item, and a thread a splat: projects it as the trainers do (EWA splatting, Zwicker et al., 2002).
// SIFT finds those that may show. Once they are numbered, the other colours and stores them, so that the rest take no memory.
#include "splats/splatting.glsl"

layout(local_size_x = MAX_TRIANGLES) in;

const float FILTER_VARIANCE = 0.3;  // in pixels, as in training
const float TO_EXP2 = 0.8493218;    // exp(-x^2 / 2) = exp2(-(TO_EXP2 * x)^2)

struct Outline {
    Projected splat; // with an opacity, but no colour
    vec2 depthSlopes;
    vec3 offset;     // from the camera, in the world's axes
    uvec4 box;       // its first pixel and its last
    bool isInView;
};

Outline project(Splat splat, mat3x4 transform) {
    vec3 offset = vec4(splat.center, 1.0) * transform, center = offset * view.toWorld;
    mat3 spans = transpose(splat.shape) * (mat3(transform) * view.toWorld); // a column for each axis of the view
    float radius = splatReach(max(splat.opacity, stackOf(splat))) * sqrt(dot(spans[0], spans[0]) + dot(spans[1], spans[1]) + dot(spans[2], spans[2]));

    bool parallel = view.orthographic != 0u;
    vec2 scale = view.focal / (parallel ? 1.0 : center.z);
    vec4 limits = splatSlopeLimits();
    vec2 slope = parallel ? vec2(0.0) : clamp(center.xy / center.z, limits.xy, limits.zw);
    vec3 alongX = (spans[0] - slope.x * spans[2]) * scale.x, alongY = (spans[1] - slope.y * spans[2]) * scale.y;
    vec2 variances = vec2(dot(alongX, alongX), dot(alongY, alongY)) + FILTER_VARIANCE;
    float shear = dot(alongX, alongY) / variances.y;
    vec3 inRow = alongX - shear * alongY;
    vec2 steps = inversesqrt(vec2(dot(inRow, inRow) + FILTER_VARIANCE * (1.0 + shear * shear), variances.y));
    // The filter makes up some of its area. It would have widened each of those that a coarse splat stands for.
    float ownShare = min(length(cross(alongX * steps.x, alongY * steps.y)), 1.0);
    if (has(splat.flags, SPLAT_ANTIALIASED)) splat.opacity *= ownShare;
    else if (stackOf(splat) > 0.0) splat.opacity = splat.opacity * ownShare + stackOf(splat) * FILTER_VARIANCE * steps.x * steps.y;

    vec2 pixel = center.xy * scale + view.splatCenter, last = vec2(view.size - 1);
    vec2 reach = sqrt(max(squaredReach(splat.opacity), 0.0) * variances) / TO_EXP2;
    vec4 box = vec4(ceil(max(pixel - reach - 0.5, 0.0)), floor(min(pixel + reach - 0.5, last)));
    bool isInView = center.z >= view.near && center.z <= view.far && splat.opacity >= FAINTEST_SPLAT &&
        box.x <= box.z && box.y <= box.w && variances.x + variances.y < 1e37 && !isCutAway(vec4(center, radius));
    // The two variants may round apart, and each splat that is kept needs a pair.
    uvec4 pixels = min(uvec4(box.xy, max(box.zw, box.xy)), uvec4(last, last));
    Projected projected = Projected(pixel, TO_EXP2 * steps.x * vec2(1.0, -shear), TO_EXP2 * steps.y, center.z, vec4(splat.opacity));
    return Outline(projected, vec2(dot(spans[2], inRow), dot(spans[2], alongY)) * steps / TO_EXP2, offset, pixels, isInView);
}

#ifdef SIFT

const uint FEW_TILES = 16, MANY_BINS = 64; // a splat is tested against its tiles, or its bins, or not at all
const uint KEY_SLACK = 1024;               // for the same rounding

shared uint kept[4];
shared uint hidden;

bool isHidden(Outline outline) {
    uvec4 box = outline.box / SPLAT_TILE;
    uint key = max(depthKeyOf(outline.splat.depth), KEY_SLACK) - KEY_SLACK;
    uint row = tileIndex(box.xy), stride = splatting.bins.x * BIN_SIDE;
    if ((box.z - box.x + 1u) * (box.w - box.y + 1u) > FEW_TILES) {
        box /= BIN_SIDE;
        row = binLimitIndex(box.xy);
        stride = splatting.bins.x;
        if ((box.z - box.x + 1u) * (box.w - box.y + 1u) > MANY_BINS) return false;
    }
    uint limit = 0u, column = 0u;
    do {
        limit = splatting.limits.at[row + column];
        if (box.x + ++column > box.z) { column = 0u; row += stride; box.y++; }
    } while (key >= limit && box.y <= box.w);
    return key >= limit;
}

void main() {
    uint number = GROUP_INDEX, index = gl_LocalInvocationIndex;
    if (number > splatting.itemCapacity) return;
    SplatCounts counts = splatting.counts.at[0];
    if (number >= counts.items || (splatting.round == SECOND_ROUND && (counts.openTiles == 0u || counts.hasRunOver != 0u))) {
        if (index == 0u) splatting.firstSplats.at[number] = 0u;
        return;
    }
    if (index < 4u) kept[index] = 0u;
    if (index == 0u) hidden = 0u;
    barrier();
    SplatItem item = splatting.items.at[number];
    Outline outline = project(loadSplat(item.pairs, index), relativeTransform(item.instance));
    bool isKept = index < item.count && outline.isInView, isCounted = number % HIDDEN_SAMPLING == 0u;
    if (isKept && (isCounted || splatting.round != ONLY_ROUND) && isHidden(outline)) {
        isKept = splatting.round == ONLY_ROUND;
        if (isCounted) atomicAdd(hidden, HIDDEN_SAMPLING);
    }
    if (isKept) atomicOr(kept[index / 32u], 1u << index % 32u);
    barrier();
    if (index != 0u) return;
    uvec4 bits = uvec4(kept[0], kept[1], kept[2], kept[3]), each = bitCount(bits);
    splatting.items.at[number].kept = bits;
    splatting.firstSplats.at[number] = each.x + each.y + each.z + each.w;
    if (hidden != 0u) atomicAdd(splatting.counts.at[0].hidden, hidden);
}

#else

void main() {
    uint number = GROUP_INDEX, index = gl_LocalInvocationIndex, total = splatting.firstSplats.at[splatting.itemCapacity];
    bool fits = total <= splatting.splatCapacity;
    if (number == 0u && index == 0u) {
        splatting.counts.at[0].splats = fits ? total : 0u;
        splatting.counts.at[0].widePairs = 0ul;
        if (!fits) splatting.counts.at[0].hasRunOver = 1u;
    }
    if (!fits || total == 0u || number >= splatting.counts.at[0].items) return;
    SplatItem item = splatting.items.at[number];
    if (!has(item.kept[index / 32u], 1u << index % 32u)) return;
    uint own = splatting.firstSplats.at[number];
    [[unroll]] for (int word = 0; word < 4; word++) own += bitCount(bitfieldExtract(item.kept[word], 0, clamp(int(index) - 32 * word, 0, 32)));

    Splat splat = loadSplat(item.pairs, index);
    mat3x4 transform = relativeTransform(item.instance);
    Outline outline = project(splat, transform);
    vec3 direction = unitOr((view.orthographic != 0u ? view.toWorld[2] : outline.offset) * inverse(mat3(transform)), vec3(0.0, 0.0, 1.0));
    bool holdout = has(view.scene.objects.at[view.scene.instances.at[item.instance].owner].flags, HOLDOUT);
    outline.splat.color.rgb = holdout ? vec3(0.0) : splatColor(item.pairs, index, splat, direction);
    storeProjected(own, outline.splat);
    ELEMENT(Vec2Ptr, splatting.depthSlopes, own) = outline.depthSlopes;
    uvec4 bins = outline.box / SPLAT_BIN;
    splatting.boxes.at[own] = bins.x | bins.y << 8 | (bins.z - bins.x) << 16 | (bins.w - bins.y) << 24;
    splatting.slots.at[own] = number * MAX_TRIANGLES + index;
    splatting.depthKeys.at[own] = depthKeyOf(outline.splat.depth);
    splatting.order.at[own] = own;
}

#endif
