// A closure's layers, flattened for one view direction in the order that Cycles stacks them.
#ifndef LIGHTING_SURFACE_GLSL
#define LIGHTING_SURFACE_GLSL
#include "../closure.glsl"
#include "fibre.glsl"
#include "light_passes.glsl"
#include "microfacet.glsl"

struct Surface {
    vec3 incoming;
    vec3 emission;
    vec3 transmittance;
    vec3 normal;    // of diffuse and sheen
    vec3 glass;     // what the main lobe refracts, before Fresnel's term
    vec3 refracted; // and its albedo
    float glassIor;
    float glassReflects; // 0 for a Refraction node, which lets all through
    vec3 diffuse;
    float diffuseRoughness;
    vec3 translucent;
    vec3 backNormal; // of the side that lights it
    Lobe main;   // specular, metal and glass
    Lobe glossy;
    Lobe coat;
    vec3 sheen;  // its albedo
    vec2 sheenShape;
    vec3 subsurface; // what goes in under it
    Fibre fibre;
};

const float MIN_ALPHA = 1e-4; // its blur is under a pixel's
const float MIN_COSINE = 1e-4;

// Scenes without the lobe have a constant zero there, so the driver drops all that this guards.
bool isTranslucent(Surface surface) { return largest(surface.translucent) > 0.0; }
bool isGlass(Surface surface) { return largest(surface.glass) > 0.0; }
#define isFibre(surface) (has(SCENE_LOBES, LOBE_HAIR) && (surface).fibre.weight > 0.0)

vec3 albedoOf(Surface surface) {
    return surface.diffuse + surface.translucent + surface.sheen + surface.refracted + surface.subsurface + albedoOf(surface.fibre)
        + surface.main.albedo + surface.glossy.albedo + surface.coat.albedo;
}

// The surface with only one kind of scattering left, and no emission.
Surface partOf(Surface surface, uint part) {
    surface.emission = vec3(0.0);
    if (part != DIFFUSE_PART) surface.diffuse = surface.translucent = surface.sheen = surface.subsurface = vec3(0.0);
    if (part != GLOSSY_PART) surface.fibre.weight = 0.0;
    if (part != GLOSSY_PART) surface.main.albedo = surface.glossy.albedo = surface.coat.albedo = vec3(0.0);
    if (part != TRANSMISSION_PART) surface.refracted = vec3(0.0);
    return surface;
}

float viewCosine(vec3 normal, vec3 incoming) { return clamp(dot(normal, incoming), MIN_COSINE, 1.0); }
float alphaOf(float roughness) { return clamp(square(roughness), MIN_ALPHA, 1.0); }

// The mean of dielectricEdge over the hemisphere.
float meanDielectricEdge(float ior) {
    float facing = reflectanceFacing(ior);
    return clamp(((ior - 1.0) / (4.08567 + 1.00071 * ior) - facing) / (1.0 - facing), 0.0, 1.0);
}

// Zeltner's sheen is a linearly transformed cosine. The coefficients are MaterialX's fits to its tables.
float sheenAlbedo(float c, float r) {
    float width = r * (0.0206607 + 1.58491 * r) / (0.0379424 + r * (1.32227 + r));
    float peak = r * (-0.193854 + r * (-1.14885 + r * (1.7932 - 0.95943 * r * r))) / (0.046391 + r);
    float level = r * (0.000654023 + r * (0.119681 * r - 0.0207818)) / (1.26264 + r * (r - 1.92021));
    return clamp(exp(-0.5 * square((c - peak) / width)) / (width * sqrt(2.0 * PI)) + level, 0.0, 1.0);
}

// The transform's scale, and its shear for each unit of the view direction's tangential part.
vec2 sheenShape(float c, float r) {
    float scale = r * (2.58126 * c + 0.813703 * r) / (1.0 + c * (0.310327 * c + 2.60994 * r));
    float shear = (r - 1.0) * r * r * r / (0.0000254053 + c * (1.71228 - 1.71506 * r) + 1.34174 * r * r);
    return vec2(scale, shear * inversesqrt(1.0 + c));
}

// Sheen's BRDF times the cosine, for an albedo of 1.
float sheenResponse(Surface surface, vec3 toLight) {
    vec3 normal = surface.normal;
    float cosine = max(dot(normal, toLight), 0.0);
    vec3 along = surface.incoming - normal * dot(normal, surface.incoming);
    vec3 tangential = surface.sheenShape.x * (toLight - normal * cosine) + surface.sheenShape.y * cosine * along;
    return cosine / PI * square(surface.sheenShape.x / max(dot(tangential, tangential) + square(cosine), 1e-8));
}

// What one bounce off an Oren-Nayar surface returns, for each unit of its second term.
float orenNayarLobe(float cosine) {
    float sine = sqrt(1.0 - square(cosine));
    return sine * (acos(cosine) - 2.0 / 3.0 - sine * cosine) + 2.0 / 3.0 * sine / cosine * (1.0 - sine * square(sine));
}

// The diffuse colour for light from a direction: energy-preserving Oren-Nayar (Portsmouth and others, 2024).
vec3 diffuseToward(Surface surface, vec3 toLight) {
    if (surface.diffuseRoughness <= 0.0) return surface.diffuse;
    vec2 cosines = clamp(vec2(dot(surface.normal, surface.incoming), dot(surface.normal, toLight)), 1e-3, 1.0);
    float first = 1.0 / (PI + surface.diffuseRoughness * (PI / 2.0 - 2.0 / 3.0)), second = surface.diffuseRoughness * first;
    float along = dot(toLight, surface.incoming) - cosines.x * cosines.y;
    if (along > 0.0) along /= max(cosines.x, cosines.y);
    vec2 lost = 1.0 - PI * first - second * vec2(orenNayarLobe(cosines.x), orenNayarLobe(cosines.y));
    float meanLost = max(1.0 - PI * first - (2.0 * PI - 5.6) / 3.0 * second, 1e-6);
    vec3 albedo = min(surface.diffuse, 1.0), again = albedo * (1.0 - meanLost) / (meanLost * (1.0 - albedo * meanLost));
    return surface.diffuse * (PI * (first + second * along) + again * lost.x * lost.y);
}

// Adds a dielectric's reflection to a lobe. Returns its albedo for a weight of 1.
vec3 addDielectric(inout Lobe lobe, vec3 weight, vec3 facing, float ior, float albedo, float facetCosine) {
    vec3 gain = multipleScatterGain(mix(facing, vec3(1.0), meanDielectricEdge(ior)), meanSingleScatterAlbedo(lobe.alpha), albedo);
    vec3 reflected = gain * albedo * mix(facing, vec3(1.0), dielectricEdge(facetCosine, ior));
    vec3 bare = weight * gain * (1.0 - lobe.film.shares.x);
    lobe.facing += bare * facing;
    lobe.edge += bare * (1.0 - facing);
    lobe.film.dielectric += weight * gain - bare;
    lobe.albedo += weight * reflected;
    return reflected;
}

Lobe emptyLobe(vec3 normal, float roughness, float ior) {
    return Lobe(vec3(0.0), vec3(0.0), vec3(0.0), vec3(0.0), normal, alphaOf(roughness), ior, vec3(0.0), 1.0, NO_FILM);
}

Lobe stretched(Lobe lobe, Closure closure) {
    lobe.tangent = closure.tangent;
    lobe.aspect = sqrt(max(1.0 - 0.9 * closure.anisotropy, 1e-4));
    return lobe;
}

// Fills in sheen and coat. Returns the share of light that they leave for the layers below.
vec3 addTopLayers(inout Surface surface, Closure closure) {
    vec3 left = vec3(1.0);
    surface.sheen = vec3(0.0);
    surface.sheenShape = vec2(1.0, 0.0);
    if (largest(closure.sheen) > 0.0) {
        float cosine = viewCosine(surface.normal, surface.incoming);
        float roughness = clamp(closure.sheenRoughness, 0.01, 1.0);
        surface.sheen = closure.sheen * sheenAlbedo(cosine, roughness);
        surface.sheenShape = sheenShape(cosine, roughness);
        left *= max(1.0 - largest(surface.sheen), 0.0);
    }
    surface.coat = emptyLobe(closure.coatNormal, closure.coatRoughness, max(closure.coatIor, 1.0));
    if (closure.coat > 0.0) {
        float cosine = viewCosine(closure.coatNormal, surface.incoming);
        float alpha = surface.coat.alpha, ior = surface.coat.ior;
        vec3 reflected = addDielectric(surface.coat, left * closure.coat, vec3(reflectanceFacing(ior)), ior,
            singleScatterAlbedo(alpha, cosine), meanFacetCosine(alpha, cosine));
        float path = inversesqrt(max(1.0 - (1.0 - square(cosine)) / square(ior), 1e-4));
        left *= max(1.0 - closure.coat * reflected.x, 0.0);
        left *= mix(vec3(1.0), pow(max(closure.coatTint, 1e-6), vec3(path)), min(closure.coat, 1.0));
    }
    return left;
}

// Glossy nodes keep a roughness of their own.
Lobe glossyLobe(Closure closure, vec3 incoming) {
    Lobe lobe = emptyLobe(closure.normal, closure.glossyRoughness, 1.5);
    if (largest(closure.glossy) > 0.0) {
        float albedo = singleScatterAlbedo(lobe.alpha, viewCosine(closure.normal, incoming));
        lobe.facing = closure.glossy * multipleScatterGain(closure.glossy, meanSingleScatterAlbedo(lobe.alpha), albedo);
        lobe.albedo = lobe.facing * albedo;
    }
    return lobe;
}

// Where a smooth or bumped normal would mirror the view into the face, it is turned until that just clears.
vec3 mirrorNormal(vec3 normal, vec3 incoming, vec3 outward) {
    vec3 mirrored = reflect(-incoming, normal);
    float height = dot(mirrored, outward), least = min(0.9 * dot(incoming, outward), 0.01);
    return height >= least ? normal : normalize(incoming + normalize(mirrored + outward * (least - height)));
}

// Its weights are filled in with the lobe's.
ThinFilm filmOf(Closure closure, bool fromInside) {
    if (closure.film <= 0.0) return NO_FILM;
    vec2 covered = vec2(closure.film - closure.filmedMetal, closure.filmedMetal), weights = vec2(closure.specular + closure.glass, closure.metal);
    float facing = reflectanceFacing(closure.specularIor);
    bool isGlass = closure.glass > closure.specular;
    float ior = closure.filmIor * (isGlass && fromInside ? closure.glassIor : 1.0);
    vec3 tint = isGlass || facing < 1e-5 ? vec3(1.0) : closure.specularF0 / facing;
    return ThinFilm(clamp(covered / max(weights, 1e-9), 0.0, 1.0), closure.filmThickness, ior, vec3(0.0), vec3(0.0), tint, closure.filmedMetalIor, closure.filmedMetalExtinction);
}

// `outward` is the face's normal, on the viewer's side.
Surface flatten(Closure closure, vec3 incoming, vec3 outward, bool backfacing) {
    Surface surface;
    surface.incoming = incoming;
    surface.normal = closure.normal;
    closure.normal = mirrorNormal(closure.normal, incoming, outward);
    if (closure.coat > 0.0) closure.coatNormal = mirrorNormal(closure.coatNormal, incoming, outward);
    surface.glass = surface.refracted = vec3(0.0);
    // Where rays go straight on, a back face reflects as a front face does.
    bool bends = TRACED && has(lighting.flags, BENDS_LIGHT);
    closure.glassIor = max(closure.glassIor, 1e-2);
    if (bends ? backfacing : closure.glassIor < 1.0) closure.glassIor = 1.0 / closure.glassIor;
    // At a ratio of 1, no facet would bend a ray, and the BTDF would have no value.
    surface.glassIor = abs(closure.glassIor - 1.0) < 1e-3 ? 1.001 : closure.glassIor;
    surface.glassReflects = float(largest(closure.glassMirror) > 0.0);
    vec3 left = addTopLayers(surface, closure);
    surface.emission = closure.emission * left;
    surface.transmittance = closure.transparent;

    float ior = max(closure.glass > closure.specular ? closure.glassIor : closure.specularIor, 1e-2);
    Lobe lobe = emptyLobe(closure.normal, closure.roughness, ior);
    lobe.film = filmOf(closure, bends && backfacing);
    float cosine = viewCosine(closure.normal, incoming);
    float albedo = singleScatterAlbedo(lobe.alpha, cosine), facetCosine = meanFacetCosine(lobe.alpha, cosine);
    vec3 reflected = addDielectric(lobe, left * closure.specular, closure.specularF0, ior, albedo, facetCosine);
    float unreflected = max(1.0 - largest(withFilm(lobe, reflected, cosine)), 0.0);
    surface.diffuse = closure.diffuse + closure.base * left * unreflected;
    surface.subsurface = HAS_WALKS ? closure.subsurface + closure.subsurfaceBase * left * unreflected : vec3(0.0);
    if (HAS_WALKS) surface.diffuse = max(closure.diffuse - closure.subsurface, 0.0) + max(closure.base - closure.subsurfaceBase, 0.0) * left * unreflected;
    surface.translucent = closure.translucent;
    if (largest(closure.translucentBase) > 0.0) surface.translucent += closure.translucentBase * left * unreflected;
    surface.backNormal = -closure.translucentNormal;
    if (closure.metal > 0.0) {
        vec3 facing = clamp(closure.metalF0, 0.0, 1.0);
        vec3 weight = left * closure.metal * multipleScatterGain(mix(facing, vec3(1.0), 1.0 / 21.0), meanSingleScatterAlbedo(lobe.alpha), albedo);
        vec3 bare = weight * (1.0 - lobe.film.shares.y);
        lobe.facing += bare * facing;
        lobe.metalEdge = bare * (1.0 - facing);
        lobe.film.metal = weight - bare;
        lobe.albedo += weight * albedo * mix(facing, vec3(1.0), schlickEdge(facetCosine));
    }
    if (closure.glass > 0.0) {
        float facing = reflectanceFacing(surface.glassIor), fresnel = dielectricFresnel(facetCosine, surface.glassIor);
        float once = mix(1.0, glassAlbedo(lobe.alpha, cosine, surface.glassIor), surface.glassReflects);
        vec3 weight = left * closure.glass * multipleScatterGain(closure.glassTint, once, once), mirrored = weight * closure.glassMirror;
        vec3 bare = mirrored * (1.0 - lobe.film.shares.x);
        lobe.facing += bare * facing;
        lobe.edge += bare * (1.0 - facing);
        lobe.albedo += mirrored * once * fresnel;
        lobe.film.dielectric += mirrored - bare;
        vec3 crossing = weight * once * closure.glassTint * (1.0 - withFilm(lobe, vec3(fresnel), facetCosine) * surface.glassReflects);
        if (bends) surface.glass = weight * closure.glassTint;
        if (bends) surface.refracted = crossing;
        else surface.transmittance += crossing;
    }
    // A little of the bare albedo stays, since light is divided by it and a film may cancel a colour.
    if (closure.film > 0.0) lobe.albedo = mix(lobe.albedo, albedo * facetReflectance(lobe, facetCosine), 0.95);
    surface.fibre = fibreOf(closure, incoming, outward);
    surface.main = stretched(lobe, closure);
    surface.glossy = stretched(glossyLobe(closure, incoming), closure);
    surface.diffuseRoughness = clamp(closure.diffuseRoughness, 0.0, 1.0);
    return surface;
}

#endif
