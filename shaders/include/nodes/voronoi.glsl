// The Voronoi texture. One search serves every dimension and feature, to keep shaders small.
#ifndef VORONOI_GLSL
#define VORONOI_GLSL
#include "nodes/hash.glsl"

// OP_VORONOI's immediate is dimensions | feature << 4 | normalize << 8 | metric << 12.
const uint VORONOI_F1 = 0;
const uint VORONOI_F2 = 1;
const uint VORONOI_SMOOTH_F1 = 2;
const uint VORONOI_DISTANCE_TO_EDGE = 3;
const uint VORONOI_N_SPHERE_RADIUS = 4;
const uint VORONOI_EUCLIDEAN = 0;
const uint VORONOI_MANHATTAN = 1;
const uint VORONOI_CHEBYCHEV = 2;
const uint VORONOI_MINKOWSKI = 3;

struct VoronoiShape {
    uint dimensions;
    uint feature;
    uint metric;
    float smoothness;
    float exponent;
    float randomness;
};

struct Site {
    float range;
    vec3 color;
    vec4 position;
};

float metricLength(VoronoiShape shape, vec4 offset) {
    vec4 size = abs(offset);
    if (shape.metric == VORONOI_EUCLIDEAN) return length(size);
    if (shape.metric == VORONOI_MANHATTAN) return dot(size, vec4(1.0));
    if (shape.metric == VORONOI_CHEBYCHEV) return max(max(size.x, size.y), max(size.z, size.w));
    vec4 powers = mix(pow(size, vec4(shape.exponent)), vec4(0.0), equal(size, vec4(0.0)));
    return pow(dot(powers, vec4(1.0)), 1.0 / shape.exponent);
}

// The site of a cell, with its position measured from the cell's corner
Site siteOf(VoronoiShape shape, ivec4 cell) {
    Site site = Site(0.0, vec3(0.0), vec4(0.0));
    if (shape.dimensions == 1u) {
        [[dont_unroll]] for (int i = 0; i < 3; i++) {
            site.color = vec3(site.color.yz, hashFloats(vec2(cell.x, i), i == 0 ? 1u : 2u));
        }
        site.position.x = site.color.x;
    } else {
        site.position = hashCell(cell, shape.dimensions);
        site.color = shape.dimensions == 2u ? hashCell(cell, 3u).xyz : site.position.xyz;
    }
    site.position *= shape.randomness * vec4(lanesInUse(shape.dimensions));
    return site;
}

// Edges and spheres search twice: for the nearest site, and then around it.
Site voronoiOctave(VoronoiShape shape, vec4 p) {
    vec4 corner = floor(p), inside = p - corner;
    bool isSmooth = shape.feature == VORONOI_SMOOTH_F1 && shape.smoothness != 0.0;
    ivec4 reach = lanesInUse(shape.dimensions) * (isSmooth ? 2 : 1), span = 2 * reach + 1;
    int cells = span.x * span.y * span.z * span.w;
    Site nearest = Site(1e30, vec3(0.0), vec4(0.0)), second = nearest;
    ivec4 step = -reach, nearestCell = ivec4(0);
    float clearance = 1e30;
    int visits = shape.feature >= VORONOI_DISTANCE_TO_EDGE ? 2 * cells : cells;
    int visit = 0;
    [[dont_unroll]] do {
        bool again = visit >= cells, forSphere = again && shape.feature == VORONOI_N_SPHERE_RADIUS;
        ivec4 cell = forSphere ? nearestCell + step : step;
        Site site = siteOf(shape, ivec4(corner) + cell);
        site.position += vec4(cell);
        site.range = metricLength(shape, site.position - (again ? nearest.position : inside));
        if (forSphere) {
            if (step != ivec4(0)) clearance = min(clearance, 0.5 * site.range);
        } else if (again) {
            vec4 toMiddle = 0.5 * (site.position + nearest.position) - inside;
            float toEdge = dot(toMiddle, site.position - nearest.position) / site.range;
            if (site.range > 0.01) clearance = min(clearance, toEdge);
        } else if (isSmooth && visit > 0) {
            float share = smoothstep(0.0, 1.0, 0.5 + 0.5 * (nearest.range - site.range) / shape.smoothness);
            float dip = shape.smoothness * share * (1.0 - share);
            nearest.range = mix(nearest.range, site.range, share) - dip;
            dip /= 1.0 + 3.0 * shape.smoothness;
            nearest.color = mix(nearest.color, site.color, share) - dip;
            nearest.position = mix(nearest.position, site.position, share) - dip;
        } else if (site.range < nearest.range) {
            second = nearest;
            nearest = site;
            nearestCell = cell;
        } else if (site.range < second.range) {
            second = site;
        }
        [[unroll]] for (int lane = 0, carry = 1; lane < 4; lane++) {
            step[lane] += carry;
            carry = int(step[lane] > reach[lane]);
            step[lane] -= carry * span[lane];
        }
    } while (++visit < visits);
    if (shape.feature == VORONOI_F2) nearest = second;
    if (shape.feature >= VORONOI_DISTANCE_TO_EDGE) nearest.range = clearance;
    nearest.position = (nearest.position + corner) * vec4(lanesInUse(shape.dimensions));
    return nearest;
}

// `fractal` is detail, roughness and lacunarity; `cells` is smoothness, exponent and randomness.
Site fractalVoronoi(uint mode, vec4 p, vec3 fractal, vec3 cells) {
    VoronoiShape shape = VoronoiShape(mode & 7u, mode >> 4 & 7u, mode >> 12, cells.x, cells.y, cells.z);
    bool edges = shape.feature == VORONOI_DISTANCE_TO_EDGE;
    float detail = fractal.y == 0.0 ? 0.0 : fractal.x, halfCell = 0.5 + 0.5 * shape.randomness;
    Site sum = Site(edges ? 8.0 : 0.0, vec3(0.0), vec4(0.0));
    float amplitude = 1.0, frequency = 1.0, largest = 0.0;
    float octave = 0.0;
    [[dont_unroll]] do {
        Site site = voronoiOctave(shape, p * frequency);
        float weight = amplitude * min(detail + 1.0 - octave, 1.0);
        if (edges) {
            sum.range = mix(sum.range, min(sum.range, site.range / frequency), weight);
            largest = mix(largest, halfCell / frequency, weight);
        } else {
            sum.range += site.range * weight;
            sum.color += site.color * weight;
            sum.position = mix(sum.position, site.position / frequency, weight);
            largest += weight;
        }
        amplitude *= fractal.y;
        frequency *= fractal.z;
    } while (octave++ < detail);
    if ((mode & 256u) != 0u) {
        float diagonal = metricLength(shape, halfCell * vec4(lanesInUse(shape.dimensions)));
        sum.range /= edges ? largest : largest * diagonal * (shape.feature == VORONOI_F2 ? 2.0 : 1.0);
        sum.color /= largest;
    }
    return sum;
}

#endif
