#version 460
// A thread a pixel: finds what the media let through, and how they glow, up to each of its keys.
#include "camera.glsl"
#include "fog/batches.glsl"
#include "fog/haze.glsl"
#include "fog/tracking.glsl"
#include "splats/cover.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

const float STEPS = 24.0; // more than other rays take, since no denoiser follows

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy) + ivec2(0, first);
    if (pixel.x >= view.size.x || pixel.y >= int(end)) return;
    // A peel needs only its own keys: the first pass has left the rest.
    bool isPeel = countsSpills(spills);
    if (isPeel) {
        beginHeap(spills, layers, pixel);
        if (heapSize == 0u) return;
    }
    uint64_t hazes = listedHazes();
    CameraRay ray = cameraRay(vec2(pixel) + 0.5);
    float stretch = ray.direction == vec3(0.0) ? 0.0 : 1.0 / depthOf(ray.direction), from = view.near;
    // The golden ratio spreads the samples' steps evenly, however many there are.
    float offset = fract(randomPair(sequenceOf(uvec2(pixel + lighting.firstPixel), 0u, 0u), 0u).x + 0.618034 * float(view.sampleIndex));
    Haze haze = Haze(vec3(0.0), vec3(1.0));
    uint64_t opaqueKey = view.keys.at[pixelIndex(pixel)], key;
    uint64_t splats = splatsAreDrawn() && !isPeel ? splatKey(pixelIndex(pixel)) : EMPTY_KEY;
    uint layer = 0u, stored = 0u;
    [[dont_unroll]] do {
        if (isPeel) key = popHeap();
        else key = layer < layerCount ? min(layers.at[layer * uint(view.size.x * view.size.y) + pixelIndex(pixel)], opaqueKey) : opaqueKey;
        layer += uint(splats >= key);
        if (splats < key) {
            key = splats;
            splats = EMPTY_KEY;
        }
        float depth = key == EMPTY_KEY ? view.far : keyZ(key);
        Tracked tracked = track(fogRay(ray.origin, ray.direction, vec2(from, depth) * stretch, SEEN_BY_CAMERA, key == EMPTY_KEY), sumsOnly(STEPS, offset));
        haze = Haze(haze.light + haze.through * tracked.emission, haze.through * tracked.through);
        uvec4 words = uvec4(packHalves(haze.light, haze.through), floatBitsToUint(abs(depth)) | uint(key == opaqueKey) << 31);
        if (isPeel) storeListedHaze(hazes, stored++, words);
        else storeWords(layerHazeAt(pixel, stored++), words);
        from = depth;
    } while (isPeel ? heapSize != 0u : key != opaqueKey);
}
