// Draws a light, and a point of it: from the tree of lamps and glowing meshes, or from the world.
#ifndef PATHS_LIGHT_CHOICE_GLSL
#define PATHS_LIGHT_CHOICE_GLSL
#include "../lighting/ambient.glsl"
#include "../tracing/random.glsl"
#include "../tracing/rays.glsl"

// The light tree is binary, and its nodes are numbered from 1. Each is three vec4: its children's
// bounding spheres, then their powers and, if they are leaves, their lights. Emitters follow the lamps.

float importance(vec4 sphere, float power, vec3 position, vec3 normal) {
    vec3 toward = aboutCamera(sphere.xyz) - position;
    float rangeSquared = max(dot(toward, toward), max(0.25 * square(sphere.w), 1e-12));
    // A zero normal takes light from all sides.
    float height = normal == vec3(0.0) ? 1.0 : (dot(toward, normal) + sphere.w) * inversesqrt(rangeSquared);
    return power / rangeSquared * (height > 0.0 ? min(height + 0.05, 1.0) : 1e-3);
}

uint pickFromTree(vec3 position, vec3 normal, float random, out float chance) {
    uint node = 1u, light;
    chance = 1.0;
    do {
        uvec4 words = loadWords(lighting.lightTree + (3u * node + 2u) * 16u);
        float first = importance(loadVector(lighting.lightTree, 3u * node), uintBitsToFloat(words.x), position, normal);
        float second = importance(loadVector(lighting.lightTree, 3u * node + 1u), uintBitsToFloat(words.y), position, normal);
        float share = second > 0.0 ? first / (first + second) : 1.0;
        bool isFirst = takes(random, share);
        chance *= isFirst ? share : 1.0 - share;
        node = 2u * node + uint(!isFirst);
        light = isFirst ? words.z : words.w;
    } while (node < lighting.firstLeaf);
    return light;
}

// Light from one direction
struct Arrival {
    vec3 direction;
    float range;
    vec3 radiance;
    float density; // over solid angle
    float rival;   // the density that it is weighed by against the BSDF's
};

// A stand-in for the density of drawing a point of a glowing mesh, which a ray that meets the mesh can
// work out too. Any such gives the right mean, so long as both sides use the same.
float emitterRival(uint instance, float range, float cosine) {
    // Only shadow rays know of shadow linking.
    if (view.scene.objects.at[view.scene.instances.at[instance].owner].linkSets >> 8 != 0u) return 1e30;
    return 0.5 * square(range) / max(abs(cosine) * lighting.patchAreas.at[instance], 1e-30);
}

Arrival drawEmitter(Emitter emitter, vec3 position, vec2 random) {
    uint low = emitter.first, high = emitter.last;
    FIND_LAST(low, high, lighting.emitterTriangles.at[middle].before, random.x);
    EmitterTriangle triangle = lighting.emitterTriangles.at[low];
    float along = sqrt(clamp((random.x - triangle.before) / triangle.share, 0.0, 1.0));
    mat3 span = loadTriangle(emitter.instance, triangle.primitive / MAX_TRIANGLES, triangle.primitive % MAX_TRIANGLES).span;
    vec3 toward = span * vec3(1.0, along * (1.0 - random.y), along * random.y) - position, area = 0.5 * cross(span[1], span[2]);
    float range = max(length(toward), 1e-12), seen = abs(dot(area, toward)) / range;
    float rival = emitterRival(emitter.instance, range, seen / max(length(area), 1e-30));
    return Arrival(toward / range, range, emitter.radiance, triangle.share * square(range) / max(seen, 1e-30), rival);
}

// The world is drawn by cells of its octahedral map. worldShares has the running sum of their chances.
const uint WORLD_CELLS = 128;

vec3 worldRadiance(vec3 direction) {
    return HAS_WORLD_MAP ? sampleWorldLevel(lighting.worldMap, worldPlace(direction), 0u) : lighting.ambient[0];
}

float worldDensity(vec3 direction) {
    if (!HAS_WORLD_MAP) return 0.0;
    uvec2 cell = min(uvec2(ivec2((worldPlace(direction) * 0.5 + 0.5) * float(WORLD_CELLS))), WORLD_CELLS - 1u);
    uint index = cell.y * WORLD_CELLS + cell.x;
    float sides = abs(direction.x) + abs(direction.y) + abs(direction.z);
    return (lighting.worldShares.at[index + 1u] - lighting.worldShares.at[index]) * square(0.5 * float(WORLD_CELLS)) / (sides * square(sides));
}

Arrival drawWorld(float choice, vec2 random) {
    uint low = 0u, high = WORLD_CELLS * WORLD_CELLS - 1u;
    FIND_LAST(low, high, lighting.worldShares.at[middle], choice);
    vec2 place = vec2(low % WORLD_CELLS, low / WORLD_CELLS) + mix(vec2(0.001), vec2(0.999), random);
    vec3 direction = worldDirection(place * (2.0 / float(WORLD_CELLS)) - 1.0);
    float density = worldDensity(direction);
    return Arrival(direction, FAR_AWAY, worldRadiance(direction), density, density);
}

// The power heuristic (Veach and Guibas, 1995)
float weightAgainst(float own, float other) { return own > 0.0 ? 1.0 / (1.0 + square(min(other / own, 1e15))) : 0.0; }

// From a surface to a point of a lamp. A lamp's light is worked out whole, and this ray only asks whether
// it is in view. So of several points, one is taken by how much light it gives.
vec3 aimAtLamp(Lamp lamp, vec3 position, vec3 normal, vec2 random, float choice) {
    bool sun = !HAS_LOCAL_LAMPS || lamp.kind == LAMP_SUN, area = !sun && lamp.kind >= LAMP_RECTANGLE;
    vec3 centre = sun ? lamp.axes[2] : aboutCamera(lamp.position) - position;
    mat3 axes = sun || area ? lamp.axes : basisAround(unitOr(centre, lamp.axes[2]));
    vec2 low = -lamp.extent, high = lamp.extent;
    vec3 local = -centre * axes;
    bool gridded = area && lamp.spreadTangent > 0.0;
    if (gridded) {
        low = max(low, local.xy + local.z * lamp.spreadTangent);
        high = min(high, local.xy - local.z * lamp.spreadTangent);
    }
    uint count = dot(lamp.extent, lamp.extent) > 0.003 * dot(centre, centre) ? 8u : 1u, index = 0u;
    vec3 taken = centre;
    float total = 0.0;
    [[dont_unroll]] do {
        vec2 unit = fract(random + vec2(0.125, 0.375) * float(index));
        vec2 place = gridded || lamp.kind == LAMP_RECTANGLE ? mix(low, high, unit) : lamp.extent * pointInDisc(unit);
        vec3 toward = centre + axes * vec3(place, 0.0);
        float rangeSquared = dot(toward, toward);
        float weight = max(normal == vec3(0.0) ? sqrt(rangeSquared) : dot(toward, normal), 0.0) / square(rangeSquared);
        if (gridded) weight *= max(lamp.spreadTangent + distance(place, local.xy) / local.z, 0.0) * float(lamp.kind == LAMP_RECTANGLE || length(place / lamp.extent) < 1.0);
        total += weight;
        if (weight > 0.0 && takes(choice, weight / total)) taken = toward;
    } while (++index < count);
    // A sphere's near side hides what is inside it.
    if (!sun && lamp.kind == LAMP_SPHERE) taken *= max(1.0 - sqrt(max(square(lamp.extent.x) - dot(taken - centre, taken - centre), 0.0) / dot(centre, centre)), 1e-3);
    return taken;
}

#endif
