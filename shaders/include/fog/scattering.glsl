// The light that media scatter along a ray: tracks it, and sends shadow rays from two of its points.
#ifndef FOG_SCATTERING_GLSL
#define FOG_SCATTERING_GLSL
#include "beams.glsl"
#include "tracking.glsl"

// What each of a ray's random numbers is for
const uint FOR_STEPS = 0;        // and for the point in the beam
const uint FOR_POINT = 1;
const uint FOR_BEAM = 2;
const uint FOR_CANDIDATE = 3;    // and for the choice of a light among its kind
const uint FOR_PHASE = 4;
const uint FOR_CONTINUATION = 5;
const uint FOR_FOG_LIGHTS = 8;   // one for each candidate
const uint FOG_USES = 0x20000;   // where they start, clear of the surfaces' and the camera's

struct FogRequest {
    FogRay ray;
    vec3 weight;     // zero if no light is to be scattered
    float steps;     // see Errand
    float lampRange;
    Sequence sequence;
    uint firstUse;
    RayQueue shadows;
    uvec2 targets;   // of the ray to a lamp and of that to other light. Where they are the same, one ray serves both.
    bool leavesEvenWorld; // to a ray that goes on from the point that is drawn
};

vec2 drawFor(FogRequest request, uint use) { return randomPair(request.sequence, request.firstUse + use); }
vec3 pointOf(FogRay ray, ScatteringPoint point) { return ray.origin + ray.direction * point.range; }
uint receiverAt(ScatteringPoint point) { return point.instance == NONE ? NONE : view.scene.instances.at[point.instance].owner; }

// The first two candidates are the beam's lamp, at its own point and at the one that was drawn.
// Then come those of a surface but for such lamps, and last the world in a direction from the phase function.
const uint BEAM_POINTS = 2;

// Its light is what reaches the ray's origin, if nothing is in the way.
LightSample fogCandidate(FogRequest request, Tracked tracked, Beam beam, ScatteringPoint point, uint index) {
    vec3 position = pointOf(request.ray, point), heading = request.ray.direction;
    vec2 random = drawFor(request, FOR_FOG_LIGHTS + index);
    float pdf = meanOf(point.amount) / meanOf(tracked.albedo);
    bool byPhase = index == BEAM_POINTS + candidateCount();
    LightSample light;
    if (HAS_LOCAL_LAMPS && index < BEAM_POINTS) {
        light = sampleOneLamp(beam.lamp, position, receiverAt(point), random);
        pdf = (pdf + beamPdf(beam, point.range)) * beam.chance; // the balance heuristic
    } else if (byPhase) {
        vec3 direction = samplePhase(point.anisotropy, heading, random);
        light = worldToward(direction, phaseFunction(point.anisotropy, dot(direction, heading)));
        light.light *= powerHeuristic(light.pdf, worldPdf(direction));
    } else {
        light = sampleCandidate(index - BEAM_POINTS, position, vec3(0.0), receiverAt(point), drawFor(request, FOR_CANDIDATE).y, random);
        if (light.lamp != NONE && lighting.lamps.at[light.lamp].kind != LAMP_SUN) light.light = vec3(0.0);
    }
    float phase = phaseFunction(point.anisotropy, dot(light.direction, heading));
    if (HAS_WORLD_MAP && index == BEAM_POINTS + worldCandidate()) phase *= powerHeuristic(light.pdf, phase);
    light.light = finite(light.light * request.weight * point.amount * (light.scattered * phase / pdf));
    return light;
}

bool isCandidate(FogRequest request, Beam beam, uint index) {
    if (index < BEAM_POINTS) return beam.lamp != NONE;
    index -= BEAM_POINTS;
    if (index < firstOfTree()) return lighting.lamps.at[index].kind == LAMP_SUN;
    if (index < worldCandidate()) return uint64_t(lighting.emitters) != 0ul;
    return HAS_WORLD_MAP || !request.leavesEvenWorld;
}

// Candidates are taken by the root of their light, as at a surface.
void sendFogShadowRays(FogRequest request, Tracked tracked, Beam beam) {
    uint index = 0u, last = BEAM_POINTS + candidateCount();
    uint lastLamp = request.targets.x == request.targets.y ? last : BEAM_POINTS + firstOfTree() - 1u;
    float choice = drawFor(request, FOR_CANDIDATE).x, total = 0.0;
    LightSample taken;
    vec3 from;
    [[dont_unroll]] do {
        ScatteringPoint point = index == 0u ? tracked.asked : tracked.drawn;
        if (point.amount != vec3(0.0) && isCandidate(request, beam, index)) {
            LightSample light = fogCandidate(request, tracked, beam, point, index);
            float weight = sqrt(largest(abs(light.light)));
            total += weight;
            light.light /= weight;
            if (weight > 0.0 && takes(choice, weight / total)) {
                taken = light;
                from = pointOf(request.ray, point);
            }
        }
        if (total > 0.0 && (index == lastLamp || index == last)) {
            vec3 color = finite(taken.light * total * lightNodes(taken, from));
            pushRay(request.shadows, Ray(from, 0.9999 * taken.range, taken.direction, taken.rayFlags, color, request.targets[int(index == last)]));
            total = 0.0;
        }
    } while (++index <= last);
}

Tracked scatterAlong(FogRequest request) {
    bool scatters = MEDIA_SCATTER && request.weight != vec3(0.0);
    Beam beam = Beam(NONE, 0.0, 0.0, 1.0, vec2(0.0));
    if (HAS_LOCAL_LAMPS && scatters) beam = drawBeam(request.ray, drawFor(request, FOR_BEAM));
    vec2 random = drawFor(request, FOR_STEPS);
    float asked = beam.lamp == NONE ? -1.0 : sampleBeam(beam, random.y);
    Tracked tracked = track(request.ray, Errand(request.steps, random.x, scatters, drawFor(request, FOR_POINT), asked, request.lampRange));
    if (scatters && meanOf(tracked.albedo) > 0.0) sendFogShadowRays(request, tracked, beam);
    return tracked;
}

#endif
