// What the driver builds its acceleration structures from: see native_bridge/passes/tracing/driver_tracer.py.
#ifndef TRACING_DRIVER_INPUTS_GLSL
#define TRACING_DRIVER_INPUTS_GLSL
#include "tree.glsl"

// Every meshlet takes MAX_TRIANGLES places, so that the driver's number for a primitive is ours.
const uint CORNERS_BYTES = 36;
const uint AABB_BYTES = 24;
const uint DRIVER_INSTANCE_BYTES = 64; // VkAccelerationStructureInstanceKHR

// The driver has a geometry about this point: its centre if it lies far from its own origin, as maps do.
vec3 pivotOf(uint geometry) {
    vec4 sphere = view.scene.geometries.at[geometry].sphere;
    return length(sphere.xyz) > 2.0 * sphere.w ? sphere.xyz : vec3(0.0);
}

struct InputJob {
    uint64_t target;
    uint geometry;
    uint firstPlace; // among those of all jobs
};

READ_POINTER(InputJobPtr, InputJob, 8);

struct PrimitiveInputs {
    InputJobPtr jobs;
    uint jobCount;
    uint placeCount;
};

struct InstanceInputs {
    uint64_t target;
    GeometryTreePtr structures; // `nodes` is the address of each
    uint64_t anyStructure;      // for instances that rays cannot meet
    vec3 anchor;
};

#endif
