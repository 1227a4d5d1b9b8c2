// A surface's BSDF: its value and its pdf toward one direction, and directions drawn from it.
#ifndef PATHS_SCATTERING_GLSL
#define PATHS_SCATTERING_GLSL
#include "../lighting/surface.glsl"
#include "../tracing/random.glsl"
#include "faceted_fibre.glsl"

// The chance that a path takes each lobe
struct Chances {
    float diffuse;
    float back;
    float main; // which reflects or refracts, as the facet that it meets decides
    float glossy;
    float coat;
};

// Roots favour faint reflections, which often show the brightest things. A rough lobe is much like a diffuse one.
Chances chancesOf(Surface surface) {
    vec3 mirrors = sqrt(max(vec3(meanOf(surface.main.albedo + surface.refracted), meanOf(surface.glossy.albedo), meanOf(surface.coat.albedo)), 0.0));
    vec2 sides = sqrt(max(vec2(meanOf(surface.diffuse + surface.sheen), meanOf(surface.translucent)), 0.0));
    float scale = 1.0 / max(dot(mirrors, vec3(1.0)) + sides.x + sides.y, 1e-30);
    vec3 rough = mirrors * smoothstep(0.1, 0.8, vec3(isGlass(surface) ? 0.0 : surface.main.alpha, surface.glossy.alpha, surface.coat.alpha));
    mirrors = (mirrors - rough) * scale;
    return Chances((sides.x + rough.x + rough.y + rough.z) * scale, sides.y * scale, mirrors.x, mirrors.y, mirrors.z);
}

// A smooth lobe scatters in one direction only, so it can be sampled and not evaluated.
bool isDelta(Lobe lobe) { return lobe.alpha <= MIN_ALPHA; }

// What a facet of glass lets through, at the cosine between it and the viewer
vec3 facetTransmittance(Surface surface, float cosine) {
    float reflected = dielectricFresnel(cosine, surface.glassIor);
    return reflected < 1.0 ? surface.glass * (1.0 - withFilm(surface.main, vec3(reflected), cosine) * surface.glassReflects) : vec3(0.0);
}

float refractionChance(Surface surface, float cosine) {
    if (!isGlass(surface)) return 0.0;
    float through = meanOf(facetTransmittance(surface, cosine));
    return through / max(through + meanOf(facetReflectance(surface.main, cosine)), 1e-30);
}

// The BSDF times the cosine, for each of the parts, and the density with which sampleBsdf draws the direction.
struct Response {
    mat3 parts;
    float pdf;
};

void addReflection(inout Response response, Lobe lobe, float chance, vec3 incoming, vec3 direction) {
    if (largest(lobe.albedo) <= 0.0 || isDelta(lobe)) return;
    vec4 toward = lobeToward(lobe, lobeWidths(lobe), incoming, direction);
    response.parts[GLOSSY_PART] += toward.rgb;
    response.pdf += chance * toward.w;
}

// Huang's model has no density in closed form, so Chiang's weighs its samples.
Response fibreResponse(Fibre fibre, vec3 direction) {
    vec4 toward = fibreToward(fibre, direction);
    Response response = Response(mat3(0.0), toward.w);
    response.parts[GLOSSY_PART] = fibre.facets > 0.0 ? facetedFibreToward(fibre, direction) : toward.rgb;
    return response;
}

// A fibre has the surface to itself: see chooseFibre.
Response evaluateBsdf(Surface surface, Chances chances, vec3 direction) {
    if (isFibre(surface)) return fibreResponse(surface.fibre, direction);
    vec3 incoming = surface.incoming;
    float front = max(dot(surface.normal, direction), 0.0) / PI;
    Response response = Response(mat3(0.0), chances.diffuse * front);
    response.parts[DIFFUSE_PART] = diffuseToward(surface, direction) * front;
    if (isTranslucent(surface)) {
        float back = max(dot(surface.backNormal, direction), 0.0) / PI;
        response.parts[DIFFUSE_PART] += surface.translucent * back;
        response.pdf += chances.back * back;
    }
    if (largest(surface.sheen) > 0.0) response.parts[DIFFUSE_PART] += surface.sheen * sheenResponse(surface, direction);
    float reflects = 1.0 - refractionChance(surface, 0.5 * length(incoming + direction));
    addReflection(response, surface.main, chances.main * reflects, incoming, direction);
    addReflection(response, surface.glossy, chances.glossy, incoming, direction);
    addReflection(response, surface.coat, chances.coat, incoming, direction);
    if (isGlass(surface) && !isDelta(surface.main) && dot(surface.main.normal, direction) < 0.0) {
        Refraction refraction = refractionToward(surface.main, surface.glassIor, incoming, direction);
        response.parts[TRANSMISSION_PART] = facetTransmittance(surface, refraction.facetCosine) * refraction.value;
        response.pdf += chances.main * refractionChance(surface, refraction.facetCosine) * refraction.pdf;
    }
    return response;
}

struct Scattered {
    vec3 direction;
    mat3 weights; // each part's BSDF times the cosine, over the pdf
    float pdf;    // 0 for a delta lobe
    uint kind;    // the object flags of those who are seen by such a ray
    float alpha;  // of the lobe that was taken
    float chance; // of taking it; 0 for a diffuse one
};

// As in Cycles, what passes through Chiang's hair does not count against the glossy bounces.
Scattered scatterOffFibre(Fibre fibre, vec3 random) {
    uint lobe = 0u;
    vec3 weight, direction = fibre.facets > 0.0 ? sampleFacetedFibre(fibre, random, weight) : sampleFibre(fibre, random, lobe);
    vec4 toward = fibreToward(fibre, direction);
    toward.w = max(toward.w, 1e-20);
    Scattered scattered = Scattered(direction, mat3(0.0), toward.w, SEEN_BY_GLOSSY | (lobe == 0u ? 0u : SEEN_BY_TRANSMISSION), 1.0, 0.0);
    scattered.weights[GLOSSY_PART] = fibre.facets > 0.0 ? weight : toward.rgb / toward.w;
    return scattered;
}

// `random.x` picks the lobe before it serves the direction, so that both are stratified together. `random.z` refracts.
Scattered sampleBsdf(Surface surface, Chances chances, vec3 random) {
    if (isFibre(surface)) return scatterOffFibre(surface.fibre, random);
    vec3 incoming = surface.incoming;
    Scattered scattered = Scattered(incoming, mat3(0.0), 0.0, SEEN_BY_DIFFUSE, 1.0, 0.0);
    float mirrors = chances.main + chances.glossy + chances.coat;
    if (takes(random.x, mirrors)) {
        Lobe lobe = surface.main;
        float chance = chances.main;
        bool isMain = false;
        if (chances.coat > 0.0 && takes(random.x, chances.coat / mirrors)) {
            lobe = surface.coat;
            chance = chances.coat;
        } else if (chances.glossy > 0.0 && takes(random.x, chances.glossy / (chances.main + chances.glossy))) {
            lobe = surface.glossy;
            chance = chances.glossy;
        } else {
            isMain = true;
        }
        vec3 facet = isDelta(lobe) ? lobe.normal : visibleFacet(lobe, incoming, random.xy);
        float cosine = viewCosine(facet, incoming), crosses = isMain ? refractionChance(surface, cosine) : 0.0;
        bool refracts = random.z < crosses;
        scattered.direction = normalize(refracts ? refract(-incoming, facet, 1.0 / surface.glassIor) : reflect(-incoming, facet));
        scattered.kind = refracts ? SEEN_BY_TRANSMISSION : SEEN_BY_GLOSSY;
        scattered.alpha = lobe.alpha;
        scattered.chance = chance * (refracts ? crosses : 1.0 - crosses);
        if (!(dot(scattered.direction, lobe.normal) < 0.0 == refracts)) return scattered;
        if (isDelta(lobe)) {
            if (refracts) scattered.weights[TRANSMISSION_PART] = facetTransmittance(surface, cosine) / scattered.chance;
            else scattered.weights[GLOSSY_PART] = facetReflectance(lobe, cosine) / scattered.chance;
            return scattered;
        }
    } else {
        bool back = isTranslucent(surface) && takes(random.x, chances.back / max(chances.diffuse + chances.back, 1e-30));
        scattered.direction = cosineDirection(back ? surface.backNormal : surface.normal, random.xy);
        if (back) scattered.kind |= SEEN_BY_TRANSMISSION;
    }
    Response response = evaluateBsdf(surface, chances, scattered.direction);
    scattered.weights = response.parts / max(response.pdf, 1e-30);
    scattered.pdf = response.pdf;
    return scattered;
}

Lobe widened(Lobe lobe, float leastAlpha) {
    vec2 widths = max(lobeWidths(lobe), leastAlpha);
    lobe.alpha = lobe.aspect == 1.0 ? widths.x : sqrt(widths.x * widths.y);
    if (lobe.aspect != 1.0) lobe.aspect = sqrt(widths.y / widths.x);
    return lobe;
}

// Cycles' Filter Glossy at its default. After a broad bounce lobes are widened, so that caustics make no
// fireflies. Their weights stay those of the true roughness.
void filterGlossy(inout Surface surface, float minimumPdf) {
    float leastAlpha = 0.5 * sqrt(max(1.0 - minimumPdf, 0.0));
    surface.main = widened(surface.main, leastAlpha);
    surface.glossy = widened(surface.glossy, leastAlpha);
    surface.coat = widened(surface.coat, leastAlpha);
    surface.fibre.variances = max(surface.fibre.variances, leastAlpha * vec4(1.0, 0.25, 4.0, 4.0));
    surface.fibre.spreads = max(surface.fibre.spreads, leastAlpha);
    if (surface.fibre.facets > 0.0) surface.fibre.facets = max(surface.fibre.facets, leastAlpha);
}

// Leaves a surface either its hair or its other lobes, by chance. Returns what makes up for the choice.
float chooseFibre(inout Surface surface, float random) {
    float weight = surface.fibre.weight, own = meanOf(albedoOf(surface.fibre));
    surface.fibre.weight = 0.0;
    float chance = own / (own + meanOf(albedoOf(surface)));
    if (!(random < chance)) return 1.0 / (1.0 - chance);
    surface = partOf(surface, PARTS);
    surface.fibre.weight = weight;
    return 1.0 / chance;
}

#endif
