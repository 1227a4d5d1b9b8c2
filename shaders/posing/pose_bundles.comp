#version 460
// A sphere around the meshlets of each bundle.
#include "posing.glsl"

void main() {
    uint bundle = THREAD_INDEX, first = bundle * BUNDLE_MESHLETS, end = min(first + BUNDLE_MESHLETS, meshletCount);
    if (first >= end) return;
    vec3 low = vec3(3e38), high = -low;
    uint meshlet = first;
    do {
        vec4 sphere = meshlets.at[meshlet].sphere;
        low = min(low, sphere.xyz - sphere.w);
        high = max(high, sphere.xyz + sphere.w);
    } while (++meshlet < end);
    vec4 around = vec4((low + high) * 0.5, 0.0);
    meshlet = first;
    do {
        vec4 sphere = meshlets.at[meshlet].sphere;
        around.w = max(around.w, (distance(sphere.xyz, around.xyz) + sphere.w) * ROUNDING);
    } while (++meshlet < end);
    bundles.at[bundle].sphere = around;
    bundles.at[bundle].parentSphere = around;
}
