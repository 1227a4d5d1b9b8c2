// What a surface reflects of the world.
#ifndef LIGHTING_AMBIENT_GLSL
#define LIGHTING_AMBIENT_GLSL
#include "lamps.glsl"
#include "occlusion.glsl"
#include "world_map.glsl"

vec3 worldDiffuse(vec3 n) {
    if (!HAS_WORLD_MAP) return lighting.ambient[0];
    return max(lighting.ambient[0] + lighting.ambient[1] * n.x + lighting.ambient[2] * n.y + lighting.ambient[3] * n.z
        + lighting.ambient[4] * (n.x * n.y) + lighting.ambient[5] * (n.y * n.z) + lighting.ambient[6] * (n.z * n.x)
        + lighting.ambient[7] * (n.x * n.x - n.y * n.y) + lighting.ambient[8] * (3.0 * n.z * n.z - 1.0), 0.0);
}

vec3 worldSpecular(Lobe lobe, vec3 incoming, vec4 occlusion) {
    // A rough lobe leans from the mirror direction toward the normal.
    float lean = 1.0 - (1.0 - lobe.alpha) * (sqrt(1.0 - lobe.alpha) + lobe.alpha);
    vec3 direction = normalize(mix(reflect(-incoming, lobe.normal), lobe.normal, lean));
    vec3 radiance = lighting.ambient[0];
    if (HAS_WORLD_MAP) radiance = sampleWorldMap(lighting.worldMap, direction, worldLevelOf(sqrt(lobe.alpha - MIN_ALPHA)));
    if (USE_OCCLUSION) radiance *= lobeVisibility(occlusion, lobe.normal, direction, lobe.alpha);
    return lobe.albedo * radiance;
}

vec3 occludedDiffuse(vec3 normal, vec4 occlusion) {
    float open = 1.0 - occlusion.w;
    return worldDiffuse(normalize(normal * (open * 2.0 / 3.0 + 0.02) - 0.25 * occlusion.xyz)) * open;
}

// The vector form factor of the scene's floor. It points at the floor.
vec3 floorFormFactor(vec3 position) {
    vec3 point = position * view.toWorld, local = vec4(point, 1.0) * lighting.toFloor;
    if (lighting.hasFloor == 0u || abs(local.z) < 0.5 * occlusionTexelSize(point.z)) return vec3(0.0);
    mat3 axes = view.toWorld * inverse(transpose(mat3(lighting.toFloor)));
    Incident ground = Incident(vec3(0.0), 0.0, 0.0, true, false, mat3(axes[0], axes[1], axes * -local));
    vec3 formFactor = outlineFormFactor(ground, vec3(0.0), vec3(0.0), 0.0);
    return formFactor * sign(dot(formFactor, axes[2]) * -local.z);
}

// The share of a surface's sky that a round thing with this form factor hides.
float hiddenBy(vec3 formFactor, vec3 normal) {
    return clamp((dot(formFactor, formFactor) + dot(formFactor, normal)) / (length(formFactor) + 1.0), 0.0, 1.0);
}

// Only the side in view is traced. The floor is known for both, and all else is taken to hide as much of each.
vec4 occlusionBehind(Surface surface, vec3 position, vec4 front) {
    vec3 ground = floorFormFactor(position);
    float hidden = hiddenBy(ground, surface.backNormal);
    float clear = min((1.05 - front.w) / (1.05 - hiddenBy(ground, surface.main.normal)), 1.0);
    float open = (1.0 - hidden) * clear;
    return vec4(3.4 * hidden * open * ground, 1.0 - open); // 3.4 fits a wall on an endless floor
}

vec3 reflectWorld(Surface surface, vec4 occlusion) {
    vec3 light = (surface.diffuse + surface.sheen) * occludedDiffuse(surface.main.normal, occlusion);
    if (largest(surface.main.albedo) > 0.0) light += worldSpecular(surface.main, surface.incoming, occlusion);
    if (largest(surface.glossy.albedo) > 0.0) light += worldSpecular(surface.glossy, surface.incoming, occlusion);
    if (largest(surface.coat.albedo) > 0.0) light += worldSpecular(surface.coat, surface.incoming, occlusion);
    return light;
}

#endif
