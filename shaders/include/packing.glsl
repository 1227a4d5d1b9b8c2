// Normals, tangents and colours in one word. The layout n20t11b1 is described in native_bridge/geometry/meshlets/packing.py.
#ifndef PACKING_GLSL
#define PACKING_GLSL

const uint NORMAL_U_STEPS = 511;
const uint NORMAL_V_STEPS = 255;
const uint TANGENT_QUARTER_TURN = 512;

float hemisphere(uint word) { return (word & 0x80000u) != 0u ? -1.0 : 1.0; }

// As pack_normals in native_bridge/geometry/meshlets/packing.py
uint packNormal(vec3 normal) {
    vec2 uv = vec2(normal.x + normal.y, normal.y - normal.x) / (dot(abs(normal), vec3(1.0)) + 1e-30);
    vec2 steps = vec2(NORMAL_U_STEPS, NORMAL_V_STEPS);
    ivec2 rounded = ivec2(uv * steps + (steps + 0.5));
    return uint(rounded.x | rounded.y << 10 | int(normal.z < 0.0) << 19);
}

vec3 unpackNormal(uint word) {
    vec2 steps = vec2(NORMAL_U_STEPS, NORMAL_V_STEPS);
    vec2 uv = (vec2(ivec2(word & 0x3FFu, (word >> 10) & 0x1FFu)) - steps) * (1.0 / steps);
    float z = (1.0 - max(abs(uv.x), abs(uv.y))) * hemisphere(word);
    return normalize(vec3(0.5 * (uv.x - uv.y), 0.5 * (uv.x + uv.y), z));
}

// A unit tangent, and the bitangent's sign.
vec4 unpackTangent(uint word) {
    vec3 normal = unpackNormal(word);
    float angle = float(int(word >> 20) & 0x7FF) / float(TANGENT_QUARTER_TURN);
    float x = abs(angle - 2.0) - 1.0;
    vec2 direction = vec2(x, angle < 2.0 ? 1.0 - abs(x) : abs(x) - 1.0);
    float along = dot(direction, normal.xy);
    vec3 tangent = vec3(direction - normal.xy * (along / (1.0 + abs(normal.z))), -hemisphere(word) * along);
    return vec4(normalize(tangent), word >= 0x80000000u ? -1.0 : 1.0);
}

// Colours are four sRGB bytes, with a linear alpha.
uint packColor(vec4 color) {
    vec3 curved = 1.055 * pow(max(color.rgb, 1e-9), vec3(1.0 / 2.4)) - 0.055;
    return packUnorm4x8(vec4(mix(curved, color.rgb * 12.92, lessThan(color.rgb, vec3(0.0031308))), color.a));
}

vec4 unpackColor(uint word) {
    vec4 bytes = unpackUnorm4x8(word);
    vec3 curved = pow((bytes.rgb + 0.055) / 1.055, vec3(2.4));
    return vec4(mix(curved, bytes.rgb / 12.92, lessThan(bytes.rgb, vec3(0.04045))), bytes.a);
}

#endif
