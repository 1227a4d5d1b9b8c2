// Runs a material's bytecode. `features` is always a specialization constant, so the compiler
// drops what the scene does not use.
#ifndef INTERPRETER_GLSL
#define INTERPRETER_GLSL
#include "fog/grids.glsl"
#include "nodes/gabor.glsl"
#include "nodes/image.glsl"
#include "nodes/inputs.glsl"
#include "nodes/noise.glsl"
#include "nodes/voronoi.glsl"

// MaterialTable.constants
layout(constant_id = 100) const uint SURFACE_FEATURES = 0;
layout(constant_id = 101) const uint ALPHA_FEATURES = 0;
layout(constant_id = 102) const uint WORLD_FEATURES = 0;
layout(constant_id = 103) const uint SCENE_LOBES = 0;
layout(constant_id = 106) const uint LAMP_FEATURES = 0;
layout(constant_id = 223) const uint MEDIUM_FEATURES = 0; // 0 where no nodes run
// The first test adds nothing, but can be decided before the driver inlines the code behind it.
#define USES(feature) (has(SURFACE_FEATURES | ALPHA_FEATURES | WORLD_FEATURES | LAMP_FEATURES | MEDIUM_FEATURES, feature) && has(features, feature))

layout(constant_id = 104) const uint REGISTER_COUNT = 16;
float registers[REGISTER_COUNT + 1]; // the last takes dropped lanes

float resolve(uint features, float operand) {
    uint bits = floatBitsToUint(operand);
    if (features != 0u && bits >= FIRST_REGISTER) return registers[bits - FIRST_REGISTER];
    return operand;
}

// Lanes go together behind one test: lavapipe would run a test for each lane as if it always passed.
vec3 resolve(uint features, vec3 operand) {
    uvec3 bits = floatBitsToUint(operand);
    if (features == 0u || max(bits.x, max(bits.y, bits.z)) < FIRST_REGISTER) return operand;
    uvec3 at = max(bits, FIRST_REGISTER) - FIRST_REGISTER;
    vec3 held = vec3(registers[at.x], registers[at.y], registers[at.z]);
    return mix(held, operand, lessThan(bits, uvec3(FIRST_REGISTER)));
}

void store(uint targets, vec3 result) {
    if (targets == 0xFFFFFFu) return;
    uvec3 at = min(uvec3(targets) >> uvec3(0, 8, 16) & 0xFFu, REGISTER_COUNT);
    registers[at.x] = result.x;
    registers[at.y] = result.y;
    registers[at.z] = result.z;
}

vec3 arithmetic(uint op, vec3 a, vec3 b, vec3 c, vec3 d) {
    if (op == OP_MULTIPLY_ADD) return a * b + c;
    if (op == OP_MIX) return a * (1.0 - c) + b * c;
    if (op == OP_CLAMP) return min(max(a, b), c);
    if (op == OP_IF_LESS) return mix(d, c, lessThan(a, b));
    if (op == OP_DIVIDE) return mix(a / b, vec3(0.0), equal(b, vec3(0.0)));
    return op == OP_FLOOR ? floor(a) : sqrt(max(a, 0.0));
}

// As Cycles: 0 where the power is not a real number, and 1 for an exponent of 0
vec3 safePower(vec3 base, vec3 exponent) {
    vec3 parity = mix(vec3(0.0), 1.0 - 2.0 * mod(exponent, 2.0), equal(exponent, floor(exponent)));
    vec3 power = pow(abs(base), exponent) * mix(vec3(1.0), parity, lessThan(base, vec3(0.0)));
    return mix(mix(power, vec3(0.0), equal(base, vec3(0.0))), vec3(1.0), equal(exponent, vec3(0.0)));
}

vec3 function(uint op, vec3 a, vec3 b, WordPtr data) {
    if (op == OP_LOOKUP) {
        // Entries are counted in the first word, so that not even a NaN reads past the table.
        uvec3 start = uvec3(b), last = uvec3(data.at[start.x], data.at[start.y], data.at[start.z]);
        uvec3 at = start + 1u + min(uvec3(a), uvec3(uintBitsToFloat(last)));
        return uintBitsToFloat(uvec3(data.at[at.x], data.at[at.y], data.at[at.z]));
    }
    if (op == OP_POWER) return safePower(a, b);
    if (op == OP_LOG) return mix(vec3(0.0), log(a), greaterThan(a, vec3(0.0)));
    if (op == OP_EXP) return exp(min(a, 88.0));
    if (op == OP_ATAN2) {
        vec3 onAxis = mix(vec3(0.0), vec3(PI), lessThan(b, vec3(0.0)));
        return mix(atan(a, b), onAxis, equal(a, vec3(0.0)));
    }
    // Devices are only accurate between -pi and pi.
    vec3 angle = a - 2.0 * PI * round(a / (2.0 * PI));
    return sin(op == OP_SIN ? angle : 0.5 * PI - abs(angle));
}


void run(uint features, MaterialRecordPtr material, Slice slice, ShadingPoint point) {
    if (features == 0u || slice.first == slice.end) return;
    InstructionPtr code = InstructionPtr(view.scene.materials + material.at[0].code * 4u);
    uint64_t data = view.scene.materials + material.at[0].data * 4u;
    // Lavapipe runs the body of a for loop once too often, which here would follow wild pointers.
    uint counter = slice.first;
    do {
        uint op = code.at[counter].op, immediate = code.at[counter].immediate;
        vec3 a = resolve(features, code.at[counter].operands[0]);
        vec3 b = resolve(features, code.at[counter].operands[1]);
        vec3 c = resolve(features, code.at[counter].operands[2]);
        vec3 d = resolve(features, code.at[counter].operands[3]);
        mat4x3 result = mat4x3(0.0);
        if (op < OP_POWER) {
            result[0] = arithmetic(op, a, b, c, d);
        } else if (USES(FEATURE_FUNCTIONS) && op <= OP_LOOKUP) {
            result[0] = function(op, a, b, WordPtr(data));
        } else if (USES(FEATURE_IMAGE) && op == OP_IMAGE) {
            vec4 color = sampleImage(TexturePtr(data + immediate * 4u), a.xy, b.xy, c.xy);
            result[0] = color.rgb;
            result[1].x = color.a;
        } else if (USES(FEATURE_ATTRIBUTE) && op == OP_ATTRIBUTE) {
            vec4 value, dx, dy;
            if (readAttribute(point.hit, immediate, value, dx, dy)) {
                result = mat4x3(value.xyz, dx.xyz, dy.xyz, vec3(value.a, 1.0, 0.0));
            }
        } else if (USES(FEATURE_GRID) && op == OP_GRID) {
            result = readNamedGrid(immediate, point.hit.corners[0]);
        } else if (USES(FEATURE_NORMAL_MAP) && op == OP_NORMAL_MAP) {
            result = mapNormal(point, a, vec4(b, c.x));
        } else if (USES(FEATURE_NOISE) && op == OP_NOISE) {
            result[0].x = fractalNoise(immediate, vec4(a, b.x), c, d.x, d.y);
        } else if (USES(FEATURE_NOISE) && op == OP_HASH) {
            result[0].xy = vec2(hashFloats(vec4(a, b.x), immediate), hashBrick(ivec2(a)));
        } else if (USES(FEATURE_VORONOI) && op == OP_VORONOI) {
            Site site = fractalVoronoi(immediate, vec4(a, b.x), c, d);
            result = mat4x3(vec3(site.range, site.position.w, 0.0), site.color, site.position.xyz, vec3(0.0));
        } else if (USES(FEATURE_GABOR) && op == OP_GABOR) {
            result[0].xy = gaborPhasor(immediate, a, b.x, c.xy, b.y);
        } else if (USES(FEATURE_RAY) && op < OP_POSITION) {
            result = readRay(point, op);
        } else if (USES(FEATURE_GIVEN)) {
            result = immediate == 0u ? givenInputs[0] : givenInputs[1];
        } else if (USES(FEATURE_OBJECT)) {
            result = readObject(point.hit, op, immediate);
        }
        store(code.at[counter].targets[0], result[0]);
        if (op >= OP_ATTRIBUTE) {
            [[unroll]] for (int i = 1; i < 4; i++) store(code.at[counter].targets[i], result[i]);
        }
    } while (++counter < slice.end);
}

#endif
