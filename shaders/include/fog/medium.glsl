// A volume's medium at a point of its cube: by its nodes or, in a draft, from its voxels.
#ifndef FOG_MEDIUM_GLSL
#define FOG_MEDIUM_GLSL
#include "../material.glsl"
#include "../tracing/random.glsl"
#include "volumes.glsl"


vec3 cubeToObject(uint volume, vec3 place) { return VOLUME(volume).low + place * VOLUME(volume).extent; }

// As in Cycles, a volume object is empty where none of its grids has a brick, whatever its nodes say.
bool hasBrickAt(vec3 position) {
    GridPtr grid = shadedGrids;
    uint left = shadedGridCount;
    bool found = false;
    do {
        found = brickAt(grid, brickOf(inVoxels(grid, position))) != NONE;
        grid = nextGrid(grid);
    } while (!found && --left != 0u);
    return found;
}

// See build_volume for the fields.
Medium runMedium(uint volume, vec3 place) {
    vec3 local = cubeToObject(volume, place);
    if (has(MEDIUM_FEATURES, FEATURE_GRID)) {
        shadedGrids = VOLUME(volume).grids;
        shadedGridCount = VOLUME(volume).gridCount;
        if (shadedGridCount != 0u && !hasBrickAt(local)) return NO_MEDIUM;
    }
    ShadingPoint point;
    point.hit.instance = VOLUME(volume).instance;
    if (has(MEDIUM_FEATURES, FEATURE_OBJECT) && point.hit.instance != NONE) {
        point.hit.owner = view.scene.instances.at[point.hit.instance].owner;
        point.hit.geometry = view.scene.instances.at[point.hit.instance].geometry;
    }
    point.hit.position = aboutCamera(VOLUME(volume).origin) + VOLUME(volume).fromCube * place;
    point.hit.corners = mat3(local, local, local);
    point.hit.weights = point.hit.weightsDx = point.hit.weightsDy = vec3(0.0);
    point.hit.transform = mat3x4(0.0);
    MaterialRecordPtr material = recordAt(VOLUME(volume).record);
    run(MEDIUM_FEATURES, material, material.at[0].surface, point);
#define READ(field) resolve(MEDIUM_FEATURES, material.at[0].closure.field)
    float scale = VOLUME(volume).densityScale;
    vec3 scattering = max(finite(READ(diffuse) * scale), 0.0), absorption = max(finite(READ(glossy) * scale), 0.0);
    return Medium(scattering + absorption, scattering, finite(READ(emission) * scale), READ(roughness), point.hit.instance);
#undef READ
}

vec4 unpackHalves(uint64_t word) { return vec4(unpackHalf2x16(uint(word)), unpackHalf2x16(uint(word >> 32))); }

Medium loadVoxel(uint volume, ivec3 voxel) {
    uvec3 size = VOLUME(volume).size * CELL_VOXELS;
    uint first = VOXEL_WORDS * indexIn(size, uvec3(clamp(voxel, ivec3(0), ivec3(size) - 1)));
    KeyPtr voxels = VOLUME(volume).voxels;
    vec4 scattering = unpackHalves(voxels.at[first + 1u]);
    return Medium(unpackHalves(voxels.at[first]).rgb, scattering.rgb, unpackHalves(voxels.at[first + 2u]).rgb, scattering.a, VOLUME(volume).instance);
}

Medium mediumAt(uint volume, vec3 place) {
    if (MEDIUM_FEATURES != 0u) return runMedium(volume, place);
    // One of the eight voxels around it, by the chance that interpolation would weigh it with
    uvec3 bits = floatBitsToUint(place);
    bits = uvec3(mixBits(bits.x ^ bits.y * 3u ^ bits.z * 5u)) >> uvec3(0, 10, 20) & 1023u;
    return loadVoxel(volume, ivec3(clamp(place, 0.0, 1.0) * vec3(VOLUME(volume).size * CELL_VOXELS) + vec3(bits) / 1023.0 - 0.5));
}

#endif
