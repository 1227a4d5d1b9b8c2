#version 460
// Numbers the vertices of each leaf, and shares its faces out among as many meshlets as that takes.
#include "building/meshes.glsl"

const uint SLOTS = 256; // of a hash table that holds at most a face more than MAX_VERTICES

uint slotVertices[SLOTS], slotLocals[SLOTS], used;

uint localOf(uint vertex) {
    uint slot = vertex * 0x9E3779B1u >> 24, held = slotVertices[slot];
    if (held != vertex && held != NONE) do held = slotVertices[slot = (slot + 1u) % SLOTS];
    while (held != vertex && held != NONE);
    if (held == NONE) {
        slotVertices[slot] = vertex;
        slotLocals[slot] = used++;
    }
    return slotLocals[slot];
}

bool isFolded(uvec4 vertices) {
    vec3 a = build.positions.at[vertices.x];
    return isFolded(build.positions.at[vertices.y] - a, build.positions.at[vertices.z] - a, build.positions.at[vertices.w] - a);
}

// Returns how many vertices they have, or stops at too many.
uint indexFaces(uvec2 range, uint firstVertex) {
    used = 0u;
    [[unroll]] for (uint slot = 0u; slot < SLOTS; slot++) slotVertices[slot] = NONE;
    do {
        uvec4 vertices = ofFace(build.faces, build.order.at[range.x]);
        uint locals = localOf(vertices.x);
        locals |= localOf(vertices.y) << 8;
        locals |= localOf(vertices.z) << 16;
        if (build.faceSize == 4u) locals |= localOf(vertices.w) << 24 | (isFolded(vertices + firstVertex) ? IS_FOLDED : 0u);
        build.locals.at[range.x] = locals;
    } while (++range.x < range.y && used <= MAX_VERTICES);
    return used;
}

void main() {
    if (THREAD_INDEX >= threadCount) return;
    Leaf leaf = build.leaves.at[THREAD_INDEX];
    uint firstVertex = build.meshes.at[leaf.mesh].firstVertex, meshlet = 0u;
    LeafSizes sizes = LeafSizes(0u, 1u, 0u, 0u, 0u);
    do { // four meshlets always do
        uvec2 range = facesOfMeshlet(leaf, meshlet, sizes.meshlets);
        uint vertices = indexFaces(range, firstVertex);
        sizes.vertexCounts |= vertices << 8u * meshlet++;
        sizes.words += vertices + ((range.y - range.x) * trianglesAFace() * 3u + 3u) / 4u;
        if (vertices > MAX_VERTICES) {
            sizes = LeafSizes(0u, sizes.meshlets + 1u, 0u, 0u, 0u);
            meshlet = 0u;
        }
    } while (meshlet < sizes.meshlets);
    build.sizes.at[THREAD_INDEX] = sizes;
}
