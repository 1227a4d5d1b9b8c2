#version 460
// A thread a froxel: measures the medium in it, and sends a shadow ray for the light that it scatters.
#include "fog/froxels.glsl"
#include "fog/scattering.glsl"

layout(local_size_x = RAY_GROUP) in;

void main() {
    uint index = firstFroxel + THREAD_INDEX, column = index / FOG_SLICES, slice = index % FOG_SLICES;
    if (index >= endFroxel) return;
    vec2 depths = vec2(lighting.fog.depths.at[2u * column], lighting.fog.depths.at[2u * column + 1u]);
    Medium medium = EMPTY_MEDIUM;
    uvec2 cell = uvec2(column % lighting.fog.size.x, column / lighting.fog.size.x);
    // The numbers that matter most step evenly from sample to sample.
    noiseState = mixBits(index);
    vec4 even = fract(vec4(nextNoise(), nextNoise(), nextNoise(), nextNoise()) + float(view.sampleIndex) * vec4(0.754878, 0.569840, 0.618034, 0.414214));
    noiseState += mixBits(view.sampleIndex);
    vec2 at = (vec2(cell) + even.xy) * float(lighting.fog.cell);
    CameraRay ray = cameraRay(at);
    vec3 origin = ray.origin, direction = ray.direction;
    float stretch = 1.0 / max(depthOf(direction), 1e-9);
    vec2 range = vec2(sliceStart(depths, float(slice)), sliceStart(depths, float(slice + 1u))) * stretch;
    if (depths.x < depths.y && direction != vec3(0.0)) medium = march(origin, direction, range, SEEN_BY_CAMERA, 2u, false);
    storeVector(lighting.fog.densities, index, vec4(medium.extinction, 0.0));
    storeVector(lighting.fog.lights, index, vec4(medium.emission, 0.0));
    if (largest(medium.scattering) <= 0.0) return;
    range = foggyPart(origin, direction, range, SEEN_BY_CAMERA);
    // Deep in a dense slice little is seen, so the point is drawn by what the slice lets through.
    float density = max(meanOf(medium.extinction), 1e-2), share = -log(1.0 - even.z * (1.0 - exp(-min(density, 80.0)))) / density;
    vec3 position = origin + direction * mix(range.x, range.y, share);
    float blur = 0.1 * (range.y - range.x) / max(density, 1.0);
    scatterLight(position, direction, medium.scattering, medium, blur, even.w, index);
}
