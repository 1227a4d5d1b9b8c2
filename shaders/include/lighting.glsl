// The light that reaches the camera from what it sees, as far as that is known without paths.
#ifndef LIGHTING_GLSL
#define LIGHTING_GLSL
#include "camera.glsl"
#include "fog/haze.glsl"
#include "lighting/estimates.glsl"
#include "lighting/lamp_nodes.glsl"
#include "paths/reflected.glsl"

// See reflected.glsl.
struct Lit {
    vec3 exact;
    vec3 lamps;
    vec3 albedo;
};

Lit lightSurface(Surface surface, Hit hit) {
    Lit lit = Lit(surface.emission, vec3(0.0), albedoOf(surface));
    if (largest(lit.albedo) <= 0.0) return lit;
    vec3 lamps = !TRACED || has(lighting.flags, ESTIMATES_KEY_LAMPS) ? estimateKeyLamps(surface, hit.position, hit.owner) : lit.albedo;
    if (TRACED && has(lighting.flags, TRACES_KEY_LAMPS)) lit.lamps = lamps;
    else if (!TRACED || has(lighting.flags, ESTIMATES_KEY_LAMPS)) lit.exact += lamps;
    if (!TRACED) lit.exact += estimateWorld(surface);
    return lit;
}

// What lies between the camera and a depth: fog, and lamps that it may see.
Haze hazeUpTo(ivec2 pixel, float depth) {
    Haze haze = HAS_FOG ? hazeAt(pixel, min(depth, view.far)) : Haze(vec3(0.0), vec3(1.0));
    if (!SHOWS_LAMPS) return haze;
    CameraRay ray = cameraRay(vec2(pixel) + 0.5);
    LampWalk walk = startLampWalk();
    uint index = nextLamp(walk, ray.origin, ray.direction);
    if (index != NONE && ray.direction != vec3(0.0)) do {
        Lamp lamp = lighting.lamps.at[index];
        LampRay met = meetLamp(lamp, ray.origin, ray.direction);
        if (has(lamp.flags, LAMP_SEEN_BY_CAMERA) && met.light > 0.0 && met.range * depthOf(ray.direction) < depth)
            haze.light += haze.through * lamp.intensity * met.light * lampNodes(lamp, ray.origin, met);
    } while ((index = nextLamp(walk, ray.origin, ray.direction)) != NONE);
    return haze;
}

// Adds a pixel's splats, and the light that they give, to the haze up to a depth. They lie at their key's.
Haze withSplats(Haze haze, ivec2 pixel, float depth, float through, vec3 light) {
    Haze front = Haze(vec3(0.0), vec3(1.0));
    if (HAS_FOG && through < 1.0) front = hazeAt(pixel, min(keyZ(splatKey(pixelIndex(pixel))), depth));
    return Haze(mix(front.light, haze.light, through) + front.through * light, through * haze.through);
}

// A share of the view ends at a depth, but for what splats hide of it.
void endHaze(ivec2 pixel, float depth, vec3 share, float throughSplats) {
    if (HAS_FOG) offerHazeEnd(pixel, depth, share * throughSplats);
    if (HAS_FOG && HAS_SPLATS && throughSplats < 1.0) offerHazeEnd(pixel, min(keyZ(splatKey(pixelIndex(pixel))), depth), share * (1.0 - throughSplats));
}

vec3 background(ivec2 pixel) {
    CameraRay ray = cameraRay(vec2(pixel) + 0.5);
    if (ray.direction == vec3(0.0)) return vec3(0.0);
    return evaluateWorld(ray.direction, ray.origin + ray.direction / depthOf(ray.direction), true);
}

#endif
