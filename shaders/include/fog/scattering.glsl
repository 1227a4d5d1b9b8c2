// One batch of fog's shadow rays, and the light that a point of a medium scatters.
#ifndef FOG_SCATTERING_GLSL
#define FOG_SCATTERING_GLSL
#include "material.glsl"
#include "fog/media.glsl"
#include "paths/light_choice.glsl"

layout(push_constant, scalar) uniform FogBatch {
    Volumes volumes;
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

bool receives(Medium medium, uint set) {
    return medium.instance == NONE || inLinkSet(view.scene.instances.at[medium.instance].owner, set);
}

// Weighs each key lamp, one other sun, one light of the tree and the world, and sends a shadow ray to
// one of them. `blur` is how far the point stands for its surroundings, which bounds a near lamp's light.
void scatterLight(vec3 position, vec3 heading, vec3 amount, Medium medium, float blur, float choice, uint target) {
    float phase = medium.phase / meanOf(medium.scattering);
    uint firstOfTree = lighting.keyCount + min(lighting.otherSuns, 1u), world = firstOfTree + min(lighting.firstLeaf, 1u);
    Ray taken = Ray(position, FAR_AWAY, heading, CASTS_SHADOW, vec3(0.0), target);
    uint takenLamp = NONE, index = 0u;
    GlowPoint takenGlow = NO_GLOW;
    float total = 0.0;
    vec2 random = vec2(nextNoise(), nextNoise());
    [[dont_unroll]] do {
        uint chosen = index < firstOfTree ? index : NONE;
        float chance = 1.0;
        if (index >= lighting.keyCount && index < firstOfTree) {
            chosen += min(uint(nextNoise() * float(lighting.otherSuns)), lighting.otherSuns - 1u);
            chance = 1.0 / float(lighting.otherSuns);
        } else if (HAS_LOCAL_LAMPS && index == firstOfTree && index < world) {
            chosen = pickFromTree(position, vec3(0.0), nextNoise(), chance);
        }
        Arrival arrival;
        if (chosen < lighting.lampCount) {
            Lamp lamp = lighting.lamps.at[chosen];
            Incident incident = seeLamp(lamp, position);
            float irradiance = lamp.kind == LAMP_SUN ? incident.irradiance : min(incident.irradiance, 1.0 / square(blur));
            irradiance *= lamp.scattered * float(receives(medium, lamp.receiverSet));
            arrival = Arrival(incident.direction, FAR_AWAY, lamp.intensity * irradiance, 1.0, 1.0, NO_GLOW);
        } else if (HAS_LOCAL_LAMPS && chosen != NONE) {
            Emitter emitter = lighting.emitters.at[chosen - lighting.lampCount];
            uint linkSets = view.scene.objects.at[view.scene.instances.at[emitter.instance].owner].linkSets;
            arrival = drawEmitter(emitter, position, random);
            arrival.radiance *= float(receives(medium, linkSets & 0xFFu));
            arrival.density = max(arrival.density, 1e-3);
        } else if (HAS_WORLD_MAP) {
            arrival = drawWorld(nextNoise(), random);
        } else {
            arrival = Arrival(anyDirection(random), FAR_AWAY, lighting.ambient[0], 0.25 / PI, 1.0, NO_GLOW);
        }
        vec3 light = arrival.radiance * (henyeyGreenstein(phase, dot(arrival.direction, heading)) / max(chance * arrival.density, 1e-30));
        float weight = sqrt(largest(light));
        if (!(weight > 0.0 && weight < 1e15)) continue;
        total += weight;
        if (takes(choice, weight / total)) {
            taken = Ray(position, 0.9999 * arrival.range, arrival.direction, CASTS_SHADOW, light / weight, target);
            takenLamp = chosen;
            takenGlow = arrival.glow;
        }
    } while (++index <= world);
    taken.color *= evaluateGlow(takenGlow, position);
    if (takenLamp < lighting.lampCount) {
        Lamp lamp = lighting.lamps.at[takenLamp];
        float worth;
        vec3 toward = aimAtLamp(lamp, seeLamp(lamp, position), position, vec3(0.0), random, worth) * (lamp.kind == LAMP_SUN ? 1e18 : 1.0);
        taken = Ray(position, 0.9999 * length(toward), unitOr(toward, heading), lamp.rayFlags, taken.color, target);
        mat3 axes = lamp.axes * mat3(lamp.scale.x, 0.0, 0.0, 0.0, lamp.scale.y, 0.0, 0.0, 0.0, lamp.scale.z);
        taken.color *= worth * evaluateLamp(lamp.record, axes, aboutCamera(lamp.position), position + toward, taken.direction, length(toward));
    }
    taken.color *= amount * total * transmittance(volumes, position, taken.direction, vec2(0.0, taken.reach), taken.flags & CASTS_SHADOW);
    if (!(largest(taken.color) > 0.0 && largest(taken.color) < 1e30)) return;
    if (view.scene.instanceCount == 0u) addToSum(sums, target, taken.color);
    else pushRay(sent, taken);
}

#endif
