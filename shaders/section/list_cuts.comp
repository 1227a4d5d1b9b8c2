#version 460
// A thread an instance: lists those that may need a cap.
#include "caps.glsl"
#include "raster/sphere.glsl"

layout(local_size_x = 128) in;

void main() {
    uint index = THREAD_INDEX;
    if (index >= view.scene.instanceCount) return;
    Instance instance = view.scene.instances.at[index];
    if (!has(view.scene.objects.at[instance.owner].flags, SEEN_BY_CAMERA)) return;
    if (enclosures.at[instance.geometry].kind == OPEN) return;
    vec4 sphere = sphereInView(poseOf(index), view.scene.geometries.at[instance.geometry].sphere);
    if (isCutAway(sphere) || sphere.z + sphere.w < view.near) return;

    uint planes = 0u;
    for (uint i = 0u; i < view.clipCount; i++) {
        vec4 plane = view.clipPlanes[i];
        bool facesCamera = view.orthographic != 0u ? plane.z > 0.0 : plane.w < 0.0;
        planes |= uint(facesCamera && isCutBy(plane, sphere)) << i;
    }
    if (planes == 0u) return;
    vec4 box = view.orthographic != 0u ? sphere.xyxy + vec4(-1, -1, 1, 1) * sphere.w : projectedBox(sphere, view.near);
    box = clamp(box * view.focal.xyxy + view.center.xyxy, vec4(-1.0), vec4(view.size.xyxy));
    ivec4 pixels = ivec4(max(ceil(box.xy - 0.5), 0.0), floor(box.zw - 0.5));
    if (all(lessThanEqual(pixels.xy, pixels.zw))) cuts.at[atomicAdd(cutCount.at[0], 1u)] = Cut(index, planes, pixels);
}
