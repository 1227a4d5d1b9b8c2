// A surface's BSDF: its value toward one direction, and directions drawn from it.
#ifndef PATHS_SCATTERING_GLSL
#define PATHS_SCATTERING_GLSL
#include "../lighting/surface.glsl"
#include "../tracing/random.glsl"

const float SHARP_ALPHA = 0.02; // a narrower lobe shows a picture

// The chance that a path takes each lobe
struct Chances {
    float diffuse;
    float back;
    float main;
    float glossy;
    float coat;
    float refraction;
};

// Roots favour faint reflections, which often show the brightest things. A rough lobe is much like a diffuse one.
Chances chancesOf(Surface surface) {
    vec4 mirrors = sqrt(max(vec4(meanOf(surface.main.albedo), meanOf(surface.glossy.albedo), meanOf(surface.coat.albedo), meanOf(surface.refracted)), 0.0));
    vec2 sides = sqrt(max(vec2(meanOf(surface.diffuse + surface.sheen), meanOf(surface.translucent)), 0.0));
    float scale = 1.0 / max(dot(mirrors, vec4(1.0)) + sides.x + sides.y, 1e-30);
    vec3 rough = mirrors.xyz * smoothstep(0.1, 0.8, vec3(surface.main.alpha, surface.glossy.alpha, surface.coat.alpha));
    mirrors = (mirrors - vec4(rough, 0.0)) * scale;
    return Chances((sides.x + rough.x + rough.y + rough.z) * scale, sides.y * scale, mirrors.x, mirrors.y, mirrors.z, mirrors.w);
}

float sharpShare(Surface surface, Chances chances) {
    vec3 sharp = step(vec3(surface.main.alpha, surface.glossy.alpha, surface.coat.alpha), vec3(SHARP_ALPHA));
    return dot(sharp, vec3(chances.main + chances.refraction, chances.glossy, chances.coat));
}

// The BSDF times the cosine, without refraction, and the density with which scatter() draws the direction.
struct Response {
    vec3 diffuse;
    vec3 specular;
    float density;
};

void addLobe(inout Response response, Lobe lobe, float chance, vec3 incoming, vec3 direction) {
    vec4 toward = lobeToward(lobe, lobeWidths(lobe), incoming, direction);
    response.specular += toward.rgb;
    response.density += chance * toward.w;
}

Response respond(Surface surface, Chances chances, vec3 direction) {
    float front = max(dot(surface.main.normal, direction), 0.0) / PI;
    Response response = Response(diffuseToward(surface, direction) * front, vec3(0.0), chances.diffuse * front);
    if (isTranslucent(surface)) {
        float back = max(dot(surface.backNormal, direction), 0.0) / PI;
        response.diffuse += surface.translucent * back;
        response.density += chances.back * back;
    }
    if (largest(surface.sheen) > 0.0) response.diffuse += surface.sheen * sheenResponse(surface, direction);
    if (largest(surface.main.albedo) > 0.0) addLobe(response, surface.main, chances.main, surface.incoming, direction);
    if (largest(surface.glossy.albedo) > 0.0) addLobe(response, surface.glossy, chances.glossy, surface.incoming, direction);
    if (largest(surface.coat.albedo) > 0.0) addLobe(response, surface.coat, chances.coat, surface.incoming, direction);
    return response;
}

// One of GGX's facets, by how much of it is in view (Dupuy and Benyoub, 2023).
vec3 visibleFacet(Lobe lobe, vec3 incoming, vec2 random) {
    mat3 basis = lobeBasis(lobe);
    vec3 stretch = vec3(lobeWidths(lobe), 1.0), seen = normalize(incoming * basis * stretch);
    float height = (1.0 - random.x) * (1.0 + seen.z) - seen.z;
    vec3 onCap = vec3(sqrt(max(1.0 - square(height), 0.0)) * unitVector(PI * (2.0 * random.y - 1.0)), height);
    return basis * normalize((onCap + seen) * stretch);
}

// The share of light that a facet of glass lets through. A Refraction node reflects none.
float facetCrossing(Lobe lobe, float cosine) { return largest(lobe.albedo) > 0.0 ? 1.0 - dielectricFresnel(cosine, lobe.ior) : 1.0; }

struct Scattered {
    vec3 direction;
    uint kind;    // the object flag of those who are seen by such a ray
    float alpha;  // of the lobe that was taken
    float chance; // and of taking it
    float crossing; // the share of light that the facet which it met lets through
};

Scattered scatter(Surface surface, Chances chances, vec2 random) {
    bool front = takes(random.x, chances.diffuse), back = !front && takes(random.x, chances.back / max(1.0 - chances.diffuse, 1e-9));
    if (front || back) {
        vec3 direction = cosineDirection(front ? surface.main.normal : surface.backNormal, random);
        return Scattered(direction, front ? SEEN_BY_DIFFUSE : SEEN_BY_DIFFUSE | SEEN_BY_TRANSMISSION, 1.0, front ? chances.diffuse : chances.back, 0.0);
    }
    Lobe lobe = surface.main;
    float chance = chances.main, mirrors = chances.main + chances.glossy + chances.coat;
    bool refracts = chances.refraction > 0.0 && takes(random.x, chances.refraction / (mirrors + chances.refraction));
    if (refracts) {
        chance = chances.refraction;
    } else if (chances.coat > 0.0 && takes(random.x, chances.coat / mirrors)) {
        lobe = surface.coat;
        chance = chances.coat;
    } else if (chances.glossy > 0.0 && takes(random.x, chances.glossy / (chances.main + chances.glossy))) {
        lobe = surface.glossy;
        chance = chances.glossy;
    }
    vec3 facet = visibleFacet(lobe, surface.incoming, random);
    vec3 bent = refracts ? refract(-surface.incoming, facet, 1.0 / lobe.ior) : vec3(0.0);
    vec3 direction = normalize(bent != vec3(0.0) ? bent : reflect(-surface.incoming, facet));
    float crossing = facetCrossing(lobe, dot(facet, surface.incoming)) * float(bent != vec3(0.0));
    return Scattered(direction, refracts ? SEEN_BY_TRANSMISSION : SEEN_BY_GLOSSY, lobe.alpha, chance, crossing);
}

#endif
