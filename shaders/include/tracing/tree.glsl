// The bounding volume hierarchies that rays walk: one over the instances, one over each geometry's
// meshlets, and one over each meshlet's triangles.
//
// All are balanced, have four children to a node, and are filled from the left, so they need no
// pointers. A node's code is 1 for the root, and 4 * code + k for its child k.
#ifndef TRACING_TREE_GLSL
#define TRACING_TREE_GLSL
#include "../view.glsl"
#include "words.glsl"

const uint NODE_BYTES = 48;
const uint FRAME_BYTES = 24;
// A meshlet's block: 21 nodes, a BlockHeader, then a word for each triangle in the order of the leaves.
// The word is the triangle's bytes, and above them its number in the meshlet. A leaf holds two.
const uint BLOCK_BYTES = 1536;
const uint BLOCK_HEADER = 1008;
const uint BLOCK_TRIANGLES = 1024;
const uint BLOCK_LEVELS = 3;
// Points must stay small, and are in spatial order already. Their block is one node and a BlockHeader,
// and each leaf is a quarter of the meshlet.
const uint POINT_BLOCK_BYTES = 64;
const uint POINT_LEAF = 32;

struct BlockHeader {
    uint topology; // as in Meshlet
    uint counts;
    uint meshlet;
    uint unused;
};

struct GeometryTree {
    uint64_t nodes;
    uint64_t blocks;
    uint firstBlock; // the first block's code, a power of 4; 0 if rays cannot meet this geometry
    uint start;      // the code of the lowest node that holds everything
};

// An instance, as a leaf of the top tree
struct Placed {
    mat3x4 toObject; // each column is a row of the inverse, then that coordinate of the instance's place
    uint instance;
    uint geometry;
    uint firstSlot;
    uint flags;      // its object's
};

POINTER(BlockHeaderPtr, BlockHeader, 16);
POINTER(PlacedPtr, Placed, 16);
READ_POINTER(GeometryTreePtr, GeometryTree, 8);

struct SceneTree {
    uint64_t nodes;
    PlacedPtr placed;
    GeometryTreePtr geometries;
    uint firstPlaced; // the first instance's code
    uint unused;
};

// A transform that flattens an object along none of its own axes leaves rays little precision. They
// meet it as if it kept this share of its thickness.
const float CRUSHED_THICKNESS = 1e-3;

bool isCrushed(mat3 axes) { return abs(determinant(axes)) < 1e-6 * length(axes[0]) * length(axes[1]) * length(axes[2]); }

// Where a node lies among those of its tree, which are stored level by level.
uint nodeIndex(uint code) { return code - 1u - (0xAAAAAAAAu & ((1u << findMSB(code)) - 1u)); }

struct Box {
    vec3 low;
    vec3 high;
};

const Box NO_BOX = Box(vec3(3e38), vec3(-3e38));

bool isEmpty(Box box) { return !all(lessThanEqual(box.low, box.high)); }
Box joined(Box a, Box b) { return Box(min(a.low, b.low), max(a.high, b.high)); }

// A node's box as a grid of 255 steps. The low four bits of step.x say which children exist.
struct Frame {
    vec3 origin;
    vec3 step;
};

POINTER(FramePtr, Frame, 8);

// Its children's boxes are bytes on that grid (Ylitie, Karras and Laine, 2017).
struct Node {
    Frame frame;
    uvec3 low;
    uvec3 high;
};

uint childrenOf(Frame frame) { return floatBitsToUint(frame.step.x) & 15u; }

Frame frameOf(Box box, uint children) {
    vec3 step = children == 0u ? vec3(0.0) : max((box.high - box.low) / 254.9, 1e-30);
    step.x = uintBitsToFloat((floatBitsToUint(step.x) + 15u) & ~15u | children);
    return Frame(box.low, step);
}

Box boxOf(Frame frame) {
    if (childrenOf(frame) == 0u) return NO_BOX;
    return Box(frame.origin, frame.origin + 255.0 * frame.step);
}

Node loadNode(uint64_t address) {
    uvec4 a = loadWords(address), b = loadWords(address + 16u), c = loadWords(address + 32u);
    return Node(Frame(uintBitsToFloat(a.xyz), uintBitsToFloat(uvec3(a.w, b.xy))), uvec3(b.zw, c.x), c.yzw);
}

Box childBox(Node node, uint child) {
    return Box(node.frame.origin + vec3(node.low >> 8u * child & 255u) * node.frame.step,
        node.frame.origin + vec3(node.high >> 8u * child & 255u) * node.frame.step);
}

// Returns the box around the children.
Box storeNode(uint64_t address, Box children[4]) {
    Box whole = NO_BOX;
    uint present = 0u;
    [[unroll]] for (uint child = 0u; child < 4u; child++) {
        if (isEmpty(children[child])) continue;
        whole = joined(whole, children[child]);
        present |= 1u << child;
    }
    Frame frame = frameOf(whole, present);
    uvec3 low = uvec3(0u), high = uvec3(0u);
    [[unroll]] for (uint child = 0u; child < 4u; child++) {
        low |= uvec3(clamp(floor((children[child].low - frame.origin) / frame.step - 0.01), 0.0, 255.0)) % 256u << 8u * child;
        high |= uvec3(clamp(ceil((children[child].high - frame.origin) / frame.step + 0.01), 0.0, 255.0)) % 256u << 8u * child;
    }
    storeWords(address, floatBitsToUint(vec4(frame.origin, frame.step.x)));
    storeWords(address + 16u, uvec4(floatBitsToUint(frame.step.yz), low.xy));
    storeWords(address + 32u, uvec4(low.z, high));
    return whole;
}

// The blocks of one geometry, for meshlet_trees.comp
struct BlockJob {
    uint64_t blocks;
    WordPtr order;   // the meshlet of each block; null where that is its own number
    uint geometry;
    uint first;      // blocks in the jobs before this
    uint isRefit;    // the blocks are an earlier pose's, and keep the order of their triangles
    uint padding;
};

// One level of one tree, for fit_nodes.comp
struct FitJob {
    uint64_t nodes;
    uint64_t children; // each starts with a Frame
    uint childBytes;
    uint childCount;
    uint first;        // nodes in the jobs before this
    uint unused;
};

READ_POINTER(BlockJobPtr, BlockJob, 8);
READ_POINTER(FitJobPtr, FitJob, 8);

// The push constants of those two
struct JobRange {
    uint64_t jobs;
    uint jobCount;
    uint end; // the number of blocks or nodes
};

// And of place_instances.comp
struct Placing {
    SceneTree tree;
    WordPtr order;
    FramePtr frames;
};

#endif
