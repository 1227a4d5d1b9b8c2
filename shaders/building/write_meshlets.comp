#version 460
// Writes each leaf's meshlets and their topology, with no bounds yet.
#include "building/meshes.glsl"

void writeTopology(uvec2 range, uint start, uint vertices) {
    uint word = start + vertices, waitingBits = 0u, written = 0u;
    uint64_t waiting = 0ul;
    do {
        uint face = build.order.at[range.x], locals = build.locals.at[range.x];
        uvec4 own = localVertices(locals), faceVertices = ofFace(build.faces, face);
        [[unroll]] for (uint corner = 0u; corner < 4u; corner++) // they were numbered in this order
            if (corner < build.faceSize && own[corner] == written) build.topology.at[start + written++] = faceVertices[corner];
        [[unroll]] for (uint which = 0u; which < 2u; which++) {
            if (which == trianglesAFace()) break;
            uvec3 corners = ofTriangle(own, locals, which);
            waiting |= uint64_t(corners.x | corners.y << 8 | corners.z << 16 | (isFlat(face) ? FLAT_BIT : 0u)) << waitingBits;
            if ((waitingBits += 24u) < 32u) continue;
            build.topology.at[word++] = uint(waiting);
            waiting >>= 32;
            waitingBits -= 32u;
        }
    } while (++range.x < range.y);
    if (waitingBits > 0u) build.topology.at[word] = uint(waiting);
}

void main() {
    if (THREAD_INDEX >= threadCount) return;
    Leaf leaf = build.leaves.at[THREAD_INDEX];
    LeafSizes sizes = build.sizes.at[THREAD_INDEX];
    LeafStarts starts = build.starts.at[THREAD_INDEX];
    MeshPlaces mesh = build.meshes.at[leaf.mesh];
    uint meshlet = 0u, word = starts.word;
    do {
        uvec2 range = facesOfMeshlet(leaf, meshlet, sizes.meshlets);
        uint vertices = sizes.vertexCounts >> 8u * meshlet & 0xFFu, triangles = (range.y - range.x) * trianglesAFace();
        writeTopology(range, mesh.firstWord + word, vertices);
        uint counts = vertices | triangles << 8 | leaf.slot << 16;
        build.unordered.at[mesh.firstMeshlet + starts.meshlet + meshlet] = Meshlet(vec4(0.0), 0u, 0u, word, counts, NONE, NONE);
        word += vertices + (triangles * 3u + 3u) / 4u;
    } while (++meshlet < sizes.meshlets);
}
