// The world's radiance as octahedral maps of half floats, blurred more at each level.
// Texels lie on a map's edges, so filtering never has to wrap.
#ifndef LIGHTING_WORLD_MAP_GLSL
#define LIGHTING_WORLD_MAP_GLSL
#include "state.glsl"

const uint WORLD_MAP_SIZE = 512;
const uint WORLD_MAP_LEVELS = 7;
const float WORLD_TEXEL_ANGLE = PI / float(WORLD_MAP_SIZE);

uint worldLevelSize(uint level) { return (WORLD_MAP_SIZE >> level) + 1u; }

// Each level has room for twice the texels of a map without the extra row and column.
uint worldLevelStart(uint level) {
    const uint FIRST = WORLD_MAP_SIZE * WORLD_MAP_SIZE;
    return (FIRST - (FIRST >> (2u * level))) / 3u * 8u;
}

float worldLevelRoughness(uint level) { return pow(float(level) / float(WORLD_MAP_LEVELS - 1u), 1.0 / 0.75); }
float worldLevelOf(float roughness) { return pow(roughness, 0.75) * float(WORLD_MAP_LEVELS - 1u); }

vec2 unfold(vec2 p) { return (1.0 - abs(p.yx)) * mix(vec2(-1.0), vec2(1.0), greaterThanEqual(p, vec2(0.0))); }

// Places run from -1 to 1.
vec2 worldPlace(vec3 direction) {
    direction /= abs(direction.x) + abs(direction.y) + abs(direction.z);
    return direction.z < 0.0 ? unfold(direction.xy) : direction.xy;
}

vec3 worldDirection(vec2 place) {
    float z = 1.0 - abs(place.x) - abs(place.y);
    return normalize(vec3(z < 0.0 ? unfold(place) : place, z));
}

uint64_t packRadiance(vec3 radiance) {
    radiance = clamp(radiance, 0.0, 65000.0);
    return packUint2x32(uvec2(packHalf2x16(radiance.rg), packHalf2x16(vec2(radiance.b, 0.0))));
}

vec3 unpackRadiance(uint64_t texel) {
    uvec2 words = unpackUint2x32(texel);
    return vec3(unpackHalf2x16(words.x), unpackHalf2x16(words.y).x);
}

vec3 sampleWorldLevel(KeyPtr map, vec2 place, uint level) {
    uint size = worldLevelSize(level);
    vec2 position = (place * 0.5 + 0.5) * float(size - 1u);
    uvec2 low = min(uvec2(nearestInt(max(position - 0.5, 0.0))), size - 2u);
    vec2 part = position - vec2(low);
    uint index = worldLevelStart(level) + low.y * size + low.x;
    return mix(mix(unpackRadiance(map.at[index]), unpackRadiance(map.at[index + 1u]), part.x),
        mix(unpackRadiance(map.at[index + size]), unpackRadiance(map.at[index + size + 1u]), part.x), part.y);
}

vec3 sampleWorldMap(KeyPtr map, vec3 direction, float level) {
    vec2 place = worldPlace(direction);
    level = clamp(level, 0.0, float(WORLD_MAP_LEVELS) - 1.001);
    vec3 sum = vec3(0.0);
    uint step = 0u;
    [[dont_unroll]] do {
        sum += sampleWorldLevel(map, place, uint(level) + step) * (step == 0u ? 1.0 - fract(level) : fract(level));
    } while (++step < 2u);
    return sum;
}

#endif
