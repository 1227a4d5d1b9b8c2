// The places that media fill: meshes, the boxes of volume objects, and the world.
#ifndef FOG_VOLUMES_GLSL
#define FOG_VOLUMES_GLSL
#include "../lighting/state.glsl"
#include "grids.glsl"

// What any of the scene's volumes is or does
layout(constant_id = 220) const bool HAS_UNEVEN_MEDIA = false;
layout(constant_id = 221) const bool HAS_MESH_BOUNDARIES = false;
layout(constant_id = 222) const bool MEDIA_SCATTER = false;

// A volume's traits
const uint VOLUME_IS_UNEVEN = 1;
const uint VOLUME_IS_ENDLESS = 2; // it goes on past its cube: the world's, or one under an open mesh
const uint VOLUME_SCATTERS = 4;

// Its coefficients are for a unit of length in the world.
struct Medium {
    vec3 extinction;
    vec3 scattering;
    vec3 emission;
    float anisotropy;
    uint instance; // of the volume that scatters most, whose light links count; NONE for the world
};

const Medium NO_MEDIUM = Medium(vec3(0.0), vec3(0.0), vec3(0.0), 0.0, NONE);

void addMedium(inout Medium sum, Medium other) {
    float share = meanOf(other.scattering) / max(meanOf(sum.scattering + other.scattering), 1e-30);
    sum = Medium(sum.extinction + other.extinction, sum.scattering + other.scattering, sum.emission + other.emission,
        mix(sum.anisotropy, other.anisotropy, share), share > 0.5 ? other.instance : sum.instance);
}

const uint CELL_VOXELS = 4;  // along each side
const uint VOXEL_WORDS = 3;  // of four half floats: extinction, scattering with its anisotropy, and emission
const uint BOUNDARY_LEAF = 2; // triangles

// Its cube is the space in which its box runs from 0 to 1.
struct Volume {
    KeyPtr voxels;      // samples of an uneven medium, which drafts read in place of its nodes
    FloatPtr cells;     // the greatest extinction in each: 0 if the samples found nothing, and negative if nothing can be there
    uint64_t tree;      // of its boundary: see box_tree.glsl
    Vec3Ptr corners;    // of the boundary's triangles, in the cube
    GridPtr grids;
    vec3 origin;        // the cube's first corner, in the world
    mat3 toCube;
    mat3 fromCube;
    vec3 low;           // the box, in object space
    vec3 extent;
    uvec3 size;         // in cells
    uint firstCell;     // among those of all volumes
    uint firstLeaf;     // of the tree; 0 if the box is the boundary
    uint gridCount;
    uint traits;
    uint seenBy;        // its object's flags
    uint instance;      // NONE for the world
    uint record;        // of its nodes: see MaterialTable.medium_record
    float densityScale;
    Medium even;        // baked on the device
};

POINTER(VolumePtr, Volume, 8);
#define VOLUME(index) VolumePtr(lighting.media.volumes).at[index]

struct CubeRay {
    vec3 start;
    vec3 step;
};

CubeRay inCube(uint volume, vec3 origin, vec3 direction) {
    mat3 toCube = VOLUME(volume).toCube;
    return CubeRay(toCube * (origin - aboutCamera(VOLUME(volume).origin)), toCube * direction);
}

uint indexIn(uvec3 size, uvec3 place) { return (place.z * size.y + place.y) * size.x + place.x; }

#endif
