// All that the tracer knows of what a meshlet holds: how to bound one primitive, and how to meet it.
#ifndef TRACING_PRIMITIVES_GLSL
#define TRACING_PRIMITIVES_GLSL
#include "tree.glsl"
#include "../kinds/analytic.glsl"

// A ray in a geometry's space, or the world's. It starts at anchor + offset. The anchor is the camera,
// and is taken from coordinates first, so that the ray stays exact where they are large.
struct LocalRay {
    vec3 anchor;
    vec3 offset;
    vec3 direction; // a unit of the world long
};

vec3 fromRay(LocalRay ray, vec3 point) {
    precise vec3 relative = (point - ray.anchor) - ray.offset;
    return relative;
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

Primitive primitiveOf(Source source, BlockHeader block, uint index) {
    return Primitive(source.kind, source.positions, source.topology, block.topology, index);
}

bool hasPointBlocks(Source source) { return HAS_POINTS && source.kind == SPHERES; }
uint blockBytes(Source source) { return hasPointBlocks(source) ? POINT_BLOCK_BYTES : BLOCK_BYTES; }
uint blockLevels(Source source) { return hasPointBlocks(source) ? 1u : BLOCK_LEVELS; }
uint headerOffset(Source source) { return hasPointBlocks(source) ? NODE_BYTES : BLOCK_HEADER; }

// A leaf's first word and its last. nextInLeaf steps from one toward the other, and then to NONE.
uvec2 wordsOfLeaf(Source source, uint64_t address, uint code) {
    if (!hasPointBlocks(source)) return unpackUint2x32(KeyPtr(address + BLOCK_TRIANGLES).at[code & 63u]);
    uint first = (code & 3u) * POINT_LEAF, count = triangleCount(BlockHeaderPtr(address + NODE_BYTES).at[0].counts);
    return uvec2(first, min(first + POINT_LEAF, count) - 1u) << 24;
}

uvec2 nextInLeaf(Source source, uvec2 words) {
    return hasPointBlocks(source) && words.x < words.y ? words + uvec2(1u << 24, 0u) : uvec2(hasPointBlocks(source) ? NONE : words.y, NONE);
}

mat3 loadCorners(Source source, BlockHeader block, uint word) {
    uvec3 local = localCorners(word) + block.topology;
    return mat3(source.positions.at[source.topology.at[local.x]], source.positions.at[source.topology.at[local.y]],
        source.positions.at[source.topology.at[local.z]]);
}

// `word` is what the block keeps for meetPrimitive. Its top byte is the primitive's number.
Box boundPrimitive(Source source, BlockHeader block, uint primitive, out uint word) {
    word = primitive << 24;
    if (isAnalytic(source.kind)) {
        mat2x3 box = boundAnalytic(primitiveOf(source, block, primitive));
        return Box(box[0], box[1]);
    }
    word |= triangleBytes(source.topology, block.topology, block.counts, primitive);
    mat3 corners = loadCorners(source, block, word);
    return Box(min(min(corners[0], corners[1]), corners[2]), max(max(corners[0], corners[1]), corners[2]));
}

// Which side of an edge the ray passes. The edge's other triangle gets exactly the opposite, and
// never zero, so no ray slips between the two or meets both.
float edgeSide(vec3 from, vec3 to, vec3 direction) {
    precise vec3 along = to - from, middle = to + from;
    precise vec3 normal = along.yzx * middle.zxy - along.zxy * middle.yzx;
    precise float side = normal.x * direction.x + normal.y * direction.y + normal.z * direction.z;
    precise float lean = along.x * 0.5377 + along.y * 0.3187 + along.z * 0.7806;
    return side != 0.0 ? side : sign(lean) * 1e-36;
}

// `weights` are those of the second and third corners. For a point or curve they only tell hits apart.
bool meetPrimitive(Source source, BlockHeader block, uint word, LocalRay ray, out float range, out vec2 weights) {
    if (isAnalytic(source.kind)) {
        bool meets = meetAnalytic(primitiveOf(source, block, word >> 24), ObjectRay(ray.anchor, ray.offset, ray.direction), range);
        weights = vec2(block.meshlet * MAX_TRIANGLES + (word >> 24), range);
        return meets;
    }
    mat3 corners = loadCorners(source, block, word);
    vec3 a = fromRay(ray, corners[0]), b = fromRay(ray, corners[1]), c = fromRay(ray, corners[2]);
    vec3 sides = vec3(edgeSide(b, c, ray.direction), edgeSide(c, a, ray.direction), edgeSide(a, b, ray.direction));
    vec3 normal = cross(corners[1] - corners[0], corners[2] - corners[0]);
    range = dot(a, normal) / dot(ray.direction, normal);
    weights = sides.yz / (sides.x + sides.y + sides.z);
    return min(min(sides.x, sides.y), sides.z) > 0.0 || max(max(sides.x, sides.y), sides.z) < 0.0;
}

#endif
