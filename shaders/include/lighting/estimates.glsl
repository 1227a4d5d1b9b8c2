// What a surface would reflect of the key lamps and the world if nothing were in the way, without noise.
// Drafts, studio lights and pictures without rays use these estimates.
#ifndef LIGHTING_ESTIMATES_GLSL
#define LIGHTING_ESTIMATES_GLSL
#include "lamps.glsl"
#include "surface.glsl"
#include "world_map.glsl"

// A lamp as one round source
struct RoundSource {
    vec3 direction;
    float irradiance;
    float sine; // of its angular radius
};

// An area lamp is measured at the middles of its quarters, and any other at its centre.
RoundSource asRoundSource(Lamp lamp, vec3 position) {
    uint count = isAreaLamp(lamp) ? 4u : 1u, index = 0u;
    vec4 sum = vec4(0.0);
    [[dont_unroll]] do {
        LampRay ray = sampleLamp(lamp, position, count == 1u ? vec2(0.0) : 0.25 + 0.5 * vec2(index & 1u, index >> 1));
        sum += vec4(ray.direction * ray.light, 1.0 / (PI * ray.pdf)) / float(count);
    } while (++index < count);
    float irradiance = length(sum.xyz);
    return RoundSource(sum.xyz / max(irradiance, 1e-30), irradiance, sqrt(min(sum.w, 1.0)));
}

// The cosine, averaged over a source that the horizon may cut
float meanCosine(vec3 normal, RoundSource source) {
    float cosine = dot(normal, source.direction);
    return cosine >= source.sine ? cosine : square(max(cosine + source.sine, 0.0)) / max(4.0 * source.sine, 1e-9);
}

// The source's size widens the lobe (Karis, 2013).
vec3 estimateHighlight(Lobe lobe, vec3 incoming, RoundSource source) {
    if (largest(lobe.albedo) <= 0.0) return vec3(0.0);
    vec2 widths = lobeWidths(lobe);
    return lobeToward(lobe, sqrt(widths * widths + 0.25 * square(source.sine)), incoming, source.direction).rgb;
}

vec3 estimateHighlight(Fibre fibre, RoundSource source) {
    fibre.variances += 0.25 * square(source.sine);
    return fibreToward(fromAfar(fibre), source.direction).rgb;
}

vec3 estimateKeyLamps(Surface surface, vec3 position, uint owner) {
    vec3 light = vec3(0.0);
    uint index = 0u;
    if (lighting.keyCount != 0u) do {
        Lamp lamp = lighting.lamps.at[index];
        RoundSource source = asRoundSource(lamp, position);
        if (source.irradiance == 0.0 || !inLinkSet(owner, lamp.receiverSet)) continue;
        vec3 diffuse = diffuseToward(surface, source.direction) * meanCosine(surface.normal, source) / PI;
        if (isTranslucent(surface)) diffuse += surface.translucent * meanCosine(surface.backNormal, source) / PI;
        if (largest(surface.sheen) > 0.0) diffuse += surface.sheen * sheenResponse(surface, source.direction);
        vec3 specular = estimateHighlight(surface.main, surface.incoming, source) + estimateHighlight(surface.glossy, surface.incoming, source)
            + estimateHighlight(surface.coat, surface.incoming, source);
        if (isFibre(surface)) specular += estimateHighlight(surface.fibre, source);
        light += (diffuse * lamp.factors[DIFFUSE_PART] + specular * lamp.factors[GLOSSY_PART]) * lamp.intensity * source.irradiance;
    } while (++index < lighting.keyCount);
    return light;
}

vec3 worldIrradiance(vec3 n) {
    if (!HAS_WORLD_MAP) return lighting.ambient[0];
    return max(lighting.ambient[0] + lighting.ambient[1] * n.x + lighting.ambient[2] * n.y + lighting.ambient[3] * n.z
        + lighting.ambient[4] * (n.x * n.y) + lighting.ambient[5] * (n.y * n.z) + lighting.ambient[6] * (n.z * n.x)
        + lighting.ambient[7] * (n.x * n.x - n.y * n.y) + lighting.ambient[8] * (3.0 * n.z * n.z - 1.0), 0.0);
}

vec3 estimateDiffuseWorld(Surface surface) {
    vec3 light = (surface.diffuse + surface.sheen) * worldIrradiance(surface.normal);
    if (isTranslucent(surface)) light += surface.translucent * worldIrradiance(surface.backNormal);
    return light;
}

vec3 estimateMirroredWorld(Lobe lobe, vec3 incoming) {
    if (!HAS_WORLD_MAP || largest(lobe.albedo) <= 0.0) return lobe.albedo * lighting.ambient[0];
    // A rough lobe leans from the mirror direction toward the normal.
    float lean = 1.0 - (1.0 - lobe.alpha) * (sqrt(1.0 - lobe.alpha) + lobe.alpha);
    vec3 direction = normalize(mix(reflect(-incoming, lobe.normal), lobe.normal, lean));
    return lobe.albedo * sampleWorldMap(lighting.worldMap, direction, worldLevelOf(sqrt(lobe.alpha)));
}

vec3 estimateWorld(Surface surface) {
    vec3 onHair = isFibre(surface) ? albedoOf(surface.fibre) * worldIrradiance(surface.normal) : vec3(0.0);
    return onHair + estimateDiffuseWorld(surface) + estimateMirroredWorld(surface.main, surface.incoming)
        + estimateMirroredWorld(surface.glossy, surface.incoming) + estimateMirroredWorld(surface.coat, surface.incoming);
}

#endif
