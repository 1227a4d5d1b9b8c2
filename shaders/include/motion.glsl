// Where a surface is seen at another time.
#ifndef MOTION_GLSL
#define MOTION_GLSL
#include "hit.glsl"
#include "lighting/state.glsl"

READ_POINTER(AddressPtr, uint64_t, 8);

// The scene and the camera at that time
struct Moment {
    TransformPtr transforms;
    AddressPtr positions; // of each instance that deforms, or null; null itself if none does
    mat3 toWorld;
    vec3 shift; // from its camera to this one
    vec2 focal;
    vec2 center;
};

// For a point about that moment's camera
vec2 pixelAt(Moment moment, vec3 point) {
    point *= moment.toWorld;
    return point.xy / (view.orthographic != 0u ? 1.0 : max(point.z, view.near)) * moment.focal + moment.center;
}

vec2 pixelAt(Moment moment, Hit hit) {
    mat3x4 transform = moment.transforms.at[hit.instance];
    vec3 offset = aboutCamera(vec3(transform[0].w, transform[1].w, transform[2].w)) + moment.shift;
    mat3 corners = hit.corners;
    uint64_t address = uint64_t(moment.positions) == 0ul ? 0ul : moment.positions.at[hit.instance];
    if (address != 0ul) {
        Vec3Ptr positions = Vec3Ptr(address);
        corners = mat3(positions.at[hit.vertices.x], positions.at[hit.vertices.y], positions.at[hit.vertices.z]);
    }
    return pixelAt(moment, corners * hit.weights * mat3(transform) + offset);
}

#endif
