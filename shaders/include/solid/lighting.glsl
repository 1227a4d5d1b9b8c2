// Lights a colour as Blender's Solid mode does. Vectors are unit, and in view space.
#ifndef SOLID_LIGHTING_GLSL
#define SOLID_LIGHTING_GLSL
#include "solid/look.glsl"

struct Paint {
    vec4 color;
    float roughness; // the square root of the material's
    float metallic;
};

// Solid mode divides by Drobot's estimate of the reciprocal. That is up to 7% low, which shows.
vec4 wrappedCosines(vec4 cosines, vec4 wraps) {
    vec4 squares = (1.0 + wraps) * (1.0 + wraps);
    return clamp((cosines + wraps) * uintBitsToFloat(0x7EEF370Bu - floatBitsToUint(squares)), 0.0, 1.0);
}

// A normalized Blinn lobe for a sharp lamp, which gives way to a broad reflection for a soft one.
vec4 highlights(vec4 cosines, vec3 toEye, float facing, float roughness) {
    vec4 eyeCosines = look.lampDirections * toEye, wraps = look.lampWraps;
    vec4 halfway = clamp((cosines + facing) * inversesqrt(max(2.0 + 2.0 * eyeCosines, 1e-9)), 1e-9, 1.0);
    vec4 exponents = exp2(1.0 + 10.0 * (1.0 - roughness) * (1.0 - wraps));
    vec4 sharp = exp2(log2(halfway) * exponents) * max(cosines, 0.0) * (1.0 + exponents / 8.0);
    vec4 broad = wrappedCosines(2.0 * facing * cosines - eyeCosines, mix(wraps, vec4(1.0), roughness));
    return mix(sharp, broad, wraps * wraps);
}

vec3 studioLight(Paint paint, vec3 normal, vec3 toEye) {
    vec4 cosines = look.lampDirections * normal;
    vec3 diffuse = paint.color.rgb * (look.ambient + wrappedCosines(cosines, look.lampWraps) * look.lampDiffuse);
    if (look.specular == 0u) return diffuse;
    float facing = dot(normal, toEye);
    float fresnel = exp2(-8.35 * max(facing, 0.0)) * (1.0 - paint.roughness);
    vec3 mirrored = mix(mix(vec3(0.05), paint.color.rgb, paint.metallic), vec3(1.0), fresnel);
    vec3 specular = look.ambient + highlights(cosines, toEye, facing, paint.roughness) * look.lampSpecular;
    return diffuse * (1.0 - paint.metallic) * (1.0 - dot(mirrored, vec3(1.0 / 3.0))) + specular * mirrored;
}

vec3 unpackHalves(uint64_t word) { return vec3(unpackHalf2x16(uint(word)), unpackHalf2x16(uint(word >> 32)).x); }

vec3 matcapTexel(ivec2 texel, vec3 color) {
    texel = clamp(texel, ivec2(0), look.matcapSize - 1);
    uint index = 2u * uint(texel.y * look.matcapSize.x + texel.x);
    return unpackHalves(look.matcap.at[index]) * color + unpackHalves(look.matcap.at[index + 1u]) * float(look.specular);
}

vec3 matcapLight(vec3 color, vec3 normal, vec3 toEye) {
    // The normal after the shortest turn that points this pixel's ray along the camera's axis
    vec2 across = normal.xy - toEye.xy * ((dot(normal, toEye) - normal.z) / (1.0 - toEye.z));
    vec2 at = (across * 0.496 + 0.5) * vec2(look.matcapSize) - 0.5;
    ivec2 first = ivec2(floor(at));
    vec2 share = at - vec2(first);
    return mix(mix(matcapTexel(first, color), matcapTexel(first + ivec2(1, 0), color), share.x),
        mix(matcapTexel(first + ivec2(0, 1), color), matcapTexel(first + 1, color), share.x), share.y);
}

#endif
