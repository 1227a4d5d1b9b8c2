#version 460
// variant: LAYERED
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_vote : require
// Shades each pixel's key in the Solid view. LAYERED blends its translucent keys over that.
#include "attributes.glsl"
#include "layers.glsl"
#include "nodes/image.glsl"
#include "pixel_runs.glsl"
#include "solid/clouds.glsl"
#include "solid/lighting.glsl"

layout(constant_id = 0) const uint LIGHT = LIGHT_STUDIO;
layout(constant_id = 1) const bool READS_COLORS = false;
layout(constant_id = 3) const bool READS_TEXTURES = false;
layout(constant_id = 4) const bool READS_RAMPS = false;

const float PLAIN_ROUGHNESS = 0.632; // where no material gives one
const float GOLDEN_TURN = 0.618034;

// What all of a triangle's pixels share.
struct Facet {
    Hit triangle;
    Curvature curvature;
    Paint paint;
    bool isCap; // which has no colours or UVs of its own
};

vec3 pastel(float hue, float saturation) {
    vec3 pure = clamp(abs(fract(hue + vec3(0.0, 2.0, 1.0) / 3.0) * 6.0 - 3.0) - 1.0, 0.0, 1.0);
    return 0.8 * mix(vec3(1.0), pure, saturation);
}

Paint loadPaint(Hit hit) {
    uint source = look.colorSource;
    if (source == COLOR_MATERIAL || source == COLOR_TEXTURE || source == COLOR_VERTEX) {
        Display display = look.displays.at[hit.material];
        return Paint(display.color, sqrt(display.roughness), display.metallic);
    }
    vec4 color = vec4(look.singleColor, 1.0);
    if (source == COLOR_PARTS) {
        if (view.scene.instanceCount > 1u) color.rgb = pastel(0.58 + GOLDEN_TURN * float(hit.instance % 4093u), 0.5);
    } else if (source != COLOR_SINGLE) {
        color = view.scene.objects.at[hit.owner].color;
        if (source == COLOR_RANDOM) color.rgb = pastel(view.scene.instances.at[hit.instance].random, 0.5);
    }
    return Paint(color, PLAIN_ROUGHNESS, 0.0);
}

Facet loadFacet(uint64_t key) {
    Hit triangle = loadTriangle(key);
    return Facet(triangle, loadCurvature(triangle), loadPaint(triangle), isCap(key));
}

TexturePtr firstTexture(uint material) {
    uint64_t table = view.scene.materials;
    MaterialRecordPtr record = MaterialRecordPtr(table + (MATERIAL_HEADER_BYTES + (material + 1u) * MATERIAL_RECORD_BYTES));
    return TexturePtr(table + record.at[0].data * 4u);
}

// The colour attribute, or a linked model's ramp. Unless `wanted`, only if its material insists.
bool readColor(Hit hit, bool wanted, out vec4 color) {
    color = vec4(0.0);
    uint source = look.colorSource, name = look.colorName, ramp = NONE;
    if (source == COLOR_SINGLE || source == COLOR_RANDOM || source == COLOR_OBJECT) return false;
    if (READS_RAMPS) {
        if (!wanted && look.displays.at[hit.material].showsColors == 0u) return false;
        ramp = look.displays.at[hit.material].ramp;
        if (ramp != NONE) name = look.displays.at[hit.material].rampName;
    }
    vec4 dx, dy;
    bool found = readAttribute(hit, name, color, dx, dy);
    if (ramp == NONE) return found;
    float amount = name == NONE ? (hit.corners * hit.weights).z : color.x;
    float place = (amount - look.displays.at[hit.material].rampLow) * look.displays.at[hit.material].rampScale;
    uint at = 3u * (ramp + uint(clamp(place + 0.5, 0.0, float(RAMP_SIZE - 1u))));
    color = vec4(look.ramps.at[at], look.ramps.at[at + 1u], look.ramps.at[at + 2u], 1.0);
    return true;
}

// Straight colour and alpha.
vec4 shade(Facet facet, ivec2 pixel, bool opaque) {
    Hit hit = intersect(facet.triangle, pixel);
    Paint paint = facet.paint;
    vec4 value, dx, dy;
    bool isDot = HAS_POINTS && hit.kind == DOTS;
    if ((READS_COLORS || isDot || READS_RAMPS) && !facet.isCap && readColor(hit, READS_COLORS || isDot, value))
        paint = Paint(vec4(value.rgb, 1.0), PLAIN_ROUGHNESS, 0.0);
    if (READS_TEXTURES && !facet.isCap && look.displays.at[hit.material].textured != 0u && readAttribute(hit, look.uvName, value, dx, dy))
        paint.color.rgb = sampleImage(firstTexture(hit.material), value.xy, dx.xy, dy.xy).rgb;
    if (LIGHT == LIGHT_FLAT) return paint.color;
    if (isDot && facet.curvature.isFlat) return vec4(paint.color.rgb * depthShade(hit, pixel, look.depthShading), paint.color.a);

    vec3 normal = shadingNormal(hit, facet.curvature) * view.toWorld, toEye = hit.incoming * view.toWorld;
    if (isDot && dot(normal, toEye) < 0.0) normal = -normal; // a scan's normals may point either way
    if (LIGHT == LIGHT_MATCAP) return vec4(matcapLight(paint.color.rgb, normal, toEye), paint.color.a);
    return vec4(studioLight(paint, opaque && hit.backfacing ? -normal : normal, toEye), paint.color.a);
}

vec4 shadeOpaque(vec4 color, uint index) { return vec4(color.rgb * (IS_SET(look.shades) ? look.shades.at[index] : 1.0), 1.0); }

vec4 background(ivec2 pixel) {
    vec2 place = (vec2(pixel) + 0.5) * view.frame.xy + view.frame.zw;
    float share = look.radialBackground != 0u ? 1.0 - length(place - 0.5) * sqrt(2.0) : place.y;
    return vec4(mix(look.background[0], look.background[1], share), 1.0) * float(!has(film.flags, FILM_TRANSPARENT));
}

#ifdef LAYERED

// Layers are averaged with weights that fall with depth (McGuire and Bavoil, JCGT 2013), as in
// Solid mode, so that what lies deep inside still shows.
float depthWeight(float z) {
    z -= view.orthographic != 0u ? view.near : 0.0;
    float far = z * z / 40000.0;
    return clamp(10.0 / (1e-5 + z * z / 25.0 + far * far * far), 0.01, 300.0);
}

// Returns the translucent fragments that it shaded, and whether more may lie behind them.
uvec2 shadeLayers(ivec2 pixel) {
    uint index = pixelIndex(pixel);
    uint64_t opaqueKey = view.keys.at[index];
    vec4 sum = vec4(0.0); // of weighted colours, and of their weights
    float through = 1.0;
    if (!beginLayers(pixel)) return uvec2(0u);
    if (isPeel()) {
        Blend kept = film.blends.at[index];
        sum = vec4(kept.color, kept.holdout);
        through = kept.clear;
    }
    vec4 behind = background(pixel);
    uvec2 counts = uvec2(0u);
    uint64_t key;
    bool more;
    do {
        key = min(nextLayer(index), opaqueKey);
        more = key != opaqueKey;
        if (key != EMPTY_KEY) {
            vec4 color = shade(loadFacet(key), pixel, !more);
            float alpha = more ? color.a * film.xrayAlpha : 0.0;
            sum += underSplats(index, more ? counts.x : NONE, vec4(color.rgb, 1.0)) * (alpha * depthWeight(keyZ(key)));
            through *= 1.0 - alpha;
            if (!more) behind = shadeOpaque(color, index);
        }
        counts.x += uint(more);
        if (through <= NEGLIGIBLE && counts.x % film.layerCount == 0u) skipLayers();
        else if (more && overflows(index)) counts.y = 1u;
    } while (more && !(counts.y != 0u && countsSpills(film.spills)));
    endLayers(pixel, more ? key : EMPTY_KEY, false);
    if (more) film.blends.at[index] = Blend(sum.rgb, sum.a, vec3(through), through);
    else writeColor(index, mix(vec4(sum.rgb / max(sum.a, 1e-20), 1.0), underSplats(index, NONE, behind), through));
    return counts;
}

void main() {
    uvec2 counts = uvec2(0u);
    FOR_EACH_PIXEL(pixel, counts += shadeLayers(pixel));
    counts = subgroupAdd(counts);
    if (subgroupElect() && counts.x != 0u) {
        atomicAdd(film.counters.at[gl_WorkGroupID.x].fragments, counts.x);
        if (counts.y != 0u) atomicAdd(film.counters.at[gl_WorkGroupID.x].overflowing, counts.y);
    }
}

#else

void writeOpaque(uint index, vec4 color) { writeColor(index, underSplats(index, NONE, color)); }

uint64_t keyAt(ivec2 pixel, int end) { return view.keys.at[pixelIndex(ivec2(min(pixel.x, end - 1), pixel.y))]; }

// Each thread runs ahead over the background, so that all have a surface when they come to shade one.
void shadeRun(ivec2 pixel, int end) {
    uint64_t key = keyAt(pixel, end);
    [[dont_unroll]] do {
        if (key == EMPTY_KEY) [[dont_unroll]] do {
            writeNearest(pixelIndex(pixel), EMPTY_KEY);
            writeOpaque(pixelIndex(pixel), background(pixel));
            pixel.x++;
            key = keyAt(pixel, end);
        } while (pixel.x < end && key == EMPTY_KEY);
        if (pixel.x < end) {
            uint64_t id = key & view.scene.idMask;
            Facet facet = loadFacet(key);
            [[dont_unroll]] do {
                writeNearest(pixelIndex(pixel), key);
                writeOpaque(pixelIndex(pixel), shadeOpaque(shade(facet, pixel, true), pixelIndex(pixel)));
                pixel.x++;
                key = keyAt(pixel, end);
            } while (subgroupAll(pixel.x < end && key != EMPTY_KEY && (key & view.scene.idMask) == id));
        }
    } while (pixel.x < end);
}

// All threads write together: scattered writes to the host's memory are slow on a GPU.
void shadePixel(ivec2 pixel) {
    uint index = pixelIndex(pixel);
    uint64_t key = view.keys.at[index];
    writeNearest(index, key);
    vec4 color = background(pixel);
    if (key != EMPTY_KEY) color = shadeOpaque(shade(loadFacet(key), pixel, true), index);
    writeOpaque(index, color);
}

void main() {
    ivec2 pixel = startOfRun();
    if (any(greaterThanEqual(pixel, view.size))) return;
    if (RUN > 1u) shadeRun(pixel, min(pixel.x + int(RUN), view.size.x));
    else shadePixel(pixel);
}

#endif
