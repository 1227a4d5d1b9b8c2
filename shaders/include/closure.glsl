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

    // The parts of diffuse and of base that go in under the surface: see paths/subsurface.glsl
    vec3 subsurface;
    vec3 subsurfaceBase;
    vec3 subsurfaceColor;       // of a thick slab
    vec3 subsurfaceLoss;        // from 0 where nothing is absorbed, to 1
    vec3 subsurfaceRadius;      // the mean free path
    float subsurfaceAnisotropy;
    float subsurfaceIor;        // these three describe the way in
    float subsurfaceAlpha;
    float subsurfaceDiffusion;  // the share that enters diffusely

    // Principled Hair: see lighting/fibre.glsl
    float hair;
    vec3 hairColor;
    vec3 hairAbsorption;
    vec3 hairWidths;
    float hairTilt;
    float hairIor;
    float hairFacets; // GGX's alpha for Huang's model; 0 for Chiang's
    vec3 hairGains;
    float hairAspect; // its thickness across hairNormal, over that along it
    vec3 hairNormal;
    vec3 hairAxis;    // unit, toward the tip. No node sets it.

    // A thin film over specular, metal and glass
    float film;          // how much of their weight it covers
    float filmThickness; // in nanometres
    float filmIor;
    float filmedMetal;   // the part of that which is metal
    vec3 filmedMetalIor; // and its complex index
    vec3 filmedMetalExtinction;
};

Closure emptyClosure() {
    vec3 none = vec3(0.0), white = vec3(1.0);
    return Closure(
        none, none, none,
        none, none, 0.0, vec3(0.04), 1.5, 0.5,
        0.0, white, none, 0.5,
        0.0, white, 1.5, white,
        0.0, 0.0, 1.5, white, none, none, 0.5,
        none, none, none,
        0.0,
        0.0, 0.0, none,
        none, none, white, none, white, 0.0, 1.5, 1.0, 0.0,
        0.0, white, none, white, 0.0, 1.5, 0.0, white, 1.0, none, none,
        0.0, 0.0, 1.0, 0.0, white, none);
}

// Rays that look for a surface pass by this share of its transparency before they are shaded.
float greyTransparency(Closure closure) { return clamp(min(min(closure.transparent.r, closure.transparent.g), closure.transparent.b), 0.0, 0.999); }

#endif
