// Draws a light, and a point of it: a lamp, a glowing mesh or the world.
#ifndef PATHS_LIGHT_CHOICE_GLSL
#define PATHS_LIGHT_CHOICE_GLSL
#include "../camera.glsl"
#include "../lighting/lamp_nodes.glsl"
#include "../lighting/world_map.glsl"
#include "../tracing/random.glsl"
#include "../tracing/rays.glsl"
#include "openings.glsl"

const uint TREE_CANDIDATES = 3;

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
        uvec4 words = loadWords(lighting.lightTree.nodes + (3u * node + 2u) * 16u);
        float first = importance(loadVector(lighting.lightTree.nodes, 3u * node), uintBitsToFloat(words.x), position, normal);
        float second = importance(loadVector(lighting.lightTree.nodes, 3u * node + 1u), uintBitsToFloat(words.y), position, normal);
        float share = second > 0.0 ? first / (first + second) : 1.0;
        bool isFirst = takes(random, share);
        chance *= isFirst ? share : 1.0 - share;
        node = 2u * node + uint(!isFirst);
        light = isFirst ? words.z : words.w;
    } while (node < lighting.lightTree.firstLeaf);
    return light;
}

// The power heuristic (Veach and Guibas, 1995)
float powerHeuristic(float own, float other) { return own > 0.0 ? 1.0 / (1.0 + square(min(other / own, 1e15))) : 0.0; }

// Light from one direction
struct LightSample {
    vec3 direction;
    float range;
    vec3 light;     // its radiance, over the density of drawing it
    float pdf;      // that it is weighed by against the BSDF's
    vec3 factors;   // for each of the parts of a surface
    float scattered; // and for fog
    uint rayFlags;
    uint lamp;      // NONE for other lights
    Found onMesh;   // its instance is NONE for other lights
    float estimate; // what the light tree takes the mesh's emission for
};

const Found ON_NO_MESH = Found(NONE, 0u, vec2(0.0));

// Only shadow rays know of shadow linking, and of lamps that cast no shadow.
float lampPdf(Lamp lamp, LampRay ray) { return lamp.rayFlags == CASTS_SHADOW && has(lighting.flags, RAYS_MEET_LAMPS) ? ray.pdf : SINGULAR_PDF; }

// `receiver` is the object that is lit, or NONE.
LightSample sampleOneLamp(uint index, vec3 position, uint receiver, vec2 random) {
    Lamp lamp = lighting.lamps.at[index];
    LampRay ray = sampleLamp(lamp, position, random);
    vec3 light = lamp.intensity * ray.light * float(receiver == NONE || inLinkSet(receiver, lamp.receiverSet));
    return LightSample(ray.direction, ray.range, light, lampPdf(lamp, ray), lamp.factors, lamp.scattered, lamp.rayFlags, index, ON_NO_MESH, 1.0);
}

// Of a triangle, given as the unit vectors toward its corners (Van Oosterom and Strackee, 1983)
float solidAngleOf(mat3 corners) {
    float volume = abs(dot(corners[0], cross(corners[1] - corners[0], corners[2] - corners[0])));
    return 2.0 * atan(volume, 1.0 + dot(corners[0], corners[1] + corners[2]) + dot(corners[1], corners[2]));
}

mat3 cornersSeen(mat3 span, vec3 from) {
    vec3 first = span[0] - from;
    return mat3(normalize(first), normalize(first + span[1]), normalize(first + span[2]));
}

// Draws evenly over that solid angle (Arvo, 1995, in the form of Peters, 2021).
vec3 sampleTriangle(mat3 corners, float solidAngle, vec2 random) {
    vec3 a = corners[0], b = corners[1], c = corners[2];
    vec2 turn = unitVector(0.5 * random.x * solidAngle);
    vec3 axis = (abs(dot(a, cross(b - a, c - a))) * turn.x - dot(a + b, c) * turn.y) * a + (1.0 + dot(a, b)) * turn.y * c;
    vec3 end = 2.0 * dot(a, axis) / dot(axis, axis) * axis - a;
    float drop = 0.5 * random.y * dot(end - b, end - b);
    return b * (1.0 - drop) + unitOr(end - b * dot(end, b), a) * sqrt(drop * (2.0 - drop));
}

const float LEAST_TRIANGLE_ANGLE = 1e-3; // the light of a smaller one is nearly even

// A stand-in for the density of drawing a triangle's point, which a ray that meets the mesh can work out too.
// Any such gives the right mean, so long as both sides use the same. It takes the patch's chance for a half.
float emitterPdf(uint instance, mat3 span, vec3 from) {
    if (view.scene.objects.at[view.scene.instances.at[instance].owner].linkSets >> 8 != 0u) return SINGULAR_PDF;
    float area = 0.5 * length(cross(span[1], span[2]));
    return 0.5 * area / max(solidAngleOf(cornersSeen(span, from)) * lighting.patchAreas.at[instance], 1e-30);
}

LightSample sampleEmitter(Emitter emitter, vec3 position, uint receiver, vec2 random) {
    uint low = emitter.first, high = emitter.last;
    FIND_LAST(low, high, lighting.emitterTriangles.at[middle].before, random.x);
    EmitterTriangle triangle = lighting.emitterTriangles.at[low];
    random.x = clamp((random.x - triangle.before) / triangle.share, 0.0, 1.0);
    mat3 span = loadTriangle(emitter.instance, triangle.primitive / MAX_TRIANGLES, triangle.primitive % MAX_TRIANGLES).span;
    mat3 corners = cornersSeen(span, position);
    float solidAngle = solidAngleOf(corners);
    bool byAngle = solidAngle > LEAST_TRIANGLE_ANGLE;
    vec3 weights = byAngle ? weightsAlong(span, position, sampleTriangle(corners, solidAngle, random)) : sqrt(random.x) * vec3(0.0, 1.0 - random.y, random.y);
    vec3 toward = span * vec3(1.0, weights.yz) - position;
    float range = max(length(toward), 1e-12);
    if (!byAngle) solidAngle = 0.5 * abs(dot(cross(span[1], span[2]), toward)) / (range * square(range));
    Object object = view.scene.objects.at[view.scene.instances.at[emitter.instance].owner];
    vec3 light = emitter.radiance * solidAngle / triangle.share * float(receiver == NONE || inLinkSet(receiver, object.linkSets & 0xFFu));
    vec3 factors = vec3(has(object.flags, SEEN_BY_DIFFUSE), has(object.flags, SEEN_BY_GLOSSY), has(object.flags, SEEN_BY_TRANSMISSION));
    return LightSample(toward / range, range, light, emitterPdf(emitter.instance, span, position), factors, 1.0, CASTS_SHADOW | object.linkSets & 0xFF00u,
        NONE, Found(emitter.instance, triangle.primitive, weights.yz), emitter.radiance.r);
}

// What its nodes multiply a light by. They run only for the one candidate that is taken.
vec3 lightNodes(LightSample light, vec3 from) {
    if (LAMP_FEATURES != 0u && light.lamp != NONE) return lampNodes(lighting.lamps.at[light.lamp], from, LampRay(light.direction, light.range, 1.0, 1.0));
    if (!has(SCENE_LOBES, LOBE_UNEVEN_LIGHT) || light.onMesh.instance == NONE) return vec3(1.0);
    Hit hit = hitOf(light.onMesh, Ray(from, FAR_AWAY, light.direction, SEEN_BY_DIFFUSE, vec3(0.0), 0u));
    MaterialRecordPtr material = materialRecord(hit.material);
    if (!has(material.at[0].lobes, LOBE_UNEVEN_LIGHT)) return vec3(1.0);
    rayKind = SEEN_BY_DIFFUSE;
    rayDepth++;
    rayLength = light.range;
    pixelOcclusion = 1.0;
    run(SURFACE_FEATURES, material, material.at[0].surface, shadingPoint(hit, shadingNormal(hit)));
    return resolve(SURFACE_FEATURES, material.at[0].closure.emission) / light.estimate;
}

// The world is drawn by cells of its octahedral map. worldShares has the running sum of their chances.
const uint WORLD_CELLS = 128;

vec3 worldRadiance(vec3 direction) {
    return HAS_WORLD_MAP ? sampleWorldLevel(lighting.worldMap, worldPlace(direction), 0u) : lighting.ambient[0];
}

// A cell's opening takes this share of the rays to the world's map, whose small bright spots it cannot tell.
const float OPENING_SHARE = 0.75;

uint openingCell = NO_OPENING; // of the surface that is lit

float chanceOfOpening() { return hasOpening(openingCell) ? (HAS_WORLD_MAP ? OPENING_SHARE : 1.0) : 0.0; }

float binPdf(FloatPtr shares, uint side, vec3 direction) {
    uint bin = binOf(direction, side);
    float sides = abs(direction.x) + abs(direction.y) + abs(direction.z);
    return (shares.at[bin + 1u] - shares.at[bin]) * square(0.5 * float(side)) / (sides * square(sides));
}

// In the open, an even world is left to the rays that surfaces draw.
float worldPdf(vec3 direction) {
    float chance = chanceOfOpening(), pdf = HAS_WORLD_MAP ? binPdf(lighting.worldShares, WORLD_CELLS, direction) : 0.0;
    return chance > 0.0 ? mix(pdf, binPdf(openingShares(openingCell), OPENING_SIDE, direction), chance) : pdf;
}

LightSample worldToward(vec3 direction, float pdf) {
    vec3 factors = vec3(has(lighting.flags, OCCLUDES_WORLD), 1.0, 1.0);
    return LightSample(direction, 1e18, pdf > 0.0 ? worldRadiance(direction) / pdf : vec3(0.0), pdf, factors, 1.0, CASTS_SHADOW, NONE, ON_NO_MESH, 1.0);
}

LightSample sampleWorld(float choice, vec2 random) {
    bool aims = takes(choice, chanceOfOpening());
    FloatPtr shares = FloatPtr(aims ? uint64_t(openingShares(openingCell)) : uint64_t(lighting.worldShares));
    uint side = aims ? OPENING_SIDE : WORLD_CELLS, low = 0u, high = side * side - 1u;
    FIND_LAST(low, high, shares.at[middle], choice);
    vec2 place = vec2(low % side, low / side) + mix(vec2(0.001), vec2(0.999), random);
    vec3 direction = worldDirection(place * (2.0 / float(side)) - 1.0);
    return worldToward(direction, worldPdf(direction));
}

// A point weighs these candidates: each key lamp, one other sun, a few lights from the tree, and the world.
uint firstOfTree() { return lighting.keyCount + min(lighting.otherSuns, 1u); }
uint worldCandidate() { return firstOfTree() + min(lighting.lightTree.firstLeaf, 1u) * TREE_CANDIDATES; }
uint candidateCount() { return worldCandidate() + uint(HAS_WORLD_MAP || hasOpening(openingCell)); }

// `choice` picks among the lights of the candidate's kind, and `random` the point.
LightSample sampleCandidate(uint index, vec3 position, vec3 normal, uint receiver, float choice, vec2 random) {
    if (index == worldCandidate()) return sampleWorld(choice, random);
    float chance = 1.0;
    if (HAS_LOCAL_LAMPS && index >= firstOfTree()) {
        index = pickFromTree(position, normal, (float(index - firstOfTree()) + choice) / float(TREE_CANDIDATES), chance);
        chance *= float(TREE_CANDIDATES);
    } else if (index == lighting.keyCount) {
        index += min(uint(choice * float(lighting.otherSuns)), lighting.otherSuns - 1u);
        chance = 1.0 / float(lighting.otherSuns);
    }
    LightSample light = HAS_LOCAL_LAMPS && index >= lighting.lampCount
        ? sampleEmitter(lighting.emitters.at[index - lighting.lampCount], position, receiver, random)
        : sampleOneLamp(index, position, receiver, random);
    light.light /= chance;
    return light;
}

#endif
