#version 460
// Takes each path one surface further: adds what its last ray found, sends shadow rays to lights, and
// sends the next ray on. The first step starts the paths at the surfaces that the rasterizer drew.
#include "material.glsl"
#include "paths/batch.glsl"
#include "paths/light_choice.glsl"
#include "paths/scattering.glsl"

layout(local_size_x = RAY_GROUP) in;

const uint TREE_CANDIDATES = 3;
const float BRIGHTEST_BOUNCE = 13.0; // with our noise, it loses about as much as Cycles' default clamp of 10
const float BRIGHTEST_CAUSTIC = 10.0; // of a lamp through glass, which is as noisy in Cycles as here
const float LAMPS_THROUGH_GLASS = 1.05; // through roughened glass, Cycles' shadow rays find this much more than its paths
const float SOFT_LAMP = 1.5e-4; // the squared sine of the smallest whose shadow is filtered
const float BROAD_LAMP = 0.03;  // and of the smallest that roughened glass meets often enough to escape the clamp

// Path flags
const uint WAS_DIFFUSED = 1;
const uint SEEKS_GUIDE = 2;

struct Path {
    float density;    // of its last direction; 0 where no light could have been drawn that way
    float worldShare; // of the world's light, should the ray escape
    float width;      // of the cone that filters textures
    float spread;
    float travelled;  // through tinted surfaces since it last turned
    float vaguest;    // the least density of all its directions, up to 1
    uint bounces;
    uint refractions; // that were not counted as bounces
    uint flags;
    uint owner;       // of the surface where it last turned
};

uint number; // of the path in its batch
Path path;
bool startIsRandom = false;
vec3 throughput;
Sequence sequence;
vec3 light; // found by the ray that arrived

// The surface that the path is on
Hit hit;
vec3 outward; // its face's normal, on the side that the path came from
vec3 bulge;
float margin;

void loadPath() {
    vec4 a = loadSlot(SLOT_STATE, number), b = loadSlot(SLOT_STATE + 1u, number);
    uint counts = uint(int(b.z));
    path = Path(a.x, a.y, a.z, a.w, b.x, b.y, counts & 255u, counts >> 8 & 255u, counts >> 16, uint(b.w));
}

void storePath() {
    storeSlot(SLOT_STATE, number, vec4(path.density, path.worldShare, path.width, path.spread));
    storeSlot(SLOT_STATE + 1u, number, vec4(path.travelled, path.vaguest, int(path.bounces | path.refractions << 8 | path.flags << 16), path.owner));
}

vec2 draw(uint use) { return randomPair(sequence, 64u * batch.step + use); }

// `surfaces` is how many the light crosses on its way to the camera.
vec3 limited(vec3 color, uint surfaces, float brightest) {
    color = finite(color);
    return surfaces > 1u ? color * min(brightest / max(meanOf(abs(color)), 1e-30), 1.0) : color;
}

vec3 limited(vec3 color, uint surfaces) { return limited(color, surfaces, BRIGHTEST_BOUNCE); }

uint surfacesCrossed() { return path.bounces + path.refractions; }

// Whether adjust() widens the lobes that the path meets
bool isRoughened() { return path.vaguest < 1.0; }

// Where the light goes that the path's present ray finds
uint slotForRay(uint usual) { return SPLITS_LIGHT && surfacesCrossed() == 1u ? splitSlot(SPLIT_RAY_LIGHT) : usual; }

vec3 shareOf(vec3 part, vec3 whole) { return finite(part / whole); }

vec3 escapingLight(vec3 direction) {
    float weight = path.density > 0.0 ? weightAgainst(path.density, worldDensity(direction)) : 1.0;
    return limited(throughput * path.worldShare * weight * worldRadiance(direction), surfacesCrossed());
}

// From a flat triangle out to the curved surface that its normals describe (Hanika, 2021).
vec3 toSmoothSurface(Curvature curvature) {
    vec3 point = hit.corners * hit.weights, offset = vec3(0.0);
    [[unroll]] for (int corner = 0; corner < 3; corner++) {
        vec3 normal = curvature.normals[corner];
        float height = dot(hit.corners[corner] - point, normal);
        offset += hit.weights[corner] * (hit.backfacing ? min(height, 0.0) : max(height, 0.0)) * normal;
    }
    return offset * mat3(hit.transform);
}

// A grazing ray starts on the curved surface, or the facets of a coarse mesh would shadow each other.
vec3 rayOrigin(vec3 direction, bool mayCross) {
    float cosine = dot(direction, outward);
    if (mayCross && cosine < 0.0) return hit.position - outward * margin;
    return hit.position + outward * margin + bulge * clamp(1.5 - 6.0 * cosine, 0.0, 1.0);
}

// A light that a surface might send a shadow ray to
struct Candidate {
    uint lamp;   // NONE for the world or a glowing mesh, which have chosen their point
    vec3 toward;
    vec3 color;  // if nothing is in the way
    uint rayFlags;
    bool soft;
    Incident incident; // a lamp's
    vec3 diffuseShare; // with SPLITS_LIGHT
    GlowPoint glow;
};

const Incident NO_LAMP = Incident(vec3(0.0), 0.0, 0.0, false, false, mat3(0.0));
const Candidate NO_CANDIDATE = Candidate(NONE, vec3(0.0), vec3(0.0), 0u, true, NO_LAMP, vec3(0.0), NO_GLOW);

// Whether refracted rays may find the lamp by meeting it. A tiny one would give only fireflies.
bool isMet(uint index, Lamp lamp, Incident incident) {
    return index < lighting.keyCount && incident.sineSquared > (isRoughened() ? BROAD_LAMP : SOFT_LAMP) && lamp.record == 0u;
}

// Any other lamp shines through glass only once that is roughened, by a shadow ray from its far side.
bool passesLamps(Surface surface) { return has(SCENE_LOBES, LOBE_GLASS) && isRoughened() && largest(surface.refracted) > 0.0; }

vec3 refractLamp(Surface surface, Lamp lamp, Incident incident) {
    vec2 toward = refractionToward(surface.main, surface.incoming, incident.direction);
    return surface.refracted * toward.x * facetCrossing(surface.main, toward.y) * lamp.intensity * incident.irradiance;
}

Candidate considerLamp(Surface surface, uint index) {
    Lamp lamp = lighting.lamps.at[index];
    Incident incident = seeLamp(lamp, hit.position);
    Candidate candidate = Candidate(index, vec3(0.0), vec3(0.0), lamp.rayFlags, incident.sineSquared > SOFT_LAMP, incident, vec3(0.0), NO_GLOW);
    if (!inLinkSet(hit.owner, lamp.receiverSet)) return candidate;
    if (facesLamp(surface, incident)) candidate.color = reflectLamp(surface, lamp, incident);
    if (passesLamps(surface) && lamp.rayFlags != 0u && !isMet(index, lamp, incident)) candidate.color += refractLamp(surface, lamp, incident);
    if (SPLITS_LIGHT) candidate.diffuseShare = shareOf(reflectLamp(partOf(surface, DIFFUSE_PART), lamp, incident), candidate.color);
    return candidate;
}

// `sees` says whether diffuse and specular lobes take this light.
Candidate considerArrival(Surface surface, Chances chances, Arrival arrival, bvec2 sees) {
    Response response = respond(surface, chances, arrival.direction);
    vec3 diffuse = response.diffuse * float(sees.x), both = diffuse + response.specular * float(sees.y);
    vec3 color = both * arrival.radiance;
    color *= arrival.density > 0.0 ? weightAgainst(arrival.rival, response.density) / arrival.density : 0.0;
    return Candidate(NONE, arrival.direction * min(arrival.range, 1e18), color, CASTS_SHADOW, true, NO_LAMP, shareOf(diffuse, both), arrival.glow);
}

// Candidates are the key lamps, one other sun, a few from the tree, and the world.
Candidate consider(Surface surface, Chances chances, uint index, vec3 normal) {
    uint firstOfTree = lighting.keyCount + min(lighting.otherSuns, 1u), chosen = index;
    float chance = 1.0, random = draw(1u).x;
    bool fromTree = HAS_LOCAL_LAMPS && lighting.firstLeaf != 0u && index - firstOfTree < TREE_CANDIDATES;
    if (fromTree) {
        chosen = pickFromTree(hit.position, normal, (float(index - firstOfTree) + random) / float(TREE_CANDIDATES), chance);
        chance *= float(TREE_CANDIDATES);
    } else if (index >= firstOfTree) {
        chosen = NONE;
    } else if (index >= lighting.keyCount) {
        chosen += min(uint(random * float(lighting.otherSuns)), lighting.otherSuns - 1u);
        chance = 1.0 / float(lighting.otherSuns);
    }
    Candidate candidate = NO_CANDIDATE;
    if (chosen < lighting.lampCount) {
        candidate = considerLamp(surface, chosen);
    } else if (HAS_WORLD_MAP || HAS_LOCAL_LAMPS) {
        Arrival arrival;
        bvec2 sees = bvec2(has(lighting.flags, OCCLUDES_WORLD), true);
        uint blockers = 0u;
        vec2 place = draw(8u + index);
        if (fromTree) {
            Emitter emitter = lighting.emitters.at[chosen - lighting.lampCount];
            Object object = view.scene.objects.at[view.scene.instances.at[emitter.instance].owner];
            uint flags = inLinkSet(hit.owner, object.linkSets & 0xFFu) ? object.flags : 0u;
            sees = bvec2(has(flags, SEEN_BY_DIFFUSE), has(flags, SEEN_BY_GLOSSY));
            blockers = object.linkSets & 0xFF00u;
            arrival = drawEmitter(emitter, hit.position, place);
        } else {
            arrival = drawWorld(random, place);
        }
        candidate = considerArrival(surface, chances, arrival, sees);
        candidate.rayFlags |= blockers;
    }
    candidate.color = finite(candidate.color * throughput / chance);
    return candidate;
}

// Returns how much the ray counts: see aimAtLamp.
float sendShadowRay(Surface surface, Candidate candidate, uint slot, vec3 normal) {
    vec3 toward = candidate.toward;
    float worth = 1.0;
    if (candidate.lamp != NONE) {
        Lamp lamp = lighting.lamps.at[candidate.lamp];
        toward = aimAtLamp(lamp, candidate.incident, hit.position, normal, draw(32u + slot), worth);
        if (!HAS_LOCAL_LAMPS || lamp.kind == LAMP_SUN) toward *= 1e18;
        mat3 axes = lamp.axes * mat3(lamp.scale.x, 0.0, 0.0, 0.0, lamp.scale.y, 0.0, 0.0, 0.0, lamp.scale.z);
        candidate.color *= finite(evaluateLamp(lamp.record, axes, aboutCamera(lamp.position), hit.position + toward, unitOr(toward, outward), length(toward)));
    }
    vec3 origin = rayOrigin(unitOr(toward, outward), isTranslucent(surface) || passesLamps(surface));
    toward -= origin - hit.position;
    // It stops short, since a light may lie in a surface.
    float reach = 0.9999 * length(toward) - margin;
    if (SPLITS_LIGHT && batch.step == 0u && slot == SLOT_LIGHT) {
        storeSlot(splitSlot(SPLIT_SHADOW_SHARE), number, vec4(candidate.diffuseShare, 0.0));
        slot = splitSlot(SPLIT_SHADOW_LIGHT);
    }
    pushRay(batch.shadows, Ray(origin, reach, unitOr(toward, outward), candidate.rayFlags, candidate.color * worth, slotOf(slot, number)));
    return worth;
}

// The first surface sends a ray to each key lamp. Of all other candidates one is taken, by the root of
// its light, so that a bright one that is hidden does not starve the rest (after Talbot and others, 2005).
void lookForLights(Surface surface, Chances chances) {
    uint keys = batch.step == 0u ? lighting.keyCount : 0u, index = has(lighting.flags, SHADOWS_KEY_LAMPS) ? 0u : keys;
    uint count = lighting.keyCount;
    if (has(lighting.flags, FOLLOWS_PATHS)) count += min(lighting.otherSuns, 1u) + min(lighting.firstLeaf, 1u) * TREE_CANDIDATES + uint(HAS_WORLD_MAP);
    vec3 normal = isTranslucent(surface) || passesLamps(surface) ? vec3(0.0) : surface.main.normal;
    vec4 unshadowed = vec4(0.0);
    Candidate taken = NO_CANDIDATE;
    float total = 0.0, random = draw(3u).x;
    if (index < count) [[dont_unroll]] do {
        Candidate candidate = consider(surface, chances, index, normal);
        float weight = sqrt(largest(abs(candidate.color)));
        bool isKey = index < keys;
        if (!isKey && weight > 0.0) {
            total += weight;
            candidate.color /= weight;
            if (takes(random, weight / total)) taken = candidate;
        }
        if (!isKey) {
            candidate = taken;
            if (index + 1u == count) candidate.color *= evaluateGlow(taken.glow, hit.position);
            candidate.color = limited(candidate.color * total, surfacesCrossed() + 1u, passesLamps(surface) ? BRIGHTEST_CAUSTIC : BRIGHTEST_BOUNCE);
        }
        if ((isKey || index + 1u == count) && candidate.color != vec3(0.0)) {
            float worth = sendShadowRay(surface, candidate, isKey ? SLOT_KEY_LAMPS + index : SLOT_LIGHT, normal);
            if (isKey) unshadowed += vec4(candidate.color * worth, candidate.soft || startIsRandom);
        }
    } while (++index < count);
    if (keys != 0u) storeSlot(SLOT_UNSHADOWED, number, unshadowed);
}

bool mayBounce() { return path.bounces <= lighting.bounces; }

void sendOn(vec3 direction, uint kind, bool mayCross) {
    Ray ray = Ray(rayOrigin(direction, mayCross), FAR_AWAY, direction, kind | RAY_FINDS_NEAREST, throughput, number);
    // A last ray that can meet nothing that glows only asks whether it escapes.
    if (batch.step == batch.lastStep || !(mayBounce() || has(lighting.flags, HAS_GLOWING))) {
        ray = Ray(ray.origin, FAR_AWAY, direction, kind, escapingLight(direction), slotOf(slotForRay(SLOT_LAST_RAY), number));
    } else {
        storePath();
    }
    if (largest(abs(ray.color)) > 0.0) pushRay(batch.leaving, ray);
}

// What roughened glass lets through. As in Cycles, it loses the light that would meet a second facet.
float crossingShare(Surface surface, Scattered scattered) {
    vec2 cosines = vec2(surface.main.normal * mat2x3(surface.incoming, scattered.direction));
    if (cosines.y >= 0.0) return 0.0;
    vec2 masking = sqrt(mix(vec2(1.0), 1.0 / max(cosines * cosines, 1e-8), square(scattered.alpha)));
    return scattered.crossing * (1.0 + masking.x) / (masking.x + masking.y);
}

void turn(Surface surface, Chances chances) {
    Scattered scattered = scatter(surface, chances, draw(0u));
    vec3 direction = scattered.direction;
    bool refracts = scattered.kind == SEEN_BY_TRANSMISSION, mayCross = has(scattered.kind, SEEN_BY_TRANSMISSION);
    path.worldShare = 1.0;
    vec3 diffuseShare = vec3(0.0);
    if (refracts) {
        throughput *= surface.refracted / scattered.chance;
        path.density = 0.0;
        if (isRoughened()) throughput *= crossingShare(surface, scattered);
    } else {
        Response response = respond(surface, chances, direction);
        throughput *= (response.diffuse + response.specular) / max(response.density, 1e-30);
        diffuseShare = shareOf(response.diffuse, response.diffuse + response.specular);
        path.density = response.density;
        path.vaguest = min(path.vaguest, response.density);
        if (!has(lighting.flags, OCCLUDES_WORLD)) path.worldShare = meanOf(response.specular) / max(meanOf(response.diffuse + response.specular), 1e-30);
    }
    if (SPLITS_LIGHT && batch.step == 0u) storeSlot(splitSlot(SPLIT_RAY_SHARE), number, vec4(diffuseShare, refracts));
    // A smooth normal may send a ray into its own face.
    float height = dot(direction, outward);
    if (!mayCross && height < 0.0) {
        direction -= 2.0 * height * outward;
        if (scattered.kind == SEEN_BY_DIFFUSE) throughput = vec3(0.0);
    }
    bool free = refracts && lighting.bounces > 0u && path.refractions < FREE_REFRACTIONS;
    path.refractions += uint(free);
    path.bounces += uint(!free);
    path.travelled = 0.0;
    path.owner = hit.owner;
    path.spread += 0.05 * scattered.alpha;
    if (scattered.alpha > SHARP_ALPHA || scattered.chance < 0.5) path.flags &= ~SEEKS_GUIDE;
    if (has(path.flags, WAS_DIFFUSED)) {
        // Russian roulette. It goes by the first surface's albedo, which the light is later divided by.
        float survival = min(2.0 * largest(throughput) / largest(loadSlot(SLOT_ALBEDO, number).rgb), 1.0);
        throughput = draw(4u).x < survival ? throughput / survival : vec3(0.0);
    }
    if (scattered.alpha > 0.25) path.flags |= WAS_DIFFUSED;
    throughput = finite(throughput);
    sendOn(direction, scattered.kind, mayCross);
}

// A dim emission that nodes vary is not in the light tree.
float emissionWeight(float range) {
    if (!inLinkSet(path.owner, view.scene.objects.at[hit.owner].linkSets & 0xFFu)) return 0.0;
    MaterialRecordPtr material = materialRecord(hit.material);
    bool isEven = all(lessThan(floatBitsToUint(material.at[0].closure.emission), uvec3(FIRST_REGISTER)));
    bool drawn = path.density > 0.0 && uint64_t(lighting.patchAreas) != 0ul && (isEven || has(material.at[0].lobes, LOBE_UNEVEN_LIGHT));
    if (!drawn || lighting.patchAreas.at[hit.instance] == 0.0) return 1.0;
    return weightAgainst(path.density, emitterRival(hit.instance, range, dot(hit.faceNormal, hit.incoming)));
}

// The change of the hit's weights across a cone of this width, for textures to be filtered by.
void spreadOver(float width) {
    vec3 area = cross(hit.span[1], hit.span[2]);
    mat3 basis = basisAround(hit.faceNormal);
    mat2x3 gradients = mat2x3(cross(hit.span[2], area), cross(area, hit.span[1])) * (width / max(dot(area, area), 1e-36));
    vec2 alongX = basis[0] * gradients, alongY = basis[1] * gradients;
    hit.weightsDx = vec3(-alongX.x - alongX.y, alongX);
    hit.weightsDy = vec3(-alongY.x - alongY.y, alongY);
}

// Both of these return whether the path is on a surface.
bool begin(ivec2 pixel) {
    if (any(greaterThanEqual(pixel, view.size))) return false;
    Start start = Start(view.keys.at[pixelIndex(pixel)], vec3(1.0), 1.0, false);
    if (lighting.starts != 0ul) start = loadStart(pixelIndex(pixel));
    if (start.key == EMPTY_KEY) return false;
    hit = loadHit(start.key, pixel);
    if (has(view.scene.objects.at[hit.owner].flags, HOLDOUT)) return false;
    throughput = start.weight * start.total;
    startIsRandom = start.isRandom;
    bool parallel = view.orthographic != 0u;
    path = Path(0.0, 1.0, (parallel ? 1.0 : length(hit.position)) / view.focal.x, parallel ? 0.0 : 1.0 / view.focal.x, 0.0, 1.0, 0u, 0u, SEEKS_GUIDE, 0u);
    pixelOcclusion = occlusionAt(pixel);
    return true;
}

// Shadow rays stop at glass, so a large lamp shines through it on the refracted rays that meet it.
void meetKeyLamps(Ray ray, float range) {
    if (!has(SCENE_LOBES, LOBE_GLASS) || (ray.flags & 0xFFu) != SEEN_BY_TRANSMISSION || path.density > 0.0) return;
    vec3 weight = throughput * (isRoughened() ? LAMPS_THROUGH_GLASS : 1.0);
    uint index = 0u;
    if (lighting.keyCount != 0u) [[dont_unroll]] do {
        Lamp lamp = lighting.lamps.at[index];
        Incident incident = seeLamp(lamp, ray.origin);
        vec3 toLamp = aboutCamera(lamp.position) - ray.origin;
        float reach = lamp.kind == LAMP_SUN ? 0.5 * FAR_AWAY : length(toLamp) - lamp.extent.x;
        bool meets = dot(ray.direction, incident.direction) > sqrt(1.0 - min(incident.sineSquared, 1.0));
        if (incident.outlined) {
            reach = dot(toLamp, lamp.axes[2]) / max(dot(ray.direction, lamp.axes[2]), 1e-9);
            vec2 place = abs(((ray.direction * reach - toLamp) * lamp.axes).xy) / lamp.extent;
            meets = (lamp.kind == LAMP_ELLIPSE ? length(place) : max(place.x, place.y)) < 1.0;
        }
        if (meets && reach < range && isMet(index, lamp, incident) && lamp.rayFlags != 0u && inLinkSet(path.owner, lamp.receiverSet))
            light += limited(weight * lamp.intensity * incident.irradiance / (PI * incident.sineSquared), surfacesCrossed());
    } while (++index < lighting.keyCount);
}

bool arrive(Ray ray, uint place) {
    uvec4 words = loadWords(batch.found + place * 16u);
    loadPath();
    throughput = ray.color;
    float range = FAR_AWAY;
    if (words.x != NONE) {
        hit = hitOf(Found(words.x, words.y, uintBitsToFloat(words.zw)), ray);
        range = distance(hit.position, ray.origin);
    }
    meetKeyLamps(ray, range);
    if (words.x == NONE) {
        light += escapingLight(ray.direction);
        if (has(path.flags, SEEKS_GUIDE)) storeGuide(number, Guide(vec3(0.0), min(worldRadiance(ray.direction), 1.0)));
        return false;
    }
    path.travelled += range;
    path.width += range * path.spread;
    if (SURFACE_FEATURES != 0u) spreadOver(path.width);
    rayKind = kindOf(ray);
    rayDepth = surfacesCrossed();
    rayLength = path.travelled;
    return true;
}

// The tracer has already let the ray pass by the grey part of a surface's transparency. Returns whether
// it passes by the tinted rest.
bool passesTint(Closure closure) {
    float grey = clamp(min(min(closure.transparent.r, closure.transparent.g), closure.transparent.b), 0.0, 0.999);
    throughput /= 1.0 - grey;
    light += limited(throughput * closure.emission * emissionWeight(path.travelled), surfacesCrossed());
    vec3 tint = closure.transparent - grey;
    float solid = closure.specular + closure.metal + closure.glass + largest(closure.diffuse + closure.glossy + closure.translucent);
    float chance = largest(tint) / max(largest(tint) + solid * float(mayBounce()), 1e-9);
    bool passes = draw(5u).x < chance;
    throughput *= passes ? tint / chance : vec3(1.0 / (1.0 - chance));
    return passes;
}

void adjust(inout Closure closure) {
    // After a diffuse bounce lobes are widened, as by Cycles' Filter Glossy, so that caustics make no fireflies.
    float blur = sqrt(0.5 * sqrt(1.0 - path.vaguest));
    closure.roughness = max(closure.roughness, blur);
    closure.glossyRoughness = max(closure.glossyRoughness, blur);
    closure.coatRoughness = max(closure.coatRoughness, blur);
    // No facet of a surface that faces away is in view.
    closure.normal = normalize(closure.normal + hit.incoming * max(0.01 - dot(closure.normal, hit.incoming), 0.0));
    closure.coatNormal = normalize(closure.coatNormal + hit.incoming * max(0.01 - dot(closure.coatNormal, hit.incoming), 0.0));
}

// Tells the denoiser what the path's pixel shows, and whether it has noise.
void describe(Surface surface, Chances chances) {
    vec3 albedo = albedoOf(surface);
    float sharp = sharpShare(surface, chances);
    bool random = largest(albedo) > 0.0 && (startIsRandom || sharp < 0.999 || max(max(chances.main, chances.glossy), chances.refraction) < 0.999);
    if (batch.step == 0u) {
        storeSlot(SLOT_ALBEDO, number, vec4(finite(throughput * albedo), random));
        if (SPLITS_LIGHT) [[unroll]] for (uint part = 0u; part < PARTS; part++)
            storeSlot(splitSlot(SPLIT_ALBEDOS + part), number, vec4(finite(throughput * albedoOf(partOf(surface, part))), 0.0));
        if (sharp < 0.7) storeGuide(number, Guide(vec3(0.0), vec3(1.0)));
    } else if (has(path.flags, SEEKS_GUIDE)) {
        if (random) storeSlot(SLOT_ALBEDO, number, vec4(loadSlot(SLOT_ALBEDO, number).rgb, 1.0));
        if (sharp < 0.7) storeGuide(number, Guide(surface.main.normal * view.toWorld, albedo + surface.emission));
    }
    if (sharp < 0.7) path.flags &= ~SEEKS_GUIDE;
}

void visit() {
    Curvature curvature = loadCurvature(hit);
    Closure closure = evaluateMaterial(hit, shadingNormal(hit, curvature), readClosure(materialRecord(hit.material)));
    outward = hit.backfacing ? -hit.faceNormal : hit.faceNormal;
    margin = clearance(hit);
    hit.position = clearOfEdges(hit);
    bulge = toSmoothSurface(curvature);
    if (batch.step != 0u && passesTint(closure)) {
        sendOn(-hit.incoming, rayKind, true);
        return;
    }
    adjust(closure);
    Surface surface = flatten(closure, hit.incoming, hit.backfacing);
    if (isRoughened()) surface.refracted = closure.glass * closure.glassTint; // crossingShare() has each facet's Fresnel term
    Chances chances = chancesOf(surface);
    describe(surface, chances);
    if (!mayBounce() || largest(albedoOf(surface)) <= 0.0) return;
    if (batch.step != 0u && !has(lighting.flags, OCCLUDES_WORLD)) addToSum(batch.slots, slotOf(SLOT_LIGHT, number), throughput * scatterWorld(surface));
    lookForLights(surface, chances);
    if (has(lighting.flags, FOLLOWS_PATHS)) turn(surface, chances);
}

void main() {
    uint place = THREAD_INDEX;
    Ray ray;
    number = place;
    if (place >= batch.paths) return;
    if (batch.step != 0u) {
        if (place >= batch.arriving.header.at[0].count) return;
        ray = loadRay(batch.arriving, place);
        if (!has(ray.flags, RAY_FINDS_NEAREST)) return;
        number = ray.target;
    }
    ivec2 pixel = pixelOf(blockAt(number / batch.rounds));
    sequence = sequenceAt(pixel, number % batch.rounds);
    light = vec3(0.0);
    bool isOnSurface = batch.step == 0u ? begin(pixel) : arrive(ray, place);
    uint slot = slotForRay(SLOT_LIGHT);
    if (isOnSurface) visit();
    if (light != vec3(0.0)) addToSum(batch.slots, slotOf(slot, number), light);
}
