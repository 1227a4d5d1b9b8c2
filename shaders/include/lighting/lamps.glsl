// What a surface reflects of one lamp.
#ifndef LIGHTING_LAMPS_GLSL
#define LIGHTING_LAMPS_GLSL
#include "surface.glsl"

// A lamp as a point sees it: a round source, and for an area lamp also its outline.
struct Incident {
    vec3 direction;
    float sineSquared; // of the source's angular radius
    float irradiance;  // on a surface that faces it, for an intensity of 1
    bool outlined;
    bool rounded;
    mat3 outline;      // two half axes and the centre
};

// The cosine, averaged over a round source that the horizon may cut.
float sourceCosine(float cosine, float sineSquared) {
    float sine = sqrt(sineSquared);
    return cosine >= sine ? cosine : square(max(cosine + sine, 0.0)) / max(4.0 * sine, 1e-9);
}

// One edge's term of Lambert's formula for a polygon, between unit vectors.
vec3 edgeFormFactor(vec3 from, vec3 to) {
    float cosine = dot(from, to), c = abs(cosine);
    float angleOverSine = (0.8543985 + c * (0.4965155 + 0.0145206 * c)) / (3.4175940 + c * (4.1616724 + c));
    if (cosine < 0.0) angleOverSine = 0.5 * inversesqrt(max(1.0 - c * c, 1e-7)) - angleOverSine;
    return cross(from, to - from) * angleOverSine;
}

// The vector form factor of an outline, up to its sign. With alpha above 0 it is taken over half
// vectors stretched by 1 / alpha, where it is the share of GGX's facets that reflect the lamp.
vec3 outlineFormFactor(Incident incident, vec3 normal, vec3 incoming, float alpha) {
    int corners = (incident.rounded ? 8 : 4) * (alpha > 0.0 ? 2 : 1);
    vec2 turn = corners == 4 ? vec2(0.0, 1.0) : corners == 8 ? vec2(0.7071068) : vec2(0.9238795, 0.3826834);
    float equalArea = corners == 8 ? 1.0539 : 1.013;
    vec2 spoke = vec2(0.7071068);
    vec3 sum = vec3(0.0), last = vec3(0.0);
    int corner = 0;
    [[dont_unroll]] do {
        vec2 place = spoke * (incident.rounded ? equalArea : 1.0 / max(abs(spoke.x), abs(spoke.y)));
        vec3 point = incident.outline * vec3(place, 1.0);
        if (alpha > 0.0) {
            point = normalize(point - normal * min(dot(normal, point), 0.0)) + incoming;
            point += normal * (alpha - 1.0) * dot(normal, point);
        }
        point *= inversesqrt(max(dot(point, point), 1e-30));
        sum += edgeFormFactor(last, point);
        last = point;
        spoke = turned(spoke, turn);
    } while (++corner <= corners);
    return sum;
}

// Cuts an outline down to what shows through the lamp's grid. Returns that part's mean brightness.
float applySpread(Lamp lamp, vec3 toLamp, inout Incident incident) {
    vec3 local = -toLamp * lamp.axes;
    float reach = -local.z * lamp.spreadTangent;
    vec2 low = max(-lamp.extent, local.xy - reach), high = min(lamp.extent, local.xy + reach);
    if (any(greaterThanEqual(low, high))) return 0.0;
    vec2 step = (high - low) / 5.0;
    bool cut = low != -lamp.extent || high != lamp.extent;
    float softness = max(step.x / lamp.extent.x, step.y / lamp.extent.y), sum = 0.0, total = 0.0;
    [[dont_unroll]] for (int index = 0; index < 25; index++) {
        vec2 place = low + step * (vec2(index % 5, index / 5) + 0.5);
        float tangent = distance(place, local.xy) / -local.z, weight = 1.0 / square(1.0 + square(tangent));
        float inside = incident.rounded ? clamp(0.5 + (1.0 - length(place / lamp.extent)) / softness, 0.0, 1.0) : 1.0;
        sum += weight * inside * max(lamp.spreadTangent - tangent, 0.0);
        total += weight * (cut ? 1.0 : inside);
    }
    if (cut) {
        vec2 halfSize = 0.5 * (high - low);
        incident.outline = mat3(lamp.axes[0] * halfSize.x, lamp.axes[1] * halfSize.y,
            toLamp + lamp.axes * vec3(low + halfSize, 0.0));
        incident.rounded = false;
    }
    return lamp.spreadScale * sum / max(total, 1e-30);
}

void seeAreaLamp(Lamp lamp, vec3 toLamp, inout Incident incident) {
    incident.rounded = lamp.kind == LAMP_ELLIPSE;
    incident.outlined = true;
    incident.outline = mat3(lamp.axes[0] * lamp.extent.x, lamp.axes[1] * lamp.extent.y, toLamp);
    float area = lamp.extent.x * lamp.extent.y * (incident.rounded ? PI : 4.0);
    float brightness = dot(toLamp, lamp.axes[2]) > 1e-6 * length(toLamp) ? 1.0 : 0.0;
    if (lamp.spreadTangent * brightness > 0.0) brightness = applySpread(lamp, toLamp, incident);
    vec3 center = incident.outline[2];
    float distanceSquared = dot(center, center);
    vec3 formFactor = center * dot(center, lamp.axes[2]) / (PI * square(distanceSquared))
        * length(incident.outline[0]) * length(incident.outline[1]) * (incident.rounded ? PI : 4.0);
    float radiusSquared = dot(incident.outline[0], incident.outline[0]) + dot(incident.outline[1], incident.outline[1]);
    if (brightness > 0.0 && radiusSquared > 0.005 * distanceSquared) {
        formFactor = outlineFormFactor(incident, vec3(0.0), vec3(0.0), 0.0);
    }
    incident.sineSquared = clamp(length(formFactor), 1e-18, 1.0);
    incident.direction = formFactor * (dot(formFactor, lamp.axes[2]) < 0.0 ? -1.0 : 1.0) / incident.sineSquared;
    incident.irradiance = brightness * PI * incident.sineSquared / area;
}

// A spot's size spreads its light past its cone. So coneCosine
// takes in a rim whose sine is the radius, up to this.
const uint SPOT_RIM_PERCENT = 25;

// The cone's falloff, averaged over the source by matching the mean and variance of its cosines.
float spotFalloff(Lamp lamp, float cosine, float sineSquared) {
    float rim = min(lamp.extent.x, 0.01 * float(SPOT_RIM_PERCENT)), blend = 1.0 / lamp.coneSharpness;
    float edge = lamp.coneCosine * sqrt(1.0 - square(rim)) + rim * sqrt(1.0 - square(lamp.coneCosine));
    sineSquared = min(sineSquared, 0.5 * square(rim)); // or the rim would cut light off
    float middle = edge + 0.5 * blend, cap = 1.0 - sqrt(1.0 - sineSquared);
    float width = sqrt(square(blend) + 5.0 * max(1.0 - square(cosine), 0.0) * sineSquared + 5.0 / 3.0 * square(cap));
    width = min(width, 2.0 * (edge - lamp.coneCosine) + blend);
    return smoothstep(-0.5, 0.5, (cosine * (1.0 - 0.5 * cap) - middle) / width);
}

Incident seeLamp(Lamp lamp, vec3 position) {
    float tangentSquared = square(lamp.extent.x);
    Incident incident = Incident(lamp.axes[2], tangentSquared / (1.0 + tangentSquared), 1.0, false, false, mat3(0.0));
    if (!HAS_LOCAL_LAMPS || lamp.kind == LAMP_SUN) return incident;

    vec3 toLamp = aboutCamera(lamp.position) - position;
    float distanceSquared = max(dot(toLamp, toLamp), 1e-12);
    if (lamp.kind >= LAMP_RECTANGLE) {
        seeAreaLamp(lamp, toLamp, incident);
    } else {
        float radiusSquared = square(lamp.extent.x);
        incident.direction = toLamp * inversesqrt(distanceSquared);
        incident.irradiance = 1.0 / (lamp.kind == LAMP_GLOW ? distanceSquared + radiusSquared : max(distanceSquared, radiusSquared));
        incident.sineSquared = radiusSquared * incident.irradiance;
        if (lamp.coneCosine > -2.0) {
            float cosine = normalize(incident.direction * lamp.axes * vec3(lamp.coneScale, 1.0)).z;
            incident.irradiance *= spotFalloff(lamp, cosine, incident.sineSquared);
        }
    }
    return incident;
}

// BRDF times cosine, averaged over the source.
vec3 lobeResponse(Lobe lobe, Incident incident, vec3 incoming) {
    if (lobe.aspect != 1.0) {
        vec2 widths = lobeWidths(lobe);
        return lobeToward(lobe, sqrt(widths * widths + 0.25 * incident.sineSquared), incoming, incident.direction).rgb;
    }
    float cosine = viewCosine(lobe.normal, incoming);
    float lightCosine = sourceCosine(dot(lobe.normal, incident.direction), incident.sineSquared);
    vec3 halfway = incident.direction + incoming;
    halfway *= inversesqrt(max(dot(halfway, halfway), 1e-12));
    float facetCosine = viewCosine(halfway, incoming), tilt = dot(halfway, lobe.normal);
    float widening = 2.0 / (1.0 + sqrt(1.0 - incident.sineSquared)), a2 = square(lobe.alpha);
    float c2 = max(square(tilt), 1e-6), slopeSquared = (1.0 - c2) / c2, radiusSquared = 0.0;
    if (incident.sineSquared > 0.01 * a2) {
        // The slopes that reflect a round source form an ellipse, which is stretched here into a disc.
        float radius = 0.25 * incident.sineSquared * widening / max(c2 * tilt, 0.1);
        float along = a2 + radius, across = a2 + radius / max(square(facetCosine), 0.0025);
        float stretch = sqrt(across / along);
        float slopeAlong = min(square(facetCosine - tilt * cosine) / (c2 * max(1.0 - square(cosine), 1e-6)), slopeSquared);
        slopeSquared = slopeAlong * stretch + (slopeSquared - slopeAlong) / stretch;
        radiusSquared = max(along * stretch - a2, 0.0);
    }
    float density = widening * slopeDensity(a2, slopeSquared, radiusSquared) / square(c2);
    if (HAS_LOCAL_LAMPS && incident.outlined) {
        float size = length(incident.outline[0] + incident.outline[1]) / length(incident.outline[2]);
        if (size > 0.4 * lobe.alpha) {
            vec3 formFactor = outlineFormFactor(incident, lobe.normal, incoming, lobe.alpha);
            float share = dot(formFactor, lobe.normal);
            halfway = (formFactor + lobe.normal * (1.0 / lobe.alpha - 1.0) * share) * sign(share);
            halfway *= inversesqrt(max(dot(halfway, halfway), 1e-36));
            facetCosine = viewCosine(halfway, incoming);
            tilt = viewCosine(halfway, lobe.normal);
            lightCosine = max(2.0 * facetCosine * tilt - cosine, 0.0);
            density = 4.0 * abs(share) * facetCosine / (tilt * PI * incident.sineSquared);
        }
    }
    return facetResponse(lobe, cosine, lightCosine, facetCosine) * density * lightCosine;
}

// The form factor of the part of an outline that lies above a surface's horizon.
float clippedFormFactor(Incident incident, vec3 normal) {
    int corners = incident.rounded ? 8 : 4, corner = 0;
    vec2 turn = incident.rounded ? vec2(0.7071068) : vec2(0.0, 1.0), spoke = vec2(incident.rounded ? 0.7452 : 1.0);
    vec3 sum = vec3(0.0), from = incident.outline * vec3(spoke, 1.0), sets = normal, rises = normal;
    [[dont_unroll]] do {
        spoke = turned(spoke, turn);
        vec3 to = incident.outline * vec3(spoke, 1.0);
        vec2 heights = vec2(dot(from, normal), dot(to, normal));
        bvec2 above = greaterThan(heights, vec2(0.0));
        vec3 crossing = normalize(mix(from, to, above.x != above.y ? heights.x / (heights.x - heights.y) : 0.0));
        sum += edgeFormFactor(above.x ? normalize(from) : crossing, above.y ? normalize(to) : crossing);
        if (above.x && !above.y) sets = crossing;
        if (above.y && !above.x) rises = crossing;
        from = to;
    } while (++corner < corners);
    return abs(dot(sum + edgeFormFactor(sets, rises), normal));
}

float diffuseResponse(vec3 normal, Incident incident) {
    float sineSquared = incident.sineSquared;
    if (HAS_LOCAL_LAMPS && incident.outlined) {
        vec3 heights = abs(normal * incident.outline);
        if (heights.x + heights.y > heights.z && sineSquared > 1e-3) return clippedFormFactor(incident, normal) / (PI * sineSquared);
        // A strip that lies along a surface reaches less far toward its horizon than a round source.
        sineSquared = heights.x + heights.y > heights.z ? min(sineSquared, square(heights.x + heights.y) / dot(incident.outline[2], incident.outline[2])) : 0.0;
    }
    return sourceCosine(dot(normal, incident.direction), sineSquared) / PI;
}

bool facesLamp(Surface surface, Incident incident) {
    float cosine = max(dot(surface.main.normal, incident.direction), dot(surface.coat.normal, incident.direction));
    if (isTranslucent(surface)) cosine = max(cosine, dot(surface.backNormal, incident.direction));
    return incident.irradiance > 0.0 && sourceCosine(cosine, incident.sineSquared) > 0.0;
}

vec3 reflectLamp(Surface surface, Lamp lamp, Incident incident) {
    vec3 diffuse = diffuseToward(surface, incident.direction) * diffuseResponse(surface.main.normal, incident), specular = vec3(0.0);
    if (isTranslucent(surface)) diffuse += surface.translucent * diffuseResponse(surface.backNormal, incident);
    if (largest(surface.sheen) > 0.0) diffuse += surface.sheen * sheenResponse(surface, incident.direction);
    if (largest(surface.main.albedo) > 0.0) specular += lobeResponse(surface.main, incident, surface.incoming);
    if (largest(surface.glossy.albedo) > 0.0) specular += lobeResponse(surface.glossy, incident, surface.incoming);
    if (largest(surface.coat.albedo) > 0.0) specular += lobeResponse(surface.coat, incident, surface.incoming);
    return (diffuse * lamp.diffuse + specular * lamp.specular) * lamp.intensity * incident.irradiance;
}

#endif
