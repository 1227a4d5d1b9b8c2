#version 460
// variant: FROM_CAMERA
// Takes the paths' rays through the media, up to what they met, and adds the light that the media give them.
// FROM_CAMERA starts paths instead, for the light that is scattered in front of what the camera sees.
#include "fog/crossings.glsl"
#include "fog/scattering.glsl"
#include "paths/path.glsl"

layout(local_size_x = RAY_GROUP) in;

const float STEPS = 12.0;

// The range of one of the lamps that the ray meets, taken by its light
float lampRange(Ray ray, float range, float random) {
    float taken = -1.0, total = 0.0;
    LampWalk walk = startLampWalk();
    uint index = nextLamp(walk, ray.origin, ray.direction);
    if (index != NONE) [[dont_unroll]] do {
        Lamp lamp = lighting.lamps.at[index];
        LampRay met = meetLamp(lamp, ray.origin, ray.direction);
        float light = met.range > 0.0 && met.range < range ? met.light * largest(abs(lamp.intensity)) : 0.0;
        total += light;
        if (light > 0.0 && takes(random, light / total)) taken = met.range;
    } while ((index = nextLamp(walk, ray.origin, ray.direction)) != NONE);
    return taken;
}

// The ray that goes on from the point that was drawn. It leaves to shadow rays whatever light they can find.
Ray scatteredRay(FogRequest request, Tracked tracked, float chance) {
    ScatteringPoint point = tracked.drawn;
    vec3 direction = samplePhase(point.anisotropy, request.ray.direction, drawFor(request, FOR_PHASE));
    path.pdf = 1e-20;
    path.minimumPdf = min(path.minimumPdf, phaseFunction(point.anisotropy, dot(direction, request.ray.direction)));
    path.width += point.range * path.spread;
    path.spread += SPREAD_PER_ALPHA;
    path.travelled = path.diffuseShare = 0.0;
    path.seeksGuide = false;
    path.bounces++;
    if (++path.volumeBounces > lighting.media.bounces) path.diffuseBounces = 255u;
    storePath();
    vec3 color = request.weight * point.amount * (meanOf(tracked.albedo) / (meanOf(point.amount) * chance));
    return Ray(pointOf(request.ray, point), FAR_AWAY, direction, SEEN_BY_DIFFUSE | RAY_FINDS_NEAREST, finite(color), number);
}

FogRequest requestFor(FogRay ray, vec3 weight, uint step, bool goesOn) {
    sequence = sequenceAt(pixelOf(blockAt(number / batch.rounds)), number % batch.rounds);
    uvec2 targets = uvec2(slotOf(SLOT_LIGHT, number), slotOf(step == 0u ? SLOT_LAST_RAY : SLOT_LIGHT, number));
    return FogRequest(ray, weight, STEPS, -1.0, sequence, FOG_USES + 64u * step, batch.shadows, targets, goesOn);
}

#ifdef FROM_CAMERA

void main() {
    number = THREAD_INDEX;
    ivec2 pixel = pixelOf(blockAt(number / batch.rounds));
    if (number >= batch.paths || any(greaterThanEqual(pixel, view.size))) return;
    HazeEnd end = loadHazeEnd(pixel);
    CameraRay seen = cameraRay(vec2(pixel) + 0.5);
    if (end.total == 0.0 || seen.direction == vec3(0.0)) return;
    vec2 range = vec2(view.near, min(end.depth, view.far)) / depthOf(seen.direction);
    FogRay ray = fogRay(seen.origin, seen.direction, range, SEEN_BY_CAMERA, end.depth > view.far);
    FogRequest request = requestFor(ray, end.weight * end.total, 0u, batch.lastStep != 0u);
    Tracked tracked = scatterAlong(request);
    vec3 albedo = request.weight * tracked.albedo;
    storeSlot(SLOT_ALBEDO, number, vec4(albedo, 1.0));
    storeGuide(number, Guide(albedo, vec3(0.0, 0.0, -1.0), vec3(0.0)));
    if (batch.lastStep == 0u || tracked.drawn.amount == vec3(0.0)) return;
    loadPath();
    path.minimumPdf = 1.0;
    openingCell = NO_OPENING;
    pushRay(batch.leaving, scatteredRay(request, tracked, 1.0));
}

#else

void main() {
    uint place = THREAD_INDEX;
    if (place >= batch.leaving.header.at[0].count) return;
    Ray ray = loadRay(batch.leaving, place);
    if (!has(ray.flags, RAY_FINDS_NEAREST) || has(ray.flags, RAY_WALKS)) return;
    number = ray.target;
    loadPath();
    openingCell = NO_OPENING; // it is that of the surface which the ray left
    uvec4 words = loadWords(batch.found + place * 16u);
    float range = words.x == NONE ? FAR_AWAY : distance(hitOf(Found(words.x, words.y, uintBitsToFloat(words.zw)), ray).position, ray.origin);
    bool goesOn = MEDIA_SCATTER && lighting.media.bounces != 0u && mayScatter();
    FogRay crossed = fogRay(ray.origin, ray.direction, vec2(0.0, range), kindOf(ray), words.x == NONE);
    FogRequest request = requestFor(crossed, ray.color * float(mayScatter()), batch.step + 1u, goesOn);
    vec2 choices = drawFor(request, FOR_CONTINUATION);
    if (has(lighting.flags, RAYS_MEET_LAMPS)) request.lampRange = lampRange(ray, range, choices.y);
    Tracked tracked = scatterAlong(request);
    if (tracked.emission != vec3(0.0)) addToSum(batch.slots, slotOf(slotForRay(SLOT_LIGHT), number), clamped(ray.color * tracked.emission, path.bounces));
    if (MEDIA_SCATTER && path.seeksGuide) addToGuide(number, tracked.albedo, vec3(0.0), tracked.through);

    float scattered = goesOn ? meanOf(abs(ray.color) * tracked.albedo) : 0.0;
    float passed = meanOf(abs(ray.color) * (request.lampRange > 0.0 ? tracked.throughToLamp : tracked.through));
    float chance = scattered / max(scattered + passed, 1e-30), kept = 1.0 / max(1.0 - chance, 1e-9);
    storeFogCrossing(place, FogCrossing(tracked.throughToLamp * kept, tracked.through * kept, choices.x < chance));
    if (choices.x < chance) storeRay(batch.leaving, place, scatteredRay(request, tracked, chance));
}

#endif
