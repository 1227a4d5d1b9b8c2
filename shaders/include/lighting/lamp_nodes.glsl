// A lamp's own nodes.
#ifndef LIGHTING_LAMP_NODES_GLSL
#define LIGHTING_LAMP_NODES_GLSL
#include "../material.glsl"
#include "lamps.glsl"

// What they multiply the light along a ray by
vec3 lampNodes(Lamp lamp, vec3 origin, LampRay ray) {
    if (LAMP_FEATURES == 0u || lamp.record == 0u) return vec3(1.0);
    vec3 onLamp = origin + ray.direction * ray.range;
    givenInputs[0] = mat4x3(lamp.axes[0] * lamp.scale.x, lamp.axes[1] * lamp.scale.y, lamp.axes[2] * lamp.scale.z, aboutCamera(lamp.position));
    givenInputs[1] = mat4x3(onLamp, vec3(ray.range), vec3(0.0), vec3(0.0));
    return max(finite(emissionOf(LAMP_FEATURES, recordAt(lamp.record), ray.direction, onLamp, false)), 0.0);
}

#endif
