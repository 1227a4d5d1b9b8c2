#version 460
// A lane culls a bundle. Then the whole subgroup culls the meshlets of each bundle that passed,
// picks their level of detail, and lists those to draw.
#include "raster/cull.glsl"

layout(local_size_x_id = 0) in;

// In a bundle under this many pixels across, a meshlet is seen in one frame and missed in the next,
// so a mark on any of them counts for all.
const int FLICKER_SPAN = 28;
const uint FEW_MESHLETS = 3; // that a lane culls by itself

// Meshlets and triangles of each fate. Not arrays: lavapipe would keep those in memory.
uvec4 culledMeshlets = uvec4(0u);
u64vec4 culledTriangles = u64vec4(0);
uint drawnMeshlets = 0u;
uint64_t drawnTriangles = 0;

void tally(uint fate, uint meshlets, uint triangles) {
    uvec4 matches = uvec4(equal(uvec4(fate), uvec4(FRUSTUM, BACKFACE, CONTRIBUTION, OCCLUDED)));
    culledMeshlets += matches * meshlets;
    culledTriangles += matches * triangles;
    drawnMeshlets += fate == DRAWN ? meshlets : 0u;
    drawnTriangles += fate == DRAWN ? triangles : 0u;
}

void report(uint fate, uint meshlets, uint64_t triangles) {
    if (!subgroupAny(meshlets != 0u)) return;
    meshlets = subgroupAdd(meshlets);
    triangles = subgroupAdd(triangles);
    if (subgroupElect()) {
        atomicAdd(draw.counters.at[STRIPE].meshlets[fate], uint64_t(meshlets));
        atomicAdd(draw.counters.at[STRIPE].triangles[fate], triangles);
    }
}

// The meshlets in range of a bundle that passed.
struct Survivor {
    uint instance;
    uint first;
    uint marks; // a bit a meshlet of the bundle
    uint state; // their count | the bundle's fate << 8 | flags
};
const uint SETTLED = 0x10000; // the early phase counts all its meshlets, and the late one skips it

uint meshletCount(Survivor survivor) { return survivor.state & 0xFFu; }
uint bundleFate(Survivor survivor) { return survivor.state >> 8 & 0xFFu; }

Candidate findCandidate(uint index, uint count) {
    uint low = 0u, high = count - 1u;
    do {
        uint middle = (low + high + 1u) >> 1;
        if (draw.candidates.at[middle].before <= index) low = middle;
        else high = middle - 1u;
    } while (low < high);
    return draw.candidates.at[low];
}

bool cullBundle(uint index, uint candidateCount, out Survivor survivor) {
    Candidate candidate = findCandidate(index, candidateCount);
    uint local = candidate.first / BUNDLE_MESHLETS + index - candidate.before;
    Placement placement = draw.placements.at[candidate.instance];
    uint geometry = view.scene.instances.at[candidate.instance].geometry;
    Bundle bundle = view.scene.geometries.at[geometry].bundles.at[local];
    vec4 sphere = toViewSphere(placement, bundle.sphere);

    uint marks = 0u;
    if (has(candidate.end, IS_MARKED)) {
        if (has(options, MARKS_SEEN)) marks = draw.seenMeshlets.at[seenWord(placement.firstBundle + local)];
        else marks = sphere.z - 0.5 * sphere.w < draw.guessDepth ? ~0u : 0u;
    }
    if (has(options, EARLY) && marks == 0u) return false;
    bool hasLevels = has(candidate.end, HAS_LEVELS);
    if (hasLevels && !errorShows(placement, bundle.parentError, outerRange(placement, bundle.parentSphere).x)) return false;

    ivec4 samples;
    uint fate = screenFate(sphere, samples);
    if (fate == DRAWN && marks == 0u && (unmarkedIsHidden() || isOccluded(sphere, samples))) fate = OCCLUDED;
    bool flickers = !has(options, TRUSTS_MARKS) && all(lessThan(samples.zw - samples.xy, ivec2(FLICKER_SPAN)));
    bool settled = fate == DRAWN && marks != 0u && (flickers || marks == ~0u);
    if (settled && !has(options, EARLY)) return false;

    uint first = max(local * BUNDLE_MESHLETS, candidate.first);
    uint count = min((local + 1u) * BUNDLE_MESHLETS, candidate.end & ~(IS_MARKED | HAS_LEVELS)) - first;
    uint state = count | fate << 8 | (settled ? SETTLED : 0u) | (candidate.end & HAS_LEVELS);
    survivor = Survivor(candidate.instance, first, settled ? ~0u : marks, state);
    if (fate == DRAWN) return true;
    if (has(options, EARLY)) return false;
    if (hasLevels) return true; // only its meshlets can tell which of them are in the cut
    tally(fate, count, bundle.triangleCount);
    return false;
}

bool isInCut(Placement placement, uint geometry, Meshlet meshlet) {
    // One loop, so that both sides of a border judge their shared group with the same code.
    bool inCut = true;
    [[dont_unroll]] for (uint side = 0u; side < 2u; side++) {
        uint index = side == 0u ? meshlet.source : meshlet.parent;
        if (index == NONE) continue;
        Group group = view.scene.geometries.at[geometry].groups.at[index];
        inCut = inCut && errorShows(placement, group.error, distanceRange(placement, group.sphere).x) == (side == 1u);
    }
    return inCut;
}

// In object space, where mirrored and uneven scales change nothing.
bool facesAway(Placement placement, Meshlet meshlet) {
    vec4 cone = unpackSnorm4x8(meshlet.cone);
    mat3x4 m = placement.toView;
    mat3 adjugate = mat3(cross(m[1].xyz, m[2].xyz), cross(m[2].xyz, m[0].xyz), cross(m[0].xyz, m[1].xyz));
    float volume = dot(m[0].xyz, adjugate[0]);
    if (cone.w >= 1.0 || abs(volume) < 1e-30) return false;
    bool parallel = view.orthographic != 0u;
    vec3 ray = adjugate * (parallel ? vec3(0.0, 0.0, 1.0) : vec4(meshlet.sphere.xyz, 1.0) * m) / volume;
    return dot(ray, cone.xyz) > cone.w * length(ray) + (parallel ? 0.0 : meshlet.sphere.w);
}

// Returns its fate, or NONE if this phase passes it over.
uint meshletFate(Survivor survivor, Placement placement, Meshlet meshlet, uint index, uint flags) {
    if (bundleFate(survivor) != DRAWN) return bundleFate(survivor);
    vec4 sphere = toViewSphere(placement, meshlet.sphere);
    ivec4 samples;
    uint fate = screenFate(sphere, samples);
    if (fate != DRAWN) return fate;
    if (has(flags, CULLS_BACKFACES) && facesAway(placement, meshlet)) return BACKFACE;
    bool marked = has(survivor.marks, 1u << index % BUNDLE_MESHLETS);
    if (marked != has(options, EARLY)) return NONE;
    if (marked) return DRAWN;
    if (has(options, TRUSTS_MARKS) && !has(flags, LETS_LIGHT_THROUGH)) return OCCLUDED;
    return isOccluded(sphere, samples) ? OCCLUDED : DRAWN;
}

void list(uint listKind, bool wanted, Item item) {
    uvec4 ballot = subgroupBallot(wanted);
    uint count = subgroupBallotBitCount(ballot), start = 0u;
    if (count == 0u) return;
    if (subgroupElect()) {
        start = atomicAdd(lists.at[listKind].items, count);
        uvec2 ends = uvec2(start, start + count);
        uvec2 subgroups = max(max(min(ends, FEW_ITEMS) * ITEM_PARTS, min(ends, MANY_ITEMS)), ends / ITEM_RUN);
        COVER(lists.at[listKind].rasterGroups, subgroups.x, subgroups.y, RASTER_SUBGROUPS, RASTER_GROUPS);
    }
    uint index = subgroupBroadcastFirst(start) + subgroupBallotExclusiveBitCount(ballot);
    if (wanted && index < draw.itemCapacity) draw.items.at[listKind * draw.itemCapacity + index] = item;
}

void charge(uint owner, uint triangles) {
    bool together = subgroupAllEqual(owner);
    uint total = subgroupAdd(triangles);
    if (subgroupElect() || !together) atomicAdd(draw.ownerCosts.at[owner], uint64_t(together ? total : triangles));
}

uint drawnFlags(uint slotFlags) {
    if (draw.isShadow == 0u) return slotFlags | draw.extraSlotFlags;
    return (slotFlags & ALPHA_VARIES) | (has(slotFlags, THINS_SHADOW | ALPHA_VARIES) ? LETS_LIGHT_THROUGH : 0u);
}

// The whole subgroup calls this together. A lane whose `place` is past the count does nothing.
void cullMeshlet(Survivor survivor, uint place) {
    uint fate = NONE, flags = 0u, owner = 0u;
    Item item;
    if (place < meshletCount(survivor)) {
        Placement placement = draw.placements.at[survivor.instance];
        Instance instance = view.scene.instances.at[survivor.instance];
        uint index = survivor.first + place;
        Meshlet meshlet = view.scene.geometries.at[instance.geometry].meshlets.at[index];
        Slot slot = view.scene.slots.at[instance.firstSlot + materialSlot(meshlet.counts)];
        flags = drawnFlags(slot.flags) | placement.flags | uint(slot.shadowOpacity * 255.0 + 0.5) << 8;
        bool wanted = !has(options, ONLY_TRANSLUCENT) || has(flags, LETS_LIGHT_THROUGH);
        if (wanted && has(survivor.state, HAS_LEVELS)) wanted = isInCut(placement, instance.geometry, meshlet);
        if (wanted) fate = meshletFate(survivor, placement, meshlet, index, flags);
        // Back faces go whatever the settings say. Without culling they count as discarded.
        if (fate == DRAWN || !has(options, EARLY) || has(survivor.state, SETTLED))
            tally(fate == BACKFACE && draw.culls == 0u ? DRAWN : fate, 1u, triangleCount(meshlet.counts));
        owner = instance.owner;
        item = Item(survivor.instance, index, meshlet.topology, (meshlet.counts & 0xFFFFu) | flags << 16);
    }
    if (subgroupAny(fate == DRAWN)) {
        bool charges = uint64_t(draw.ownerCosts) != 0 && !has(options, ONLY_TRANSLUCENT);
        if (charges && fate == DRAWN) charge(owner, triangleCount(item.counts));
        list(0u, fate == DRAWN && !has(flags, ALPHA_VARIES), item);
        list(1u, fate == DRAWN && has(flags, ALPHA_VARIES), item);
    }
}

// Survivors with few meshlets stay in their lanes. Each of the others takes the whole subgroup.
void cullMeshlets(Survivor own) {
    bool many = meshletCount(own) > FEW_MESHLETS;
    uint64_t rest = packUint2x32(subgroupBallot(many).xy);
    if (rest != 0) do {
        uint lane = subgroupBallotFindLSB(uvec4(unpackUint2x32(rest), 0u, 0u)), start = 0u;
        uvec4 taken = subgroupBroadcast(uvec4(own.instance, own.first, own.marks, own.state), lane);
        Survivor survivor = Survivor(taken.x, taken.y, taken.z, taken.w);
        do cullMeshlet(survivor, start + gl_SubgroupInvocationID);
        while ((start += SUBGROUP_SIZE) < meshletCount(survivor));
    } while ((rest &= rest - 1) != 0);

    uint place = many ? BUNDLE_MESHLETS : 0u;
    if (subgroupAny(place < meshletCount(own))) do cullMeshlet(own, place++);
    while (subgroupAny(place < meshletCount(own)));
}

void main() {
    // A slice takes every sliceCount-th bundle, which spreads the load evenly.
    uvec2 totals = unpackUint2x32(phase.at[0].candidates);
    uint count = totals.x > slice ? (totals.x - slice - 1u) / sliceCount + 1u : 0u;
    // With few bundles, each gets a subgroup of its own.
    uint lanes = clamp((count + gl_NumWorkGroups.x - 1u) / gl_NumWorkGroups.x, 1u, SUBGROUP_SIZE);
    uint start = gl_WorkGroupID.x * lanes;
    if (start >= count) return;
    do {
        uint index = start + gl_SubgroupInvocationID;
        Survivor own;
        bool survives = gl_SubgroupInvocationID < lanes && index < count
            && cullBundle(index * sliceCount + slice, totals.y, own);
        if (!survives) own.state = 0u;
        cullMeshlets(own);
    } while ((start += gl_NumWorkGroups.x * lanes) < count);

    report(DRAWN, drawnMeshlets, drawnTriangles);
    report(FRUSTUM, culledMeshlets.x, culledTriangles.x);
    report(BACKFACE, culledMeshlets.y, culledTriangles.y);
    report(CONTRIBUTION, culledMeshlets.z, culledTriangles.z);
    report(OCCLUDED, culledMeshlets.w, culledTriangles.w);
}
