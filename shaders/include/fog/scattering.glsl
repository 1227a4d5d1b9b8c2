// One batch of fog's shadow rays, and the light that a point of a medium scatters.
#ifndef FOG_SCATTERING_GLSL
#define FOG_SCATTERING_GLSL
#include "camera.glsl"
#include "material.glsl"
#include "fog/media.glsl"
#include "paths/light_choice.glsl"

layout(push_constant, scalar) uniform FogBatch {
    RayQueue sent;
    RayQueue crossing; // other passes' rays
    uint64_t found;    // what they met; 0 before they are traced
    uint64_t sums;
    uint firstFroxel;
    uint endFroxel;
};

float henyeyGreenstein(float g, float cosine) {
    float spread = 1.0 + g * g - 2.0 * g * cosine;
    return (1.0 - g * g) / (4.0 * PI * spread * sqrt(spread));
}

vec3 anyDirection(vec2 random) {
    float z = 1.0 - 2.0 * random.x, angle = PI * (2.0 * random.y - 1.0);
    return vec3(sqrt(1.0 - z * z) * vec2(cos(angle), sin(angle)), z);
}

// Weighs the same candidates as a surface does, and sends a shadow ray to one of them. `blur` is how far the
// point stands for its surroundings, which bounds a near lamp's light.
void scatterLight(vec3 position, vec3 heading, vec3 amount, Medium medium, float blur, float choice, uint target) {
    float phase = medium.phase / meanOf(medium.scattering), total = 0.0;
    uint index = 0u, receiver = medium.instance == NONE ? NONE : view.scene.instances.at[medium.instance].owner;
    LightSample chosen;
    vec3 random = vec3(nextNoise(), nextNoise(), nextNoise());
    [[dont_unroll]] do {
        LightSample light = index < candidateCount() ? sampleCandidate(index, position, vec3(0.0), receiver, random.z, random.xy)
                                                     : worldToward(anyDirection(random.xy), 0.25 / PI);
        light.light *= light.scattered * henyeyGreenstein(phase, dot(light.direction, heading)) * min(square(light.range / blur), 1.0);
        float weight = sqrt(largest(light.light));
        if (!(weight > 0.0 && weight < 1e15)) continue;
        total += weight;
        light.light /= weight;
        if (takes(choice, weight / total)) chosen = light;
    } while (++index <= worldCandidate());
    if (total == 0.0) return;
    Ray taken = Ray(position, 0.9999 * chosen.range, chosen.direction, chosen.rayFlags, chosen.light * lightNodes(chosen, position), target);
    taken.color *= amount * total * transmittance(position, taken.direction, vec2(0.0, taken.reach), taken.flags & CASTS_SHADOW);
    if (!(largest(taken.color) > 0.0 && largest(taken.color) < 1e30)) return;
    if (view.scene.instanceCount == 0u) addToSum(sums, target, taken.color);
    else pushRay(sent, taken);
}

#endif
