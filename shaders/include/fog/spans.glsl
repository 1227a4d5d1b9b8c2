// Where a ray is inside which volumes. That follows from the ray alone, so paths keep no stack of media.
#ifndef FOG_SPANS_GLSL
#define FOG_SPANS_GLSL
#include "../clipping.glsl"
#include "box_tree.glsl"
#include "volumes.glsl"

const uint MAX_SPANS = 16;     // that overlap
const float MEDIA_REACH = 1e7; // stands for infinity

struct FogRay {
    vec3 origin;
    vec3 direction;
    vec2 range;
    uint kind;    // an object flag
    bool escapes; // it ends on no surface and no lamp
};

FogRay fogRay(vec3 origin, vec3 direction, vec2 range, uint rayFlags, bool escapes) {
    return FogRay(origin, direction, withinSections(origin, direction, vec2(range.x, min(range.y, MEDIA_REACH))), rayFlags & 0xFFu, escapes);
}

struct Span {
    uint volume;
    vec2 range;
};

Span spans[MAX_SPANS];
uint spanCount;
float spansEnd; // the list is complete up to here

// A full list keeps those that start first.
void addSpan(uint volume, vec2 range, float from) {
    range.x = max(range.x, from);
    if (!(range.x < min(range.y, spansEnd))) return;
    uint place = spanCount, index = 0u;
    if (place == MAX_SPANS) {
        float latest = range.x;
        do if (spans[index].range.x > latest) latest = spans[place = index].range.x;
        while (++index < MAX_SPANS);
        if (latest > from) spansEnd = min(spansEnd, latest);
    }
    if (place < MAX_SPANS) spans[place] = Span(volume, range);
    spanCount = min(spanCount + 1u, MAX_SPANS);
}

struct Crossing {
    float range; // MEDIA_REACH if there is none
    bool enters;
};

// Triangles that share an edge get the same product for it, so no ray slips between them.
float sideOf(vec3 first, vec3 second, vec3 direction) {
    precise vec3 terms = (first.yzx * second.zxy - first.zxy * second.yzx) * direction;
    precise float sum = terms.x + terms.y + terms.z;
    return sum;
}

Crossing nextCrossing(uint volume, CubeRay ray, float after) {
    Crossing nearest = Crossing(MEDIA_REACH, false);
    vec3 inverse = inverseOf(ray.step);
    // From the middle of the cube, the products keep their digits.
    float shift = dot(0.5 - ray.start, ray.step) / dot(ray.step, ray.step);
    vec3 middle = ray.start + shift * ray.step;
    uint node = 1u, firstLeaf = VOLUME(volume).firstLeaf;
    uint64_t tree = VOLUME(volume).tree;
    Vec3Ptr corners = VOLUME(volume).corners;
    [[dont_unroll]] do {
        uint leaf = nextLeaf(tree, firstLeaf, node, ray.start, inverse, vec2(after, nearest.range));
        if (leaf != NONE) [[unroll]] for (uint triangle = 0u; triangle < BOUNDARY_LEAF; triangle++) {
            uint first = 3u * (leaf * BOUNDARY_LEAF + triangle);
            vec3 a = corners.at[first] - middle, b = corners.at[first + 1u] - middle, c = corners.at[first + 2u] - middle;
            vec3 sides = vec3(sideOf(b, c, ray.step), sideOf(c, a, ray.step), sideOf(a, b, ray.step)), normal = cross(b - a, c - a);
            float facing = dot(normal, ray.step), range = shift + dot(normal, a) / facing;
            bool meets = all(greaterThanEqual(sides, vec3(0.0))) || all(lessThanEqual(sides, vec3(0.0)));
            if (meets && range > after && range < nearest.range) nearest = Crossing(range, facing < 0.0);
        }
    } while (node != 0u);
    return nearest;
}

// A ray is inside from a front face to the next back face. In a closed mesh, it starts inside if its first
// is a back face. For an open one, such as the surface of a lake, Cycles' rules hold: it starts inside
// if there is a back face straight above, and it is out again if it escapes.
void addMeshSpans(uint volume, FogRay ray, float from) {
    bool isOpen = has(VOLUME(volume).traits, VOLUME_IS_ENDLESS), looksUp = isOpen, isInside = !isOpen, isDone = false;
    float entry = 0.0, after = 0.0;
    [[dont_unroll]] do {
        Crossing crossing = nextCrossing(volume, inCube(volume, ray.origin, looksUp ? vec3(0.0, 0.0, 1.0) : ray.direction), after);
        bool crosses = crossing.range < MEDIA_REACH;
        if (looksUp) {
            isInside = crosses && !crossing.enters;
            looksUp = false;
            continue;
        }
        if (!isOpen && after == 0.0 && crossing.enters) isInside = false;
        isDone = crossing.range >= spansEnd;
        bool ends = crosses ? !crossing.enters || isDone : isOpen && !ray.escapes;
        if (isInside && ends) addSpan(volume, vec2(entry, crossing.range), from);
        if (!isInside) entry = crossing.range;
        isInside = crossing.enters;
        after = crossing.range;
    } while (!isDone);
}

// The next volume that the ray may meet, or NONE: see nextLeaf. `part` is where.
uint nextVolume(FogRay ray, inout uint node, out vec2 part) {
    uint leaf = nextLeaf(lighting.media.tree, lighting.media.firstLeaf, node, ray.origin + view.origin, inverseOf(ray.direction), ray.range);
    part = ray.range;
    if (leaf == NONE || !has(VOLUME(leaf).seenBy, ray.kind)) return NONE;
    CubeRay local = inCube(leaf, ray.origin, ray.direction);
    if (!has(VOLUME(leaf).traits, VOLUME_IS_ENDLESS)) part = withinBox(-local.start, 1.0 - local.start, inverseOf(local.step), part);
    return part.x < part.y ? leaf : NONE;
}

void findSpans(FogRay ray, float from) {
    spanCount = 0u;
    spansEnd = ray.range.y;
    uint node = 1u;
    [[dont_unroll]] do {
        vec2 part;
        uint volume = nextVolume(ray, node, part);
        if (volume == NONE || part.y <= from) continue;
        if (HAS_MESH_BOUNDARIES && VOLUME(volume).firstLeaf != 0u) addMeshSpans(volume, ray, from);
        else addSpan(volume, part, from);
    } while (node != 0u);
}

// The part of its range that holds the boxes of all volumes with these traits. It is reversed if there is none.
vec2 foggyPart(FogRay ray, uint traits) {
    vec2 whole = vec2(MEDIA_REACH, 0.0), part;
    uint node = 1u;
    [[dont_unroll]] do {
        uint volume = nextVolume(ray, node, part);
        if (volume != NONE && (VOLUME(volume).traits & traits) == traits) whole = vec2(min(whole.x, part.x), max(whole.y, part.y));
    } while (node != 0u);
    return whole;
}

#endif
