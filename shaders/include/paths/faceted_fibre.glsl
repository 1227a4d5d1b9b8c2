// A hair as a rough, elliptical glass rod, by the model of Huang, Hullin and Hanika (2022).
//
// One way through it is drawn for each surface of a path. The three places where that meets its wall then each
// scatter as a plain rough surface. Vectors are in the fibre's frame.
#ifndef PATHS_FACETED_FIBRE_GLSL
#define PATHS_FACETED_FIBRE_GLSL
#include "../lighting/fibre.glsl"
#include "../tracing/random.glsl"

struct Wall {
    vec3 normal;   // on the side that the light comes from
    vec3 incoming;
    vec3 light;    // that arrives, times the lobe's gain
    vec3 leaving;  // by the facet that was drawn
    float leaves;  // the share that does
};

Wall walls[3];  // where R, TT and TRT leave
vec3 lateLight; // that leaves later, evenly around the fibre

Lobe wallLobe(Fibre fibre, vec3 normal) {
    vec3 facing = vec3(reflectanceFacing(fibre.ior));
    return Lobe(facing, 1.0 - facing, vec3(0.0), vec3(1.0), normal, fibre.facets, fibre.ior, vec3(0.0), 1.0, NO_FILM);
}

// Of the facets that one direction sees, the share that the other sees too (Smith's G2 over G1)
float unshadowed(float alpha, vec2 cosines) {
    vec2 lengths = sqrt(mix(cosines * cosines, vec2(1.0), square(alpha)));
    return cosines.y > 0.0 ? cosines.y * (cosines.x + lengths.x) / dot(cosines.yx, lengths) : 0.0;
}

// `first` draws the facet where light enters, and `seed` the others.
void crossFibre(Fibre fibre, vec2 first, uint seed) {
    // Places on the wall are kept on the unit circle.
    vec2 place = turned(vec2(sqrt(1.0 - square(fibre.offset)), fibre.offset), normalize(fibre.toCircle[0])), tilt = unitVector(fibre.tilt);
    vec3 incoming = vec3(fibre.inclination.x, 0.0, fibre.inclination.y), light = vec3(fibre.weight), crossing;
    float escapes = 0.0;
    [[unroll]] for (uint index = 0u; index < 3u; index++) {
        bool enters = index == 0u;
        float ior = enters ? fibre.ior : 1.0 / fibre.ior;
        vec3 normal = vec3(normalize(place * fibre.toCircle) * tilt.x, tilt.y) * (enters ? 1.0 : -1.0);
        float cosine = max(dot(normal, incoming), 1e-4);
        // What single scattering would lose is given back, as for glass.
        light *= float(dot(normal, incoming) > 0.0) / glassAlbedo(fibre.facets, cosine, ior);
        vec2 random = enters ? first : vec2(unitFloat(mixBits(seed + 2u * index)), unitFloat(mixBits(seed + 2u * index + 1u)));
        vec3 facet = visibleFacet(wallLobe(fibre, normal), incoming, random);
        vec3 mirrored = reflect(-incoming, facet), bent = refract(-incoming, facet, 1.0 / ior);
        float fresnel = dielectricFresnel(max(dot(facet, incoming), 1e-4), ior);
        float reflects = fresnel * unshadowed(fibre.facets, vec2(cosine, dot(normal, mirrored)));
        float passes = (1.0 - fresnel) * unshadowed(fibre.facets, vec2(cosine, -dot(normal, bent)));
        walls[index] = Wall(normal, incoming, light * fibre.gains[index], enters ? mirrored : bent, enters ? reflects : passes);
        vec3 onward = enters ? bent : mirrored;
        light *= enters ? passes : reflects;
        if (!enters) escapes += 0.5 * (1.0 - fresnel);
        if (index == 2u) break;
        vec2 heading = fibre.toCircle * onward.xy;
        float chord = -2.0 * dot(place, heading) / max(dot(heading, heading), 1e-12);
        crossing = exp(-fibre.absorption * max(chord, 0.0));
        light *= crossing * float(chord > 0.0);
        place = normalize(place + chord * heading);
        incoming = -onward;
    }
    escapes = max(escapes, 1e-4);
    lateLight = light * crossing * escapes / (1.0 - crossing + crossing * escapes);
}

vec2 lateInclination(Fibre fibre) { return fibre.inclination * vec2(1.0, -1.0); }
float lateVariance(Fibre fibre) { return 4.0 * fibre.facets; }

// The BSDF times the cosine
vec3 facetedFibreToward(Fibre fibre, vec3 direction) {
    vec3 local = direction * fibre.frame;
    vec3 light = walls[0].light * lobeToward(wallLobe(fibre, walls[0].normal), vec2(fibre.facets), walls[0].incoming, local).rgb;
    [[unroll]] for (uint index = 1u; index < 3u; index++) {
        Wall wall = walls[index];
        float ior = 1.0 / fibre.ior;
        if (dot(wall.incoming, local) > -ior || dot(wall.normal, local) >= 0.0 || dot(wall.normal, wall.incoming + ior * local) <= 0.0) continue;
        Refraction refraction = refractionToward(wallLobe(fibre, wall.normal), ior, wall.incoming, local);
        light += wall.light * refraction.value * (1.0 - dielectricFresnel(refraction.facetCosine, ior));
    }
    vec2 middle = lateInclination(fibre);
    float late = inclinationDensities(mat2x4(middle.xxxx, middle.yyyy), vec4(lateVariance(fibre)), vec2(length(local.xy), local.z)).x;
    return light + lateLight * late * 0.5 / PI;
}

// `weight` is the BSDF times the cosine, over the density of the direction.
vec3 sampleFacetedFibre(Fibre fibre, vec3 random, out vec3 weight) {
    mat4x3 colors = mat4x3(walls[0].light * walls[0].leaves, walls[1].light * walls[1].leaves, walls[2].light * walls[2].leaves, lateLight);
    vec4 chances = vec3(1.0) * colors;
    chances /= max(dot(chances, vec4(1.0)), 1e-30);
    uint lobe = pickLobe(chances, random.z);
    vec4 taken = vec4(equal(uvec4(lobe), uvec4(0, 1, 2, 3)));
    weight = colors * taken / max(dot(chances, taken), 1e-30);
    vec3 late = directionOf(sampleInclination(lateInclination(fibre), lateVariance(fibre), random.xz), 2.0 * PI * random.y);
    return fibre.frame * (mat4x3(walls[0].leaving, walls[1].leaving, walls[2].leaving, late) * taken);
}

#endif
