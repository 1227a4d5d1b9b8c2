// The light that a path's ray runs into: of lamps, of glowing surfaces and of the world.
#ifndef PATHS_EMISSION_GLSL
#define PATHS_EMISSION_GLSL
#include "light_choice.glsl"
#include "path.glsl"

// Such a ray would show the texels of the world's map, so it runs the world's nodes. They hold the sun that
// was taken out of the map, whose lamp serves all but delta lobes better.
bool seesWorldNodes(vec3 direction) {
    bool isNearSun = dot(direction, lighting.worldSun.xyz) > lighting.worldSun.w;
    return HAS_WORLD_MAP && path.spread < 1.0 / view.focal.x + SPREAD_PER_ALPHA * WORLD_TEXEL_ANGLE && (path.pdf == 0.0 || !isNearSun);
}

vec3 lampsAlong(Ray ray, float range) {
    vec3 origin = ray.origin - ray.direction * path.travelled, light = vec3(0.0);
    bool refracted = (ray.flags & 0xFFu) == SEEN_BY_TRANSMISSION;
    vec3 parts = refracted ? vec3(0.0, 0.0, 1.0) : vec3(path.diffuseShare, 1.0 - path.diffuseShare, 0.0);
    LampWalk walk = startLampWalk();
    if (path.bounces == 1u && !refracted && has(lighting.flags, ESTIMATES_KEY_LAMPS)) walk.listed = lighting.keyCount;
    uint index = nextLamp(walk, origin, ray.direction);
    if (index != NONE) [[dont_unroll]] do {
        Lamp lamp = lighting.lamps.at[index];
        LampRay met = meetLamp(lamp, origin, ray.direction);
        bool isCounted = has(lamp.flags, LAMP_IN_WORLD_NODES) && seesWorldNodes(ray.direction);
        if (met.light > 0.0 && met.range > path.travelled && met.range - path.travelled < range && !isCounted && inLinkSet(path.owner, lamp.receiverSet))
            light += lamp.intensity * met.light * dot(lamp.factors, parts) * weightOfRay(lampPdf(lamp, met)) * lampNodes(lamp, origin, met);
    } while ((index = nextLamp(walk, origin, ray.direction)) != NONE);
    return light;
}

float weightOfWorld(vec3 direction) {
    return weightOfRay(worldPdf(direction)) * (has(lighting.flags, OCCLUDES_WORLD) ? 1.0 : 1.0 - path.diffuseShare);
}

// A dim emission that nodes vary is not in the light tree.
float weightOfEmission() {
    if (!inLinkSet(path.owner, view.scene.objects.at[hit.owner].linkSets & 0xFFu)) return 0.0;
    MaterialRecordPtr material = materialRecord(hit.material);
    bool isEven = all(lessThan(floatBitsToUint(material.at[0].closure.emission), uvec3(FIRST_REGISTER)));
    bool isDrawn = uint64_t(lighting.patchAreas) != 0ul && (isEven || has(material.at[0].lobes, LOBE_UNEVEN_LIGHT));
    if (!isDrawn || lighting.patchAreas.at[hit.instance] == 0.0) return 1.0;
    return weightOfRay(emitterPdf(hit.instance, hit.span, hit.position + hit.incoming * path.travelled));
}

#endif
