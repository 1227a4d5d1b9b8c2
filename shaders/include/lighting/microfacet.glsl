// GGX reflection and refraction, with the energy that Cycles gives it.
#ifndef LIGHTING_MICROFACET_GLSL
#define LIGHTING_MICROFACET_GLSL
#include "state.glsl"
#include "../material.glsl"
#include "thin_film.glsl"

const bool HAS_FILMS = has(SCENE_LOBES, LOBE_FILM);

// Reflectance is facing + edge * dielectricEdge + metalEdge * schlickEdge, and the film's.
struct Lobe {
    vec3 facing;
    vec3 edge;
    vec3 metalEdge;
    vec3 albedo;
    vec3 normal;
    float alpha;
    float ior;
    vec3 tangent;
    float aspect; // its width is alpha / aspect along the tangent, and alpha * aspect across
    ThinFilm film;
};

float reflectanceFacing(float ior) { return square((ior - 1.0) / (ior + 1.0)); }

float dielectricFresnel(float cosine, float ior) {
    float g = sqrt(max(ior * ior - 1.0 + cosine * cosine, 0.0));
    float above = square(cosine * (g + cosine) - 1.0), below = square(cosine * (g - cosine) + 1.0);
    return g > 0.0 ? 0.5 * square(g - cosine) * (above + below) / (square(g + cosine) * below) : 1.0;
}

// From 0 face on to 1 at grazing incidence.
float dielectricEdge(float cosine, float ior) {
    float facing = reflectanceFacing(ior);
    return clamp((dielectricFresnel(cosine, ior) - facing) * (1.0 / (1.0 - facing)), 0.0, 1.0);
}

float schlickEdge(float cosine) { return square(square(1.0 - cosine)) * (1.0 - cosine); }

// The next three are least-squares fits to integrals of GGX, good to about 0.01.

// What one bounce off a white surface returns.
float singleScatterAlbedo(float a, float c) {
    float lost = a * (-0.0942 + 0.1868 * a) + c * (0.3386 + 0.8737 * a) + c * c * (1.2493 * a - 0.4894);
    float scale = 0.7723 * a * a + c * a * (1.7404 - 0.5001 * a) + c * c * (1.0 + a * (1.8982 * a - 1.9347));
    return clamp(1.0 - a * lost / max(scale, 1e-8), 0.3, 1.0);
}

float meanSingleScatterAlbedo(float a) { return 1.0 / (1.0 + a * (0.1419 + a * (1.5669 - 0.2605 * a))); }

// The cosine at which Fresnel's term equals its mean over the lobe.
float meanFacetCosine(float a, float c) {
    float tilt = (1.7241 - 0.9567 * a + 1.2142 * c) / (1.0 + 0.7733 * a + c * (6.6523 - 6.1906 * a));
    return clamp(c + a * ((1.0 - c) * tilt - 0.2046 * c), 1e-4, 1.0);
}

// What one bounce off white glass reflects and lets through: a least-squares fit too, whose root mean square
// error is 0.01 on the way in, and 0.03 on the way out.
float glassAlbedo(float a, float c, float ior) {
    float t = a / (a + c), z = abs(ior - 1.0) / (ior + 1.0);
    vec4 terms = vec4(t, t * t, a, a * t);
    float entering = dot(terms, vec4(1.223, -1.686, -1.044, 2.281) + z * vec4(-1.452, 2.150, 2.740, -5.190)) + a * a * (1.052 * z - 0.238);
    float leaving = dot(terms, vec4(2.056, -2.076, -0.367, 1.523) + z * vec4(-7.096, 7.699, 9.897, -13.315)) + a * a * (0.907 * z - 0.458);
    return clamp(1.0 - t * (ior < 1.0 ? leaving : entering), 0.3, 1.0);
}

// The factor by which further bounces between facets raise a lobe of this mean reflectance. `mean` is that
// of `albedo` over all directions.
vec3 multipleScatterGain(vec3 reflectance, float mean, float albedo) {
    reflectance = clamp(reflectance, 0.0, 1.0);
    return 1.0 + reflectance * mean / (1.0 - reflectance * (1.0 - mean)) * (1.0 / albedo - 1.0);
}

vec3 facetReflectance(Lobe lobe, float cosine) {
    vec3 reflected = lobe.facing + lobe.edge * dielectricEdge(cosine, lobe.ior) + lobe.metalEdge * schlickEdge(cosine);
    if (HAS_FILMS && lobe.film.shares.x > 0.0) reflected += lobe.film.dielectric * filmOnDielectric(lobe.film, lobe.ior, cosine);
    if (HAS_FILMS && lobe.film.shares.y > 0.0) reflected += lobe.film.metal * filmReflectance(lobe.film, lobe.film.metalIor, lobe.film.metalExtinction, cosine);
    return reflected;
}

// What a dielectric in the lobe reflects, given what it would without a film
vec3 withFilm(Lobe lobe, vec3 bare, float cosine) {
    return HAS_FILMS && lobe.film.shares.x > 0.0 ? mix(bare, filmOnDielectric(lobe.film, lobe.ior, cosine), lobe.film.shares.x) : bare;
}

vec2 lobeWidths(Lobe lobe) { return min(lobe.alpha * vec2(1.0 / lobe.aspect, lobe.aspect), 1.0); }

mat3 lobeBasis(Lobe lobe) {
    vec3 across = cross(lobe.normal, lobe.tangent);
    if (lobe.aspect == 1.0 || dot(across, across) < 1e-12) return basisAround(lobe.normal);
    across = normalize(across);
    return mat3(cross(across, lobe.normal), across, lobe.normal);
}

// The BRDF times the cosine for one direction, and the density with which visible facets reflect that way.
vec4 lobeToward(Lobe lobe, vec2 widths, vec3 incoming, vec3 direction) {
    mat3 basis = lobeBasis(lobe);
    vec3 stretch = vec3(widths, 1.0), seen = incoming * basis, lit = direction * basis;
    vec3 halfway = (seen + lit) * inversesqrt(max(dot(seen + lit, seen + lit), 1e-12)), slope = halfway / stretch;
    float facets = lit.z > 0.0 ? 0.5 / max(PI * widths.x * widths.y * square(dot(slope, slope)), 1e-20) : 0.0;
    vec2 cosines = max(vec2(seen.z, lit.z), 1e-4), lengths = vec2(length(seen * stretch), length(lit * stretch));
    vec3 reflected = facetReflectance(lobe, clamp(dot(halfway, seen), 1e-4, 1.0)) * cosines.y / dot(cosines.yx, lengths);
    return facets * vec4(reflected, 1.0 / (cosines.x + lengths.x));
}

// One of GGX's facets, by how much of it is in view (Dupuy and Benyoub, 2023).
vec3 visibleFacet(Lobe lobe, vec3 incoming, vec2 random) {
    mat3 basis = lobeBasis(lobe);
    vec3 stretch = vec3(lobeWidths(lobe), 1.0), seen = normalize(incoming * basis * stretch);
    float height = (1.0 - random.x) * (1.0 + seen.z) - seen.z;
    vec3 onCap = vec3(sqrt(max(1.0 - square(height), 0.0)) * unitVector(PI * (2.0 * random.y - 1.0)), height);
    return basis * normalize((onCap + seen) * stretch);
}

struct Refraction {
    float value; // the BTDF times the cosine, before Fresnel's term
    float pdf;   // with which visible facets refract that way
    float facetCosine;
};

// Toward a direction behind the surface (Walter and others, 2007). As in Cycles, the facet may face either way.
Refraction refractionToward(Lobe lobe, float ior, vec3 incoming, vec3 direction) {
    vec3 between = incoming + ior * direction;
    float lengthSquared = max(dot(between, between), 1e-12), a2 = square(lobe.alpha);
    vec3 facet = between * inversesqrt(lengthSquared), tilt = cross(facet, lobe.normal);
    vec2 atFacet = abs(facet * mat2x3(incoming, direction)), cosines = max(abs(lobe.normal * mat2x3(incoming, direction)), 1e-4);
    vec2 lengths = sqrt(mix(cosines * cosines, vec2(1.0), a2));
    float facets = 2.0 * a2 / (PI * square(mix(a2, 1.0, dot(tilt, tilt)))) * atFacet.x * atFacet.y * square(ior) / lengthSquared;
    return Refraction(facets * cosines.y / dot(cosines.yx, lengths), facets / (cosines.x + lengths.x), atFacet.x);
}

#endif
