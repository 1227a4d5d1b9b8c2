#version 460
// A thread a column of voxels: finds which lie inside the mesh, and runs the volume's nodes in those.
#include "material.glsl"
#include "fog/voxels.glsl"

layout(local_size_x = 8, local_size_y = 8) in;
layout(set = 0, binding = 1, scalar) uniform BakingBlock { Baking baking; };

const vec2 OFF_CENTRE = vec2(0.5137, 0.5291); // so that no column runs along a diagonal of a box

FloatPtr column; // until it is baked, each voxel's first float is the change of winding there

void addCrossing(mat3 corners, vec2 place) {
    vec2 a = corners[0].xy - place, b = corners[1].xy - place, c = corners[2].xy - place;
    precise vec3 weights = vec3(b.x * c.y - b.y * c.x, c.x * a.y - c.y * a.x, a.x * b.y - a.y * b.x);
    if (!all(greaterThan(weights, vec3(0.0))) && !all(lessThan(weights, vec3(0.0)))) return;
    float z = (corners * weights).z / (weights.x + weights.y + weights.z);
    float height = max((z - baking.low.z) / baking.extent.z * float(baking.size.z), 0.0);
    uint voxel = uint(height);
    if (voxel < baking.size.z) column.at[2u * VOXEL_WORDS * voxel] += sign(weights.x) * (1.0 - fract(height));
    if (voxel + 1u < baking.size.z) column.at[2u * VOXEL_WORDS * (voxel + 1u)] += sign(weights.x) * fract(height);
}

void findCrossings(vec2 place) {
    uint geometry = view.scene.instances.at[baking.instance].geometry, meshlet = 0u;
    [[dont_unroll]] do {
        Meshlet own = view.scene.geometries.at[geometry].meshlets.at[meshlet];
        uint triangle = 0u;
        if (distance(own.sphere.xy, place) <= 1.001 * own.sphere.w) [[dont_unroll]] do
            addCrossing(loadTriangle(baking.instance, meshlet, triangle).corners, place);
        while (++triangle < triangleCount(own.counts));
    } while (++meshlet < view.scene.geometries.at[geometry].detailCount);
}

uint64_t packHalves(vec3 color, float fourth) {
    color = mix(clamp(color, 0.0, 65000.0), vec3(0.0), isnan(color));
    return packUint2x32(uvec2(packHalf2x16(color.rg), packHalf2x16(vec2(color.b, fourth))));
}

void main() {
    uvec2 at = gl_GlobalInvocationID.xy;
    if (any(greaterThanEqual(at, baking.size.xy))) return;
    uint first = VOXEL_WORDS * (at.y * baking.size.x + at.x) * baking.size.z, voxel = 0u;
    column = FloatPtr(uint64_t(baking.voxels) + 8ul * first);
    vec3 step = baking.extent / vec3(baking.size);
    vec2 place = baking.low.xy + (vec2(at) + OFF_CENTRE) * step.xy;
    float winding = float(baking.instance == NONE);
    if (baking.instance != NONE) findCrossings(place);
    MaterialRecordPtr material = recordAt(0u);
    givenInputs[0] = baking.toWorld;
    [[dont_unroll]] do {
        winding += column.at[2u * VOXEL_WORDS * voxel];
        float inside = abs(winding) < 1e-4 ? 0.0 : min(abs(winding), 1.0);
        vec3 local = vec3(place, baking.low.z + (float(voxel) + 0.5) * step.z);
        givenInputs[1] = mat4x3(local, local * baking.generatedScale + baking.generatedOffset, baking.color, baking.numbers);
        // See build_volume for the fields.
        vec3 emission = emissionOf(LAMP_FEATURES, material, vec3(0.0, 0.0, 1.0), vec3(0.0), true);
        vec3 scattering = resolve(LAMP_FEATURES, material.at[0].closure.diffuse), absorption = resolve(LAMP_FEATURES, material.at[0].closure.glossy);
        baking.voxels.at[first + VOXEL_WORDS * voxel] = packHalves((scattering + absorption) * inside, 0.0);
        baking.voxels.at[first + VOXEL_WORDS * voxel + 1u] = packHalves(scattering * inside, resolve(LAMP_FEATURES, material.at[0].closure.roughness));
        baking.voxels.at[first + VOXEL_WORDS * voxel + 2u] = packHalves(emission * inside, 0.0);
    } while (++voxel < baking.size.z);
}
