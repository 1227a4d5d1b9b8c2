#version 460
// A thread an instance: places it in the view, culls it, and lists the bundles of the levels of
// detail that it may need.
#include "raster/cull.glsl"

layout(local_size_x = 128) in;

Placement place(uint index, uint geometry, vec4 bounds) {
    mat3x4 world = relativeTransform(index);
    Placement placement;
    for (int row = 0; row < 3; row++) placement.toView[row] = world * view.toWorld[row];
    placement.positions = view.scene.geometries.at[geometry].positions;
    placement.topology = view.scene.geometries.at[geometry].topology;
    placement.firstBundle = view.scene.firstBundles.at[index];
    mat3 linear = mat3(world);
    // View space is left-handed, unless the camera itself is mirrored.
    placement.flags = determinant(linear) * determinant(view.toWorld) > 0.0 ? MIRRORED : 0u;
    if (HAS_ANALYTIC) placement.flags |= view.scene.geometries.at[geometry].kind << 16;
    placement.scale = greatestStretch(linear);
    // Every sphere holds its dots, so one that grows with them still does.
    if (HAS_POINTS && placedKind(placement) == DOTS)
        placement.scale *= 1.0 + max(view.scene.objects.at[view.scene.instances.at[index].owner].pointGrowth, 0.0);
    float offset = length(vec3(world[0].w, world[1].w, world[2].w));
    placement.slack = 1e-6 * (placement.scale * (length(bounds.xyz) + bounds.w) + offset);
    return placement;
}

// The first and one past the last meshlet of the levels that any part may be drawn at.
uvec2 meshletsInRange(Placement placement, uint geometry) {
    uvec2 range = uvec2(0u, view.scene.geometries.at[geometry].detailCount);
    if (draw.lodScale == 0.0) return range;
    vec2 distances = outerRange(placement, view.scene.geometries.at[geometry].groupSphere);
    LevelPtr levels = view.scene.geometries.at[geometry].levels;
    bool tooFine = true;
    for (uint i = 0u, count = view.scene.geometries.at[geometry].levelCount; i < count; i++) {
        Level level = levels.at[i];
        tooFine = tooFine && !errorShows(placement, level.parentError, distances.x);
        if (tooFine) range.x = level.endMeshlet;
        if (!errorShows(placement, level.sourceError, distances.y)) range.y = level.endMeshlet;
    }
    return range;
}

bool isMarked(uint index, vec4 sphere) {
    if (has(options, LISTS_ONCE) && has(options, EARLY)) return true;
    if (has(options, MARKS_SEEN)) return draw.seenInstances.at[index] != 0u;
    return has(options, MARKS_NEAR) && sphere.z - sphere.w < draw.guessDepth;
}

// Returns its fate, or NONE if this phase passes it over.
uint cull(uint index, uint geometry, out ListedInstance candidate, out uint bundles) {
    bundles = 0u;
    vec4 bounds = view.scene.geometries.at[geometry].sphere;
    Placement placement = place(index, geometry, bounds);
    if (has(options, ONLY_PLACES)) {
        draw.placements.at[index] = placement;
        return NONE;
    }
    vec4 sphere = toViewSphere(placement, bounds);
    bool marked = isMarked(index, sphere);
    if (has(options, EARLY) && !marked) return NONE;
    ivec4 samples;
    uint fate = screenFate(sphere, samples);
    if (fate != DRAWN) return fate;
    if (!marked && (unmarkedIsHidden() || isOccluded(sphere, samples))) return OCCLUDED;
    if (has(options, LISTS_ONCE) && !has(options, EARLY)) return DRAWN;

    uvec2 range = meshletsInRange(placement, geometry);
    bool hasLevels = range.y > view.scene.geometries.at[geometry].detailCount;
    candidate = ListedInstance(index, 0u, range.x, range.y | (marked ? IS_MARKED : 0u) | (hasLevels ? HAS_LEVELS : 0u));
    bundles = range.x < range.y ? (range.y - 1u) / BUNDLE_MESHLETS + 1u - range.x / BUNDLE_MESHLETS : 0u;
    draw.placements.at[index] = placement;
    return DRAWN;
}

void list(ListedInstance candidate, uint bundles) {
    if (!subgroupAny(bundles > 0u)) return;
    uvec2 place;
    RESERVE(phase.at[0].candidates, bundles, place, {});
    candidate.before = place.x;
    if (bundles > 0u) draw.candidates.at[place.y] = candidate;
}

void main() {
    uint index = THREAD_INDEX;
    uint fate = NONE, geometry = 0u, bundles = 0u;
    ListedInstance candidate;
    if (index < view.scene.instanceCount) {
        Instance instance = view.scene.instances.at[index];
        geometry = instance.geometry;
        bool isWanted = uint64_t(draw.only) == 0ul || draw.only.at[instance.owner] != 0u;
        if (isWanted && has(view.scene.objects.at[instance.owner].flags, draw.objectFlags))
            fate = cull(index, geometry, candidate, bundles);
    }
    list(candidate, bundles);

    if (has(options, EARLY)) return;
    for (uint counted = 0u; counted < FATES; counted++) {
        if (!subgroupAny(fate == counted)) continue;
        // The meshlets of a listed instance are counted with their bundles.
        bool culled = fate == counted && fate != DRAWN && !(fate == OCCLUDED && has(options, LISTS_ONCE));
        uint instances = laneCount(subgroupBallot(fate == counted));
        uint meshlets = subgroupAdd(culled ? view.scene.geometries.at[geometry].detailCount : 0u);
        uint64_t primitives = culled ? view.scene.geometries.at[geometry].triangleCount : 0u;
        uint own = HAS_ANALYTIC && culled ? counterOf(view.scene.geometries.at[geometry].kind) : 0u;
        if (subgroupElect()) {
            atomicAdd(draw.counters.at[STRIPE].instances[counted], uint64_t(instances));
            atomicAdd(draw.counters.at[STRIPE].meshlets[counted], uint64_t(meshlets));
        }
        [[unroll]] for (uint counter = 0u; counter < PRIMITIVE_COUNTERS; counter++) {
            if (counter > 0u && !HAS_ANALYTIC) break;
            uint64_t sum = subgroupAdd(own == counter ? primitives : 0);
            if (subgroupElect()) atomicAdd(draw.counters.at[STRIPE].primitives[counter * FATES + counted], sum);
        }
    }
}
