// Eye-dome lighting (Boucheny, 2009), for points that have no normals: a pixel is darker the more
// its neighbours stand in front of it, so slopes are shaded and steps are outlined.
#ifndef EYE_DOME_GLSL
#define EYE_DOME_GLSL
#include "view.glsl"

const float DOME_REACH = 0.002;  // in heights of the frame
const float DOME_STRENGTH = 0.6;
const float STEEPEST_RISE = 12.0; // so that points behind a sparse cloud do not turn black

float eyeDome(ivec2 pixel, float z) {
    int reach = max(int(DOME_REACH / view.frame.y + 0.5), 1);
    float run = float(reach) * (view.orthographic != 0u ? 1.0 : z) / abs(view.focal.y), rises = 0.0;
    [[unroll]] for (int side = 0; side < 4; side++) {
        ivec2 step = (side < 2 ? ivec2(reach, 0) : ivec2(0, reach)) * (side % 2 * 2 - 1);
        uint64_t key = view.keys.at[pixelIndex(clamp(pixel + step, ivec2(0), view.size - 1))];
        if (key != EMPTY_KEY) rises += clamp((z - keyZ(key)) / run, 0.0, STEEPEST_RISE);
    }
    return 1.0 / (1.0 + DOME_STRENGTH * 0.5 * rises);
}

#endif
