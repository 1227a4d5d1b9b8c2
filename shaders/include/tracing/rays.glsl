// Rays, the queues that carry them to trace.comp, and what it finds.
#ifndef TRACING_RAYS_GLSL
#define TRACING_RAYS_GLSL
#include "../hit.glsl"
#include "words.glsl"

const uint RAY_BYTES = 48;
const uint RAY_GROUP = 64;
const float FAR_AWAY = 1e30;

// A ray's flags. It meets the objects that have one of the object flags in its low byte, and are
// in the link set that its second byte names.
const uint RAY_FINDS_NEAREST = 0x10000; // else it only asks how much of its colour gets through
const uint RAY_WALKS = 0x20000;         // see walks.glsl

struct Ray {
    vec3 origin; // about the camera, on world axes
    float reach;
    vec3 direction;
    uint flags;
    vec3 color;
    uint target; // the sum that its colour is added to, or the path that it continues
};

#define isWalk(ray) (HAS_WALKS && has((ray).flags, RAY_WALKS))
uint kindOf(Ray ray) { return 1u << findMSB(ray.flags & 0xFFu); }

// It is also the arguments of a dispatch with a thread for each ray, and starts as zeros.
struct QueueHeader {
    uvec3 groups;
    uint count;
    uvec2 ones; // with the count, the size of the driver's launch
    uint taken; // by the threads that trace
};

POINTER(QueueHeaderPtr, QueueHeader, 4);

struct RayQueue {
    QueueHeaderPtr header;
    uint64_t rays;
};

// The nearest surface along a ray
struct Found {
    uint instance;  // NONE if there is none
    uint primitive; // meshlet * MAX_TRIANGLES + triangle
    vec2 weights;   // of its second and third corners
};

// The push constants of both tracers
struct Tracing {
    uint64_t tree;  // the top tree's nodes, or the driver's structure
    RayQueue queue;
    uint64_t found; // a Found for each place in the queue
    uint64_t sums;  // a vec4 for each target. No two rays of a queue may share one.
    uint64_t walks; // a Walk for each target
    vec3 anchor;    // the origin of the driver's world
};

void storeRay(RayQueue queue, uint place, Ray ray) {
    uint64_t address = queue.rays + place * RAY_BYTES;
    storeWords(address, floatBitsToUint(vec4(ray.origin, ray.reach)));
    storeWords(address + 16u, uvec4(floatBitsToUint(ray.direction), ray.flags));
    storeWords(address + 32u, uvec4(floatBitsToUint(ray.color), ray.target));
}

// Places in a queue differ from run to run, and nothing may depend on them.
uint pushRay(RayQueue queue, Ray ray) {
    uint place = atomicAdd(queue.header.at[0].count, 1u);
    if (place % RAY_GROUP == 0u) {
        uint group = place / RAY_GROUP;
        uvec3 groups = inRows(group + 1u);
        if (group < GROUPS_A_ROW) atomicMax(queue.header.at[0].groups.x, groups.x);
        if (group % GROUPS_A_ROW == 0u) atomicMax(queue.header.at[0].groups.y, groups.y);
        if (group == 0u) queue.header.at[0].groups.z = queue.header.at[0].ones.x = queue.header.at[0].ones.y = 1u;
    }
    storeRay(queue, place, ray);
    return place;
}

Ray loadRay(RayQueue queue, uint place) {
    uint64_t address = queue.rays + place * RAY_BYTES;
    uvec4 a = loadWords(address), b = loadWords(address + 16u), c = loadWords(address + 32u);
    return Ray(uintBitsToFloat(a.xyz), uintBitsToFloat(a.w), uintBitsToFloat(b.xyz), b.w, uintBitsToFloat(c.xyz), c.w);
}

void addToSum(uint64_t sums, uint target, vec3 color) { storeVector(sums, target, loadVector(sums, target) + vec4(color, 0.0)); }

// The point that a ray met, with textures unfiltered.
Hit hitOf(Found found, Ray ray) {
    Hit hit = loadTriangle(found.instance, found.primitive / MAX_TRIANGLES, found.primitive % MAX_TRIANGLES);
    if (isAnalytic(hit.kind)) return intersectAnalytic(hit, ray.origin, ray.direction);
    hit.weights = vec3(1.0 - found.weights.x - found.weights.y, found.weights);
    hit.weightsDx = hit.weightsDy = vec3(0.0);
    hit.incoming = -ray.direction;
    hit.position = hit.span * vec3(1.0, found.weights);
    hit.faceNormal = mix(hit.plane, hit.incoming, bvec3(hit.plane == vec3(0.0)));
    hit.backfacing = dot(hit.faceNormal, hit.incoming) < 0.0;
    return hit;
}

// A transform that flattens an object along none of its own axes leaves rays little precision. They
// meet it as if it kept this share of its thickness.
const float CRUSHED_THICKNESS = 1e-3;

bool isCrushed(mat3 axes) { return abs(determinant(axes)) < 1e-6 * length(axes[0]) * length(axes[1]) * length(axes[2]); }

mat3 absoluteAxes(Hit hit) { return mat3(abs(hit.transform[0].xyz), abs(hit.transform[1].xyz), abs(hit.transform[2].xyz)); }

// The most that rounding moves a hit off its surface
float roundingAt(Hit hit) {
    vec3 sizes = abs(hit.span[0]) + abs(hit.span[1]) + abs(hit.span[2]);
    mat3 linear = absoluteAxes(hit);
    if (linear != mat3(1.0)) sizes += abs(hit.corners[0]) * linear;
    return 5e-7 * dot(sizes, abs(hit.faceNormal)) + 2e-6 * length(hit.position);
}

// The hit's position, moved just inside its triangle. In the corner of a room, a ray from the very
// edge could start behind the next wall.
vec3 clearOfEdges(Hit hit) {
    if (isAnalytic(hit.kind)) return hit.position;
    vec3 opposite = vec3(distance(hit.span[1], hit.span[2]), length(hit.span[2]), length(hit.span[1]));
    float doubleArea = max(length(cross(hit.span[1], hit.span[2])), 1e-30);
    vec3 least = min(4.0 * roundingAt(hit) / doubleArea * opposite, 0.25);
    vec3 weights = max(hit.weights, least);
    if (weights == hit.weights) return hit.position;
    return hit.span * vec3(1.0, weights.yz / (weights.x + weights.y + weights.z));
}

// How far a ray must start from a surface to be clear of it. That covers rounding, and the error of a
// coarse level that the rasterizer drew, since rays meet the full detail.
float clearance(Hit hit) {
    mat3 linear = absoluteAxes(hit);
    float rounding = roundingAt(hit);
    float scale = max(max(length(linear[0]), length(linear[1])), length(linear[2]));
    if (isCrushed(transpose(mat3(hit.transform)))) {
        vec4 sphere = view.scene.geometries.at[hit.geometry].sphere;
        rounding += 2.0 * CRUSHED_THICKNESS * scale * (length(sphere.xyz) + sphere.w);
    }
    if (hit.meshlet < view.scene.geometries.at[hit.geometry].detailCount) return rounding;
    uint group = view.scene.geometries.at[hit.geometry].meshlets.at[hit.meshlet].source;
    return rounding + 1.5 * scale * view.scene.geometries.at[hit.geometry].groups.at[group].error;
}

#endif
