// Writing the rows of a mesh's shading stream.
#ifndef BUILDING_ROWS_GLSL
#define BUILDING_ROWS_GLSL
#include "meshes.glsl"

// The vertex and the corner count from the batch's first. A vertex that no face uses has the corner NONE.
void writeRow(MeshPlaces mesh, uint row, uint vertex, uint corner) {
    uint index = 0u;
    if (build.tableCount > 0u) do {
        SourceTable table = build.tables.at[index];
        uint source = table.isOnCorners != 0u ? corner : vertex, width = table.conversion == AS_FLOATS ? table.width : 1u;
        WordPtr values = WordPtr(uint64_t(table.values) + 4ul * table.width * (source == NONE ? 0u : source));
        uint at = mesh.stream + mesh.rows + table.wordsBefore * mesh.rowCount + row * width, lane = 0u;
        do build.shading.at[at + lane] = source == NONE ? 0u : converted(values, lane, table.conversion);
        while (++lane < width);
    } while (++index < build.tableCount);
}

#endif
