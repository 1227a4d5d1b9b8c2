// What a ray does at a surface that may let it pass. Both tracers ask here, in any order of the surfaces.
#ifndef TRACING_SEE_THROUGH_GLSL
#define TRACING_SEE_THROUGH_GLSL
#include "rays.glsl"

// Light lost on the way is counted in whole steps, whose sum is the same in any order.
const float STEPS_A_STOP = 65536.0;
const int DARK = 14 * 65536;

vec3 transmitted(ivec3 dimming) { return mix(exp2(vec3(dimming) / -STEPS_A_STOP), vec3(0.0), equal(dimming, ivec3(DARK))); }

#ifdef SEE_THROUGH
#include "../material.glsl"
#include "random.glsl"

// A ray that looks for a surface passes by chance. Others are dimmed.
bool passes(Ray ray, Found met, inout ivec3 dimming) {
    if (isWalk(ray)) return false;
    Instance instance = view.scene.instances.at[met.instance];
    uint counts = view.scene.geometries.at[instance.geometry].meshlets.at[met.primitive / MAX_TRIANGLES].counts;
    Slot slot = view.scene.slots.at[instance.firstSlot + materialSlot(counts)];
    if (!has(slot.flags, LETS_LIGHT_THROUGH | THINS_SHADOW)) return false;
    MaterialRecordPtr material = materialRecord(slot.material);
    rayKind = has(ray.flags, RAY_FINDS_NEAREST) ? kindOf(ray) : SEEN_BY_CAMERA;
    vec4 passing = materialPassing(hitOf(met, ray), material, has(slot.flags, ALPHA_VARIES));
    if (has(ray.flags, RAY_FINDS_NEAREST)) {
        uint bits = mixBits(floatBitsToUint(met.weights.x) + mixBits(floatBitsToUint(met.weights.y) + met.instance));
        return unitFloat(bits) < passing.a;
    }
    dimming = min(dimming + ivec3(0.5 - STEPS_A_STOP * log2(clamp(passing.rgb, 1e-6, 1.0))), DARK);
    return dimming != ivec3(DARK);
}
#endif

#endif
