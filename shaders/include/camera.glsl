// What a pixel sees first: through the rasterizer's pinhole, or along a ray of its own.
#ifndef CAMERA_GLSL
#define CAMERA_GLSL
#include "hit.glsl"
#include "tracing/words.glsl"

layout(constant_id = 206) const bool CAMERA_RAYS = false; // the keys come from camera_rays.comp

const uint CAMERA_RAY_BYTES = 32;

// About the camera, on world axes
struct CameraRay {
    vec3 origin;
    vec3 direction; // zero outside a fisheye's circle
};

// The ray through a position in pixels. With CAMERA_RAYS, it is that of the pixel there.
CameraRay cameraRay(vec2 position) {
    if (CAMERA_RAYS) {
        uint index = 2u * pixelIndex(clamp(ivec2(position), ivec2(0), view.size - 1));
        return CameraRay(loadVector(view.cameraRays, index).xyz, loadVector(view.cameraRays, index + 1u).xyz);
    }
    vec3 forward = view.orthographic != 0u ? vec3(0.0, 0.0, 1.0) : normalize(unproject(position, 1.0));
    return CameraRay(view.toWorld * unproject(position, 0.0), view.toWorld * forward);
}

// Along the camera's axis or, in a panorama, along the ray
float depthOf(vec3 offset) { return view.panoramic != 0u ? length(offset) : dot(offset, view.toWorld[2]); }

// The point at some depth, in view space
vec3 pointSeen(ivec2 pixel, float depth) {
    if (view.panoramic != 0u) return loadVector(view.cameraRays, 2u * pixelIndex(pixel) + 1u).xyz * view.toWorld * depth;
    return unproject(vec2(pixel) + 0.5, depth);
}

// How wide a pixel is at a point
float pixelWidthAt(vec3 position) { return (view.orthographic != 0u ? 1.0 : length(position)) / view.focal.x; }

// Sets the change of a hit's weights across a cone of this width, for textures to be filtered by.
void spreadWeights(inout Hit hit, float width) {
    vec3 area = cross(hit.span[1], hit.span[2]), across = unitOr(hit.span[1], vec3(0.0));
    mat2x3 gradients = mat2x3(cross(hit.span[2], area), cross(area, hit.span[1])) * (width / max(dot(area, area), 1e-36));
    vec2 alongX = across * gradients, alongY = cross(hit.faceNormal, across) * gradients;
    hit.weightsDx = vec3(-alongX.x - alongX.y, alongX);
    hit.weightsDy = vec3(-alongY.x - alongY.y, alongY);
}

// Where a ray meets a triangle, which is given as a corner and two edges. One that just misses gets its rim.
vec3 weightsAlong(mat3 span, vec3 origin, vec3 direction) {
    vec3 swept = cross(origin - span[0], direction);
    float area = dot(cross(span[2], span[1]), direction);
    vec2 scaled = vec2(dot(span[2], swept), -dot(span[1], swept));
    vec3 weights = max(vec3(area - scaled.x - scaled.y, scaled) * sign(area), 1e-36);
    return weights / (weights.x + weights.y + weights.z);
}

// Completes the result of loadTriangle.
Hit firstHit(Hit hit, ivec2 pixel) {
    if (!CAMERA_RAYS) return intersect(hit, pixel);
    CameraRay ray = cameraRay(vec2(pixel));
    if (isAnalytic(hit.kind)) return intersectAnalytic(hit, ray.origin, ray.direction);
    hit.weights = weightsAlong(hit.span, ray.origin, ray.direction);
    hit.position = hit.span * vec3(1.0, hit.weights.yz);
    hit.incoming = -ray.direction;
    hit.faceNormal = mix(hit.plane, hit.incoming, bvec3(hit.plane == vec3(0.0)));
    hit.backfacing = dot(hit.faceNormal, hit.incoming) < 0.0;
    spreadWeights(hit, pixelWidthAt(hit.position));
    return hit;
}

#endif
