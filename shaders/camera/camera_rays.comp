#version 460
// Fills the keys as the rasterizer would, for a camera that is no pinhole. The first step sends each pixel's ray.
// Each later one enters what the ray met, and sends it on if more can be seen behind that.
#include "camera_rays.glsl"
#include "material.glsl"

layout(local_size_x = RAY_GROUP) in;

// In view space. Zero outside a fisheye's circle.
vec3 panoramaDirection(vec2 place) {
    vec2 around = vec2(sin(place.x), cos(place.x));
    if (camera.projection == PROJECTION_EQUIRECTANGULAR) return vec3(around * cos(place.y), sin(place.y)).xzy;
    if (camera.projection == PROJECTION_CYLINDER) return normalize(vec3(around, place.y).xzy);
    if (camera.projection == PROJECTION_CUBE_FACE) return normalize(vec3(tan(place), 1.0));
    float radius = max(length(place), 1e-9), angle = 0.0;
    [[unroll]] for (int power = 4; power >= 0; power--) angle = angle * radius + camera.polynomial[power];
    if (camera.projection == PROJECTION_EQUISOLID) angle = radius < 2.0 ? 2.0 * atan(radius, sqrt(4.0 - square(radius))) : FAR_AWAY;
    return abs(angle) > camera.widestAngle ? vec3(0.0) : vec3(place / radius * sin(angle), cos(angle));
}

vec2 pointOnAperture(vec2 random) {
    if (camera.blades == 0u) return camera.aperture * pointInDisc(random);
    float side = random.y * float(camera.blades), wedge = 2.0 * PI / float(camera.blades);
    float middle = camera.bladeAngle + wedge * floor(side);
    return camera.aperture * sqrt(random.x) * mix(unitVector(middle - 0.5 * wedge), unitVector(middle + 0.5 * wedge), fract(side));
}

// A thin lens
CameraRay rayThrough(ivec2 pixel) {
    vec2 position = vec2(pixel) + 0.5;
    if (uint64_t(camera.smears) != 0ul) position -= unpackHalf2x16(uint(camera.smears.at[pixelIndex(pixel)]));
    vec3 origin = unproject(position, 0.0), focus = unproject(position, camera.focus);
    mat3 lens = mat3(1.0);
    if (view.panoramic != 0u) {
        vec3 direction = panoramaDirection((position - view.center) / view.focal);
        if (direction == vec3(0.0)) return CameraRay(direction, direction);
        focus = direction * camera.focus;
        lens = basisAround(direction);
    }
    origin += lens * vec3(pointOnAperture(drawFor(FOR_LENS, pixel)), 0.0);
    return CameraRay(view.toWorld * origin, view.toWorld * normalize(focus - origin));
}

// A key with this ID, at a point
uint64_t keyAt(vec3 point, uint64_t id) {
    uint64_t depth = uint64_t(depthCode(screenDepth(depthOf(point)))) << 32 & ~view.scene.idMask;
    return (view.clipCount > 0u ? depth & ~capBit() : depth) | id;
}

// A cap lies where the ray enters the section if the pinhole sees one at that point.
uint64_t capAt(vec3 point) {
    vec3 seen = point * camera.pinhole.toWorld;
    vec2 position = seen.xy / (camera.pinhole.orthographic != 0u ? 1.0 : max(seen.z, 1e-9)) * camera.pinhole.focal + camera.pinhole.center;
    ivec2 size = camera.pinhole.size, pixel = ivec2(clamp(position, vec2(0.0), vec2(size - 1)));
    uint64_t key = camera.pinhole.keys.at[pixel.y * size.x + pixel.x];
    return key != EMPTY_KEY && isCap(key) ? keyAt(point, key & (view.scene.idMask | capBit())) : EMPTY_KEY;
}

void start(uint index) {
    CameraRay ray = rayThrough(ivec2(index % view.size.x, index / view.size.x));
    storeVector(view.cameraRays, 2u * index, vec4(ray.origin, 0.0));
    storeVector(view.cameraRays, 2u * index + 1u, vec4(ray.direction, 0.0));
    if (ray.direction == vec3(0.0) || view.scene.instanceCount == 0u) return;
    vec2 range = vec2(view.near, view.far) / depthOf(ray.direction), kept = withinSections(ray.origin, ray.direction, range);
    uint64_t cap = kept.x > range.x && kept.x < kept.y ? capAt(ray.origin + ray.direction * kept.x) : EMPTY_KEY;
    if (cap != EMPTY_KEY) view.keys.at[index] = cap;
    else pushRay(batch.leaving, Ray(ray.origin + ray.direction * range.x, range.y - range.x, ray.direction, SEEN_BY_CAMERA | RAY_FINDS_NEAREST, vec3(0.0), index));
}

// The tracer has let the ray pass grey transparency by chance, so only a tint leaves more to be seen.
bool isLayer(uint material) {
    MaterialRecordPtr record = materialRecord(material);
    uvec3 clear = floatBitsToUint(record.at[0].closure.transparent);
    return camera.allAreLayers != 0u || clear != clear.xxx || has(record.at[0].lobes, camera.layerLobes);
}

// The ray's colour counts its layers.
void arrive(Ray ray, uvec4 words) {
    Hit hit = hitOf(Found(words.x, words.y, uintBitsToFloat(words.zw)), ray);
    uint counts = view.scene.geometries.at[hit.geometry].meshlets.at[hit.meshlet].counts;
    uint slotFlags = view.scene.slots.at[view.scene.instances.at[hit.instance].firstSlot + materialSlot(counts)].flags;
    uint64_t key = keyAt(hit.position, (uint64_t(view.scene.firstBundles.at[hit.instance]) << BUNDLE_SHIFT) + words.y);
    bool isLast = uint64_t(batch.leaving.header) == 0ul;
    if (!(hit.backfacing && has(slotFlags, CULLS_BACKFACES))) {
        uint layer = uint(ray.color.r++);
        if (layer == camera.layerCount || !isLayer(hit.material)) {
            view.keys.at[ray.target] = key;
            return;
        }
        camera.layers.at[layer * uint(view.size.x * view.size.y) + ray.target] = key;
    }
    ray.reach -= distance(hit.position, ray.origin);
    ray.origin = hit.position + hit.faceNormal * (hit.backfacing ? 1.0 : -1.0) * clearance(hit);
    if (!isLast) pushRay(batch.leaving, ray);
}

void main() {
    uint place = THREAD_INDEX;
    if (uint64_t(batch.arriving.header) == 0ul) {
        if (place < batch.pixels) start(batch.firstPixel + place);
    } else if (place < batch.arriving.header.at[0].count) {
        uvec4 words = loadWords(batch.found + place * 16u);
        if (words.x != NONE) arrive(loadRay(batch.arriving, place), words);
    }
}
