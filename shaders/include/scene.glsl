// Instances, objects and material slots on the device.
#ifndef SCENE_GLSL
#define SCENE_GLSL
#include "geometry.glsl"

// Paths go in under surfaces: see tracing/walks.glsl. Otherwise subsurface scattering is drawn as diffuse.
layout(constant_id = 130) const bool HAS_WALKS = false;

// Object flags
const uint SEEN_BY_CAMERA = 1;
const uint CASTS_SHADOW = 2;
const uint HOLDOUT = 4;
const uint SEEN_BY_DIFFUSE = 8;
const uint SEEN_BY_GLOSSY = 16;
const uint SEEN_BY_TRANSMISSION = 32;

// Slot flags
const uint CULLS_BACKFACES = 1;
const uint LETS_LIGHT_THROUGH = 2;
const uint ALPHA_VARIES = 4;
const uint THINS_SHADOW = 16; // lets light through to shadows, even if not to the camera

struct Instance {
    uint geometry;
    uint firstSlot;
    uint owner;
    float random;
};

struct Object {
    vec4 color;
    uint passIndex;
    uint flags;
    uint64_t excludedFrom; // a bit for each link set that lacks it; set 0 holds every object
    uint linkSets;         // if it glows: the set that it lights | the set that blocks its light << 8
    float pointGrowth;     // its dots are 1 + this times their own size
};

struct Slot {
    uint material;
    uint flags;
};

// Each column is a row of the affine matrix, so a point is transformed as vec4(p, 1) * transform.
READ_POINTER(TransformPtr, mat3x4, 16);
READ_POINTER(InstancePtr, Instance, 16);
READ_POINTER(ObjectPtr, Object, 8);
READ_POINTER(SlotPtr, Slot, 4);

struct SceneTables {
    GeometryPtr geometries;
    TransformPtr transforms;
    InstancePtr instances;
    ObjectPtr objects;
    SlotPtr slots;
    WordPtr firstBundles;  // per instance, and one more: the scene's bundles numbered in order
    WordPtr bundleOwners;  // the instance that owns bundle (index << ownerShift)
    uint64_t materials;    // MaterialTable.address
    uint64_t idMask;       // the bits of a key that hold the ID; the rest hold depth
    uint instanceCount;
    uint bundleCount;
    uint ownerShift;
};

#endif
