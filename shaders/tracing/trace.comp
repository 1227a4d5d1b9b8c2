#version 460
// variant: SEE_THROUGH
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
// Walks a queue of rays through the scene's trees. SEE_THROUGH asks materials what they let pass.
//
// Nothing that it finds depends on the order in which surfaces are met, and so on the trees' shapes.
#include "tracing/primitives.glsl"
#include "tracing/queries.glsl"

layout(local_size_x = RAY_GROUP) in;

// Rays differ much in length, and a subgroup's threads run in step. So a thread that is done takes
// another ray, and costly steps wait until several threads want them (Aila and Laine, 2009).
layout(constant_id = 1) const uint FETCH_QUORUM = 4; // in sixteenths of the subgroup
layout(constant_id = 2) const uint LEAF_QUORUM = 4;
layout(constant_id = 4) const uint ALPHA_QUORUM = 4;
layout(constant_id = 8) const uint LEAF_STEPS = 16; // primitives that a thread tests in one turn
// A dispatch lasts as long as its longest ray. So once the queue is empty, idle threads take over parts of others' rays.
layout(constant_id = 3) const bool SHARES_RAYS = false;
layout(constant_id = 5) const uint STACK_SIZE = 32; // the levels of the top tree and of the deepest other
layout(constant_id = 6) const bool HAS_RECORDS = true;
layout(constant_id = 7) const bool HAS_TWIGS = true;

Ray ray;
uint place;  // in its queue; NONE if the thread has no ray
float start; // the ray counts from here to its reach
Found found;
ivec3 dimming;

// The tree that is being walked, and the ray in its space
uint64_t nodes;
ObjectRay local;
vec3 inverseDirection;
uint octant; // a bit for each axis that the ray runs down

// The instance that the walk is in
uint instance; // NONE in the top tree
uint instanceNode;
uint geometry;
uint64_t leaves;
bool isOpaque;

// The children of one node that are still to be visited
struct Siblings {
    uint first;
    uint bits; // the node's CHILD_BITS, and above them those that are left, by slot ^ octant
};

Siblings siblings, stack[STACK_SIZE];
uint depth, instanceDepth;

// The node whose primitives are being tested, and those of its leaf bits that are left
NodeLinks leaf;
uint leavesLeft;

// A hit whose material must still be asked
Found candidate;
float candidateRange;

void aim(ObjectRay inSpace) {
    local = inSpace;
    inverseDirection = 1.0 / mix(inSpace.direction, vec3(1e-18), lessThan(abs(inSpace.direction), vec3(1e-18)));
    uvec3 signs = floatBitsToUint(inverseDirection) >> 31;
    octant = signs.x | signs.y << 1 | signs.z << 2;
}

void enterWorld() {
    aim(ObjectRay(view.origin, ray.origin + view.originRest, ray.direction));
    nodes = tracing.tree;
    instance = NONE;
}

void enterInstance(InstanceNode entered, uint index) {
    instanceNode = index;
    aim(inObject(ObjectRay(view.origin, local.offset, ray.direction), entered.toObject));
    nodes = entered.nodes;
    leaves = entered.leaves;
    instance = entered.instance;
    geometry = entered.geometry;
    isOpaque = !has(entered.contents, MAY_BE_SEE_THROUGH);
    instanceDepth = depth;
}

// Each plus BYTE_BIAS. A GPU converts integers slowly, but half floats at full speed.
const float BYTE_BIAS = 1024.0;
vec4 bytesOf(uint word) {
    return vec4(unpackHalf2x16(word & 0x00FF00FFu | 0x64006400u), unpackHalf2x16(word >> 8 & 0x00FF00FFu | 0x64006400u)).xzyw;
}

// The bits of the node's contents whose boxes the ray meets
uint meetSlots(Node node) {
    const float ROUNDING = 1.00001;
    vec3 step = stepsOf(node) * inverseDirection, base = fromRay(local, originOf(node)) * inverseDirection - BYTE_BIAS * step;
    vec3 margin = abs(step) / 2048.0; // for the rounding that the bias adds
    vec3 nearBase = base - margin, farStep = ROUNDING * step, farBase = ROUNDING * base + margin;
    uint met = 0u;
    [[unroll]] for (uint word = 0u; word < 2u; word++) {
        vec4 near = vec4(start), far = vec4(ROUNDING * ray.reach);
        [[unroll]] for (uint axis = 0u; axis < 3u; axis++) {
            uint low = node.planes[axis][word], high = node.planes[axis][word + 2u];
            bool runsDown = inverseDirection[axis] < 0.0;
            near = max(near, bytesOf(runsDown ? high : low) * step[axis] + nearBase[axis]);
            far = min(far, bytesOf(runsDown ? low : high) * farStep[axis] + farBase[axis]);
        }
        uvec4 slots = uvec4(0, 1, 2, 3) + 4u * word;
        uvec4 bits = mix(uvec4(0u), uvec4(1u) << slots | uvec4(3u) << LEAF_SHIFT + 2u * slots, lessThanEqual(near, far));
        met |= bits.x | bits.y | bits.z | bits.w;
    }
    return met & node.links.contents;
}

// Moves each slot's bit to slot ^ octant, so that the lowest is the nearest.
uint nearestFirst(uint bits) {
    if (has(octant, 1u)) bits = (bits & 0x55u) << 1 | bits >> 1 & 0x55u;
    if (has(octant, 2u)) bits = (bits & 0x33u) << 2 | bits >> 2 & 0x33u;
    if (has(octant, 4u)) bits = (bits & 0x0Fu) << 4 | bits >> 4;
    return bits;
}

bool hasSiblings() { return siblings.bits > CHILD_BITS; }

void visitNode() {
    uint next = uint(findLSB(siblings.bits >> 8)), index = siblings.first + rankOf(siblings.bits, next ^ octant);
    Node node = loadNode(nodes, index);
    siblings.bits ^= 0x100u << next;
    if (hasSiblings()) stack[depth++] = siblings;
    if (has(node.links.contents, IS_INSTANCE)) {
        InstanceNode entered = asInstance(node);
        node.links.contents = 0u;
        if (has(entered.contents & ray.flags, CHILD_BITS) && isLinked(ray, entered.instance)) {
            node = loadNode(entered.nodes, entered.root);
            enterInstance(entered, index);
        }
    }
    uint met = meetSlots(node);
    siblings = Siblings(node.links.firstChild, node.links.contents & CHILD_BITS | nearestFirst(met & CHILD_BITS) << 8);
    leaf = node.links;
    leavesLeft = met >> LEAF_SHIFT;
}

// Of two surfaces at one range, the earlier instance wins, as it does for the camera.
bool isNearer(Found met, float range) {
    if (range != ray.reach) return range < ray.reach;
    if (met.instance != found.instance) return met.instance < found.instance;
    return met.weights.x != found.weights.x ? met.weights.x < found.weights.x : met.primitive < found.primitive;
}

void stopAt(Found met, float range) {
    found = met;
    ray.reach = range;
    if (has(ray.flags, RAY_FINDS_NEAREST)) return;
    leavesLeft = siblings.bits = depth = instanceDepth = 0u;
}

uint inRun; // the points of a run that have been tested

void meetPrimitive(Source source) {
    uint rank = rankOf(leaf.contents >> LEAF_SHIFT, uint(findLSB(leavesLeft))), topology = leaf.topology, runSize = 1u;
    LeafRecord record;
    record.part = 0u;
    if (HAS_RECORDS && !(HAS_TWIGS && has(leaf.contents, IS_TWIG))) {
        uint64_t address = leaves + uint64_t(leaf.firstLeaf + rank) * RECORD_BYTES;
        record = loadRecord(address);
        topology = record.topology;
    } else if (hasRuns(source)) {
        uint first = (leaf.firstLeaf & 0xFFu) + rank * POINT_RUN;
        record.primitive = leaf.firstChild * MAX_TRIANGLES + first;
        runSize = min((leaf.firstLeaf >> 8) - first, POINT_RUN);
    } else {
        uint word = WordPtr(leaves).at[leaf.firstLeaf + rank];
        record.primitive = leaf.firstChild * MAX_TRIANGLES + (word >> 24);
        if (!isAnalytic(source.kind)) record.corners = loadCorners(source, topology, word);
    }

    Found met = Found(instance, record.primitive, vec2(0.0));
    float range;
    bool meets;
    if (isAnalytic(source.kind)) {
        [[dont_unroll]] do {
            met.primitive = record.primitive + inRun;
            meets = meetAnalytic(source, topology, met.primitive, local, range, met.weights) && range > start;
            inRun = HAS_POINTS && inRun + 1u < runSize ? inRun + 1u : 0u;
        } while (!meets && inRun != 0u);
    } else {
        meets = meetTriangle(record.corners, local, range, met.weights) && range > start;
    }
    if (!HAS_POINTS || inRun == 0u) leavesLeft &= leavesLeft - 1u;
    if (!(meets && isNearer(met, range))) return;
#ifdef SEE_THROUGH
    if (!isOpaque) {
        if (record.part != 0u && !isInPart(met.weights, record.part)) return;
        candidate = met;
        candidateRange = range;
        return;
    }
#endif
    stopAt(met, range);
}

void startRay() {
    ray = loadRay(tracing.queue, place);
    vec2 span;
    siblings = Siblings(0u, spanOf(ray, span) ? 0x100u : 0u);
    start = span.x;
    ray.reach = span.y;
    found = NOTHING_FOUND;
    dimming = ivec3(0);
    inRun = 0u;
    enterWorld();
}

void moveOn() {
    if (instance != NONE && depth == instanceDepth) enterWorld();
    siblings = stack[--depth];
}

uint votes(bool wish) { return subgroupBallotBitCount(subgroupBallot(wish)); }

// Whether a step that these threads wait for runs now, when `walking` others could go on without it.
bool isDue(bool wish, uint quorum, uint walking) {
    uint wishes = votes(wish);
    return wish && (16u * wishes >= quorum * gl_SubgroupSize || wishes >= walking);
}

bool hasCandidate() {
#ifdef SEE_THROUGH
    return candidate.instance != NONE;
#else
    return false;
#endif
}

bool isWaiting() { return leavesLeft != 0u || hasCandidate(); }

// A thread that is idle takes the top of its partner's stack. Partners change in each round.
void shareRays(uint round) {
    uint apart = 1u + round % (gl_SubgroupSize - 1u);
    uvec4 gift = uvec4(NONE); // a place, the siblings, and the node of their instance
    if (subgroupShuffleXor(place, apart) == NONE && depth != 0u && !isWalk(ray)) {
        Siblings given = stack[--depth];
        gift = uvec4(place, given.first, given.bits, instance != NONE && depth >= instanceDepth ? instanceNode : NONE);
        instanceDepth = min(instanceDepth, depth);
    }
    gift = subgroupShuffleXor(gift, apart);
    float reach = subgroupShuffleXor(ray.reach, apart);
    if (gift.x == NONE) return;
    place = gift.x;
    startRay();
    ray.reach = reach;
    siblings = Siblings(gift.y, gift.z);
    if (gift.w != NONE) enterInstance(asInstance(loadNode(tracing.tree, gift.w)), gift.w);
}

// A thread that is done hands what it found to the others that have its ray, so only the last one reports it.
void handOver(bool isDone) {
    uvec4 done = subgroupBallot(isDone && place != NONE);
    if (done.xy != uvec2(0u)) [[dont_unroll]] do {
        uint lane = subgroupBallotFindLSB(done);
        done.xy &= ~unpackUint2x32(1ul << lane);
        bool hasItsRay = subgroupShuffle(place, lane) == place && gl_SubgroupInvocationID != lane;
        uvec4 others = subgroupBallot(hasItsRay);
        Found met = Found(subgroupShuffle(found.instance, lane), subgroupShuffle(found.primitive, lane), subgroupShuffle(found.weights, lane));
        float range = subgroupShuffle(ray.reach, lane);
        ivec3 itsDimming = subgroupShuffle(dimming, lane);
        if (hasItsRay && met.instance != NONE && isNearer(met, range)) stopAt(met, range);
        if (hasItsRay && subgroupBallotExclusiveBitCount(others) == 0u) dimming = min(dimming + itsDimming, DARK);
        if (gl_SubgroupInvocationID == lane && others.xy != uvec2(0u)) place = NONE;
    } while (done.xy != uvec2(0u));
}

void main() {
    uint count = tracing.queue.header.at[0].count;
    if (GROUP_INDEX * RAY_GROUP >= count) return;
    bool isDrained = false; // the queue
    uint walking = 0u, round = 0u;
    place = candidate.instance = NONE;
    siblings.bits = leavesLeft = depth = 0u;
    do {
        bool isDone = !isWaiting() && !hasSiblings(), shares = SHARES_RAYS && isDrained;
        if (shares) handOver(isDone);
        if (isDue(isDone && !(isDrained && place == NONE), shares ? 0u : FETCH_QUORUM, walking)) {
            if (place == NONE || !isWalk(ray) || !walksOn(tracing, place, found)) {
                if (place != NONE) report(place, ray.flags, found, dimming);
                place = isDrained ? NONE : atomicAdd(tracing.queue.header.at[0].taken, 1u);
            }
            if (place < count) startRay();
            else place = NONE;
        }
        if (!isWaiting() && hasSiblings()) visitNode();
        walking = votes(!isWaiting() && (hasSiblings() || depth != 0u));
        if (isDue(leavesLeft != 0u && !hasCandidate(), LEAF_QUORUM, walking)) {
            Source source = sourceOf(geometry);
            uint steps = 0u;
            [[dont_unroll]] do meetPrimitive(source);
            while (leavesLeft != 0u && !hasCandidate() && ++steps < LEAF_STEPS);
        }
#ifdef SEE_THROUGH
        if (isDue(hasCandidate(), ALPHA_QUORUM, walking)) {
            if (isNearer(candidate, candidateRange) && !passes(ray, candidate, dimming)) stopAt(candidate, candidateRange);
            candidate.instance = NONE;
        }
#endif
        if (!isWaiting() && !hasSiblings() && depth != 0u) moveOn();
        if (shares) shareRays(round++);
        isDrained = isDrained || votes(place == NONE) != 0u;
    } while (votes(place != NONE) != 0u);
}
