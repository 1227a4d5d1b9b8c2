#version 460
// variant: SEE_THROUGH
#extension GL_KHR_shader_subgroup_ballot : require
// Walks a queue of rays through the scene's trees. SEE_THROUGH asks materials what they let pass.
//
// Nothing that it finds depends on the order in which surfaces are met, and so on the trees' shapes.
#include "clipping.glsl"
#include "tracing/primitives.glsl"
#include "tracing/random.glsl"
#include "tracing/rays.glsl"
#ifdef SEE_THROUGH
#include "material.glsl"
#endif

layout(local_size_x = RAY_GROUP) in;
layout(push_constant, scalar) uniform Push { Tracing tracing; };

// Rays differ much in length, and a subgroup's threads run in step. So a thread that is done takes
// another ray, and costly steps wait until several threads want them (Aila and Laine, 2009).
layout(constant_id = 5) const uint RAYS_A_THREAD = 16; // at most
layout(constant_id = 1) const uint FETCH_QUORUM = 4;   // in sixteenths of the subgroup
layout(constant_id = 2) const uint LEAF_QUORUM = 4;
layout(constant_id = 3) const uint ENTRY_QUORUM = 2;
layout(constant_id = 4) const uint ALPHA_QUORUM = 4;

// Light lost on the way is counted in whole steps, whose sum is the same in any order.
const float STEPS_A_STOP = 65536.0;
const int DARK = 14 * 65536;

Ray ray;
float start;     // the ray counts from here to its reach
Found found;
ivec3 dimming;

// The tree that is being walked, and the ray in its space
LocalRay local;
vec3 slowness;   // the inverse of its direction
GeometryTree tree;

// The instance that the walk is in
Source source;
uint instance;
uint firstSlot;

// A walk needs no stack: four bits for each level above say which siblings are still to be visited.
struct Walk {
    uint code; // 0 once it has ended
    uint64_t waiting;
};

void moveOn(inout Walk walk) {
    uvec2 halves = unpackUint2x32(walk.waiting);
    uint bit = uint(halves.x != 0u ? findLSB(halves.x) : 32 + findLSB(halves.y));
    walk.code = walk.waiting == 0ul ? 0u : walk.code >> (bit >> 2 << 1) & ~3u | bit & 3u;
    walk.waiting = (walk.waiting & walk.waiting - 1ul) >> (bit & 60u);
}

void aim(LocalRay inSpace) {
    local = inSpace;
    vec3 direction = inSpace.direction;
    slowness = 1.0 / mix(direction, vec3(1e-18), lessThan(abs(direction), vec3(1e-18)));
}

void enterWorld() {
    aim(LocalRay(view.origin, ray.origin + view.originRest, ray.direction));
    tree = GeometryTree(tracing.tree.nodes, 0ul, tracing.tree.firstPlaced, 1u);
    instance = NONE;
}

// False if the ray does not see it.
bool enterInstance(uint leaf) {
    uint64_t address = uint64_t(tracing.tree.placed) + uint64_t(leaf) * 64u;
    uvec4 about = loadWords(address + 48u);
    if (!has(about.w, ray.flags & 0xFFu)) return false;
    uint set = ray.flags >> 8 & 0xFFu;
    if (set != 0u && !inLinkSet(view.scene.instances.at[about.x].owner, set)) return false;
    vec4 x = loadVector(address, 0u), y = loadVector(address, 1u), z = loadVector(address, 2u);
    mat3 rows = mat3(x.xyz, y.xyz, z.xyz);
    precise vec3 camera = view.origin - vec3(x.w, y.w, z.w);
    aim(LocalRay(camera * rows, local.offset * rows, ray.direction * rows));
    instance = about.x;
    firstSlot = about.z;
    source = sourceOf(about.y);
    tree = tracing.tree.geometries.at[about.y];
    return true;
}

vec4 bytesOf(uint word) { return vec4(ivec4(uvec4(word) >> uvec4(0, 8, 16, 24) & 255u)); }

// Goes down to the nearest child that the ray meets. False if it meets none.
bool descend(inout Walk walk, uint64_t address) {
    Node node = loadNode(address);
    vec3 base = fromRay(local, node.frame.origin) * slowness, step = node.frame.step * slowness;
    bvec3 backward = lessThan(slowness, vec3(0.0));
    uvec3 front = mix(node.low, node.high, backward), back = mix(node.high, node.low, backward);
    vec4 near = max(max(bytesOf(front.x) * step.x + base.x, bytesOf(front.y) * step.y + base.y), max(bytesOf(front.z) * step.z + base.z, start));
    vec4 far = min(min(bytesOf(back.x) * step.x + base.x, bytesOf(back.y) * step.y + base.y), min(bytesOf(back.z) * step.z + base.z, ray.reach));
    uvec4 met = mix(uvec4(0u), uvec4(1, 2, 4, 8), lessThanEqual(near, far * 1.00001)) & childrenOf(node.frame);
    uvec4 ranked = mix(floatBitsToUint(near) & 0x7FFFFFFCu | uvec4(0, 1, 2, 3), uvec4(NONE), equal(met, uvec4(0u)));
    uint children = met.x | met.y | met.z | met.w, nearest = min(min(ranked.x, ranked.y), min(ranked.z, ranked.w)) & 3u;
    if (children == 0u) return false;
    walk = Walk(4u * walk.code + nearest, walk.waiting << 4 | children ^ 1u << nearest);
    return true;
}

// Of two surfaces at one range, the earlier instance wins, as it does for the camera.
bool isNearer(Found met, float range) {
    if (range != ray.reach) return range < ray.reach;
    return met.instance != found.instance ? met.instance < found.instance : met.weights.x < found.weights.x;
}

// The leaf that the walk is at: its primitives that are still to be tested
uint64_t leafBlock;
uvec2 leafWords;
// And one that the ray has met, whose material must still be asked
Found doubted;
float doubtedRange;
uint doubtedSlot;

void stopAt(Found met, float range) {
    found = met;
    ray.reach = range;
}

void meetLeaf() {
    uvec4 words = loadWords(leafBlock + headerOffset(source));
    BlockHeader block = BlockHeader(words.x, words.y, words.z, 0u);
    [[dont_unroll]] do {
        Found met = Found(instance, block.meshlet * MAX_TRIANGLES + (leafWords.x >> 24), vec2(0.0));
        float range;
        if (meetPrimitive(source, block, leafWords.x, local, range, met.weights) && range > start && isNearer(met, range)) {
#ifdef SEE_THROUGH
            doubtedSlot = firstSlot + materialSlot(block.counts);
            if (has(view.scene.slots.at[doubtedSlot].flags, LETS_LIGHT_THROUGH | THINS_SHADOW)) {
                doubted = met;
                doubtedRange = range;
            } else
#endif
            stopAt(met, range);
        }
        leafWords = nextInLeaf(source, leafWords);
    } while (leafWords.x != NONE && doubted.instance == NONE);
}

#ifdef SEE_THROUGH
// A ray that looks for a surface passes by chance. Others are dimmed.
bool passes(Found met) {
    Slot slot = view.scene.slots.at[doubtedSlot];
    MaterialRecordPtr material = materialRecord(slot.material);
    rayKind = has(ray.flags, RAY_FINDS_NEAREST) ? kindOf(ray) : SEEN_BY_CAMERA;
    if (ALPHA_FEATURES != 0u && has(slot.flags, ALPHA_VARIES)) runAlpha(hitOf(met, ray), material, true);
    if (has(ray.flags, RAY_FINDS_NEAREST)) {
        uint bits = mixBits(floatBitsToUint(met.weights.x) + mixBits(floatBitsToUint(met.weights.y) + met.instance));
        return unitFloat(bits) < resolve(ALPHA_FEATURES, material.at[0].clearness);
    }
    vec3 through = resolve(ALPHA_FEATURES, material.at[0].shadowFilter);
    dimming = min(dimming + ivec3(0.5 - STEPS_A_STOP * log2(clamp(through, 1e-6, 1.0))), DARK);
    return dimming != ivec3(DARK);
}
#endif

Walk walk, outer; // within an instance, `outer` is where the top tree's walk goes on
uint place;       // of the ray in its queue; NONE if the thread has none

// False if the queue is empty.
bool takeRay() {
    place = atomicAdd(tracing.queue.header.at[0].taken, 1u);
    if (place >= tracing.queue.header.at[0].count) return false;
    ray = loadRay(tracing.queue, place);
    vec2 kept = withinSections(ray.origin, ray.direction, vec2(0.0, ray.reach));
    start = kept.x;
    ray.reach = kept.y;
    found = Found(NONE, 0u, vec2(0.0));
    dimming = ivec3(0);
    // A ray with a NaN in it would meet every box.
    bool sound = abs(dot(ray.direction, ray.direction) - 1.0) < 0.5 && dot(ray.origin, ray.origin) < 3e38;
    walk = Walk(uint(sound && has(ray.flags, 0xFFu) && start < ray.reach), 0ul);
    enterWorld();
    return true;
}

void report() {
    if (has(ray.flags, RAY_FINDS_NEAREST)) {
        storeWords(tracing.found + place * 16u, uvec4(found.instance, found.primitive, floatBitsToUint(found.weights)));
    } else if (found.instance == NONE) {
        vec3 through = mix(exp2(vec3(dimming) / -STEPS_A_STOP), vec3(0.0), equal(dimming, ivec3(DARK)));
        addToSum(tracing.sums, ray.target, loadRay(tracing.queue, place).color * through);
    }
}

void visitInstance() {
    bool entered = enterInstance(walk.code - tree.firstBlock);
    moveOn(walk);
    outer = walk;
    if (entered) walk = Walk(tree.start, 0ul);
}

// Goes on from a node or a leaf. What it finds in a leaf is left for meetLeaf.
void visitNode() {
    bool inBlock = walk.code >= tree.firstBlock;
    uint shift = uint(max(findMSB(walk.code) - findMSB(tree.firstBlock), 0));
    uint64_t block = tree.blocks + uint64_t((walk.code >> shift) - tree.firstBlock) * blockBytes(source);
    uint code = inBlock ? walk.code & (1u << shift) - 1u | 1u << shift : walk.code;
    bool goesOn = shift == 2u * blockLevels(source) || !descend(walk, (inBlock ? block : tree.nodes) + nodeIndex(code) * NODE_BYTES);
    if (walk.code >= tree.firstBlock << 2u * blockLevels(source) && instance != NONE) {
        leafBlock = block;
        leafWords = wordsOfLeaf(source, block, walk.code);
        goesOn = true;
    }
    if (goesOn) moveOn(walk);
}

uint votes(bool wish) { return subgroupBallotBitCount(subgroupBallot(wish)); }

// Whether a step that these threads wait for runs now, when `walking` others could go on without it.
bool isDue(bool wish, uint quorum, uint walking) {
    uint wishes = votes(wish);
    return wish && (16u * wishes >= quorum * gl_SubgroupSize || wishes >= walking);
}

void main() {
    uint raysLeft = RAYS_A_THREAD, walking = 0u;
    place = leafWords.x = doubted.instance = instance = NONE;
    walk.code = 0u;
    bool waits = false; // for meetLeaf or passes
    do {
        if (isDue(walk.code == 0u && !waits && (place != NONE || raysLeft != 0u), FETCH_QUORUM, walking)) {
            if (place != NONE) report();
            bool took = raysLeft != 0u && takeRay();
            raysLeft = took ? raysLeft - 1u : 0u;
            if (!took) place = NONE;
        }
        if (isDue(instance == NONE && walk.code != 0u && walk.code >= tree.firstBlock, ENTRY_QUORUM, walking)) visitInstance();
        if (!waits && walk.code != 0u && (instance != NONE || walk.code < tree.firstBlock)) visitNode();

        waits = leafWords.x != NONE || doubted.instance != NONE;
        walking = votes(!waits && walk.code != 0u && (instance != NONE || walk.code < tree.firstBlock));
        if (isDue(leafWords.x != NONE && doubted.instance == NONE, LEAF_QUORUM, walking)) meetLeaf();
#ifdef SEE_THROUGH
        if (isDue(doubted.instance != NONE, ALPHA_QUORUM, walking)) {
            if (!passes(doubted)) stopAt(doubted, doubtedRange);
            doubted.instance = NONE;
        }
#endif
        if (found.instance != NONE && !has(ray.flags, RAY_FINDS_NEAREST)) {
            walk.code = 0u;
            leafWords.x = doubted.instance = instance = NONE;
        }
        waits = leafWords.x != NONE || doubted.instance != NONE;
        if (!waits && walk.code == 0u && instance != NONE) {
            walk = outer;
            enterWorld();
        }
    } while (votes(place != NONE || raysLeft != 0u) != 0u);
}
