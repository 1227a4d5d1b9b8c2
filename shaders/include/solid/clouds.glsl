// Reads the dots of a scan as one surface. Depths are compared across whole dots, and never within one.
#ifndef SOLID_CLOUDS_GLSL
#define SOLID_CLOUDS_GLSL
#include "dots.glsl"
#include "hit.glsl"

const float LEAST_REACH = 0.002;   // in heights of the frame
const float FARTHEST_REACH = 0.03;
const float STEEPEST_STEP = 4.0;   // so that points behind a sparse cloud do not turn black
const float SLOPE_SHADE = 0.45;    // what a surface loses as it turns from the light
const vec3 TOWARD_LIGHT = vec3(-0.35, 0.6, -0.72); // in view space

// In pixels
float dotRadiusAt(Hit hit, float z) {
    WordPtr topology = view.scene.geometries.at[hit.geometry].topology;
    uint offset = view.scene.geometries.at[hit.geometry].meshlets.at[hit.meshlet].topology;
    float radius = loadPoint(topology, offset, loadGrid(topology, offset), hit.triangle).w;
    return dotPixels(dotSizeOf(hit.instance), radius, greatestStretch(mat3(hit.transform)) * pixelsPerUnit(z));
}

// How many pixels away the next dots surely begin.
int reachPast(float radius) { return max(int(clamp(2.0 * radius, LEAST_REACH / view.frame.y, FARTHEST_REACH / view.frame.y) + 0.5), 2); }

uint64_t keyNear(ivec2 pixel) { return view.keys.at[pixelIndex(clamp(pixel, ivec2(0), view.size - 1))]; }

// How far a neighbour lies behind depth z, in a measure that changes evenly across a plane.
float depthBehind(uint64_t key, float z) {
    float other = keyZ(key);
    return (other - z) * (view.orthographic != 0u ? 1.0 : z / other);
}

// How far a surface rises in front of a pixel, beyond what the slope on its other side explains.
// All is in units of `run`, the distance to those neighbours. The dots' own `roughness` is ignored.
float stepHeight(vec2 behind, float run, float roughness) {
    float rise = -min(behind.x, behind.y), slope = abs(max(behind.x, behind.y));
    return max(rise - 1.5 * slope - roughness, 0.0) / (run + slope);
}

// Eye-dome lighting (Boucheny, 2009) darkens what lies just behind a step. Planes are left out of
// it, since it would black out ground that is seen at a grazing angle. They are lit by their slope.
float depthShade(Hit hit, ivec2 pixel, float strength) {
    float z = dot(hit.position, view.toWorld[2]), radius = dotRadiusAt(hit, z), steps = 0.0;
    int reach = reachPast(radius);
    float run = float(reach) / pixelsPerUnit(z), roughness = 2.0 * radius / pixelsPerUnit(z);
    vec2 slopes;
    [[unroll]] for (int axis = 0; axis < 2; axis++) {
        ivec2 step = axis == 0 ? ivec2(reach, 0) : ivec2(0, reach);
        uint64_t before = keyNear(pixel - step), after = keyNear(pixel + step);
        vec2 behind = vec2(depthBehind(before, z), depthBehind(after, z));
        // At the cloud's outline, the surface goes on as it came.
        if (before == EMPTY_KEY) behind.x = after == EMPTY_KEY ? 0.0 : -behind.y;
        if (after == EMPTY_KEY) behind.y = -behind.x;
        steps += min(stepHeight(behind, run, roughness), STEEPEST_STEP);
        float rise = behind.y - behind.x;
        slopes[axis] = sign(rise) * max(abs(rise) - 0.25 * roughness, 0.0) / (2.0 * run);
    }
    float lit = dot(normalize(vec3(slopes, -1.0)), TOWARD_LIGHT);
    float shade = 1.0 - SLOPE_SHADE * (1.0 - smoothstep(-0.5, 0.9, lit));
    return pow(shade / (1.0 + 0.5 * steps), strength);
}

// Whether the cloud ends between a dot's pixel and the next one in a direction, and does not go on
// just beyond. A gap between two dots is no edge.
bool cloudEndsToward(Hit hit, uint64_t key, ivec2 pixel, ivec2 direction, int width) {
    float z = keyZ(key), radius = dotRadiusAt(hit, z);
    int reach = max(reachPast(radius), width + 1);
    uint64_t next = min(keyNear(pixel + direction * width), keyNear(pixel + direction * reach));
    next = min(next, keyNear(pixel + direction * (reach + width + 1) / 2));
    if (next == EMPTY_KEY) return true;
    uint64_t before = keyNear(pixel - direction * reach);
    float slope = before == EMPTY_KEY ? 0.0 : abs(depthBehind(before, z));
    return depthBehind(next, z) > 2.0 * slope + STEEPEST_STEP * (2.0 * radius + float(reach)) / pixelsPerUnit(z);
}

#endif
