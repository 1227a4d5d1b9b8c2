// Draws a light, and a point of it: from the tree of lamps and glowing meshes, or from the world.
#ifndef PATHS_LIGHT_CHOICE_GLSL
#define PATHS_LIGHT_CHOICE_GLSL
#include "../lighting/ambient.glsl"
#include "../material.glsl"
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

// A point of a glowing mesh, and what the light tree takes its emission for
struct GlowPoint {
    Found place;
    float estimate;
};

const GlowPoint NO_GLOW = GlowPoint(Found(NONE, 0u, vec2(0.0)), 1.0);

// Light from one direction
struct Arrival {
    vec3 direction;
    float range;
    vec3 radiance;
    float density; // over solid angle
    float rival;   // the density that it is weighed by against the BSDF's
    GlowPoint glow;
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
    Found place = Found(emitter.instance, triangle.primitive, along * vec2(1.0 - random.y, random.y));
    vec3 toward = span * vec3(1.0, place.weights) - position, area = 0.5 * cross(span[1], span[2]);
    float range = max(length(toward), 1e-12), seen = abs(dot(area, toward)) / range;
    float rival = emitterRival(emitter.instance, range, seen / max(length(area), 1e-30));
    return Arrival(toward / range, range, emitter.radiance, triangle.share * square(range) / max(seen, 1e-30), rival, GlowPoint(place, emitter.radiance.r));
}

// What a point's nodes multiply the estimate by. They run only for the one light that is taken.
vec3 evaluateGlow(GlowPoint glow, vec3 from) {
    if (!has(SCENE_LOBES, LOBE_UNEVEN_LIGHT) || glow.place.instance == NONE) return vec3(1.0);
    Ray ray = Ray(from, FAR_AWAY, vec3(0.0), SEEN_BY_DIFFUSE, vec3(0.0), 0u);
    Hit hit = hitOf(glow.place, ray);
    MaterialRecordPtr material = materialRecord(hit.material);
    if (!has(material.at[0].lobes, LOBE_UNEVEN_LIGHT)) return vec3(1.0);
    hit.incoming = unitOr(from - hit.position, hit.faceNormal);
    hit.backfacing = dot(hit.faceNormal, hit.incoming) < 0.0;
    rayKind = SEEN_BY_DIFFUSE;
    rayDepth++;
    rayLength = distance(from, hit.position);
    pixelOcclusion = 1.0;
    run(SURFACE_FEATURES, material, material.at[0].surface, shadingPoint(hit, shadingNormal(hit)));
    return resolve(SURFACE_FEATURES, material.at[0].closure.emission) / glow.estimate;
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
    return Arrival(direction, FAR_AWAY, worldRadiance(direction), density, density, NO_GLOW);
}

// The power heuristic (Veach and Guibas, 1995)
float weightAgainst(float own, float other) { return own > 0.0 ? 1.0 / (1.0 + square(min(other / own, 1e15))) : 0.0; }

// The part of a lamp that a surface can see, as a flat shape
struct Outline {
    vec3 centre; // from the surface
    mat3 axes;
    vec2 low;
    vec2 high;
    bool round;
};

vec3 pointOf(Outline outline, vec2 unit) {
    return outline.centre + outline.axes * vec3(outline.round ? outline.high * pointInDisc(unit) : mix(outline.low, outline.high, unit), 0.0);
}

// The light of an outline's point, over its distance from the surface along its normal. A zero `normal` faces all ways.
float lightOfPoint(vec3 toward, vec3 normal, float leastCosine) {
    float rangeSquared = max(dot(toward, toward), 1e-18), inverse = inversesqrt(rangeSquared);
    return (normal == vec3(0.0) ? 1.0 : max(dot(toward, normal) * inverse, leastCosine)) * inverse / rangeSquared;
}

// Moves one coordinate of `unit` to a quarter of the outline, by its light. Returns the density of that.
float favourQuarter(Outline outline, vec3 normal, inout vec2 unit, vec2 axis, float across) {
    vec4 weights;
    [[unroll]] for (int quarter = 0; quarter < 4; quarter++)
        weights[quarter] = lightOfPoint(pointOf(outline, mix(vec2(across), vec2(0.25 * float(quarter) + 0.125), axis)), normal, 0.1);
    weights = 0.8 * weights / dot(weights, vec4(1.0)) + 0.05;
    vec4 starts = vec4(0.0, weights.x, weights.x + weights.y, 1.0 - weights.w), passed = clamp((dot(unit, axis) - starts) / weights, 0.0, 1.0);
    vec4 within = step(starts, vec4(dot(unit, axis)));
    unit = mix(unit, vec2(dot(passed, vec4(0.25))), axis);
    return 4.0 * dot(weights, within - vec4(within.yzw, 0.0));
}

// From a surface to a point of a lamp. A lamp's light is worked out whole, and this ray only asks whether
// it is in view. `worth` is how much the answer counts, and is 1 on average.
vec3 aimAtLamp(Lamp lamp, Incident incident, vec3 position, vec3 normal, vec2 unit, out float worth) {
    bool sun = !HAS_LOCAL_LAMPS || lamp.kind == LAMP_SUN, area = !sun && lamp.kind >= LAMP_RECTANGLE;
    vec3 centre = sun ? lamp.axes[2] : aboutCamera(lamp.position) - position;
    mat3 axes = sun || area ? lamp.axes : basisAround(unitOr(centre, lamp.axes[2]));
    vec3 local = -centre * axes;
    bool gridded = area && lamp.spreadTangent > 0.0;
    Outline outline = Outline(centre, axes, -lamp.extent, lamp.extent, !gridded && lamp.kind != LAMP_RECTANGLE);
    if (gridded) {
        outline.low = max(outline.low, local.xy + local.z * lamp.spreadTangent);
        outline.high = min(outline.high, local.xy - local.z * lamp.spreadTangent);
    }
    bool large = dot(lamp.extent, lamp.extent) > 0.003 * dot(centre, centre);
    float density = 1.0;
    if (area && large) {
        density = favourQuarter(outline, normal, unit, vec2(1.0, 0.0), 0.5);
        density *= favourQuarter(outline, normal, unit, vec2(0.0, 1.0), unit.x);
    }
    vec3 toward = pointOf(outline, unit);
    vec2 place = (toward * axes).xy + local.xy;
    float cosine = normal == vec3(0.0) ? 1.0 : PI * diffuseResponse(normal, incident);
    if (area) {
        worth = -local.z * lightOfPoint(toward, normal, 0.0) / (density * incident.irradiance);
        vec2 kept = (outline.high - outline.low) / (2.0 * lamp.extent);
        float shape = lamp.kind == LAMP_RECTANGLE ? 1.0 : float(length(place / lamp.extent) < 1.0) * 4.0 / PI;
        if (gridded) worth *= kept.x * kept.y * shape * lamp.spreadScale * max(lamp.spreadTangent + distance(place, local.xy) / local.z, 0.0);
    } else {
        worth = normal == vec3(0.0) ? 1.0 : max(dot(unitOr(toward, normal), normal), 0.0);
    }
    worth = large && cosine > 0.0 ? min(worth / cosine, 16.0) : 1.0;
    // A sphere's near side hides what is inside it.
    if (!sun && lamp.kind == LAMP_SPHERE) toward *= max(1.0 - sqrt(max(square(lamp.extent.x) - dot(place, place), 0.0) / dot(centre, centre)), 1e-3);
    return toward;
}

#endif
