#version 460
// Gives each pixel a time of its own within the sample's slice of the shutter, so that a fast thing leaves a
// streak and not copies. What the pinhole sees is moved along its motion, to the pixels whose time brings it
// there. Each keeps the nearest, as a word of depth above how far it came, and its camera ray goes back as far.
#include "camera_rays.glsl"
#include "splats/cover.glsl"

layout(local_size_x = 16, local_size_y = 8) in;

const float LONGEST_SMEAR = 1024.0; // pixels, which bounds a thread's work

// From -0.5 to 0.5
float timeOf(ivec2 pixel) { return drawFor(FOR_TIME, pixel).x - 0.5; }

void offer(ivec2 pixel, uint depth, vec2 shift) { atomicMin(camera.smears.at[pixelIndex(pixel)], packUint2x32(uvec2(packHalf2x16(shift), depth))); }

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(pixel, view.size))) return;
    uint64_t key = view.keys.at[pixelIndex(pixel)];
    if (uint64_t(camera.pinholeLayers) != 0ul) key = min(key, camera.pinholeLayers.at[pixelIndex(pixel)]);
    key = nearestWithSplats(pixelIndex(pixel), key);
    vec2 motion;
    if (key == EMPTY_KEY) {
        vec3 far = view.toWorld * unproject(vec2(pixel) + 0.5, view.far);
        motion = pixelAt(camera.moments[1], far) - pixelAt(camera.moments[0], far);
    } else {
        Hit hit = loadHit(key, pixel);
        motion = pixelAt(camera.moments[1], hit) - pixelAt(camera.moments[0], hit);
    }
    float span = max(abs(motion.x), abs(motion.y));
    motion = span < 1e9 ? motion * min(LONGEST_SMEAR / max(span, 1e-9), 1.0) : vec2(0.0);
    // Where nothing else arrives, this surface has left, and what lies beside it stands for what lay behind.
    offer(pixel, NONE - 1u, motion * timeOf(pixel));
    bool isWide = abs(motion.x) >= abs(motion.y);
    float major = isWide ? motion.x : motion.y, slope = (isWide ? motion.y : motion.x) / (major == 0.0 ? 1.0 : major);
    int reach = int(0.5 * abs(major) + 1.0), step = -2 * reach;
    // The line passes between two pixels of each column, or of each row.
    [[dont_unroll]] do {
        ivec2 offset = ivec2(step >> 1, int(floor(slope * float(step >> 1))) + (step & 1)), target = pixel + (isWide ? offset : offset.yx);
        if (any(greaterThanEqual(uvec2(target), uvec2(view.size)))) continue;
        vec2 shift = motion * timeOf(target);
        // The surface may reach as far as the next pixels' centres. The ray finds its true edge.
        if (all(lessThan(abs(shift - vec2(target - pixel)), vec2(1.0)))) offer(target, min(keyCode(key), NONE - 2u), shift);
    } while (++step <= 2 * reach + 1);
}
