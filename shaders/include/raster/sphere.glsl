// The exact screen box of a sphere (Mara and McGuire, JCGT 2013).
#ifndef SPHERE_GLSL
#define SPHERE_GLSL

// The least and greatest x / z over the part of a circle that lies beyond z = near.
vec2 slopeRange(float x, float z, float radius, float near) {
    float tangentSquared = x * x + (z - radius) * (z + radius);
    float tangent = sqrt(max(tangentSquared, 0.0));
    vec2 sides = vec2(-radius, radius);
    vec2 across = x * tangent + z * sides, along = z * tangent - x * sides;
    vec2 slopes = across / along;
    if (z - radius >= near) return slopes;
    // A tangent that touches before the near plane gives way to the end of the chord there.
    float chord = sqrt(max((radius - near + z) * (radius + near - z), 0.0));
    bvec2 touches = greaterThan(along * tangent, vec2(near * (x * x + z * z)));
    return mix((x + vec2(-chord, chord)) / near, slopes, touches);
}

// The low and high corners, on the plane z = 1, of a view-space sphere that reaches past near.
vec4 projectedBox(vec4 sphere, float near) {
    vec2 x = slopeRange(sphere.x, sphere.z, sphere.w, near);
    vec2 y = slopeRange(sphere.y, sphere.z, sphere.w, near);
    return vec4(x.x, y.x, x.y, y.y);
}

#endif
