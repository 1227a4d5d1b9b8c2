#version 460
// Lists the items of the top tree.
#include "tracing/building.glsl"
#include "tracing/placement.glsl"

layout(local_size_x = BUILD_GROUP) in;
layout(push_constant, scalar) uniform Push { InstanceListing listing; };

void main() {
    uint index = THREAD_INDEX;
    if (index >= view.scene.instanceCount) return;
    Box box;
    placeInstance(index, listing.geometryTrees, box);
    addItem(listing.items, index, 0u, Cluster(box, uvec2(index, INSTANCE_ITEM)));
}
