#version 460
// A thread a froxel: measures the media in it, and sends a shadow ray for the light that they scatter.
#include "fog/batches.glsl"
#include "fog/froxels.glsl"
#include "fog/scattering.glsl"

layout(local_size_x = RAY_GROUP) in;

const float STEPS = 128.0; // at a draft's fineness, about one in each slice

void main() {
    uint index = first + THREAD_INDEX, column = index / FOG_SLICES, slice = index % FOG_SLICES;
    if (index >= end) return;
    FogGrid grid = lighting.media.froxels;
    vec2 depths = vec2(grid.depths.at[2u * column], grid.depths.at[2u * column + 1u]);
    uvec2 cell = uvec2(column % grid.size.x, column / grid.size.x);
    CameraRay seen = cameraRay((vec2(cell) + 0.5) * float(grid.cell));
    Haze haze = Haze(vec3(0.0), vec3(1.0));
    if (depths.x < depths.y && seen.direction != vec3(0.0)) {
        vec2 range = vec2(sliceStart(depths, float(slice)), sliceStart(depths, float(slice + 1u))) / depthOf(seen.direction);
        FogRay ray = fogRay(seen.origin, seen.direction, range, SEEN_BY_CAMERA, depths.y >= view.far);
        Tracked tracked = scatterAlong(FogRequest(ray, vec3(1.0), STEPS, -1.0, sequenceOf(cell, slice, 6u), FOG_USES, queue, uvec2(index), false));
        haze = Haze(tracked.emission, tracked.through);
    }
    storeVector(grid.lights, index, vec4(haze.light, 0.0));
    storeVector(grid.throughs, index, vec4(haze.through, 0.0));
}
