#version 460
// A sphere around the meshlets of each bundle.
#include "posing.glsl"

void main() {
    uint bundle = THREAD_INDEX, first = bundle * BUNDLE_MESHLETS, end = min(first + BUNDLE_MESHLETS, meshletCount);
    if (first >= end) return;
    vec4 around;
    ENCLOSE(around, first, end, meshlets.at[member].sphere);
    bundles.at[bundle].sphere = around;
    bundles.at[bundle].parentSphere = around;
}
