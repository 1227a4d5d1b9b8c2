#version 460
// Each vertex's row of the shading stream. A mesh's first vertex also writes its directory.
#include "building/rows.glsl"

void main() {
    uint vertex = THREAD_INDEX;
    if (vertex >= threadCount) return;
    FIND_MESH(index, firstVertex, vertex);
    MeshPlaces mesh = build.meshes.at[index];
    uint corner = uint64_t(build.chosen) != 0ul ? build.chosen.at[vertex] : NONE, entry = 0u;
    writeRow(mesh, vertex - mesh.firstVertex, vertex, corner == NONE ? NONE : corner & ~IS_FLAT_CORNER);
    if (vertex == mesh.firstVertex && build.nameCount > 0u) do {
        TableName name = build.names.at[entry];
        uint at = mesh.stream + 3u * entry;
        build.shading.at[at] = name.hash;
        build.shading.at[at + 1u] = mesh.rows + name.wordsBefore * mesh.rowCount;
        build.shading.at[at + 2u] = name.width;
    } while (++entry < build.nameCount);
}
