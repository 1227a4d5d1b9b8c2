#version 460
// variant: LAYERED
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_vote : require
// Shades each pixel's key. LAYERED shades its translucent keys too, and blends them front to back.
// Where light is TRACED, the film gets only what needs no rays, and resolve.comp adds the rest.
// LAYERED is no specialization constant, since a driver inlines both sides before it drops one.
#include "layers.glsl"
#include "lighting.glsl"
#include "pixel_runs.glsl"
#include "tracing/random.glsl"

const Blend NOTHING = Blend(vec3(0.0), 0.0, vec3(1.0), 1.0);

// Of the pixel being shaded, where light is traced
Reflected reflected;
Start start;
float startRandom;

uint coverLayer = NONE; // of the surface being shaded: see loadCover

// What all of a triangle's pixels share.
struct Facet {
    Hit triangle;
    Curvature curvature;
    Closure closure;
    bool holdout;
};

Facet loadFacet(uint64_t key) {
    Hit triangle = loadTriangle(key);
    bool holdout = has(view.scene.objects.at[triangle.owner].flags, HOLDOUT);
    return Facet(triangle, loadCurvature(triangle), readClosure(materialRecord(triangle.material)), holdout);
}

// Paths start from one of a pixel's layers, taken by its share of the albedo.
void offerStart(uint64_t key, vec3 through, float albedo) {
    start.isRandom = start.isRandom || (start.total > 0.0 && albedo > 0.0);
    start.total += albedo;
    if (albedo > 0.0 && takes(startRandom, albedo / start.total)) start = Start(key, through / albedo, start.total, start.isRandom);
}

// `kept` is what X-ray leaves of the surface.
void blendSurface(inout Blend blend, Facet facet, uint64_t key, ivec2 pixel, bool opaque, float kept) {
    Hit hit = firstHit(facet.triangle, pixel);
    if (SURFACE_FEATURES != 0u) pixelOcclusion = occlusionAt(pixel);
    if (has(SCENE_LOBES, LOBE_BEVEL)) pixelBevel = bevelAt(pixel, hit.instance);
    Closure closure = evaluateMaterial(hit, shadingNormal(hit, facet.curvature), facet.closure);
    Surface surface = flatten(closure, hit.incoming, hit.backfacing ? -hit.faceNormal : hit.faceNormal, hit.backfacing);
    if (CAMERA_RAYS) kept /= 1.0 - greyTransparency(closure);
    Lit lit = lightSurface(surface, hit);
    vec3 light = lit.exact, transmittance = surface.transmittance;
    Haze haze = hazeUpTo(pixel, depthOf(hit.position));
    float heldOut = 0.0, throughSplats = 1.0; // by splats
    if (splatsAreDrawn()) {
        Cover cover = loadCover(pixelIndex(pixel), coverLayer);
        haze = withSplats(haze, pixel, depthOf(hit.position), cover.through, coverLight(cover));
        throughSplats = cover.through;
        if (splatsAreHoldout(pixelIndex(pixel))) heldOut = 1.0 - cover.through;
    }
    if (TRACED) {
        vec3 through = facet.holdout ? vec3(0.0) : blend.through * haze.through * kept;
        float albedo = meanOf(through * lit.albedo);
        reflected.lamps += through * lit.lamps;
        reflected.albedo += through * lit.albedo;
        reflected.shape += albedo * vec4(isFibre(surface) ? NORMAL_OF_HAIR : closure.normal * view.toWorld, depthOf(hit.position));
#ifdef LAYERED
        offerStart(key, through, albedo);
#endif
    }
    vec3 transparent = closure.transparent;
    float holdout = closure.holdout;
    if (facet.holdout) {
        light = vec3(0.0);
        transmittance = transparent;
        holdout = 1.0 - meanOf(transparent);
    }
    blend.color += blend.through * haze.through * light * kept;
    blend.holdout += meanOf(blend.through * haze.through) * holdout * kept;
    transmittance = opaque ? vec3(0.0) : mix(vec3(1.0), transmittance, kept);
    // The fog up to here counts for the share of the view that ends here.
    if (HAS_FOG || SHOWS_LAMPS || HAS_SPLATS) blend.color += blend.through * (1.0 - transmittance) * haze.light;
    endHaze(pixel, depthOf(hit.position), blend.through * (1.0 - transmittance), throughSplats);
    if (HAS_SPLATS) blend.holdout += meanOf(blend.through * (1.0 - transmittance)) * heldOut;
    blend.through *= transmittance;
    blend.clear *= min((1.0 - kept + kept * meanOf(transparent)) / max(meanOf(transmittance), 1e-9), 1.0);
}

void keepReflected(uint index, bool resumes) {
    float shows = IS_SET(film.ink) ? 1.0 - inkAt(index).a : 1.0;
    addReflected(index, Reflected(reflected.lamps * shows, reflected.albedo * shows, reflected.shape * shows), resumes);
}

vec4 overEmptyFilm(Blend blend, float empty) {
    return vec4(blend.color * lighting.exposure, clamp(1.0 - meanOf(blend.through) * empty - blend.holdout, 0.0, 1.0));
}

vec4 overBackground(Blend blend, ivec2 pixel) {
    float empty = blend.clear * float(has(film.flags, FILM_TRANSPARENT));
    vec3 behind = vec3(0.0);
    if (WORLD_FEATURES == 0u || meanOf(blend.through) * (1.0 - empty) > 0.0) behind = background(pixel);
    if (HAS_FOG || SHOWS_LAMPS || HAS_SPLATS) {
        Haze haze = hazeUpTo(pixel, 1e30);
        float throughSplats = 1.0;
        if (splatsAreDrawn()) {
            Cover cover = loadCover(pixelIndex(pixel), NONE);
            haze = withSplats(haze, pixel, view.far, cover.through, empty > 0.0 ? coverLight(cover) : coverLight(cover, behind));
            throughSplats = cover.through;
            if (splatsAreHoldout(pixelIndex(pixel))) blend.holdout += meanOf(blend.through) * (1.0 - cover.through);
        }
        endHaze(pixel, 1e30, blend.through, throughSplats);
        blend.color += blend.through * haze.light;
        blend.through *= haze.through;
    }
    blend.color += blend.through * (1.0 - empty) * behind;
    return overEmptyFilm(blend, empty);
}

#ifdef LAYERED

// Returns the translucent fragments that it shaded, and whether more may lie behind them.
uvec2 shadeLayers(ivec2 pixel) {
    uint index = pixelIndex(pixel);
    uint64_t opaqueKey = view.keys.at[index];
    if (!beginLayers(pixel)) return uvec2(0u);
    bool resumes = isPeel(), hasHaze = HAS_FOG && lighting.media.layers != 0ul;
    uint64_t hazes = listedHazes();
    Blend blend = NOTHING;
    if (resumes) blend = film.blends.at[index];
    if (TRACED) {
        reflected = NOTHING_REFLECTED;
        start = resumes ? loadStart(index) : Start(EMPTY_KEY, vec3(0.0), 0.0, false);
        startRandom = randomPair(sequenceOf(uvec2(pixel + lighting.firstPixel), view.sampleIndex, 3u), floatBitsToUint(start.total)).x;
    }
    uvec2 counts = uvec2(0u);
    uint64_t key;
    bool more;
    do {
        key = min(nextLayer(index), opaqueKey);
        coverLayer = key == opaqueKey ? NONE : counts.x;
        if (hasHaze) listedHaze = resumes && key != opaqueKey ? loadListedHaze(hazes, counts.x) : uvec4(0u);
        if (key != EMPTY_KEY) blendSurface(blend, loadFacet(key), key, pixel, key == opaqueKey, film.xrayAlpha);
        more = key != opaqueKey;
        counts.x += uint(more);
        if (more && all(lessThan(abs(blend.through), vec3(NEGLIGIBLE)))) {
            blend.through = vec3(0.0);
            more = false;
        }
        if (more && overflows(index)) counts.y = 1u;
    } while (more && !(counts.y != 0u && countsSpills(film.spills)));
    if (TRACED) {
        keepReflected(index, resumes);
        storeStart(index, start);
    }
    endLayers(pixel, more ? key : EMPTY_KEY, hasHaze);
    if (more) film.blends.at[index] = blend;
    else writeColor(index, overBackground(blend, pixel));
    return counts;
}

void shadeRun(ivec2 pixel, int end) {
    uvec2 counts = uvec2(0u);
    [[dont_unroll]] do counts += shadeLayers(pixel);
    while (RUN > 1u && ++pixel.x < end);
    counts = subgroupAdd(counts);
    if (subgroupElect() && counts.x != 0u) {
        atomicAdd(film.counters.at[gl_WorkGroupID.x].fragments, counts.x);
        if (counts.y != 0u) atomicAdd(film.counters.at[gl_WorkGroupID.x].overflowing, counts.y);
    }
}

#else

uint64_t nextKey(ivec2 pixel, int end) {
    return RUN > 1u ? view.keys.at[pixelIndex(ivec2(min(pixel.x + 1, end - 1), pixel.y))] : EMPTY_KEY;
}

void writePixel(uint index, vec4 color) {
    writeColor(index, color);
    if (TRACED) keepReflected(index, false);
}

// Each thread runs ahead over a plain background, so that all have a surface when they come to light it.
// Without runs, all threads write together: scattered writes to the host's memory are slow on a GPU.
void shadeRun(ivec2 pixel, int end) {
    uint first = pixelIndex(pixel);
    uint64_t key = view.keys.at[first];
    if (RUN == 1u) writeNearest(first, key);
    vec4 color;
    bool more = true;
    [[dont_unroll]] do {
        if (key == EMPTY_KEY) {
            color = overBackground(NOTHING, pixel);
            reflected = NOTHING_REFLECTED;
            if (RUN > 1u) [[dont_unroll]] do {
                writeNearest(pixelIndex(pixel), EMPTY_KEY);
                writePixel(pixelIndex(pixel), color);
                key = nextKey(pixel, end);
                more = ++pixel.x < end;
            } while (WORLD_FEATURES == 0u && !(HAS_FOG || SHOWS_LAMPS || CAMERA_RAYS || HAS_SPLATS) && more && key == EMPTY_KEY);
        }
        if (more && key != EMPTY_KEY) {
            uint64_t id = key & view.scene.idMask;
            Facet facet = loadFacet(key);
            [[dont_unroll]] do {
                if (RUN > 1u) writeNearest(pixelIndex(pixel), key);
                key = nextKey(pixel, end);
                Blend blend = NOTHING;
                reflected = NOTHING_REFLECTED;
                blendSurface(blend, facet, id, pixel, true, 1.0);
                color = overEmptyFilm(blend, 0.0);
                if (RUN > 1u) writePixel(pixelIndex(pixel), color);
                more = RUN > 1u && ++pixel.x < end;
            } while (RUN > 1u && subgroupAll(more && key != EMPTY_KEY && (key & view.scene.idMask) == id));
        }
    } while (RUN > 1u && more);
    if (RUN == 1u) writePixel(first, color);
}

#endif

void main() {
    ivec2 pixel = startOfRun();
    if (all(lessThan(pixel, view.size))) shadeRun(pixel, min(pixel.x + int(RUN), view.size.x));
}
