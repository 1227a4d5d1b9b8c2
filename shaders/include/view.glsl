// The camera and the scene of a pass, and the keys that it draws.
#ifndef VIEW_GLSL
#define VIEW_GLSL
#include "scene.glsl"

// View space has x right, y up and z forward, so z is depth.
struct View {
    SceneTables scene;
    KeyPtr keys;     // the nearest opaque fragment of each pixel, row by row from the bottom
    mat3 toWorld;    // its columns are view space's axes
    vec3 origin;     // the camera's position, rounded
    vec3 originRest; // and what the rounding lost
    vec2 focal;      // pixel = xy / z * focal + center, with z = 1 if orthographic
    vec2 center;     // includes this sample's offset; pixel centres are at half integers
    vec4 toGuard;    // xy / z * toGuard.xy + toGuard.zw runs from 0 to 1 over the guard band
    vec4 frame;      // pixel * xy + zw runs from 0 to 1 over the whole frame, of which this may be a crop
    ivec2 size;
    float near;
    float far;
    uint orthographic;
    uint sampleIndex;
    uint clipCount;
    KeyPtr splatCover; // see splats/cover.glsl
    vec2 splatCenter;  // `center` without the sample's offset, since splats bring their own pixel filter
    vec4 clipPlanes[12]; // in view space, with unit normals that point to what is kept
    uint panoramic;      // depth is then the distance from the camera
    uint64_t cameraRays; // see camera.glsl
};

layout(set = 0, binding = 0, scalar) uniform ViewBlock { View view; };

// A key is depth above an ID, so the smallest is the nearest. An ID is
// (the instance's first bundle * BUNDLE_MESHLETS + meshlet) * MAX_TRIANGLES + triangle.
const uint64_t EMPTY_KEY = ~uint64_t(0);
const uint BUNDLE_SHIFT = 12;

uint pixelIndex(ivec2 pixel) { return uint(pixel.y * view.size.x + pixel.x); }

// Depth in the form that is linear across the screen.
float screenDepth(float z) {
    precise float depth = view.orthographic != 0u ? (z - view.near) / (view.far - view.near) : view.near / z;
    return depth;
}

// A perspective code is the float's own bits, less the four that only huge exponents use.
uint depthCode(float depth) {
    if (view.orthographic != 0u) return uint(clamp(depth, 0.0, 0.99999994) * 4294967296.0);
    return (0x3F800000u - floatBitsToUint(clamp(depth, 2.4e-10, 1.0))) << 4;
}

float codeToZ(uint code) {
    if (view.orthographic != 0u) return mix(view.near, view.far, float(code) / 4294967296.0);
    return view.near / uintBitsToFloat(0x3F800000u - (code >> 4));
}

uint keyCode(uint64_t key) { return uint((key & ~view.scene.idMask) >> 32); }
float keyZ(uint64_t key) { return codeToZ(keyCode(key)); }

// The view-space point at depth z under a position in pixels.
vec3 unproject(vec2 position, float z) {
    return vec3((position - view.center) / view.focal * (view.orthographic != 0u ? 1.0 : z), z);
}

// A splat is projected as if its x / z and y / z lay within these: the whole frame, 1.3 times as wide.
vec4 splatSlopeLimits() {
    vec2 middle = (0.5 - view.frame.zw) / view.frame.xy - view.center, reach = 0.65 / view.frame.xy;
    return vec4(middle - reach, middle + reach) / view.focal.xyxy;
}

// Object space to world axes about the camera, which stays exact far from the world's origin.
mat3x4 relativeTransform(uint instance) {
    mat3x4 transform = view.scene.transforms.at[instance];
    for (int row = 0; row < 3; row++) {
        precise float offset = (transform[row].w - view.origin[row]) - view.originRest[row];
        transform[row].w = offset;
    }
    return transform;
}

// Light and shadow linking
bool inLinkSet(uint owner, uint set) {
    return set == 0u || (uint(view.scene.objects.at[owner].excludedFrom >> set) & 1u) == 0u;
}

// The most that a length grows, by Gershgorin's bound: exact without shear, and safe with it.
float greatestStretch(mat3 linear) {
    mat3 gram = linear * transpose(linear);
    vec3 sums = abs(gram[0]) + abs(gram[1]) + abs(gram[2]);
    return sqrt(max(max(sums.x, sums.y), sums.z));
}

uint bundleOwner(uint bundle) {
    uint cell = bundle >> view.scene.ownerShift;
    uint low = view.scene.bundleOwners.at[cell], high = view.scene.bundleOwners.at[cell + 1u];
    FIND_LAST(low, high, view.scene.firstBundles.at[middle], bundle);
    return low;
}

#endif
