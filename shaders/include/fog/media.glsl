// Volumes, each baked into a grid of voxels, and what they do to a ray.
#ifndef FOG_MEDIA_GLSL
#define FOG_MEDIA_GLSL
#include "clipping.glsl"
#include "lighting/state.glsl"
#include "fog/voxels.glsl"
#include "tracing/random.glsl"

const uint MARCH_STEPS = 12;

struct Volume {
    KeyPtr voxels;
    vec3 origin;  // the grid's first corner, in the world
    mat3 toGrid;  // from there to the cube from 0 to 1
    uvec3 size;
    uint flags;   // its object's
    uint endless; // a world's: it goes on past its grid as it is at the grid's sides
    uint isWater; // it lies under an open sheet
    uint instance; // NONE for the world
    uint padding;  // to a multiple of 8 bytes
};

READ_POINTER(VolumePtr, Volume, 8);

// Along a stretch of a ray, each times its length
struct Medium {
    vec3 extinction;
    vec3 scattering;
    vec3 emission;
    float phase; // times the scattering's mean
    uint instance; // of the volume that scatters most, whose light links count
};

const Medium EMPTY_MEDIUM = Medium(vec3(0.0), vec3(0.0), vec3(0.0), 0.0, NONE);

vec4 unpackHalves(uint64_t word) { return vec4(unpackHalf2x16(uint(word)), unpackHalf2x16(uint(word >> 32))); }

uint noiseState;
float nextNoise() { return unitFloat(mixBits(noiseState += 0x9E3779B9u)); }

// As in Cycles, water dims no ray that goes down and meets no bed.
bool missesBed = false;

// A ray in a volume's cube
struct Passage {
    vec3 start;
    vec3 step;
    vec2 range; // empty if it misses
};

Passage passageThrough(Volume volume, vec3 origin, vec3 direction, vec2 range, uint rayFlags) {
    vec3 start = volume.toGrid * (origin - aboutCamera(volume.origin)), step = volume.toGrid * direction;
    vec3 slowness = 1.0 / mix(step, vec3(1e-18), lessThan(abs(step), vec3(1e-18)));
    vec3 first = -start * slowness, second = (1.0 - start) * slowness;
    if (volume.endless == 0u) range = vec2(max(range.x, largest(min(first, second))), min(range.y, -largest(-max(first, second))));
    bool isSeen = has(volume.flags, rayFlags) && !(missesBed && volume.isWater != 0u);
    return Passage(start, step, isSeen ? range : vec2(0.0));
}

// One of the eight voxels around a point, by the chance that interpolation would weigh it with.
uint voxelNear(Volume volume, vec3 place) {
    uvec3 bits = uvec3(mixBits(noiseState += 0x9E3779B9u)) >> uvec3(0, 10, 20) & 1023u;
    vec3 size = vec3(volume.size);
    uvec3 voxel = uvec3(clamp(place * size + vec3(bits) / 1023.0 - 0.5, vec3(0.0), size - 1.0));
    return VOXEL_WORDS * ((voxel.y * volume.size.x + voxel.x) * volume.size.z + voxel.z);
}

// Sums the medium over a range in up to `steps` for each volume, or with `onlyExtinction` just that.
Medium march(vec3 origin, vec3 direction, vec2 range, uint rayFlags, uint steps, bool onlyExtinction) {
    Medium sum = EMPTY_MEDIUM;
    range = withinSections(origin, direction, vec2(range.x, min(range.y, 1e15)));
    uint index = 0u;
    float most = 0.0;
    [[dont_unroll]] do {
        Volume volume = VolumePtr(lighting.volumes.list).at[index];
        Passage passage = passageThrough(volume, origin, direction, range, rayFlags);
        float span = passage.range.y - passage.range.x;
        if (span <= 0.0) continue;
        // In a world, the last step takes all that lies well past the grid.
        float marched = min(span, (length(passage.start - 0.5) + 1.0 + passage.range.x * length(passage.step)) / length(passage.step));
        uint count = volume.size == uvec3(1u) ? 1u : steps, taken = 0u;
        float offset = nextNoise();
        // From within a volume, steps start short: ground fog fills little of its box.
        bool crowds = passage.range.x <= 0.0;
        [[dont_unroll]] do {
            vec2 ends = vec2(taken, taken + 1u) / float(count);
            ends *= crowds ? marched * ends : vec2(marched);
            uint voxel = voxelNear(volume, passage.start + passage.step * (passage.range.x + mix(ends.x, ends.y, offset)));
            float weight = ends.y - ends.x + (taken + 1u == count ? span - marched : 0.0);
            sum.extinction += unpackHalves(volume.voxels.at[voxel]).rgb * weight;
            if (onlyExtinction) continue;
            vec4 scattering = unpackHalves(volume.voxels.at[voxel + 1u]);
            if (meanOf(scattering.rgb) * weight > most) sum.instance = volume.instance;
            most = max(most, meanOf(scattering.rgb) * weight);
            sum.scattering += scattering.rgb * weight;
            sum.phase += meanOf(scattering.rgb) * weight * scattering.a;
            sum.emission += unpackHalves(volume.voxels.at[voxel + 2u]).rgb * weight;
        } while (++taken < count);
    } while (++index < lighting.volumes.count);
    return sum;
}

vec3 transmittance(vec3 origin, vec3 direction, vec2 range, uint rayFlags) {
    return exp(-min(march(origin, direction, range, rayFlags, MARCH_STEPS, true).extinction, 80.0));
}

// The part of a range from the first volume's start to the last one's end.
vec2 foggyPart(vec3 origin, vec3 direction, vec2 range, uint rayFlags) {
    range = withinSections(origin, direction, range);
    vec2 part = range.yx;
    uint index = 0u;
    [[dont_unroll]] do {
        vec2 own = passageThrough(VolumePtr(lighting.volumes.list).at[index], origin, direction, range, rayFlags).range;
        if (own.x < own.y) part = vec2(min(part.x, own.x), max(part.y, own.y));
    } while (++index < lighting.volumes.count);
    return range.x < range.y ? part : vec2(0.0);
}

#endif
