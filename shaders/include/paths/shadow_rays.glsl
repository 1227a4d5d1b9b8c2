// Next event estimation: the shadow rays that a path's surface sends to lights.
#ifndef PATHS_SHADOW_RAYS_GLSL
#define PATHS_SHADOW_RAYS_GLSL
#include "light_choice.glsl"
#include "path.glsl"
#include "scattering.glsl"

struct Candidate {
    LightSample light;
    vec3 color;  // that reaches the camera, if nothing is in the way
    vec4 shares; // with SPLITS_LIGHT: see partShare
};

vec4 sharesOf(mat3 parts) { return vec4(finite(parts[DIFFUSE_PART] / (parts * vec3(1.0))), parts[TRANSMISSION_PART] != vec3(0.0)); }

Candidate weigh(Surface surface, Chances chances, LightSample light, bool onlyVisibility) {
    // A draft asks only whether key lamps are in view, since shading has estimated their light.
    if (onlyVisibility) {
        if (isFibre(surface)) return Candidate(light, light.light * fibreToward(fromAfar(surface.fibre), light.direction).rgb, vec4(0.0));
        float cosine = dot(surface.normal, light.direction);
        return Candidate(light, light.light * (isTranslucent(surface) ? abs(cosine) : max(cosine, 0.0)), vec4(0.0));
    }
    Response response = evaluateBsdf(surface, chances, light.direction);
    mat3 parts = response.parts * mat3(light.factors.x, 0.0, 0.0, 0.0, light.factors.y, 0.0, 0.0, 0.0, light.factors.z);
    vec3 color = throughput * (parts * vec3(1.0)) * light.light * powerHeuristic(light.pdf, response.pdf);
    return Candidate(light, finite(color), SPLITS_LIGHT ? sharesOf(parts) : vec4(0.0));
}

// `key` is the key lamp's number, or the count of them for any other light.
void sendShadowRay(Candidate candidate, uint key, bool mayCross) {
    uint slot = key < lighting.keyCount ? SLOT_KEY_LAMPS + key : path.bounces == 0u ? SLOT_LIGHT : SLOT_SHADOW_RAY;
    if (SPLITS_LIGHT && batch.step == 0u) {
        storeSlot(splitSlot(SPLIT_SHADOW_SHARES + key), number, candidate.shares);
        if (slot == SLOT_LIGHT) slot = splitSlot(SPLIT_SHADOW_LIGHT);
    }
    if (SPLITS_LIGHT && slot == SLOT_LIGHT) slot = splitSlot(SPLIT_DIFFUSE_LIGHT); // it has come out from under the surface
    vec3 color = finite(candidate.color * lightNodes(candidate.light, hit.position));
    vec3 origin = rayOrigin(candidate.light.direction, mayCross);
    vec3 toward = candidate.light.direction * candidate.light.range - (origin - hit.position);
    // It stops short, since a light may lie in a surface.
    pushRay(batch.shadows, Ray(origin, 0.9999 * length(toward) - margin, unitOr(toward, outward), candidate.light.rayFlags, color, slotOf(slot, number)));
}

// The first surface sends a ray to each key lamp. Of all other candidates one is taken, by the root of
// its light, so that a bright one that is hidden does not starve the rest (after Talbot and others, 2005).
void sendShadowRays(Surface surface, Chances chances, bool startIsRandom) {
    uint keys = batch.step == 0u ? lighting.keyCount : 0u, index = has(lighting.flags, TRACES_KEY_LAMPS) ? 0u : keys;
    uint count = has(lighting.flags, FOLLOWS_PATHS) ? candidateCount() : lighting.keyCount;
    bool mayCross = isTranslucent(surface) || isGlass(surface) || isFibre(surface), estimates = has(lighting.flags, ESTIMATES_KEY_LAMPS);
    vec4 lampWeight = vec4(estimates ? vec3(0.0) : throughput * albedoOf(surface), startIsRandom);
    Candidate taken;
    vec2 choices = draw(FOR_CHOICE);
    float total = 0.0;
    if (index < count) [[dont_unroll]] do {
        bool isKey = index < keys;
        LightSample light = sampleCandidate(index, hit.position, mayCross ? vec3(0.0) : surface.normal, hit.owner, choices.x, draw(FOR_LIGHTS + index));
        Candidate candidate = weigh(surface, chances, light, isKey && estimates);
        float weight = sqrt(largest(abs(candidate.color)));
        if (isKey) {
            lampWeight += vec4(estimates ? candidate.color : vec3(0.0), lighting.lamps.at[index].extent.x > 0.0);
        } else {
            total += weight;
            candidate.color /= weight;
            if (weight > 0.0 && takes(choices.y, weight / total)) taken = candidate;
            candidate = taken;
            candidate.color *= total;
        }
        if (isKey ? weight > 0.0 : index + 1u == count && total > 0.0) sendShadowRay(candidate, isKey ? index : lighting.keyCount, mayCross);
    } while (++index < count);
    if (keys != 0u) storeSlot(SLOT_LAMP_WEIGHT, number, vec4(finite(lampWeight.rgb), lampWeight.w));
}

#endif
