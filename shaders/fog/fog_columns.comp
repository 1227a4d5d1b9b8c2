#version 460
// variant: SUM
// A thread a column of froxels: finds the depths between which it meets fog that can be seen. SUM then
// adds its slices up from the front.
#include "camera.glsl"
#include "fog/froxels.glsl"
#include "fog/spans.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

// Of the pixels that will read this column
float farthestDepth(ivec2 cell) {
    int side = int(lighting.media.froxels.cell);
    ivec2 low = max(cell * side - side / 2, 0), high = min(cell * side + side + side / 2, view.size - 1), pixel = low;
    uint64_t farthest = 0ul;
    [[dont_unroll]] do {
        farthest = max(farthest, view.keys.at[pixelIndex(pixel)]);
        pixel = pixel.x < high.x ? pixel + ivec2(1, 0) : ivec2(low.x, pixel.y + 1);
    } while (pixel.y <= high.y);
    return farthest == EMPTY_KEY ? view.far : keyZ(farthest);
}

void main() {
    ivec2 cell = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(cell, lighting.media.froxels.size))) return;
    uint column = uint(cell.y * lighting.media.froxels.size.x + cell.x);
#ifdef SUM
    vec3 light = vec3(0.0), through = vec3(1.0);
    uint index = column * FOG_SLICES;
    [[dont_unroll]] do {
        light += through * loadVector(lighting.media.froxels.lights, index).rgb;
        through *= loadVector(lighting.media.froxels.throughs, index).rgb;
        storeVector(lighting.media.froxels.lights, index, vec4(light, 0.0));
        storeVector(lighting.media.froxels.throughs, index, vec4(through, 0.0));
    } while (++index % FOG_SLICES != 0u);
#else
    // The rays through its corners and its middle
    vec2 depths = vec2(view.far, view.near), range = vec2(view.near, farthestDepth(cell));
    int corner = 0;
    [[dont_unroll]] do {
        vec2 at = (vec2(cell) + (corner < 4 ? vec2(corner & 1, corner >> 1) : vec2(0.5))) * float(lighting.media.froxels.cell);
        CameraRay ray = cameraRay(at);
        vec2 part = foggyPart(fogRay(ray.origin, ray.direction / max(depthOf(ray.direction), 1e-9), range, SEEN_BY_CAMERA, false), 0u);
        if (part.x < part.y) depths = vec2(min(depths.x, part.x), max(depths.y, part.y));
    } while (++corner < 5);
    lighting.media.froxels.depths.at[2u * column] = depths.x;
    lighting.media.froxels.depths.at[2u * column + 1u] = depths.y;
#endif
}
