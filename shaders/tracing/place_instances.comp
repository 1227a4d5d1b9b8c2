#version 460
// Makes the leaves of the top tree: each instance's box in the world, and its inverse transform.
#include "tracing/tree.glsl"

layout(local_size_x = 64) in;
layout(push_constant, scalar) uniform Push { Placing placing; };

mat3 cofactors(mat3 m) { return mat3(cross(m[1], m[2]), cross(m[2], m[0]), cross(m[0], m[1])); }

float largestEntry(mat3 m) {
    vec3 sizes = max(max(abs(m[0]), abs(m[1])), abs(m[2]));
    return max(max(sizes.x, sizes.y), sizes.z);
}

// False if it leaves no area. What is scaled flat is given a thickness that no picture shows.
bool invert(mat3 linear, out mat3 inverted) {
    float scale = largestEntry(linear);
    linear /= scale;
    mat3 areas = cofactors(linear);
    float area = largestEntry(areas);
    bool crushed = isCrushed(transpose(linear));
    if (crushed || abs(dot(linear[0], areas[0])) < 1e-7 * area) {
        linear += areas * ((crushed ? CRUSHED_THICKNESS : 2e-7) / area);
        areas = cofactors(linear);
    }
    inverted = transpose(areas) / (dot(linear[0], areas[0]) * scale);
    return area > 1e-12 && largestEntry(inverted) < 1e30;
}

Box transformed(Box box, mat3x4 transform) {
    vec3 centre = 0.5 * box.low + 0.5 * box.high, reach = 0.5 * box.high - 0.5 * box.low;
    mat3x4 sizes = mat3x4(abs(transform[0]), abs(transform[1]), abs(transform[2]));
    vec3 rounding = 4e-7 * (vec4(abs(centre) + reach, 1.0) * sizes);
    reach = vec4(reach, 0.0) * sizes + rounding;
    centre = vec4(centre, 1.0) * transform;
    return Box(centre - reach, centre + reach);
}

void main() {
    uint leaf = THREAD_INDEX;
    if (leaf >= view.scene.instanceCount) return;
    uint index = placing.order.at[leaf];
    Instance instance = view.scene.instances.at[index];
    mat3x4 transform = view.scene.transforms.at[index];
    GeometryTree tree = placing.tree.geometries.at[instance.geometry];
    mat3 rows;
    Box box = NO_BOX;
    if (invert(mat3(transform), rows) && tree.firstBlock != 0u) {
        Node root = loadNode(tree.firstBlock == 1u ? tree.blocks : tree.nodes);
        [[unroll]] for (uint child = 0u; child < 4u; child++)
            if (has(childrenOf(root.frame), 1u << child)) box = joined(box, transformed(childBox(root, child), transform));
    }
    bool usable = !isEmpty(box) && all(lessThan(max(-box.low, box.high), vec3(1e30)));
    placing.frames.at[leaf] = frameOf(box, uint(usable));
    mat3x4 toObject = mat3x4(vec4(rows[0], transform[0].w), vec4(rows[1], transform[1].w), vec4(rows[2], transform[2].w));
    uint flags = view.scene.objects.at[instance.owner].flags;
    placing.tree.placed.at[leaf] = Placed(toObject, index, instance.geometry, instance.firstSlot, flags);
}
