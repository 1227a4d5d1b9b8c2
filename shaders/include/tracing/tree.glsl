// The bounding volume hierarchies that rays walk: one over the instances, and one for each geometry.
//
// A node has eight slots, whose boxes are bytes on a grid (Ylitie, Karras and Laine, 2017). The three bits
// of a slot's number say on which side it lies along each axis, so a ray's signs give an order from near to far.
#ifndef TRACING_TREE_GLSL
#define TRACING_TREE_GLSL
#include "../view.glsl"
#include "words.glsl"

const uint NODE_BYTES = 80;

// A node's contents: a bit for each slot that holds a node, two for each that holds primitives, and these flags
const uint CHILD_BITS = 0xFF;
const uint LEAF_SHIFT = 8;
const uint LEAF_BITS = 0xFFFF00;
const uint IS_TWIG = 0x1000000;
const uint IS_INSTANCE = 0x2000000;
const uint MAY_BE_SEE_THROUGH = 0x4000000; // an instance, by one of its materials

// There are three sorts of node.
//  - A branch has children side by side, and LeafRecords side by side.
//  - A twig has a few neighbouring primitives of one meshlet, at a word each. It takes a fifth of the memory.
//  - An instance is a leaf of the top tree: see InstanceNode.
struct NodeLinks {
    uint firstChild; // a twig's meshlet
    uint firstLeaf;  // a branch's first record, or a twig's first word
    uint contents;
    uint topology;   // of a twig's meshlet
};

struct Node {
    uvec4 grid; // its origin, and three steps as floats of ten bits
    NodeLinks links;
    uvec4 planes[3]; // for each axis, eight low bytes and eight high ones
};

// The same bytes, in the top tree's leaves
struct InstanceNode {
    uint64_t nodes; // of its geometry's tree
    uint64_t leaves;
    uint instance;
    uint geometry;
    uint contents;  // its object's flags stand in place of the CHILD_BITS
    uint root;
    mat3x4 toObject; // each column is a row of the inverse, then that coordinate of the instance's place
};

// A primitive that a branch holds. Only a triangle has corners.
const uint RECORD_BYTES = 48;
struct LeafRecord {
    mat3 corners;
    uint primitive; // meshlet * MAX_TRIANGLES + its number there
    uint part;      // see parts.glsl
    uint topology;  // of its meshlet
};

LeafRecord loadRecord(uint64_t address) {
    uvec4 a = loadWords(address), b = loadWords(address + 16u), c = loadWords(address + 32u);
    return LeafRecord(mat3(uintBitsToFloat(a.xyz), uintBitsToFloat(b.xyz), uintBitsToFloat(c.xyz)), a.w, b.w, c.w);
}

void storeRecord(uint64_t address, LeafRecord record) {
    storeWords(address, uvec4(floatBitsToUint(record.corners[0]), record.primitive));
    storeWords(address + 16u, uvec4(floatBitsToUint(record.corners[1]), record.part));
    storeWords(address + 32u, uvec4(floatBitsToUint(record.corners[2]), record.topology));
}

// Geometries that were built together share their nodes and leaves.
struct GeometryTree {
    uint64_t nodes; // 0 if rays cannot meet it
    uint64_t leaves;
    uint root;
    uint slotCount; // of materials
};

READ_POINTER(GeometryTreePtr, GeometryTree, 8);

struct Box {
    vec3 low;
    vec3 high;
};

const Box NO_BOX = Box(vec3(3e38), vec3(-3e38));

bool isEmpty(Box box) { return !all(lessThanEqual(box.low, box.high)); }
bool isSound(Box box) { return !isEmpty(box) && all(lessThan(max(-box.low, box.high), vec3(1e30))); }
Box joined(Box a, Box b) { return Box(min(a.low, b.low), max(a.high, b.high)); }
vec3 centreOf(Box box) { return 0.5 * box.low + 0.5 * box.high; }

float halfArea(Box box) {
    vec3 size = box.high - box.low;
    return size.x * (size.y + size.z) + size.y * size.z;
}

// How many of the bits below this one are set, which is its place among things that lie side by side.
uint rankOf(uint bits, uint bit) { return uint(bitCount(bits & (1u << bit) - 1u)); }

Node loadNode(uint64_t nodes, uint index) {
    uint64_t address = nodes + uint64_t(index) * NODE_BYTES;
    uvec4 links = loadWords(address + 16u);
    return Node(loadWords(address), NodeLinks(links.x, links.y, links.z, links.w),
        uvec4[](loadWords(address + 32u), loadWords(address + 48u), loadWords(address + 64u)));
}

void storeNode(uint64_t nodes, uint index, Node node) {
    uint64_t address = nodes + uint64_t(index) * NODE_BYTES;
    storeWords(address, node.grid);
    storeWords(address + 16u, uvec4(node.links.firstChild, node.links.firstLeaf, node.links.contents, node.links.topology));
    [[unroll]] for (uint axis = 0u; axis < 3u; axis++) storeWords(address + 32u + 16u * axis, node.planes[axis]);
}

InstanceNode asInstance(Node node) {
    mat3x4 toObject = mat3x4(uintBitsToFloat(node.planes[0]), uintBitsToFloat(node.planes[1]), uintBitsToFloat(node.planes[2]));
    return InstanceNode(packUint2x32(node.grid.xy), packUint2x32(node.grid.zw), node.links.firstChild, node.links.firstLeaf,
        node.links.contents, node.links.topology, toObject);
}

Node asNode(InstanceNode it) {
    return Node(uvec4(unpackUint2x32(it.nodes), unpackUint2x32(it.leaves)), NodeLinks(it.instance, it.geometry, it.contents, it.root),
        uvec4[](floatBitsToUint(it.toObject[0]), floatBitsToUint(it.toObject[1]), floatBitsToUint(it.toObject[2])));
}

vec3 originOf(Node node) { return uintBitsToFloat(node.grid.xyz); }
vec3 stepsOf(Node node) { return uintBitsToFloat(uvec3(node.grid.w) << uvec3(21, 11, 1) & 0x7FE00000u); }

// Empty if the slot is.
Box slotBox(Node node, uint slot) {
    uvec3 low, high;
    [[unroll]] for (uint axis = 0u; axis < 3u; axis++) {
        uvec2 words = slot < 4u ? node.planes[axis].xz : node.planes[axis].yw;
        low[axis] = words.x >> 8u * (slot % 4u) & 255u;
        high[axis] = words.y >> 8u * (slot % 4u) & 255u;
    }
    if (low.x > high.x) return NO_BOX;
    return Box(originOf(node) + vec3(low) * stepsOf(node), originOf(node) + vec3(high) * stepsOf(node));
}

// Of a step, on each side of a box. It covers the rounding of a ray's test.
const float GRID_MARGIN = 0.01;

Node quantized(NodeLinks links, Box whole, Box slots[8]) {
    if (isEmpty(whole)) whole = Box(vec3(0.0), vec3(0.0));
    uvec3 codes = floatBitsToUint(max((whole.high - whole.low) / 254.9, 1e-30)) + 0x1FFFFFu >> 21;
    vec3 steps = uintBitsToFloat(codes << 21), origin = whole.low - 2.0 * GRID_MARGIN * steps;
    Node node = Node(uvec4(floatBitsToUint(origin), codes.x | codes.y << 10 | codes.z << 20), links, uvec4[](uvec4(0u), uvec4(0u), uvec4(0u)));
    [[unroll]] for (uint slot = 0u; slot < 8u; slot++) {
        // An empty box ends up inside out, and no ray meets it.
        uvec3 low = uvec3(clamp(floor((slots[slot].low - origin) / steps - GRID_MARGIN), 0.0, 255.0));
        uvec3 high = uvec3(clamp(ceil((slots[slot].high - origin) / steps + GRID_MARGIN), 0.0, 255.0));
        [[unroll]] for (uint axis = 0u; axis < 3u; axis++) {
            node.planes[axis][slot / 4u] |= low[axis] << 8u * (slot % 4u);
            node.planes[axis][slot / 4u + 2u] |= high[axis] << 8u * (slot % 4u);
        }
    }
    return node;
}

#endif
