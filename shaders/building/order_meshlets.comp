#version 460
// Puts the meshlets in the order that makes compact bundles. Their topology stays where it is.
#include "building/meshes.glsl"

void main() {
    uint place = THREAD_INDEX;
    if (place >= threadCount) return;
    uint meshlet = build.meshletOrder.at[place];
    build.meshlets.at[place] = build.unordered.at[meshlet];
    build.meshletPlaces.at[meshlet] = place;
}
