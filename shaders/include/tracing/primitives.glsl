// All that the tracer knows of what a meshlet holds: how to bound one primitive, and how to meet it.
#ifndef TRACING_PRIMITIVES_GLSL
#define TRACING_PRIMITIVES_GLSL
#include "../kinds/analytic.glsl"
#include "parts.glsl"

vec3 fromRay(ObjectRay ray, vec3 point) { return -toRayStart(ray, point); }

// `toObject` is as in InstanceNode.
ObjectRay inObject(ObjectRay inWorld, mat3x4 toObject) {
    mat3 rows = mat3(toObject);
    precise vec3 anchor = inWorld.anchor - vec3(toObject[0].w, toObject[1].w, toObject[2].w);
    return ObjectRay(anchor * rows, inWorld.offset * rows, inWorld.direction * rows);
}

// What the primitives of one geometry are read from
struct Source {
    uint kind;
    Vec3Ptr positions;
    WordPtr topology;
};

Source sourceOf(uint geometry) {
    uint kind = HAS_ANALYTIC ? view.scene.geometries.at[geometry].kind : TRIANGLES;
    return Source(kind, view.scene.geometries.at[geometry].positions, view.scene.geometries.at[geometry].topology);
}

Meshlet meshletOf(uint geometry, uint index) { return view.scene.geometries.at[geometry].meshlets.at[index]; }

Primitive primitiveOf(Source source, uint topology, uint number) { return Primitive(source.kind, source.positions, source.topology, topology, number); }

// Points must stay small, and are in spatial order already. Their twigs have no words, and each of the
// LEAF_BITS stands for a run of them. The twig's firstLeaf is its first point | its end << 8.
const uint POINT_RUN = 4;
bool hasRuns(Source source) { return HAS_POINTS && source.kind == SPHERES; }

// The primitives in each of a twig's slots. A curve's test is costly, so each has a box of its own.
uint slotSize(Source source) { return hasRuns(source) ? 2u * POINT_RUN : isAnalytic(source.kind) ? 1u : 2u; }

// A twig's word for a primitive: its number in the meshlet, above a triangle's bytes.
uint wordOf(Source source, Meshlet meshlet, uint number) {
    return number << 24 | (isAnalytic(source.kind) ? 0u : triangleBytes(source.topology, meshlet.topology, meshlet.counts, number));
}

mat3 loadCorners(Source source, uint topology, uint word) {
    uvec3 local = localCorners(word) + topology;
    return mat3(source.positions.at[source.topology.at[local.x]], source.positions.at[source.topology.at[local.y]],
        source.positions.at[source.topology.at[local.z]]);
}

Box boundPrimitive(Source source, uint topology, uint word) {
    if (!isAnalytic(source.kind)) return boundCorners(loadCorners(source, topology, word));
    mat2x3 box = boundAnalytic(primitiveOf(source, topology, word >> 24));
    return Box(box[0], box[1]);
}

// Where a point lies as the ray sees it, with the ray at 0. `along` marks the longest axis of its direction.
vec2 acrossRay(vec3 point, vec3 direction, bvec2 along) {
    precise vec3 moment = fma(point.yzx, direction.zxy, -(point.zxy * direction.yzx));
    return mix(moment.xy, moment.zz, along);
}

// Which side of an edge the ray passes. The edge's other triangle gets exactly the opposite, and
// never zero, so no ray slips between the two or meets both (after Woop, Benthin and Wald, 2013).
float edgeSide(vec2 from, vec2 to) {
    precise float side = from.x * to.y - from.y * to.x;
    return side != 0.0 ? side : 1e-36 * sign(from.x != to.x ? to.x - from.x : to.y - from.y);
}

// `weights` are those of the second and third corners.
bool meetTriangle(mat3 corners, ObjectRay ray, out float range, out vec2 weights) {
    vec3 sizes = abs(ray.direction), first = fromRay(ray, corners[0]);
    bvec2 along = bvec2(sizes.x >= max(sizes.y, sizes.z), sizes.y > max(sizes.x, sizes.z));
    vec2 a = acrossRay(first, ray.direction, along);
    vec2 b = acrossRay(fromRay(ray, corners[1]), ray.direction, along), c = acrossRay(fromRay(ray, corners[2]), ray.direction, along);
    vec3 sides = vec3(edgeSide(b, c), edgeSide(c, a), edgeSide(a, b));
    vec3 normal = cross(corners[1] - corners[0], corners[2] - corners[0]);
    range = dot(first, normal) / dot(ray.direction, normal);
    weights = sides.yz / (sides.x + sides.y + sides.z);
    return min(min(sides.x, sides.y), sides.z) > 0.0 || max(max(sides.x, sides.y), sides.z) < 0.0;
}

// The weights of a point or a curve only tell hits apart.
bool meetAnalytic(Source source, uint topology, uint primitive, ObjectRay ray, out float range, out vec2 weights) {
    bool meets = meetAnalytic(primitiveOf(source, topology, primitive % MAX_TRIANGLES), ray, range);
    weights = vec2(primitive, range);
    return meets;
}

#endif
