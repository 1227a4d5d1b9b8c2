// A full binary tree of boxes, whose nodes are numbered from 1. Each is two vec4: its low and its high corner.
#ifndef FOG_BOX_TREE_GLSL
#define FOG_BOX_TREE_GLSL
#include "../lighting/arithmetic.glsl"
#include "../tracing/words.glsl"

vec3 inverseOf(vec3 direction) { return 1.0 / mix(direction, vec3(1e-18), lessThan(abs(direction), vec3(1e-18))); }

// The part of a range that lies in a box, given about the ray's origin. It is reversed if there is none.
vec2 withinBox(vec3 low, vec3 high, vec3 inverseDirection, vec2 range) {
    vec3 first = low * inverseDirection, second = high * inverseDirection;
    return vec2(max(range.x, largest(min(first, second))), min(range.y, -largest(-max(first, second))));
}

// The next leaf whose box a ray meets, or NONE. `node` starts as 1, and is 0 after the last.
uint nextLeaf(uint64_t tree, uint firstLeaf, inout uint node, vec3 origin, vec3 inverseDirection, vec2 range) {
    uint leaf = NONE;
    if (node != 0u) do {
        vec4 low = loadVector(tree, 2u * node);
        vec2 part = withinBox(low.xyz - origin, loadVector(tree, 2u * node + 1u).xyz - origin, inverseDirection, range);
        bool meets = part.x <= 1.00001 * part.y && low.w != 0.0; // w is 0 in the nodes that only fill the tree
        if (meets && node >= firstLeaf) leaf = node - firstLeaf;
        uint after = node + 1u >> findLSB(node + 1u);
        node = meets && node < firstLeaf ? 2u * node : after == 1u ? 0u : after;
    } while (leaf == NONE && node != 0u);
    return leaf;
}

#endif
