// How rays see an instance: its inverse transform, its box in the world, and whether light may pass it.
#ifndef TRACING_PLACEMENT_GLSL
#define TRACING_PLACEMENT_GLSL
#include "rays.glsl"
#include "tree.glsl"

mat3 cofactors(mat3 m) { return mat3(cross(m[1], m[2]), cross(m[2], m[0]), cross(m[0], m[1])); }

float largestEntry(mat3 m) {
    vec3 sizes = max(max(abs(m[0]), abs(m[1])), abs(m[2]));
    return max(max(sizes.x, sizes.y), sizes.z);
}

// False if it leaves no area. What is scaled flat is given a thickness that no picture shows.
bool invert(inout mat3 linear, out mat3 inverted) {
    float scale = largestEntry(linear);
    mat3 unit = linear / scale, areas = cofactors(unit);
    float area = largestEntry(areas);
    bool crushed = isCrushed(transpose(unit));
    if (crushed || abs(dot(unit[0], areas[0])) < 1e-7 * area) {
        unit += areas * ((crushed ? CRUSHED_THICKNESS : 2e-7) / area);
        areas = cofactors(unit);
        linear = unit * scale;
    }
    inverted = transpose(areas) / (dot(unit[0], areas[0]) * scale);
    return area > 1e-12 && largestEntry(inverted) < 1e30;
}

mat3x4 withPlaceOf(mat3x4 transform, mat3 rows) {
    return mat3x4(vec4(rows[0], transform[0].w), vec4(rows[1], transform[1].w), vec4(rows[2], transform[2].w));
}

Box transformed(Box box, mat3x4 transform) {
    vec3 centre = centreOf(box), reach = 0.5 * box.high - 0.5 * box.low;
    mat3x4 sizes = mat3x4(abs(transform[0]), abs(transform[1]), abs(transform[2]));
    vec3 rounding = 4e-7 * (vec4(abs(centre) + reach, 1.0) * sizes);
    reach = vec4(reach, 0.0) * sizes + rounding;
    centre = vec4(centre, 1.0) * transform;
    return Box(centre - reach, centre + reach);
}

bool mayBeSeeThrough(Instance instance, GeometryTree tree) {
    uint flags = 0u, slot = 0u;
    do flags |= view.scene.slots.at[instance.firstSlot + slot].flags;
    while (++slot < tree.slotCount);
    return has(flags, LETS_LIGHT_THROUGH | THINS_SHADOW);
}

// Its leaf of the top tree. The box is empty, and no ray enters, if there is nothing to meet.
InstanceNode placeInstance(uint index, GeometryTreePtr trees, out Box box) {
    Instance instance = view.scene.instances.at[index];
    mat3x4 transform = view.scene.transforms.at[index];
    GeometryTree tree = trees.at[instance.geometry];
    mat3 linear = mat3(transform), rows;
    box = NO_BOX;
    if (invert(linear, rows) && tree.nodes != 0ul) {
        Node root = loadNode(tree.nodes, tree.root);
        uint slot = 0u;
        [[dont_unroll]] do {
            Box part = slotBox(root, slot);
            if (!isEmpty(part)) box = joined(box, transformed(part, transform));
        } while (++slot < 8u);
    }
    uint contents = view.scene.objects.at[instance.owner].flags & CHILD_BITS | MAY_BE_SEE_THROUGH * uint(mayBeSeeThrough(instance, tree));
    if (!isSound(box)) {
        box = NO_BOX;
        contents = 0u;
    }
    return InstanceNode(tree.nodes, tree.leaves, index, instance.geometry, contents | IS_INSTANCE, tree.root, withPlaceOf(transform, rows));
}

#endif
