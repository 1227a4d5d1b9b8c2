// How much of a lamp a point sees, from its shadow maps.
#ifndef LIGHTING_SHADOWS_GLSL
#define LIGHTING_SHADOWS_GLSL
#include "../attributes.glsl"
#include "lamps.glsl"

const int SEARCH_TAPS = 12;
const int PENUMBRA_TAPS = 32;
// A map holds the near side of a caster, and its outline lies further back.
const float PENUMBRA_SCALE = 0.85;

// Faces 0 to 5 look along the lamp's -z, +z, -x, +x, -y and +y.
uint faceOf(vec3 p) {
    vec3 a = abs(p);
    return a.z >= max(a.x, a.y) ? uint(p.z > 0.0) : a.x >= a.y ? 2u + uint(p.x > 0.0) : 4u + uint(p.y > 0.0);
}

// From the lamp's axes to a face's view space.
vec3 toFace(vec3 p, uint face) {
    p = face < 2u ? p : face < 4u ? p.yzx : p.zxy;
    return (face & 1u) == 0u ? vec3(p.xy, -p.z) : vec3(-p.x, p.yz);
}

// A point's place in a map, and its plane there.
struct Receiver {
    FloatPtr depths;
    ivec2 size;
    vec2 texel;
    float depth;
    vec2 slope;
    bool steep; // past MAX_SHADOW_SLOPE
};

ivec2 texelAt(Receiver receiver, vec2 place) { return nearestInt(clamp(place - 0.5, vec2(0.0), vec2(receiver.size - 1))); }

float riseTo(Receiver receiver, ivec2 texel) { return dot(vec2(texel) + 0.5 - receiver.texel, receiver.slope); }

// How far the caster in a texel lies in front of the receiver.
float casterLead(Receiver receiver, vec2 place) {
    // A steep receiver would find itself on its rising side, so it looks as far the other way.
    vec2 offset = place - receiver.texel;
    place -= offset * (receiver.steep && dot(offset, receiver.slope) < 0.0 ? 2.0 : 0.0);
    ivec2 texel = texelAt(receiver, place);
    // Following the plane away from the lamp would dip under the far side of a crease.
    float depth = receiver.depth + min(riseTo(receiver, texel), 0.0);
    return depth - receiver.depths.at[texel.y * receiver.size.x + texel.x];
}

// A box filter. Returns the share in shadow, and that share's lead.
vec2 sharpShadow(Receiver receiver) {
    vec2 middle = floor(receiver.texel) + 0.5, sum = vec2(0.0);
    [[unroll]] for (int y = -SHADOW_FILTER; y <= SHADOW_FILTER; y++) {
        [[unroll]] for (int x = -SHADOW_FILTER; x <= SHADOW_FILTER; x++) {
            vec2 place = middle + vec2(x, y);
            vec2 weight = min(float(SHADOW_FILTER) + 0.5 - abs(place - receiver.texel), 1.0);
            float lead = casterLead(receiver, place);
            sum += weight.x * weight.y * vec2(lead > 0.0, max(lead, 0.0));
        }
    }
    return sum / float(4 * SHADOW_FILTER * SHADOW_FILTER);
}

// Percentage-closer soft shadows, on spirals that start along `spoke`. A caster's penumbra has a
// radius of `spread` texels for each unit of its lead.
float softShadow(Receiver receiver, vec2 sharp, float spread, float reach, vec2 spoke) {
    // A harmonic mean, since the nearer a caster is, the more of the lamp each of its texels hides.
    vec2 found = vec2(sharp.x, square(sharp.x) / max(sharp.y * spread, 1e-9));
    [[unroll]] for (int tap = 0; tap < SEARCH_TAPS; tap++) {
        // Closer together near the middle, or a wide search would step over every small caster.
        float share = (float(tap) + 1.0) / float(SEARCH_TAPS + 1);
        float radius = reach * share * share;
        float penumbra = casterLead(receiver, receiver.texel + spoke * radius) * spread;
        found += penumbra > 0.8 * radius ? vec2(1.0, 1.0 / penumbra) : vec2(0.0);
        spoke = turned(spoke, unitVector(GOLDEN_ANGLE));
    }
    float penumbra = min(PENUMBRA_SCALE * found.x / max(found.y, 1e-9), reach);
    float softness = clamp(penumbra / float(SHADOW_FILTER) - 1.0, 0.0, 1.0);
    if (softness == 0.0 || found.x > float(SEARCH_TAPS) + 0.999) return sharp.x;
    float blocked = 0.0;
    int tap = 0;
    [[dont_unroll]] do {
        float radius = penumbra * sqrt((float(tap) + 0.5) / float(PENUMBRA_TAPS));
        blocked += float(casterLead(receiver, receiver.texel + spoke * radius) * spread > 0.1 * radius);
        spoke = turned(spoke, unitVector(GOLDEN_ANGLE));
    } while (++tap < PENUMBRA_TAPS);
    return mix(sharp.x, blocked / float(PENUMBRA_TAPS), softness);
}

// Turns from pixel to pixel and from sample to sample, which hides the steps between taps.
vec2 firstSpoke(ivec2 pixel) {
    float turn = dot(vec2((pixel + lighting.firstPixel) & 1023), vec2(0.7548777, 0.5698403));
    return unitVector(2.0 * PI * fract(turn + 0.618034 * float(view.sampleIndex)));
}

// From a flat triangle up to the curved surface that its normals suggest (Hanika, "Hacking the
// Shadow Terminator"). Without it, a coarse mesh's faces would shadow themselves in blocks.
vec3 toSmoothSurface(Hit hit, Curvature curvature, bool backfacing) {
    if (!USE_SHADOWS || curvature.isFlat) return vec3(0.0);
    vec3 point = hit.corners * hit.weights, offset = vec3(0.0);
    [[unroll]] for (int corner = 0; corner < 3; corner++) {
        vec3 normal = curvature.normals[corner];
        float height = dot(hit.corners[corner] - point, normal);
        offset += hit.weights[corner] * (backfacing ? min(height, 0.0) : max(height, 0.0)) * normal;
    }
    return offset * mat3(hit.transform);
}

// `cosine` is between the shading normal and the lamp, and `bulge` is from toSmoothSurface.
float lampVisibility(Lamp lamp, Incident incident, Hit hit, vec3 bulge, ivec2 pixel, float cosine) {
    float grazing = clamp(1.5 - 6.0 * min(cosine, dot(hit.faceNormal, incident.direction) * (hit.backfacing ? -1.0 : 1.0)), 0.0, 1.0);
    hit.position += grazing * bulge;
    bool sun = !HAS_LOCAL_LAMPS || lamp.kind == LAMP_SUN;
    // All of a lamp's maps share an origin.
    vec3 local = (hit.position - aboutCamera(lighting.maps.at[lamp.firstMap].origin)) * lamp.axes;
    uint face = sun ? 0u : faceOf(local);
    vec3 point = toFace(local, face);
    vec2 projected = point.xy / (sun ? 1.0 : point.z);

    // A face's maps run from coarse to fine. The first serves beyond its edges too.
    ShadowMap map = lighting.maps.at[lamp.firstMap];
    uint index = 1u;
    if (lamp.mapCount > 1u) do {
        ShadowMap next = lighting.maps.at[lamp.firstMap + index];
        vec2 place = (projected * next.focal + next.center) / vec2(next.size);
        bool inside = all(lessThan(abs(place - 0.5), vec2(0.48)));
        if (next.face == face && (inside || map.face != face)) map = next;
    } while (++index < lamp.mapCount);
    if (map.face != face) return 1.0;

    // Lift the point clear of its own surface, as rounding, the map's texels and LOD have moved that.
    float texelSize = (sun ? 1.0 : point.z) / map.focal;
    float pixelSize = (view.orthographic != 0u ? 1.0 : dot(hit.position, view.toWorld[2])) / view.focal.x;
    float lift = texelSize * (0.7 + min(lighting.lodError, 1.0)) + pixelSize * lighting.lodError
        + 2e-6 * (abs(point.z) + length(hit.position));
    vec3 normal = toFace(hit.faceNormal * lamp.axes, face) * (hit.backfacing ? -lift : lift);
    point += normal;
    point.z -= 0.5 * lift;

    float perspective = sun ? 1.0 : 1.0 / point.z;
    vec3 ray = sun ? vec3(0.0, 0.0, 1.0) : point * perspective;
    vec2 slope = normal.xy / max(-dot(normal, ray), lift / MAX_SHADOW_SLOPE) * perspective / map.focal;
    Receiver receiver = Receiver(map.depths, map.size, point.xy * perspective * map.focal + map.center,
        sun ? point.z : -perspective, slope, -dot(normal, ray) < lift / MAX_SHADOW_SLOPE);

    float spread = map.focal * sqrt(incident.sineSquared / max(1.0 - incident.sineSquared, 0.25));
    if (!sun) spread *= length(point);
    float lead = sun ? point.z - map.nearest : min(-perspective - map.nearest, 1.5 * perspective);
    float reach = min(spread * lead, 0.25 * float(max(map.size.x, map.size.y)));

    // Far from any caster's outline one texel tells, and mostly the cell's own, which is in cache.
    ivec2 cell = ivec2(uvec2(texelAt(receiver, receiver.texel)) / SHADOW_CELL);
    ShadowCell summary = unpackCell(map.cells.at[cell.y * shadowCells(map.size).x + cell.x]);
    // Nothing within reach is far enough in front to widen the shadow's edge.
    float widest = PENUMBRA_SCALE * spread * (receiver.depth - summary.nearest);
    if (reach <= float(NEARBY_CELLS * SHADOW_CELL) && widest <= float(SHADOW_FILTER)) reach = 0.0;
    vec2 outside = abs(receiver.texel - 0.5 * vec2(map.size)) - 0.5 * vec2(map.size);
    float clearance = max(reach, float(SHADOW_FILTER));
    if (max(outside.x, outside.y) >= clearance + float(SHADOW_CELL)) return 1.0;
    if (float((summary.calm - 1) * int(SHADOW_CELL)) >= clearance) {
        float rise = riseTo(receiver, shadowCellMiddle(cell, map.size));
        float gap = (receiver.depth + rise - summary.middle) * map.focal / perspective; // in texels
        if (summary.middle >= NO_CASTER || (gap <= 0.0 && gap > -4.0)) return 1.0;
        if (gap > 2.0 * MAX_SHADOW_SLOPE * float(SHADOW_CELL)) return 0.0;
        return float(casterLead(receiver, receiver.texel) <= 0.0);
    }

    vec2 sharp = sharpShadow(receiver);
    return 1.0 - (reach > float(SHADOW_FILTER) ? softShadow(receiver, sharp, spread, reach, firstSpoke(pixel)) : sharp.x);
}

#endif
