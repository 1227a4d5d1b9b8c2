#version 460
// A thread a splat: projects it as the trainers do (EWA splatting, Zwicker et al., 2002), and colours it.
#include "splats/splatting.glsl"

layout(local_size_x = SPLAT_GROUP) in;

const float FILTER_VARIANCE = 0.3;  // in pixels, as in training
const float TO_EXP2 = 0.8493218;    // exp(-x^2 / 2) = exp2(-(TO_EXP2 * x)^2)

// Returns its depth key.
uint project(SplatItem item, uint index, uint slot) {
    Splat splat = loadSplat(item.pairs, index);
    mat3x4 transform = relativeTransform(item.instance);
    vec3 offset = vec4(splat.center, 1.0) * transform, center = offset * view.toWorld;
    if (!(center.z >= view.near && center.z <= view.far)) return UNSEEN_SPLAT;
    mat3 spans = transpose(splat.shape) * (mat3(transform) * view.toWorld); // a column for each axis of the view
    float radius = splatReach(max(splat.opacity, stackOf(splat))) * sqrt(dot(spans[0], spans[0]) + dot(spans[1], spans[1]) + dot(spans[2], spans[2]));
    if (isCutAway(vec4(center, radius))) return UNSEEN_SPLAT;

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
    else if (stackOf(splat) > 0.0) splat.opacity = mix(stackOf(splat), splat.opacity, ownShare);

    vec2 pixel = center.xy * scale + view.splatCenter;
    vec2 reach = sqrt(max(squaredReach(splat.opacity), 0.0) * variances) / TO_EXP2;
    vec4 box = vec4(ceil(max(pixel - reach - 0.5, 0.0)), floor(min(pixel + reach - 0.5, vec2(view.size - 1))));
    if (!(splat.opacity >= FAINTEST_SPLAT && box.x <= box.z && box.y <= box.w && variances.x + variances.y < 1e37)) return UNSEEN_SPLAT;
    uvec4 bins = uvec4(box) / SPLAT_BIN;
    splatting.boxes.at[slot] = bins.x | bins.y << 8 | (bins.z - bins.x) << 16 | (bins.w - bins.y) << 24;

    vec3 direction = unitOr((parallel ? view.toWorld[2] : offset) * inverse(mat3(transform)), vec3(0.0, 0.0, 1.0));
    bool holdout = has(view.scene.objects.at[view.scene.instances.at[item.instance].owner].flags, HOLDOUT);
    vec3 color = holdout ? vec3(0.0) : splatColor(item.pairs, index, splat, direction);
    storeProjected(slot, Projected(pixel, TO_EXP2 * steps.x * vec2(1.0, -shear), TO_EXP2 * steps.y, center.z, vec4(color, splat.opacity)));
    ELEMENT(Vec2Ptr, splatting.depthSlopes, slot) = vec2(dot(spans[2], inRow), dot(spans[2], alongY)) * steps / TO_EXP2;
    return min(depthCode(screenDepth(center.z)) >> 32u - SPLAT_DEPTH_BITS, UNSEEN_SPLAT - 1u);
}

void main() {
    uint slot = THREAD_INDEX;
    if (slot >= splatting.counts.at[0].slots) return;
    SplatItem item = splatting.items.at[slot / MAX_TRIANGLES];
    splatting.depthKeys.at[slot] = slot % MAX_TRIANGLES < item.count ? project(item, slot % MAX_TRIANGLES, slot) : UNSEEN_SPLAT;
    splatting.order.at[slot] = slot;
}
