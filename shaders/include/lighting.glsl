// The light that a shaded point sends to the camera.
#ifndef LIGHTING_GLSL
#define LIGHTING_GLSL
#include "hit.glsl"
#include "material.glsl"
#include "lighting/ambient.glsl"
#include "paths/reflected.glsl"

// A surface's light, as far as it is known without rays
struct Lit {
    vec3 exact;
    vec3 lamps;  // the key lamps', which shadows will dim
    vec3 albedo; // which paths will light
};

vec3 lightFromKeyLamps(Surface surface, Hit hit) {
    vec3 light = vec3(0.0);
    uint index = 0u;
    if (lighting.keyCount != 0u) do {
        Lamp lamp = lighting.lamps.at[index];
        Incident incident = seeLamp(lamp, hit.position);
        if (facesLamp(surface, incident) && inLinkSet(hit.owner, lamp.receiverSet)) light += reflectLamp(surface, lamp, incident);
    } while (++index < lighting.keyCount);
    return light;
}

Lit lightSurface(Surface surface, Hit hit) {
    Lit lit = Lit(surface.emission, vec3(0.0), albedoOf(surface));
    if (largest(lit.albedo) <= 0.0) return lit;
    vec3 lamps = lightFromKeyLamps(surface, hit);
    if (TRACED && has(lighting.flags, SHADOWS_KEY_LAMPS)) lit.lamps = lamps;
    else lit.exact += lamps;
    if (!TRACED) lit.exact += mirrorWorld(surface);
    if (!TRACED || !has(lighting.flags, OCCLUDES_WORLD)) lit.exact += scatterWorld(surface);
    return lit;
}

vec3 background(ivec2 pixel) {
    vec3 through = unproject(vec2(pixel) + 0.5, 1.0);
    vec3 direction = view.orthographic != 0u ? vec3(0.0, 0.0, 1.0) : normalize(through);
    return evaluateWorld(view.toWorld * direction, view.toWorld * through, true);
}

#endif
