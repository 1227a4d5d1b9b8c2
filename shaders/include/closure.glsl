// What a material leaves for lighting: its shader nodes, summed into a fixed set of lobes.
#ifndef CLOSURE_GLSL
#define CLOSURE_GLSL

// Weights and colours include Mix factors and alpha. Roughness, IOR, F0 and normal are means over
// the nodes that add to a lobe, and are valid where its weight is 0.
struct Closure {
    vec3 emission;
    vec3 transparent; // passes straight through
    vec3 normal;      // unit, on world axes, on the viewer's side

    vec3 diffuse;     // Diffuse nodes: nothing lies over it
    vec3 base;        // Principled's diffuse colour, before specular, sheen and coat take their share
    float specular;   // weight of the dielectric reflection over base
    vec3 specularF0;
    float specularIor;
    float roughness;  // of specular, metal and glass

    float metal;      // Principled's metallic part
    vec3 metalF0;
    vec3 glossy;      // Glossy nodes: no Fresnel
    float glossyRoughness;

    float glass;      // Glass nodes and Principled's transmission
    vec3 glassTint;   // of the light that crosses one surface
    float glassIor;
    vec3 glassMirror; // the tint of its reflection; Refraction nodes have none

    float coat;
    float coatRoughness;
    float coatIor;
    vec3 coatTint;
    vec3 coatNormal;
    vec3 sheen;       // weight times tint
    float sheenRoughness;

    vec3 translucent;     // Translucent nodes: diffuse, but lit from behind
    vec3 translucentBase; // a thin wall's subsurface, under the same layers as base
    vec3 translucentNormal;

    float holdout;    // the share that cuts a hole in the film

    float diffuseRoughness; // of diffuse and base
    // Of specular, metal and glossy. With aspect = sqrt(1 - 0.9 * anisotropy), a lobe's width is
    // divided by aspect along the tangent, and multiplied by it across.
    float anisotropy;
    vec3 tangent;           // unit, on world axes, or zero
};

// Rays that look for a surface pass by this share of its transparency before they are shaded.
float greyTransparency(Closure closure) { return clamp(min(min(closure.transparent.r, closure.transparent.g), closure.transparent.b), 0.0, 0.999); }

#endif
