// What the functions of an analytic kind take and give. All is in object space, unless it says otherwise.
#ifndef KINDS_PRIMITIVE_GLSL
#define KINDS_PRIMITIVE_GLSL
#include "../geometry.glsl"

READ_POINTER(WordPairPtr, uvec2, 8);

// One of the up to MAX_TRIANGLES that a meshlet holds.
struct Primitive {
    uint kind;
    Vec3Ptr positions; // these two are its geometry's
    WordPtr topology;
    uint offset;       // of its meshlet's words in the topology
    uint index;        // within its meshlet
};

// A traced ray starts at anchor + offset. The anchor is the camera, and is taken from coordinates
// first, so that the ray stays exact where they are large.
struct ObjectRay {
    vec3 anchor;
    vec3 offset;
    vec3 direction;
};

vec3 toRayStart(ObjectRay ray, vec3 point) {
    precise vec3 relative = (point - ray.anchor) - ray.offset;
    return -relative;
}

// A ray that is known to meet a primitive.
struct ShadingRay {
    mat3x4 transform; // from object space to world axes about the camera
    mat3 toObject;    // of directions, as direction * toObject
    vec3 origin;      // about the camera, on world axes
    vec3 direction;
};

vec3 toRayStart(ShadingRay ray, vec3 point) { return (ray.origin - vec4(point, 1.0) * ray.transform) * ray.toObject; }

// Where a ray meets a primitive. Its attributes are those of two rows, mixed by `u`.
struct SurfacePoint {
    vec3 center;
    vec3 outward;     // from the centre to the surface
    vec3 normal;      // unit, or zero to face the camera
    vec3 axis;        // how the centre moves as u runs from 0 to 1; may be zero
    float u;
    uvec2 rows;
};

// Dividing first keeps the square in range under any scale.
vec3 unitOr(vec3 vector, vec3 fallback) {
    float largest = max(max(abs(vector.x), abs(vector.y)), abs(vector.z));
    return largest > 1e-36 ? normalize(vector / largest) : fallback;
}

#endif
