// Lamps as shapes that glow: points drawn on them, and rays that meet them.
#ifndef LIGHTING_LAMPS_GLSL
#define LIGHTING_LAMPS_GLSL
#include "state.glsl"

const float SINGULAR_PDF = 1e30; // of a lamp that has no size, or that only shadow rays may find

// A lamp's light from one direction, for an intensity of 1
struct LampRay {
    vec3 direction;
    float range;
    float light;
    float pdf; // over solid angle. It only weighs samples against the BSDF's, so it may be rough.
};

bool isSun(Lamp lamp) { return !HAS_LOCAL_LAMPS || lamp.kind == LAMP_SUN; }
bool isAreaLamp(Lamp lamp) { return HAS_LOCAL_LAMPS && lamp.kind >= LAMP_RECTANGLE; }
float areaOf(Lamp lamp) { return lamp.extent.x * lamp.extent.y * (lamp.kind == LAMP_RECTANGLE ? 4.0 : PI); }

// The share of its light that a spot's cone, or an area lamp's grid, lets out against a direction
float lampFalloff(Lamp lamp, vec3 direction) {
    vec3 local = direction * lamp.axes;
    if (isSun(lamp) || (lamp.spreadTangent == 0.0 && lamp.coneSharpness == 0.0)) return 1.0;
    if (isAreaLamp(lamp)) return max(lamp.spreadTangent - length(local.xy) / max(local.z, 1e-9), 0.0) * lamp.spreadScale;
    return smoothstep(0.0, 1.0, (normalize(local * vec3(lamp.coneScale, 1.0)).z - lamp.coneCosine) * lamp.coneSharpness);
}

float areaLampPdf(Lamp lamp, float range, float height) {
    float area = lamp.spreadTangent > 0.0 ? min(areaOf(lamp), PI * square(height * lamp.spreadTangent)) : areaOf(lamp);
    return min(square(range) * range / max(area * height, 1e-30), SINGULAR_PDF);
}

// Draws evenly over the solid angle of a rectangle, which is given about the foot of a point at some height
// over it (Urena, Fajardo and King, 2013). Returns the place, and that solid angle.
vec3 sampleRectangle(vec2 low, vec2 high, float height, vec2 random) {
    vec4 sides = vec4(-low.y, high.x, high.y, -low.x);
    sides *= inversesqrt(sides * sides + square(height));
    vec4 sines = sides * sides.yzwx, corners = atan(sines, sqrt(max(1.0 - sines * sines, 0.0)));
    float solidAngle = dot(corners, vec4(1.0));
    vec2 turn = unitVector(random.x * solidAngle - corners.z - corners.w);
    float along = turn.x * sides.x + sides.z;
    float x = height * turn.y * sign(along) * inversesqrt(max(square(along) + (square(sides.x) - 1.0) * square(turn.y), 1e-20));
    x = clamp(x, low.x, high.x);
    float baseSquared = square(x) + square(height);
    float sine = mix(low.y * inversesqrt(baseSquared + square(low.y)), high.y * inversesqrt(baseSquared + square(high.y)), random.y);
    return vec3(x, clamp(sine * sqrt(baseSquared / max(1.0 - square(sine), 1e-12)), low.y, high.y), solidAngle);
}

const float LEAST_SOLID_ANGLE = 0.02; // a smaller rectangle's is lost to rounding, and its light is nearly even

LampRay sampleAreaLamp(Lamp lamp, vec3 toLamp, vec2 random) {
    vec3 centre = toLamp * lamp.axes;
    // A grid shows only the part that lies straight ahead.
    vec2 low = -lamp.extent, high = lamp.extent;
    if (lamp.spreadTangent > 0.0) {
        low = max(low, -centre.xy - centre.z * lamp.spreadTangent);
        high = min(high, -centre.xy + centre.z * lamp.spreadTangent);
    }
    if (centre.z <= 0.0 || any(greaterThanEqual(low, high))) return LampRay(lamp.axes[2], 1.0, 0.0, 1.0);
    float share = (high.x - low.x) * (high.y - low.y) / areaOf(lamp);
    bool isWholeEllipse = lamp.kind == LAMP_ELLIPSE && share > 1.0;
    vec2 place = isWholeEllipse ? lamp.extent * pointInDisc(random) : mix(low, high, random);
    vec3 drawn = sampleRectangle(low + centre.xy, high + centre.xy, centre.z, random);
    bool byAngle = !isWholeEllipse && drawn.z > LEAST_SOLID_ANGLE;
    vec3 toward = vec3(byAngle ? drawn.xy : centre.xy + place, centre.z);
    float range = length(toward), light = byAngle ? drawn.z / areaOf(lamp) : min(share, 1.0) * centre.z / (range * square(range));
    if (lamp.kind == LAMP_ELLIPSE && !isWholeEllipse && length((toward.xy - centre.xy) / lamp.extent) > 1.0) light = 0.0;
    return LampRay(lamp.axes * toward / range, range, light, areaLampPdf(lamp, range, centre.z));
}

// The cone that a sun or a round lamp fills
struct Cone {
    vec3 axis;
    float range;   // to the lamp's centre
    float versine; // 1 - the cosine of half its angle; 2 inside a sphere
};

Cone coneOf(Lamp lamp, vec3 toLamp) {
    if (isSun(lamp)) toLamp = lamp.axes[2];
    float range = max(length(toLamp), 1e-9), ratio = square(lamp.extent.x / range);
    float sineSquared = lamp.kind == LAMP_SPHERE ? ratio : ratio / (1.0 + ratio);
    return Cone(toLamp / range, range, sineSquared > 1.0 ? 2.0 : sineSquared / (1.0 + sqrt(1.0 - sineSquared)));
}

LampRay withinCone(Lamp lamp, Cone cone, vec3 direction, float light) {
    float cosine = dot(direction, cone.axis), range = cone.range / max(cosine, 1e-9);
    if (lamp.kind == LAMP_SPHERE) {
        float halfChord = sqrt(max(square(lamp.extent.x) - square(cone.range * length(cross(direction, cone.axis))), 0.0));
        range = cone.range * cosine + (cone.versine == 2.0 ? halfChord : -halfChord);
    }
    return LampRay(direction, isSun(lamp) ? 1e18 : range, light, 1.0 / max(2.0 * PI * cone.versine, 1.0 / SINGULAR_PDF));
}

// Its `light` is the radiance over the density of drawing it.
LampRay sampleLamp(Lamp lamp, vec3 position, vec2 random) {
    vec3 toLamp = aboutCamera(lamp.position) - position;
    LampRay ray;
    if (isAreaLamp(lamp)) {
        ray = sampleAreaLamp(lamp, toLamp, random);
    } else {
        Cone cone = coneOf(lamp, toLamp);
        float drop = random.x * cone.versine, cosine = 1.0 - cone.versine;
        vec3 direction = basisAround(cone.axis) * vec3(sqrt(drop * (2.0 - drop)) * unitVector(PI * (2.0 * random.y - 1.0)), 1.0 - drop);
        // The cone's solid angle over the lamp's cross section, in a form that holds as both go to zero
        float light = 2.0 / (1.0 + cosine) / square(cone.range) * (lamp.kind == LAMP_GLOW ? square(cosine) : 1.0);
        ray = withinCone(lamp, cone, direction, cone.versine == 2.0 ? 4.0 / square(lamp.extent.x) : light);
    }
    ray.light *= lampFalloff(lamp, ray.direction);
    return ray;
}

// Its `light` is the radiance, which is 0 if the ray misses.
LampRay meetLamp(Lamp lamp, vec3 origin, vec3 direction) {
    vec3 toLamp = aboutCamera(lamp.position) - origin;
    LampRay ray;
    if (isAreaLamp(lamp)) {
        vec3 centre = toLamp * lamp.axes, local = direction * lamp.axes;
        float range = centre.z / max(local.z, 1e-9);
        vec2 place = abs(local.xy * range - centre.xy) / lamp.extent;
        bool meets = centre.z > 0.0 && local.z > 0.0 && (lamp.kind == LAMP_ELLIPSE ? length(place) : max(place.x, place.y)) < 1.0;
        ray = LampRay(direction, range, meets ? 1.0 / areaOf(lamp) : 0.0, areaLampPdf(lamp, range, centre.z));
    } else {
        Cone cone = coneOf(lamp, toLamp);
        bool meets = 0.5 * square(distance(direction, cone.axis)) < cone.versine;
        float sectionRadiusSquared = isSun(lamp) ? cone.versine * (2.0 - cone.versine) : square(lamp.extent.x);
        ray = withinCone(lamp, cone, direction, meets ? 1.0 / (PI * sectionRadiusSquared) : 0.0);
    }
    ray.light *= lampFalloff(lamp, direction);
    return ray;
}

// Goes through the lamps that a ray may meet: those that are listed, and then the leaves of their tree.
struct LampWalk {
    uint listed;
    uint node; // 1 once the tree is done
};

LampWalk startLampWalk() { return LampWalk(0u, HAS_LOCAL_LAMPS && lighting.lampTree.firstLeaf != 0u ? 2u : 1u); }

// NONE after the last
uint nextLamp(inout LampWalk walk, vec3 origin, vec3 direction) {
    if (walk.listed < lighting.keyCount + lighting.otherSuns) return walk.listed++;
    uint lamp = NONE;
    if (HAS_LOCAL_LAMPS && walk.node != 1u) do {
        uint first = 3u * (walk.node >> 1), side = walk.node & 1u;
        vec4 sphere = loadVector(lighting.lampTree.nodes, first + side);
        uvec4 children = loadWords(lighting.lampTree.nodes + (first + 2u) * 16u);
        vec3 toward = aboutCamera(sphere.xyz) - origin;
        bool meets = children[side] != 0u && distance(toward, direction * max(dot(toward, direction), 0.0)) < sphere.w;
        bool isLeaf = walk.node >= lighting.lampTree.firstLeaf;
        if (meets && isLeaf) lamp = children[2u + side];
        walk.node = meets && !isLeaf ? 2u * walk.node : walk.node + 1u >> findLSB(walk.node + 1u);
    } while (lamp == NONE && walk.node != 1u);
    return lamp;
}

#endif
