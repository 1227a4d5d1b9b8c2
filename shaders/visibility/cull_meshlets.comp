#version 460
// A thread culls a bundle, and queues those of its meshlets that this phase has to judge. Then the
// whole workgroup culls the queue, picks the level of detail, and lists the meshlets to draw.
// They meet in shared memory: with broadcasts in these loops, NVIDIA's code was three times as long.
#include "raster/cull.glsl"

layout(local_size_x = 128) in;

const uint ROUND_BUNDLES = 32;

// In a bundle under this many pixels across, a meshlet is seen in one frame and missed in the next,
// so a mark on any of them counts for all.
const int FLICKER_SPAN = 28;

// A bundle whose meshlets were queued.
struct Survivor {
    MeshletPtr meshlets;
    uint instance;
    uint first; // meshlet
    uint firstSlot;
    uint state; // its fate | HAS_LEVELS
};

shared Survivor survivors[ROUND_BUNDLES];
shared uint queue[ROUND_BUNDLES * BUNDLE_MESHLETS]; // survivor * BUNDLE_MESHLETS + its meshlet
shared uint queued;

// A round's triangles | meshlets << TALLY_SHIFT, by fate. A thread's are no array, which lavapipe
// would keep in memory.
const uint TALLY_SHIFT = 20;
shared uint tallies[FATES];
shared uint analyticTallies[PRIMITIVE_TALLIES];
uvec4 culledTallies;
uint drawnTally;

void tally(Placement placement, uint fate, uint meshlets, uint triangles) {
    if (isAnalytic(placedKind(placement))) {
        atomicAdd(analyticTallies[counterOf(placedKind(placement)) * FATES + fate], triangles);
        triangles = 0u;
    }
    uint both = triangles | meshlets << TALLY_SHIFT;
    culledTallies += mix(uvec4(0u), uvec4(both), equal(uvec4(fate), uvec4(FRUSTUM, BACKFACE, CONTRIBUTION, OCCLUDED)));
    drawnTally += fate == DRAWN ? both : 0u;
}

void report() {
    if (drawnTally != 0u) atomicAdd(tallies[DRAWN], drawnTally);
    [[unroll]] for (uint i = 0u; i < 4u; i++)
        if (culledTallies[i] != 0u) atomicAdd(tallies[FRUSTUM + i], culledTallies[i]);
    barrier();
    uint fate = gl_LocalInvocationIndex, both = fate < FATES ? tallies[fate] : 0u;
    if (both == 0u) return;
    if (HAS_ANALYTIC) [[unroll]] for (uint first = FATES; first < PRIMITIVE_TALLIES; first += FATES)
        if (analyticTallies[first + fate] != 0u) atomicAdd(draw.counters.at[STRIPE].primitives[first + fate], uint64_t(analyticTallies[first + fate]));
    atomicAdd(draw.counters.at[STRIPE].meshlets[fate], uint64_t(both >> TALLY_SHIFT));
    atomicAdd(draw.counters.at[STRIPE].primitives[fate], uint64_t(bitfieldExtract(both, 0, int(TALLY_SHIFT))));
}

ListedInstance findCandidate(uint index, uint count) {
    uint low = 0u, high = count - 1u;
    FIND_LAST(low, high, draw.candidates.at[middle].before, index);
    return draw.candidates.at[low];
}

// Returns a bit for each meshlet to queue. The early phase takes the marked ones.
uint cullBundle(uint index, uint candidateCount) {
    ListedInstance candidate = findCandidate(index, candidateCount);
    uint local = candidate.first / BUNDLE_MESHLETS + index - candidate.before;
    Placement placement = ELEMENT(PlacementPtr, draw.placements, candidate.instance);
    Instance instance = ELEMENT(InstancePtr, view.scene.instances, candidate.instance);
    Bundle bundle = ELEMENT(BundlePtr, view.scene.geometries.at[instance.geometry].bundles, local);
    vec4 sphere = toViewSphere(placement, bundle.sphere);

    uint marks = 0u;
    if (has(candidate.end, IS_MARKED)) {
        if (has(options, MARKS_SEEN)) marks = draw.seenMeshlets.at[seenWord(placement.firstBundle + local)];
        else marks = sphere.z - 0.5 * sphere.w < draw.guessDepth ? ~0u : 0u;
    }
    if (has(options, EARLY) && marks == 0u) return 0u;
    bool hasLevels = has(candidate.end, HAS_LEVELS);
    if (hasLevels && !errorShows(placement, bundle.parentError, outerRange(placement, bundle.parentSphere).x)) return 0u;

    ivec4 samples;
    uint fate = screenFate(sphere, samples);
    if (fate == DRAWN && marks == 0u && (unmarkedIsHidden() || isOccluded(sphere, samples))) fate = OCCLUDED;
    bool flickers = !has(options, TRUSTS_MARKS) && all(lessThan(samples.zw - samples.xy, ivec2(FLICKER_SPAN)));
    marks = fate != DRAWN ? 0u : flickers && marks != 0u ? ~0u : marks;

    uint first = local * BUNDLE_MESHLETS, end = candidate.end & ~(IS_MARKED | HAS_LEVELS);
    uint before = max(candidate.first, first) - first, after = BUNDLE_MESHLETS - min(end - first, BUNDLE_MESHLETS);
    uint wanted = (~0u << before) & (~0u >> after) & (has(options, EARLY) ? marks : ~marks);
    // With levels, only its meshlets can tell which of them are in the cut.
    if (fate != DRAWN && !hasLevels && wanted != 0u) {
        tally(placement, fate, bitCount(wanted), bundle.triangleCount);
        return 0u;
    }
    MeshletPtr meshlets = view.scene.geometries.at[instance.geometry].meshlets;
    survivors[gl_LocalInvocationIndex] = Survivor(meshlets, candidate.instance, first, instance.firstSlot, fate | candidate.end & HAS_LEVELS);
    return wanted;
}

void enqueue(uint meshlets) {
    if (meshlets == 0u) return;
    uint place = atomicAdd(queued, bitCount(meshlets));
    do queue[place++] = gl_LocalInvocationIndex * BUNDLE_MESHLETS + findLSB(meshlets);
    while ((meshlets &= meshlets - 1u) != 0u);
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

uint meshletFate(Placement placement, Meshlet meshlet, uint flags) {
    vec4 sphere = toViewSphere(placement, meshlet.sphere);
    ivec4 samples;
    uint fate = screenFate(sphere, samples);
    if (fate != DRAWN) return fate;
    if (has(flags, CULLS_BACKFACES) && facesAway(placement, meshlet)) return BACKFACE;
    if (has(options, EARLY)) return DRAWN;
    if (has(options, TRUSTS_MARKS) && !has(flags, LETS_LIGHT_THROUGH) && !isSplats(placedKind(placement))) return OCCLUDED;
    if (!has(options, TESTS_DEPTH)) return DRAWN;
    Footprint footprint = meshletFootprint(placement, meshlet, sphere, samples);
    return isOccluded(footprint, MESHLET_CELLS) ? OCCLUDED : DRAWN;
}

uint rasterSubgroups(uint items) {
    return max(max(min(items, FEW_ITEMS) * ITEM_PARTS, min(items, MANY_ITEMS)), items / ITEM_RUN);
}

void list(uint into, bool wanted, Item item) {
    uvec4 ballot = subgroupBallot(wanted);
    uint count = laneCount(ballot), start = 0u;
    if (count == 0u) return;
    if (gl_SubgroupInvocationID == 0u) {
        start = atomicAdd(lists.at[into].items, count);
        COVER(lists.at[into].rasterGroups, rasterSubgroups(start), rasterSubgroups(start + count), RASTER_SUBGROUPS, RASTER_GROUPS);
    }
    uint index = subgroupBroadcast(start, 0u) + lanesBefore(ballot);
    if (wanted && index < draw.itemCapacity) ELEMENT(ItemPtr, draw.items, into * draw.itemCapacity + index) = item;
}

// A thread adds up its triangles for as long as they are one object's.
uint owner = 0u;
uint64_t owed = 0;

void charge(uint instance, uint triangles) {
    uint next = view.scene.instances.at[instance].owner;
    if (next != owner && owed != 0) atomicAdd(draw.ownerCosts.at[owner], owed);
    owed = (next == owner ? owed : 0) + triangles;
    owner = next;
}

void settle() {
    if (!subgroupAny(owed != 0)) return;
    uint chosen = subgroupMax(owed != 0 ? owner : 0u);
    uint64_t total = subgroupAdd(owner == chosen ? owed : 0);
    if (subgroupElect()) atomicAdd(draw.ownerCosts.at[chosen], total);
    if (owner != chosen && owed != 0) atomicAdd(draw.ownerCosts.at[owner], owed);
}

// Unlike the lists, marks outlast every phase and slice, and have an order.
void markSplats(uint instance, uint meshlet) {
    uint word = draw.firstSplatMarks.at[instance] + meshlet / BUNDLE_MESHLETS;
    atomicOr(draw.splatMarks.at[word], 1u << meshlet % BUNDLE_MESHLETS);
    atomicAdd(draw.splatMarkCounts.at[word], 1u);
}

// Returns the listKind to draw it with, or NONE.
uint cullMeshlet(uint entry, out Item item) {
    Survivor survivor = survivors[entry / BUNDLE_MESHLETS];
    uint index = survivor.first + entry % BUNDLE_MESHLETS;
    Meshlet meshlet = ELEMENT(MeshletPtr, survivor.meshlets, index);
    Placement placement = ELEMENT(PlacementPtr, draw.placements, survivor.instance);
    Slot slot = view.scene.slots.at[survivor.firstSlot + materialSlot(meshlet.counts)];
    uint flags = slot.flags | draw.extraSlotFlags | placement.flags;
    item = Item(survivor.instance, index, meshlet.topology, (meshlet.counts & 0xFFFFu) | flags << 16);
    bool holdsSplats = isSplats(placedKind(placement));
    if (has(options, ONLY_TRANSLUCENT) && (holdsSplats || !has(flags, LETS_LIGHT_THROUGH))) return NONE;
    if (has(survivor.state, HAS_LEVELS) && !isInCut(placement, view.scene.instances.at[survivor.instance].geometry, meshlet)) return NONE;

    uint fate = survivor.state & ~HAS_LEVELS;
    if (fate == DRAWN) fate = meshletFate(placement, meshlet, flags);
    // Back faces go whatever the settings say. Without culling they count as discarded.
    tally(placement, fate == BACKFACE && draw.culls == 0u ? DRAWN : fate, 1u, triangleCount(meshlet.counts));
    if (fate == DRAWN && uint64_t(draw.ownerCosts) != 0 && !has(options, ONLY_TRANSLUCENT))
        charge(survivor.instance, triangleCount(meshlet.counts));
    if (fate == DRAWN && holdsSplats) markSplats(survivor.instance, index);
    return fate == DRAWN && !holdsSplats ? listKind(placedKind(placement), has(flags, ALPHA_VARIES)) : NONE;
}

void cullQueue() {
    uint count = queued, start = gl_SubgroupID * SUBGROUP_SIZE;
    if (start < count) do {
        uint place = start + gl_SubgroupInvocationID;
        Item item;
        uint into = place < count ? cullMeshlet(queue[place], item) : NONE;
        [[unroll]] for (uint each = 0u; each < LIST_KINDS; each++)
            if (each < 2u * rasterizersInUse()) list(each, into == each, item);
    } while ((start += gl_WorkGroupSize.x) < count);
}

void main() {
    // A slice takes every sliceCount-th bundle, which spreads the load evenly.
    uvec2 totals = unpackUint2x32(phase.at[0].candidates);
    uint count = totals.x > slice ? (totals.x - slice - 1u) / sliceCount + 1u : 0u;
    // Few bundles are spread over all the workgroups.
    uint each = clamp((count + gl_NumWorkGroups.x - 1u) / gl_NumWorkGroups.x, 1u, ROUND_BUNDLES);
    uint start = gl_WorkGroupID.x * each, own = gl_LocalInvocationIndex;
    if (start >= count) return;
    do {
        if (own < FATES) tallies[own] = 0u;
        if (HAS_ANALYTIC && own < PRIMITIVE_TALLIES) analyticTallies[own] = 0u;
        if (own == 0u) queued = 0u;
        culledTallies = uvec4(drawnTally = 0u);
        barrier();
        uint index = start + own;
        if (own < each && index < count) enqueue(cullBundle(index * sliceCount + slice, totals.y));
        barrier();
        cullQueue();
        report();
    } while ((start += gl_NumWorkGroups.x * each) < count);
    settle();
}
