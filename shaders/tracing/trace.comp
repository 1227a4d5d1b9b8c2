#version 460
// variant: SEE_THROUGH
// Walks a queue of rays through the scene's trees. SEE_THROUGH asks materials what they let pass.
//
// Nothing that it finds depends on the order in which surfaces are met, and so on the trees' shapes.
#include "tracing/primitives.glsl"
#include "tracing/random.glsl"
#include "tracing/rays.glsl"
#ifdef SEE_THROUGH
#include "material.glsl"
#endif

layout(local_size_x = RAY_GROUP) in;
layout(push_constant, scalar) uniform Push { Tracing tracing; };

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

#ifdef SEE_THROUGH
// A ray that looks for a surface passes by chance. Others are dimmed.
bool passes(Found met, BlockHeader block) {
    Slot slot = view.scene.slots.at[firstSlot + materialSlot(block.counts)];
    if (!has(slot.flags, LETS_LIGHT_THROUGH | THINS_SHADOW)) return false;
    MaterialRecordPtr material = materialRecord(slot.material);
    if (ALPHA_FEATURES != 0u && has(slot.flags, ALPHA_VARIES)) runAlpha(hitOf(met, ray.direction), material, true);
    if (has(ray.flags, RAY_FINDS_NEAREST)) {
        uint bits = mixBits(floatBitsToUint(met.weights.x) + mixBits(floatBitsToUint(met.weights.y) + instance));
        return unitFloat(bits) < resolve(ALPHA_FEATURES, material.at[0].clearness);
    }
    vec3 through = resolve(ALPHA_FEATURES, material.at[0].shadowFilter);
    dimming = min(dimming + ivec3(0.5 - STEPS_A_STOP * log2(clamp(through, 1e-6, 1.0))), DARK);
    return dimming != ivec3(DARK);
}
#endif

// Of two surfaces at one range, the earlier instance wins, as it does for the camera.
bool isNearer(Found met, float range) {
    if (range != ray.reach) return range < ray.reach;
    return met.instance != found.instance ? met.instance < found.instance : met.weights.x < found.weights.x;
}

void meetLeaf(uint64_t address, uint leaf) {
    uvec4 words = loadWords(address + BLOCK_HEADER);
    BlockHeader block = BlockHeader(words.x, words.y, words.z, 0u);
    uvec2 pair = unpackUint2x32(KeyPtr(address + BLOCK_TRIANGLES).at[leaf]);
    [[dont_unroll]] do {
        Found met = Found(instance, block.meshlet * MAX_TRIANGLES + (pair.x >> 24), vec2(0.0));
        float range;
        bool stops = meetPrimitive(source, block, pair.x, local, range, met.weights) && range > start && isNearer(met, range);
#ifdef SEE_THROUGH
        if (stops) stops = !passes(met, block);
#endif
        if (stops) {
            found = met;
            ray.reach = range;
        }
        pair = uvec2(pair.y, NONE);
    } while (pair.x != NONE);
}

// What sections cut away stops no light.
void keepWithinSections() {
    for (uint index = 0u; index < view.clipCount; index++) {
        vec3 normal = view.toWorld * view.clipPlanes[index].xyz;
        float height = dot(normal, ray.origin) + view.clipPlanes[index].w, climb = dot(normal, ray.direction);
        if (climb > 0.0) start = max(start, -height / climb);
        else ray.reach = min(ray.reach, height / max(-climb, 1e-30));
    }
}

void walkScene() {
    Walk walk = Walk(1u, 0ul), outer = walk;
    enterWorld();
    do {
        if (instance == NONE && walk.code >= tree.firstBlock) {
            bool entered = enterInstance(walk.code - tree.firstBlock);
            moveOn(walk);
            outer = walk;
            if (entered) walk = Walk(tree.start, 0ul);
        }
        bool inBlock = walk.code >= tree.firstBlock;
        if (walk.code != 0u && (instance != NONE || !inBlock)) {
            uint shift = uint(max(findMSB(walk.code) - findMSB(tree.firstBlock), 0));
            uint64_t block = tree.blocks + uint64_t((walk.code >> shift) - tree.firstBlock) * BLOCK_BYTES;
            uint code = inBlock ? walk.code & (1u << shift) - 1u | 1u << shift : walk.code;
            bool goesOn = true;
            if (shift < 2u * BLOCK_LEVELS) goesOn = !descend(walk, (inBlock ? block : tree.nodes) + nodeIndex(code) * NODE_BYTES);
            if (walk.code >= tree.firstBlock << 2u * BLOCK_LEVELS && instance != NONE) {
                meetLeaf(block, walk.code & 63u);
                goesOn = true;
            }
            if (goesOn) moveOn(walk);
            if (walk.code == 0u && instance != NONE) {
                walk = outer;
                enterWorld();
            }
        }
    } while (walk.code != 0u && (found.instance == NONE || has(ray.flags, RAY_FINDS_NEAREST)));
}

void main() {
    uint place = gl_GlobalInvocationID.x;
    if (place >= tracing.queue.header.at[0].count) return;
    ray = loadRay(tracing.queue, place);
    start = 0.0;
    found = Found(NONE, 0u, vec2(0.0));
    dimming = ivec3(0);
    keepWithinSections();
    // A ray with a NaN in it would meet every box.
    bool sound = abs(dot(ray.direction, ray.direction) - 1.0) < 0.5 && dot(ray.origin, ray.origin) < 3e38;
    if (sound && has(ray.flags, 0xFFu) && start < ray.reach) walkScene();
    if (has(ray.flags, RAY_FINDS_NEAREST)) {
        storeWords(tracing.found + place * 16u, uvec4(found.instance, found.primitive, floatBitsToUint(found.weights)));
    } else if (sound && found.instance == NONE) {
        vec3 through = mix(exp2(vec3(dimming) / -STEPS_A_STOP), vec3(0.0), equal(dimming, ivec3(DARK)));
        addToSum(tracing.sums, ray.target, ray.color * through);
    }
}
