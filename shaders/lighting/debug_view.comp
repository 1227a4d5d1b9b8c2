#version 460
// Shows how the nearest surface of each pixel was drawn, in place of its material.
#include "raster/triangle.glsl"
#include "film.glsl"
#include "attributes.glsl"

layout(local_size_x = 16, local_size_y = 8) in;
layout(constant_id = 9) const uint SHOWN = 0;

// In the order of settings.View
const uint MESHLET = 1, TRIANGLE = 2, INSTANCE = 3, RASTER = 4, OVERDRAW = 5, DEPTH = 6, NORMAL = 7, LAYERS = 8, LOD = 9;

vec3 hue(float turn) {
    vec3 color = 0.5 + 0.5 * cos(2.0 * PI * (turn - vec3(0.0, 1.0, 2.0) / 3.0));
    return color * color;
}

vec3 distinctColor(uint number) {
    number = (number ^ number >> 15) * 0x2C1B3C6Du;
    number = (number ^ number >> 12) * 0x297A2D39u + 0x68E31DA4u;
    return mix(hue(float(number >> 16) / 65536.0), vec3(0.8), float(number >> 8 & 0xFFu) / 1024.0);
}

// Blue at 0, through green, to red at 1
vec3 heat(float amount) { return hue((1.0 - min(amount, 1.0)) * 2.0 / 3.0); }

vec3 rasterColor(Hit hit) {
    mat3x4 matrix = draw.placements.at[hit.instance].toView;
    mat3 corners = mat3(toView(matrix, hit.corners[0]), toView(matrix, hit.corners[1]), toView(matrix, hit.corners[2]));
    Triangle t = snapAll(corners);
    bool hardware = !isAnalytic(hit.kind) && goesToHardware(needsClipping(corners, t), boxSamples(sampleBox(t)));
    return hardware ? vec3(0.05, 0.2, 1.0) : vec3(1.0, 0.3, 0.02);
}

vec3 colorOf(uint64_t key, ivec2 pixel) {
    uint index = pixelIndex(pixel);
    if (SHOWN == OVERDRAW) return heat(log2(float(max(film.overdraw.at[index], 1u))) / 5.0);
    if (SHOWN == DEPTH) {
        float depth = screenDepth(keyZ(key));
        return vec3(1.0 - (view.orthographic != 0u ? depth : log(depth) / log(view.near / view.far)));
    }
    if (SHOWN == LAYERS) {
        uint count = 0u;
        while (count < film.layerCount && layerKey(index, count) < view.keys.at[index]) count++;
        return count == 0u ? vec3(0.1) : heat(float(count) / float(film.layerCount));
    }
    Hit hit = loadHit(key, pixel);
    if (SHOWN == NORMAL) return shadingNormal(hit) * 0.5 + 0.5;
    uint meshlet = hit.meshlet + hit.geometry * 0x9E3779B1u;
    vec3 color = SHOWN == MESHLET ? distinctColor(meshlet)
        : SHOWN == TRIANGLE ? distinctColor(meshlet * MAX_TRIANGLES + hit.triangle)
        : SHOWN == INSTANCE ? distinctColor(hit.instance)
        : SHOWN == LOD ? heat(float(levelOf(hit)) / 10.0)
        : rasterColor(hit);
    return color * mix(0.3, 1.0, abs(dot(hit.faceNormal, hit.incoming))); // so that shapes read
}

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(pixel, view.size))) return;
    uint index = pixelIndex(pixel);
    uint64_t key = min(view.keys.at[index], film.layerCount > 0u ? layerKey(index, 0u) : EMPTY_KEY);
    key = nearestWithSplats(index, key);
    writeNearest(index, key);
    vec4 empty = vec4(0.0, 0.0, 0.0, has(film.flags, FILM_TRANSPARENT) ? 0.0 : 1.0);
    writeColor(index, key == EMPTY_KEY ? empty : vec4(colorOf(key, pixel), 1.0));
}
