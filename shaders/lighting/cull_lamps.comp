#version 460
// Lists the lamps that reach each cell. One workgroup takes a cell.
#include "lighting/cells.glsl"

const uint THREADS = LAMP_CELL;
layout(local_size_x = THREADS) in;

shared uint nearestCode, farthestCode;

// Whether a lamp reaches the cell between two depths. The box and the sphere both hold that part.
bool reaches(Lamp lamp, vec2 low, vec2 high, float near, float far) {
    if (lamp.inverseRange == 0.0) return true;
    vec3 least = min(unproject(low, near), unproject(low, far)), most = max(unproject(high, near), unproject(high, far));
    vec3 position = aboutCamera(lamp.position) * view.toWorld;
    if (distance(position, clamp(position, least, most)) * lamp.inverseRange > 1.001) return false;

    vec3 toCenter = 0.5 * (least + most) - position;
    float radius = 0.5 * distance(least, most) * 1.001, along = -dot(toCenter, lamp.axes[2] * view.toWorld);
    if (lamp.kind >= LAMP_RECTANGLE) return along > -radius;
    if (lamp.coneCosine <= 0.0) return true;
    vec2 edge = normalize(vec2(lamp.coneCosine * min(lamp.coneScale.x, lamp.coneScale.y), sqrt(1.0 - square(lamp.coneCosine))));
    return edge.x * sqrt(max(dot(toCenter, toCenter) - square(along), 0.0)) - edge.y * along < radius;
}

void main() {
    uint thread = gl_LocalInvocationIndex;
    ivec2 corner = ivec2(gl_WorkGroupID.xy * LAMP_CELL);
    if (thread == 0u) nearestCode = NONE, farthestCode = 0u;
    barrier();
    uint nearest = NONE, farthest = 0u;
    for (int row = 0; row < LAMP_CELL; row++) {
        uint code = keyCode(view.keys.at[pixelIndex(min(corner + ivec2(thread, row), view.size - 1))]);
        nearest = min(nearest, code);
        farthest = max(farthest, code);
    }
    atomicMin(nearestCode, nearest);
    atomicMax(farthestCode, farthest);
    barrier();

    float far = min(codeToZ(farthestCode), view.far), near = min(codeToZ(nearestCode), far);
    float slack = 1e-3 * (view.orthographic != 0u ? view.far - view.near : far);
    for (uint job = thread; job < 2u * lampWords(); job += THREADS) {
        bool opaque = job < lampWords();
        uint word = job % lampWords(), bits = 0u;
        for (uint index = 32u * word; index < min(32u * word + 32u, lighting.lampCount); index++) {
            bool reached = reaches(lighting.lamps.at[index], vec2(corner - 1), vec2(corner + LAMP_CELL + 1),
                opaque ? near - slack : view.near, far + slack);
            bits |= uint(reached) << (index % 32u);
        }
        lighting.cells.at[cellStart(gl_WorkGroupID.xy, opaque) + word] = bits;
    }
}
