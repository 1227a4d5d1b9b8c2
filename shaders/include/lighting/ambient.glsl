// What a surface reflects of the world, where nothing is in the way.
#ifndef LIGHTING_AMBIENT_GLSL
#define LIGHTING_AMBIENT_GLSL
#include "lamps.glsl"
#include "world_map.glsl"

vec3 worldDiffuse(vec3 n) {
    if (!HAS_WORLD_MAP) return lighting.ambient[0];
    return max(lighting.ambient[0] + lighting.ambient[1] * n.x + lighting.ambient[2] * n.y + lighting.ambient[3] * n.z
        + lighting.ambient[4] * (n.x * n.y) + lighting.ambient[5] * (n.y * n.z) + lighting.ambient[6] * (n.z * n.x)
        + lighting.ambient[7] * (n.x * n.x - n.y * n.y) + lighting.ambient[8] * (3.0 * n.z * n.z - 1.0), 0.0);
}

vec3 worldSpecular(Lobe lobe, vec3 incoming) {
    // A rough lobe leans from the mirror direction toward the normal.
    float lean = 1.0 - (1.0 - lobe.alpha) * (sqrt(1.0 - lobe.alpha) + lobe.alpha);
    vec3 direction = normalize(mix(reflect(-incoming, lobe.normal), lobe.normal, lean));
    vec3 radiance = lighting.ambient[0];
    if (HAS_WORLD_MAP) radiance = sampleWorldMap(lighting.worldMap, direction, worldLevelOf(sqrt(lobe.alpha - MIN_ALPHA)));
    return lobe.albedo * radiance;
}

vec3 scatterWorld(Surface surface) {
    vec3 light = (surface.diffuse + surface.sheen) * worldDiffuse(surface.main.normal);
    if (isTranslucent(surface)) light += surface.translucent * worldDiffuse(surface.backNormal);
    return light;
}

vec3 mirrorWorld(Surface surface) {
    vec3 light = vec3(0.0);
    if (largest(surface.main.albedo) > 0.0) light += worldSpecular(surface.main, surface.incoming);
    if (largest(surface.glossy.albedo) > 0.0) light += worldSpecular(surface.glossy, surface.incoming);
    if (largest(surface.coat.albedo) > 0.0) light += worldSpecular(surface.coat, surface.incoming);
    return light;
}

#endif
