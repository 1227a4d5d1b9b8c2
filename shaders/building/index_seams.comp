#version 460
// Gives a further row to each corner whose values are not its vertex's, and counts the triangles with one.
#include "building/meshes.glsl"

// A flat face's normals do not count.
bool areAlike(uint corner, uint other, bool isOfFlatFace) {
    bool alike = true;
    uint index = 0u;
    if (corner != other) do {
        SourceTable table = build.tables.at[index];
        if (table.isOnCorners == 0u || (isOfFlatFace && table.conversion == AS_NORMAL)) continue;
        WordPtr own = WordPtr(uint64_t(table.values) + 4ul * table.width * corner);
        WordPtr others = WordPtr(uint64_t(table.values) + 4ul * table.width * other);
        uint lane = 0u;
        do alike = alike && own.at[lane] == others.at[lane];
        while (++lane < table.width);
    } while (++index < build.tableCount);
    return alike;
}

// The last further row of each of the meshlet's vertices, which its next corner may share
uint lastRows[MAX_VERTICES], lastCorners[MAX_VERTICES], rows = 0u;

uint ownRow(uint corner, uint vertex, uint local, bool isOfFlatFace) {
    if (areAlike(corner, build.chosen.at[vertex] & ~IS_FLAT_CORNER, isOfFlatFace)) return 0u;
    if (lastRows[local] == 0u || !areAlike(corner, lastCorners[local], isOfFlatFace)) {
        lastRows[local] = ++rows;
        lastCorners[local] = corner;
    }
    return lastRows[local];
}

void main() {
    if (THREAD_INDEX >= threadCount) return;
    Leaf leaf = build.leaves.at[THREAD_INDEX];
    MeshPlaces mesh = build.meshes.at[leaf.mesh];
    uint meshlets = build.sizes.at[THREAD_INDEX].meshlets, meshlet = 0u, seamTriangles = 0u;
    do {
        [[unroll]] for (uint local = 0u; local < MAX_VERTICES; local++) lastRows[local] = 0u;
        uvec2 range = facesOfMeshlet(leaf, meshlet, meshlets);
        do {
            uint face = build.order.at[range.x], locals = build.locals.at[range.x], corner = 0u;
            uvec4 vertices = ofFace(build.faces, face) + mesh.firstVertex, corners = faceCorners(mesh, face), own = uvec4(0u);
            [[dont_unroll]] do own[corner] = ownRow(corners[corner], vertices[corner], localVertices(locals)[corner], isFlat(face));
            while (++corner < build.faceSize);
            build.ownRows.at[range.x] = own.xy | own.zw << 16;
            seamTriangles += uint(ofTriangle(own, locals, 0u) != uvec3(0u));
            seamTriangles += uint(build.faceSize == 4u && ofTriangle(own, locals, 1u) != uvec3(0u));
        } while (++range.x < range.y);
    } while (++meshlet < meshlets);
    build.sizes.at[THREAD_INDEX].rows = rows;
    build.sizes.at[THREAD_INDEX].seamTriangles = seamTriangles;
}
