// The colours of a thin film: Airy's sum, integrated over the spectrum (Belcour and Barla, 2017).
#ifndef LIGHTING_THIN_FILM_GLSL
#define LIGHTING_THIN_FILM_GLSL
#include "arithmetic.glsl"

// Indices are relative to the medium that the light comes from.
struct ThinFilm {
    vec2 shares;     // that it covers, of a lobe's dielectric and of its metal
    float thickness; // in nanometres
    float ior;
    vec3 dielectric; // the weights of what lies under it
    vec3 metal;
    vec3 tint;       // of the dielectric, where it reflects little
    vec3 metalIor;
    vec3 metalExtinction;
};

const ThinFilm NO_FILM = ThinFilm(vec2(0.0), 0.0, 1.0, vec3(0.0), vec3(0.0), vec3(1.0), vec3(1.0), vec3(0.0));
const uint FILM_ORDERS = 3; // of interference

// The Fourier transform of the eye's three sensitivities at a difference in path, as real and imaginary parts.
// Each of X, Y and Z is a Gaussian in the wave number, and X has a second: the paper's fit.
mat2x3 sensitivityAt(float nanometres) {
    const vec4 CENTRES = vec4(1.6810e-3, 1.7953e-3, 2.2084e-3, 2.2399e-3), SPREADS = vec4(4.3278e-9, 9.3046e-9, 6.6121e-9, 4.5282e-9);
    const vec4 AREAS = vec4(5.4856, 4.4201, 5.2481, 0.9747) * sqrt(SPREADS);
    const vec3 FROM_X = vec3(3.2405, -0.9693, 0.0556);
    const mat4x3 TO_RGB = mat4x3(FROM_X, vec3(-1.5371, 1.8760, -0.2040), vec3(-0.4985, 0.0416, 1.0572), FROM_X);
    vec4 angles = 2.0 * PI * (fract(CENTRES * nanometres + 0.5) - 0.5), sizes = AREAS * exp(-SPREADS * square(2.0 * PI * nanometres));
    vec3 white = TO_RGB * AREAS;
    return mat2x3(TO_RGB * (sizes * cos(angles)) / white, TO_RGB * (sizes * sin(angles)) / white);
}

// Complex numbers, one for each colour
mat2x3 times(mat2x3 a, mat2x3 b) { return mat2x3(a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]); }
vec3 normSquared(mat2x3 a) { return a[0] * a[0] + a[1] * a[1]; }

// Fresnel's amplitude (a - b) / (a + b)
mat2x3 amplitudeBetween(mat2x3 a, mat2x3 b) {
    vec3 scale = 1.0 / max(normSquared(a + b), 1e-20);
    return times(a - b, mat2x3((a[0] + b[0]) * scale, -(a[1] + b[1]) * scale));
}

// For one polarization, from the amplitudes that the film's top and its bottom reflect
vec3 airySum(float top, mat2x3 bottom, mat2x3 sensitivities[FILM_ORDERS]) {
    float entering = 1.0 - square(top);
    vec3 again = square(entering) * normSquared(bottom) / max(1.0 - square(top) * normSquared(bottom), 1e-6);
    vec3 sum = square(top) + again;
    mat2x3 roundTrips = -top * bottom;
    [[unroll]] for (uint order = 0u; order < FILM_ORDERS; order++) {
        sum += 2.0 * (again - entering) * times(roundTrips, sensitivities[order])[0];
        roundTrips = times(roundTrips, -top * bottom);
    }
    return sum;
}

// Of the film on a base with this complex index
vec3 filmReflectance(ThinFilm film, vec3 ior, vec3 extinction, float cosine) {
    // In each medium, the index times the cosine of the light's direction
    float sineSquared = 1.0 - square(cosine), inFilm = sqrt(max(square(film.ior) - sineSquared, 0.0));
    if (inFilm == 0.0) return vec3(1.0);
    mat2x3 permittivity = mat2x3(ior * ior - extinction * extinction, 2.0 * ior * extinction);
    mat2x3 squared = mat2x3(permittivity[0] - sineSquared, permittivity[1]);
    vec3 size = sqrt(normSquared(squared));
    mat2x3 inBase = mat2x3(sqrt(max(0.5 * (size + squared[0]), 0.0)), sqrt(max(0.5 * (size - squared[0]), 0.0)));
    mat2x3 sensitivities[FILM_ORDERS];
    [[unroll]] for (uint order = 0u; order < FILM_ORDERS; order++) sensitivities[order] = sensitivityAt(2.0 * float(order + 1u) * film.thickness * inFilm);
    float slanted = square(film.ior) * cosine;
    vec3 across = airySum((cosine - inFilm) / (cosine + inFilm), amplitudeBetween(mat2x3(vec3(inFilm), vec3(0.0)), inBase), sensitivities);
    vec3 along = airySum((slanted - inFilm) / (slanted + inFilm), amplitudeBetween(permittivity * inFilm, inBase * square(film.ior)), sensitivities);
    return clamp(0.5 * (across + along), 0.0, 1.0);
}

// As in Cycles, a tint fades as the reflection grows.
vec3 filmOnDielectric(ThinFilm film, float ior, float cosine) {
    vec3 reflected = filmReflectance(film, vec3(ior), vec3(0.0), cosine);
    return reflected * mix(film.tint, vec3(1.0), reflected);
}

#endif
