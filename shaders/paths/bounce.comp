#version 460
// The integrator. It takes each path one surface further: adds the light that its last ray met, sends shadow
// rays to lights, and sends the next ray on. The first step starts the paths at what the camera sees.
#include "fog/crossings.glsl"
#include "lighting/estimates.glsl"
#include "paths/emission.glsl"
#include "paths/shadow_rays.glsl"
#include "paths/subsurface.glsl"

layout(local_size_x = RAY_GROUP) in;

const float MIRROR_ALPHA = 0.15; // lobes count less as mirrors up to this width, as for Cycles' denoiser

vec3 light = vec3(0.0); // that the arriving ray has met
bool startIsRandom = false;
bool hasWalked = false;
uint noiseState;

// Both of these return whether the path is on a surface.
bool begin(ivec2 pixel) {
    if (any(greaterThanEqual(pixel, view.size))) return false;
    Start start = Start(view.keys.at[pixelIndex(pixel)], vec3(1.0), 1.0, false);
    if (lighting.starts != 0ul) start = loadStart(pixelIndex(pixel));
    if (start.key == EMPTY_KEY) return false;
    hit = firstHit(loadTriangle(start.key), pixel);
    if (has(view.scene.objects.at[hit.owner].flags, HOLDOUT)) return false;
    throughput = start.weight * start.total;
    startIsRandom = start.isRandom || HAS_FOG;
    path = Path(0.0, 0.0, pixelWidthAt(hit.position), view.orthographic != 0u ? 0.0 : 1.0 / view.focal.x, 0.0, 1.0, 0u, 0u, 0u, true, 0u, 0u);
    pixelOcclusion = occlusionAt(pixel);
    if (has(SCENE_LOBES, LOBE_BEVEL)) pixelBevel = bevelAt(pixel, hit.instance);
    return true;
}

bool arrive(Ray ray, uint place) {
    uvec4 words = loadWords(batch.found + place * 16u);
    loadPath();
    throughput = ray.color;
    vec3 lastShadowRay = loadSlot(SLOT_SHADOW_RAY, number).rgb;
    if (lastShadowRay != vec3(0.0)) storeSlot(SLOT_SHADOW_RAY, number, vec4(0.0));
    light = clampedIndirect(lastShadowRay);
    if (isWalk(ray)) {
        hasWalked = words.x != NONE;
        if (hasWalked) endWalk(ray, Found(words.x, words.y, uintBitsToFloat(words.zw)));
        return hasWalked;
    }
    FogCrossing fog = fogCrossingAt(place);
    if (fog.isScattered) {
        if (batch.step < batch.lastStep) pushRay(batch.leaving, ray);
        return false;
    }
    float range = FAR_AWAY;
    if (words.x != NONE) {
        hit = hitOf(Found(words.x, words.y, uintBitsToFloat(words.zw)), ray);
        range = distance(hit.position, ray.origin);
    }
    if (has(lighting.flags, RAYS_MEET_LAMPS)) light += clamped(throughput * fog.throughToLamp * lampsAlong(ray, range), path.bounces);
    throughput *= fog.through;
    if (words.x == NONE) {
        vec3 world = seesWorldNodes(ray.direction) ? evaluateWorld(ray.direction, ray.direction, false) : worldRadiance(ray.direction);
        light += clamped(throughput * world * weightOfWorld(ray.direction), path.bounces);
        if (path.pdf > 0.0) countEscape(openingCell, ray.direction);
        if (path.seeksGuide) addToGuide(number, min(world, 1.0), vec3(0.0), vec3(0.0));
        return false;
    }
    path.travelled += range;
    path.width += range * path.spread;
    if (SURFACE_FEATURES != 0u) spreadWeights(hit, path.width);
    rayKind = kindOf(ray);
    rayDepth = path.bounces;
    rayLength = path.travelled;
    return true;
}

void sendOn(vec3 direction, uint kind, bool mayCross) {
    Ray ray = Ray(rayOrigin(direction, mayCross), FAR_AWAY, direction, kind | RAY_FINDS_NEAREST, throughput, number);
    if (batch.step < batch.lastStep && (mayScatter() || has(lighting.flags, LAST_RAYS_MEET_LIGHT))) {
        storePath();
    } else {
        // A last ray that can meet no light on its way only asks whether it escapes.
        vec3 world = clamped(throughput * worldRadiance(direction) * weightOfWorld(direction), path.bounces);
        ray = Ray(ray.origin, FAR_AWAY, direction, kind, world, slotOf(slotForRay(SLOT_LAST_RAY), number));
    }
    if (ray.color != vec3(0.0)) pushRay(batch.leaving, ray);
}

void scatter(Surface surface, Chances chances) {
    vec2 choices = draw(FOR_CROSSING);
    Scattered scattered = sampleBsdf(surface, chances, vec3(draw(FOR_DIRECTION), choices.x));
    vec3 weight = scattered.weights * vec3(1.0);
    bool crosses = isFibre(surface) ? dot(scattered.direction, outward) < 0.0 : has(scattered.kind, SEEN_BY_TRANSMISSION);
    // A smooth normal may send a ray to the wrong side of its face.
    if (dot(scattered.direction, outward) < 0.0 != crosses) return;
    if (SPLITS_LIGHT && path.bounces == 0u) storeSlot(splitSlot(SPLIT_RAY_SHARE), number, sharesOf(scattered.weights));
    throughput *= weight;
    // Russian roulette, by Cycles' rule, so that the clamp takes the same light.
    float survival = path.bounces == 0u ? 1.0 : min(sqrt(largest(abs(throughput))), 1.0);
    if (!(choices.y < survival)) return;
    throughput = finite(throughput / survival);
    path.pdf = scattered.pdf;
    if (scattered.pdf > 0.0 && !(surface.fibre.facets > 0.0)) path.minimumPdf = min(path.minimumPdf, scattered.pdf);
    path.diffuseShare = meanOf(scattered.weights[DIFFUSE_PART]) / max(meanOf(weight), 1e-30);
    path.spread += SPREAD_PER_ALPHA * scattered.alpha;
    // A guide that went either way would be as noisy as the light.
    path.seeksGuide = path.seeksGuide && scattered.chance >= 0.5;
    path.travelled = 0.0;
    path.bounces++;
    path.diffuseBounces += uint(scattered.kind == SEEN_BY_DIFFUSE);
    path.glossyBounces += uint(scattered.kind == SEEN_BY_GLOSSY);
    path.owner = hit.owner;
    sendOn(scattered.direction, scattered.kind, crosses);
}

// Returns whether the path goes straight through what tint the surface's transparency has.
bool passesTint(Closure closure) {
    vec3 tint = closure.transparent - greyTransparency(closure);
    float solid = closure.specular + closure.metal + closure.glass + closure.hair + largest(closure.diffuse + closure.glossy + closure.translucent);
    float chance = largest(tint) / max(largest(tint) + solid * float(mayScatter()), 1e-9);
    bool passes = chance > 0.0 && draw(FOR_TINT).x < chance;
    throughput *= passes ? tint / chance : vec3(1.0 / (1.0 - chance));
    return passes;
}

// A rough surface is the denoiser's guide itself. Mirrors and glass leave that to what they show.
void describe(Surface surface) {
    vec3 albedo = albedoOf(surface);
    vec3 sharpness = 1.0 - smoothstep(0.0, MIRROR_ALPHA, vec3(surface.main.alpha, surface.glossy.alpha, surface.coat.alpha));
    vec3 mirrored = mat3(surface.main.albedo + surface.refracted, surface.glossy.albedo, surface.coat.albedo) * sharpness;
    float own = mayScatter() ? smoothstep(0.0, 0.5, 1.0 - meanOf(mirrored) / max(meanOf(albedo), 1e-30)) : 1.0;
    vec3 shown = albedo * own, deferred = albedo * (1.0 - own);
    if (batch.step == 0u) {
        storeSlot(SLOT_ALBEDO, number, vec4(finite(throughput * albedo), own < 1.0 ? 2.0 : 1.0));
        if (SPLITS_LIGHT) [[unroll]] for (uint part = 0u; part < PARTS; part++)
            storeSlot(splitSlot(SPLIT_ALBEDOS + part), number, vec4(finite(throughput * albedoOf(partOf(surface, part))), 1.0));
        storeGuide(number, Guide(throughput * shown, own * surface.normal * view.toWorld, throughput * deferred));
    } else {
        addToGuide(number, shown + min(surface.emission, 1.0), own * surface.normal * view.toWorld, deferred);
    }
    path.seeksGuide = own < 1.0;
}

void visit() {
    Curvature curvature = loadCurvature(hit);
    Closure closure = evaluateMaterial(hit, shadingNormal(hit, curvature), readClosure(materialRecord(hit.material)));
    if (hasWalked) closure = exitClosure(closure.normal);
    if (HAS_WALKS && !mayWalk()) closure.subsurface = closure.subsurfaceBase = vec3(0.0);
    outward = hit.backfacing ? -hit.faceNormal : hit.faceNormal;
    margin = clearance(hit);
    hit.position = clearOfEdges(hit);
    bulge = toSmoothSurface(curvature);
    Surface surface = flatten(closure, hit.incoming, outward, hit.backfacing);
    if (batch.step != 0u || (CAMERA_RAYS && lighting.starts == 0ul)) throughput /= 1.0 - greyTransparency(closure);
    if (batch.step != 0u) {
        if (surface.emission != vec3(0.0)) light += clamped(throughput * surface.emission * weightOfEmission(), path.bounces);
        if (passesTint(closure)) {
            sendOn(-hit.incoming, rayKind, true);
            return;
        }
    }
    if (path.seeksGuide) describe(surface);
    if (!mayScatter() || largest(albedoOf(surface)) <= 0.0) return;
    filterGlossy(surface, path.minimumPdf);
    vec2 layerChoices = draw(FOR_LAYER);
    if (isFibre(surface)) {
        throughput *= chooseFibre(surface, layerChoices.x);
        startIsRandom = true;
        if (surface.fibre.facets > 0.0) crossFibre(surface.fibre, draw(FOR_INSIDE), noiseState);
    }
    Chances chances = chancesOf(surface);
    openingCell = openingCellAt(hit.position, outward);
    sendShadowRays(surface, chances, startIsRandom || HAS_SPLATS);
    if (!has(lighting.flags, FOLLOWS_PATHS)) return;
    if (!has(lighting.flags, OCCLUDES_WORLD)) {
        uint slot = SPLITS_LIGHT && path.bounces == 0u ? splitSlot(SPLIT_DIFFUSE_LIGHT) : SLOT_LIGHT;
        addToSum(batch.slots, slotOf(slot, number), throughput * estimateDiffuseWorld(surface));
    }
    if (HAS_WALKS) {
        float walks = chanceOfWalk(surface);
        if (layerChoices.y < walks) {
            startWalk(closure, throughput * surface.subsurface / walks);
            return;
        }
        throughput /= 1.0 - walks;
    }
    scatter(surface, chances);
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
    noiseState = mixBits(sequence.seed ^ sequence.index + batch.step);
    bool isOnSurface = batch.step == 0u ? begin(pixel) : arrive(ray, place);
    uint slot = slotForRay(SLOT_LIGHT);
    if (isOnSurface) visit();
    if (light != vec3(0.0)) addToSum(batch.slots, slotOf(slot, number), light);
}
