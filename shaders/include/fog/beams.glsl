// Equiangular sampling (Kulla and Fajardo, 2012): draws a lamp, and a point of a ray by how near it is to that.
#ifndef FOG_BEAMS_GLSL
#define FOG_BEAMS_GLSL
#include "../paths/light_choice.glsl"
#include "spans.glsl"

const uint BEAM_CANDIDATES = 24; // of more lamps, the light tree draws so many

// The part of a ray that a lamp shines on, as the lamp sees it
struct Beam {
    uint lamp;      // NONE if there is none
    float chance;   // that it was drawn with
    float nearest;  // the range of the ray's point that is nearest to the lamp
    float distance; // from there to the lamp
    vec2 angles;    // from there to the part's ends
};

// The part of a range in the cone about -z with this tangent
vec2 withinCone(vec3 start, vec3 step, float tangent, vec2 range) {
    float crossing = -start.z * inverseOf(step).z;
    range = step.z > 0.0 ? vec2(range.x, min(range.y, crossing)) : vec2(max(range.x, crossing), range.y);
    if (step.z == 0.0) range.y = start.z < 0.0 ? range.y : -MEDIA_REACH;
    if (tangent > 8.0) return range;
    vec3 metric = vec3(1.0, 1.0, -square(tangent));
    float a = dot(step * metric, step), b = dot(start * metric, step), discriminant = b * b - a * dot(start * metric, start);
    if (abs(a) < 1e-7) return range;
    vec2 roots = -b / a + vec2(-1.0, 1.0) * sqrt(max(discriminant, 0.0)) / abs(a);
    if (a < 0.0) roots = step.z > 0.0 ? vec2(-MEDIA_REACH, roots.x) : vec2(roots.y, MEDIA_REACH);
    return vec2(max(range.x, roots.x), min(range.y, roots.y));
}

// Its `chance` is how much light the part gets.
Beam beamOf(uint index, FogRay ray, vec2 range) {
    Lamp lamp = lighting.lamps.at[index];
    vec3 toLamp = aboutCamera(lamp.position) - ray.origin;
    float nearest = dot(toLamp, ray.direction), radius = isAreaLamp(lamp) ? length(lamp.extent) : lamp.extent.x;
    vec3 start = (ray.direction * nearest - toLamp) * lamp.axes, step = ray.direction * lamp.axes;
    float distance = max(length(start), max(radius, 1e-5 * abs(nearest) + 1e-9)), power = largest(abs(lamp.intensity)) * lamp.scattered;
    range -= nearest;
    if (isAreaLamp(lamp) || (lamp.coneSharpness != 0.0 && lamp.coneCosine > 0.15)) {
        vec3 scale = isAreaLamp(lamp) ? vec3(1.0) : vec3(lamp.coneScale, 1.0);
        float tangent = isAreaLamp(lamp) ? lamp.spreadTangent : sqrt(1.0 - square(lamp.coneCosine)) / lamp.coneCosine;
        if (lamp.spreadTangent > 0.0) power *= lamp.spreadScale * lamp.spreadTangent;
        // The cone's tip lies so far behind the lamp that it holds the light of all the lamp's points.
        float behind = tangent > 0.0 ? radius * largest(scale) * sqrt(1.0 + 1.0 / square(tangent)) : 0.0;
        range = withinCone(start * scale - vec3(0.0, 0.0, behind), step * scale, tangent > 0.0 ? tangent : 1e9, range);
    }
    vec2 angles = atan(range / distance);
    return Beam(index, max(angles.y - angles.x, 0.0) * power / distance, nearest, distance, angles);
}

Beam drawBeam(FogRay ray, vec2 random) {
    Beam taken = Beam(NONE, 0.0, 0.0, 1.0, vec2(0.0));
    vec2 range = foggyPart(ray, VOLUME_SCATTERS);
    bool asksTree = lighting.lampCount > BEAM_CANDIDATES && lighting.lightTree.firstLeaf != 0u;
    uint index = 0u, count = asksTree ? BEAM_CANDIDATES : lighting.lampCount;
    float total = 0.0;
    if (range.x < range.y && count != 0u) [[dont_unroll]] do {
        uint lamp = index;
        float chance = 1.0;
        if (asksTree) {
            float along = (float(index) + random.y) / float(count), at = mix(range.x, min(range.y, range.x + view.far), square(along));
            lamp = pickFromTree(ray.origin + ray.direction * at, vec3(0.0), fract(random.y + 0.618034 * float(index)), chance);
            chance *= float(count);
        }
        if (lamp >= lighting.lampCount || lighting.lamps.at[lamp].kind == LAMP_SUN) continue;
        Beam beam = beamOf(lamp, ray, range);
        if (!(beam.chance > 0.0)) continue;
        total += beam.chance / chance;
        if (takes(random.x, beam.chance / chance / total)) taken = beam;
    } while (++index < count);
    taken.chance /= max(total, 1e-30);
    return taken;
}

float sampleBeam(Beam beam, float random) { return beam.nearest + beam.distance * tan(mix(beam.angles.x, beam.angles.y, random)); }

float beamPdf(Beam beam, float range) {
    float along = range - beam.nearest, angle = atan(along / beam.distance);
    bool isWithin = angle > beam.angles.x - 1e-4 && angle < beam.angles.y + 1e-4;
    return isWithin ? beam.distance / ((beam.angles.y - beam.angles.x) * (square(beam.distance) + square(along))) : 0.0;
}

#endif
