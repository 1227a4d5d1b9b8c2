// The light that a shaded point sends to the camera.
#ifndef LIGHTING_GLSL
#define LIGHTING_GLSL
#extension GL_KHR_shader_subgroup_arithmetic : require
#include "hit.glsl"
#include "material.glsl"
#include "lighting/ambient.glsl"
#include "lighting/cells.glsl"
#include "lighting/shadows.glsl"

vec3 lightFromLamp(uint index, Hit hit, mat2x3 bulges, Surface surface, ivec2 pixel) {
    Lamp lamp = lighting.lamps.at[index];
    Incident incident = seeLamp(lamp, hit.position);
    float cosine = max(dot(surface.main.normal, incident.direction), dot(surface.coat.normal, incident.direction));
    vec3 bulge = bulges[0];
    if (isTranslucent(surface)) {
        cosine = max(cosine, dot(surface.backNormal, incident.direction));
        // Shadows are looked up from the side that the lamp is on.
        bool backfacing = dot(hit.faceNormal, incident.direction) < 0.0;
        if (backfacing != hit.backfacing) bulge = bulges[1];
        hit.backfacing = backfacing;
    }
    float seen = incident.irradiance > 0.0 && sourceCosine(cosine, incident.sineSquared) > 0.0 ? 1.0 : 0.0;
    if (USE_SHADOWS && lamp.mapCount != 0u && seen > 0.0) seen = lampVisibility(lamp, incident, hit, bulge, pixel, cosine);
    return seen > 0.0 ? seen * reflectLamp(surface, lamp, incident) : vec3(0.0);
}

// Emission included. `opaque` says that this is the fragment in view.keys.
// `bulges` are from toSmoothSurface, for the side in view and for the other.
vec3 lightSurface(Hit hit, mat2x3 bulges, Closure closure, ivec2 pixel, bool opaque, out vec3 transmittance) {
    Surface surface = flatten(closure, hit.incoming);
    transmittance = surface.transmittance;
    vec3 albedo = surface.diffuse + surface.sheen + surface.main.albedo + surface.glossy.albedo + surface.coat.albedo;
    if (largest(albedo) <= 0.0 && !isTranslucent(surface)) return surface.emission;

    vec4 occlusion = vec4(0.0);
    if (USE_OCCLUSION && opaque) occlusion = occlusionAt(pixel, dot(hit.position, view.toWorld[2]));
    vec3 light = surface.emission + reflectWorld(surface, occlusion);
    if (isTranslucent(surface)) {
        if (USE_OCCLUSION && opaque) occlusion = occlusionBehind(surface, hit.position, occlusion);
        light += surface.translucent * occludedDiffuse(surface.backNormal, occlusion);
    }
    // Lavapipe runs a `for` loop's body once more than it should, so hot loops test at their end.
    uint word = 0u;
    if (lighting.lampCount != 0u) do {
        uint lamps = ~0u >> (32u - min(lighting.lampCount - 32u * word, 32u));
        if (HAS_LOCAL_LAMPS && uint64_t(lighting.cells) != 0ul) {
            // A list that the whole subgroup shares lets it read each lamp once.
            lamps = subgroupOr(lighting.cells.at[cellStart(uvec2(pixel) / LAMP_CELL, opaque) + word]);
        }
        if (lamps != 0u) do {
            light += lightFromLamp(32u * word + uint(findLSB(lamps)), hit, bulges, surface, pixel);
            lamps &= lamps - 1u;
        } while (lamps != 0u);
    } while (++word < lampWords());
    return light;
}

vec3 background(ivec2 pixel) {
    vec3 through = unproject(vec2(pixel) + 0.5, 1.0);
    vec3 direction = view.orthographic != 0u ? vec3(0.0, 0.0, 1.0) : normalize(through);
    return evaluateWorld(view.toWorld * direction, view.toWorld * through, true);
}

#endif
