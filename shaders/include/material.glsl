// Materials and the world, evaluated from the table at view.scene.materials.
#ifndef MATERIAL_GLSL
#define MATERIAL_GLSL
#include "nodes/interpreter.glsl"
#include "splats/cover.glsl"

layout(constant_id = 109) const bool HAS_CUTOUTS = false;

MaterialRecordPtr recordAt(uint index) {
    return MaterialRecordPtr(view.scene.materials + (MATERIAL_HEADER_BYTES + index * MATERIAL_RECORD_BYTES));
}

MaterialRecordPtr worldRecord() { return recordAt(0u); }
MaterialRecordPtr materialRecord(uint material) { return recordAt(material + 1u); }

uint materialPassIndex(uint material) { return materialRecord(material).at[0].passIndex; }

ShadingPoint shadingPoint(Hit hit, vec3 normal) { return ShadingPoint(hit, hit.backfacing ? -normal : normal, true); }

// Once the material's program has run. A normal that it leaves to the mesh is zero.
Closure readClosure(MaterialRecordPtr material) {
    uint lobes = material.at[0].lobes & SCENE_LOBES;
    vec3 none = vec3(0.0);
    Closure closure = emptyClosure();
#define READ(field) closure.field = resolve(SURFACE_FEATURES, material.at[0].closure.field)
    READ(roughness);
    if (has(lobes, LOBE_NORMAL)) { READ(normal); closure.normal = unitOr(closure.normal, none); }
    if (has(lobes, LOBE_EMISSION)) READ(emission);
    if (has(lobes, LOBE_TRANSPARENT)) READ(transparent);
    if (has(lobes, LOBE_DIFFUSE)) READ(diffuse);
    if (has(lobes, LOBE_SPECULAR)) { READ(specular); READ(base); READ(specularF0); READ(specularIor); }
    if (has(lobes, LOBE_METAL)) { READ(metal); READ(metalF0); }
    if (has(lobes, LOBE_GLOSSY)) { READ(glossy); READ(glossyRoughness); }
    if (has(lobes, LOBE_GLASS)) { READ(glass); READ(glassTint); READ(glassIor); READ(glassMirror); }
    if (has(lobes, LOBE_SHEEN)) { READ(sheen); READ(sheenRoughness); }
    if (has(lobes, LOBE_HOLDOUT)) READ(holdout);
    if (has(lobes, LOBE_COAT)) {
        READ(coat); READ(coatRoughness); READ(coatIor); READ(coatTint); READ(coatNormal);
        closure.coatNormal = unitOr(closure.coatNormal, none);
    }
    if (has(lobes, LOBE_TRANSLUCENT)) {
        READ(translucent); READ(translucentBase); READ(translucentNormal);
        closure.translucentNormal = unitOr(closure.translucentNormal, none);
    }
    if (has(lobes, LOBE_ROUGH_DIFFUSE)) READ(diffuseRoughness);
    if (has(lobes, LOBE_ANISOTROPY)) { READ(anisotropy); READ(tangent); closure.tangent = unitOr(closure.tangent, none); }
    if (HAS_WALKS && has(lobes, LOBE_SUBSURFACE)) {
        READ(subsurface); READ(subsurfaceBase); READ(subsurfaceColor); READ(subsurfaceLoss); READ(subsurfaceRadius);
        READ(subsurfaceAnisotropy); READ(subsurfaceIor); READ(subsurfaceAlpha); READ(subsurfaceDiffusion);
    }
    if (has(lobes, LOBE_HAIR)) { READ(hair); READ(hairColor); READ(hairAbsorption); READ(hairWidths); READ(hairTilt); READ(hairIor); }
    if (has(lobes, LOBE_FACETED_HAIR)) { READ(hairFacets); READ(hairGains); READ(hairAspect); READ(hairNormal); }
    if (has(lobes, LOBE_FILM)) { READ(film); READ(filmThickness); READ(filmIor); READ(filmedMetal); READ(filmedMetalIor); READ(filmedMetalExtinction); }
#undef READ
    return closure;
}

// `fixedClosure` is readClosure's for the hit's material, and serves where no material has a program.
Closure evaluateMaterial(Hit hit, vec3 normal, Closure fixedClosure) {
    ShadingPoint point = shadingPoint(hit, normal);
    MaterialRecordPtr material = materialRecord(hit.material);
    if (SURFACE_FEATURES != 0u) run(SURFACE_FEATURES, material, material.at[0].surface, point);
    Closure closure = fixedClosure;
    if (SURFACE_FEATURES != 0u) closure = readClosure(material);
    if (isSplats(hit.kind)) closure.emission = splatLight(hit.geometry, hit.meshlet, hit.triangle, -hit.incoming * inverse(mat3(hit.transform)));
    closure.normal = mix(closure.normal, point.normal, bvec3(closure.normal == vec3(0.0)));
    closure.coatNormal = mix(closure.coatNormal, point.normal, bvec3(closure.coatNormal == vec3(0.0)));
    closure.translucentNormal = mix(closure.translucentNormal, point.normal, bvec3(closure.translucentNormal == vec3(0.0)));
    if (closure.hair > 0.0) closure.hairAxis = unitOr(hit.span[1], point.normal);
    return closure;
}

Closure evaluateMaterial(Hit hit) { return evaluateMaterial(hit, shadingNormal(hit), readClosure(materialRecord(hit.material))); }

void runAlpha(Hit hit, MaterialRecordPtr material, bool forShadows) {
    uint used = ALPHA_FEATURES & material.at[0].alphaFeatures;
    ShadingPoint point = shadingPoint(hit, has(used, FEATURE_RAY | FEATURE_NORMAL_MAP) ? shadingNormal(hit) : hit.faceNormal);
    run(ALPHA_FEATURES, material, material.at[0].alpha[int(forShadows)], point);
}

bool isCutout(MaterialRecordPtr material) { return HAS_CUTOUTS && (ALPHA_FEATURES == 0u || material.at[0].cutout.texture != 0u); }

float cutoutOpacity(Hit hit, Cutout cutout) {
    vec4 uv, dx, dy;
    readAttribute(hit, cutout.uvName, uv, dx, dy);
    vec2 at = vec3(uv.xy, 1.0) * mat2x3(cutout.toImage[0], cutout.toImage[1]);
    float sum = dot(sampleImage(TexturePtr(view.scene.materials + cutout.texture * 4u), at, vec2(0.0), vec2(0.0)), cutout.weights) + cutout.bias;
    return cutout.isStep == 0u ? clamp(sum, cutout.ends.x, cutout.ends.y) : sum < 0.0 ? cutout.ends.x : cutout.ends.y;
}

// Of a material whose alpha varies, for the camera: 0 is empty, and 1 hides all behind it.
float materialOpacity(Hit hit) {
    MaterialRecordPtr material = materialRecord(hit.material);
    if (isCutout(material)) return cutoutOpacity(hit, material.at[0].cutout);
    runAlpha(hit, material, false);
    return resolve(ALPHA_FEATURES, material.at[0].opacity);
}

// Its shadowFilter and its clearness
vec4 materialPassing(Hit hit, MaterialRecordPtr material, bool varies) {
    if (varies && isCutout(material)) return vec4(1.0 - cutoutOpacity(hit, material.at[0].cutout));
    if (varies) runAlpha(hit, material, true);
    return vec4(resolve(ALPHA_FEATURES, material.at[0].shadowFilter), resolve(ALPHA_FEATURES, material.at[0].clearness));
}

// Runs a program that has a ray, but no hit.
vec3 emissionOf(uint features, MaterialRecordPtr material, vec3 direction, vec3 through, bool cameraRay) {
    ShadingPoint point;
    point.hit.position = through;
    point.hit.backfacing = false;
    point.normal = point.hit.faceNormal = point.hit.incoming = -direction;
    point.cameraRay = cameraRay;
    run(features, material, material.at[0].surface, point);
    return resolve(features, material.at[0].closure.emission);
}

// The light that comes from a unit direction. `through` is a point of its ray, from the camera.
vec3 evaluateWorld(vec3 direction, vec3 through, bool cameraRay) {
    return emissionOf(WORLD_FEATURES, worldRecord(), direction, through, cameraRay);
}

#endif
