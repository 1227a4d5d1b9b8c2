#version 460
// Finds what hides the world from each texel, in a few planes through its view ray. A plane's half
// circle is a mask of 32 sectors (Therrien et al., "Screen Space Indirect Lighting with Visibility
// Bitmask"), so light passes behind thin things. Steps grow geometrically to the frame's edge.
#include "lighting/occlusion.glsl"

layout(local_size_x = 16, local_size_y = 16) in;
layout(push_constant, scalar) uniform Push { FloatPtr depths; KeyPtr traced; uint slices; };

const int STEPS = 8;
// A depth sample is taken to be this thick, for each unit of its distance in depth and across.
const vec2 THICKNESS = vec2(0.3, 1.3);
const float MAX_THICKNESS = 0.3; // of the frame's width

// What every tap needs of the uniforms, as factors: lavapipe divides where a GPU would multiply.
struct Grid {
    vec2 scale;  // with the next, from a texel to its place at depth 1
    vec2 offset;
    float perspective; // 1 or 0
    float texelSize;   // at depth 1
};

Grid grid;

float widthAt(float z) { return z * grid.perspective + (1.0 - grid.perspective); }
vec2 placeOf(ivec2 texel) { return vec2(texel) * grid.scale + grid.offset; }
float depthAt(ivec2 texel) { return depths.at[occlusionIndex(texel)]; }
vec3 pointAt(ivec2 texel, float z) { return vec3(placeOf(texel) * widthAt(z), z); }
vec3 pointAt(ivec2 texel) { return pointAt(texel, depthAt(texel)); }

// The step to whichever neighbour better continues the surface, or 0 if both break from it.
vec3 tangentAt(ivec2 texel, ivec2 step, vec3 point) {
    vec3 ahead = pointAt(texel + step) - point, behind = point - pointAt(texel - step);
    vec2 bend = abs(vec2(depthAt(texel + 2 * step) - point.z - 2.0 * ahead.z,
        point.z - depthAt(texel - 2 * step) - 2.0 * behind.z)) + 0.1 * abs(vec2(ahead.z, behind.z));
    bool first = any(lessThan(texel - step, ivec2(0))), last = any(greaterThanEqual(texel + step, lighting.occlusionSize));
    vec3 tangent = (first || bend.x < bend.y) && !last ? ahead : behind;
    float size = occlusionTexelSize(point.z);
    return abs(tangent.z) < 200.0 * size ? tangent / size : vec3(step, 0.0);
}

// The sectors below a direction. They are even in the sine of the angle to the normal.
uint sectorsBelow(vec2 direction, float side, float dither) {
    float sine = mix(side, direction.x / length(direction), direction.y > 0.0);
    uint count = uint(max(nearestInt(sine * 16.0 + (15.5 + dither)), 0));
    return count >= 32u ? ~0u : (1u << count) - 1u;
}

// The sectors that the scene's floor hides, on the screen or off it.
uint floorSectors(vec3 point, mat2x3 plane, float dither) {
    vec3 local = vec4(point, 1.0) * lighting.toFloor;
    mat2x3 axes = transpose(mat3(lighting.toFloor)) * plane;
    vec2 rise = vec2(axes[0].z, axes[1].z);
    if (abs(local.z) < 0.5 * occlusionTexelSize(point.z) || dot(rise, rise) < 1e-8) return 0u;
    // The floor cuts the slice in a line, which ends at its edges or at the surface's horizon.
    vec2 foot = -local.z * rise / dot(rise, rise), along = vec2(rise.y, -rise.x) * (rise.x > 0.0 ? -1.0 : 1.0);
    vec2 start = local.xy + (axes * foot).xy, step = (axes * along).xy;
    vec2 middle = -start / (step + 1e-20), reach = 1.0 / abs(step + 1e-20);
    float from = max(max(middle.x - reach.x, middle.y - reach.y), -foot.y / max(along.y, 1e-20));
    float to = min(middle.x + reach.x, middle.y + reach.y);
    vec2 first = foot + from * along, last = foot + to * along;
    return from < to ? sectorsBelow(first, sign(first.x), dither) ^ sectorsBelow(last, sign(last.x), dither) : 0u;
}

// Away from the floor: the sectors that a wide plane hides if it runs on past the frame's edge.
uint sectorsBeyondFrame(ivec2 texel, vec3 point, vec3 normal, vec2 toEdge, mat2x3 plane, float side, float dither) {
    vec3 last = pointAt(texel + nearestInt(toEdge)), middle = pointAt(texel + nearestInt(0.88 * toEdge));
    vec3 first = pointAt(texel + nearestInt(0.76 * toEdge)), onward = last - first;
    vec3 bend = cross(middle - first, onward);
    bool straight = dot(bend, bend) < 0.002 * square(dot(onward, onward)) && max(first.z, last.z) < NO_SURFACE;
    if (!straight || dot(last - point, normal) <= 0.0) return 0u;
    uint fromEdge = sectorsBelow((last - point) * plane, side, dither);
    return (sectorsBelow(onward * plane, side, dither) ^ fromEdge) | (sectorsBelow((first - point) * plane, side, dither) ^ fromEdge);
}

// `plane` holds the surface's tangent and normal within the slice.
uint hiddenSectors(ivec2 texel, vec3 point, vec3 normal, vec2 heading, mat2x3 plane, float side, vec2 jitter) {
    vec2 room = mix(vec2(texel), vec2(lighting.occlusionSize - 1 - texel), greaterThan(heading, vec2(0.0)));
    room /= max(abs(heading), 1e-6);
    float reach = min(room.x, room.y);
    if (reach < 1.0) return 0u;
    float frameWidth = float(max(lighting.occlusionSize.x, lighting.occlusionSize.y));
    float stride = log2(reach) / float(STEPS), growth = exp2(stride), radius = exp2(stride * jitter.x);
    // All the loads come first, so that they wait together.
    float radii[STEPS], tapDepths[STEPS];
    [[unroll]] for (int step = 0; step < STEPS; step++, radius *= growth) {
        radii[step] = radius;
        tapDepths[step] = depthAt(texel + nearestInt(heading * radius));
    }
    vec2 onFloor = abs((vec4(point, 1.0) * lighting.toFloor).xy);
    bool overFloor = all(bvec2(lighting.hasFloor != 0u, max(onFloor.x, onFloor.y) < 1.0));
    uint hidden = overFloor ? 0u : sectorsBeyondFrame(texel, point, normal, heading * reach, plane, side, jitter.y);
    [[unroll]] for (int step = 0; step < STEPS; step++) {
        ivec2 tap = texel + nearestInt(heading * radii[step]);
        vec3 other = pointAt(tap, tapDepths[step]), front = other - point;
        float size = grid.texelSize * widthAt(other.z);
        float thickness = min(dot(THICKNESS, vec2(abs(front.z), radii[step] * size)), MAX_THICKNESS * frameWidth * size);
        vec3 back = front + thickness * vec3(placeOf(tap) * grid.perspective, 1.0);
        uint sectors = sectorsBelow(front * plane, side, jitter.y) ^ sectorsBelow(back * plane, side, jitter.y);
        // Rounding to a texel leaves the slice, so only the true normal tells what is above the surface.
        hidden |= mix(0u, sectors, all(bvec2(other.z < NO_SURFACE, dot(front, normal) > 0.0)));
    }
    return hidden;
}

void main() {
    ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(texel, lighting.occlusionSize))) return;
    if (depthAt(texel) >= NO_SURFACE) {
        traced.at[occlusionIndex(texel)] = packOcclusion(vec4(0.0), NO_SURFACE);
        return;
    }
    grid = Grid(1.0 / (lighting.occlusionScale * view.focal), unproject(0.5 - lighting.occlusionOffset / lighting.occlusionScale, 1.0).xy,
        float(view.orthographic == 0u), occlusionTexelSize(1.0));
    vec3 point = pointAt(texel);
    vec3 toViewer = view.orthographic != 0u ? vec3(0.0, 0.0, -1.0) : -normalize(point);
    vec3 normal = normalize(cross(tangentAt(texel, ivec2(0, 1), point), tangentAt(texel, ivec2(1, 0), point)));

    // Each texel of a 4x4 block has its own planes and steps, and the blur averages the block.
    uint rank = (uint(texel.x & 3) * 5u + uint(texel.y & 3) * 12u) % 16u;
    vec3 jitter = fract((float(rank) + 0.5) * vec3(1.0, 7.0, 11.0) / 16.0 + float(view.sampleIndex) * vec3(0.0386, 0.7549, 0.5698));
    vec3 right = normalize(vec3(-toViewer.z, 0.0, toViewer.x)), up = cross(right, toViewer);
    vec4 hidden = vec4(0.0), whole = vec4(0.0);
    uint slice = 0u;
    do {
        vec2 turn = unitVector((float(slice) + jitter.x) * PI / float(slices));
        vec3 across = right * turn.x + up * turn.y;
        vec2 heading = normalize((across.xy - toViewer.xy * across.z / toViewer.z) * view.focal);
        vec2 leaning = vec2(dot(normal, across), max(dot(normal, toViewer), 1e-4));
        vec2 unit = normalize(leaning);
        mat2x3 plane = mat2x3(across * unit.y - toViewer * unit.x, across * unit.x + toViewer * unit.y);
        uint sectors = lighting.hasFloor != 0u ? floorSectors(point, plane, jitter.z) : 0u;
        float side = -1.0;
        [[dont_unroll]] do {
            vec2 shift = fract(jitter.yz + float(slice) * 0.618 + side * 0.25);
            sectors |= hiddenSectors(texel, point, normal, heading * side, plane, side, shift);
        } while ((side += 2.0) < 2.0);
        [[unroll]] for (int group = 0; group < 8; group++) {
            float sine = (float(group) - 3.5) / 4.0;
            vec2 direction = vec2(sine, sqrt(1.0 - sine * sine));
            // Planes crowd together around the view ray, so a sector weighs its distance from it.
            vec4 weighted = abs(dot(direction, leaning.yx)) * vec4(plane * direction, 1.0);
            hidden += weighted * 0.25 * float(bitCount(sectors >> (4 * group) & 15u));
            whole += weighted;
        }
    } while (++slice < slices);
    hidden /= whole.w;
    vec3 covariance = hidden.xyz - hidden.w * whole.xyz / whole.w;
    traced.at[occlusionIndex(texel)] = packOcclusion(vec4(view.toWorld * covariance * 4.0, hidden.w), point.z);
}
