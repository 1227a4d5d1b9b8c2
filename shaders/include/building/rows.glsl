// Writing the rows of a mesh's shading stream.
#ifndef BUILDING_ROWS_GLSL
#define BUILDING_ROWS_GLSL
#include "meshes.glsl"
#include "packing.glsl"

float usable(uint bits) { return (bits & 0x7FFFFFFFu) < floatBitsToUint(1e30) ? uintBitsToFloat(bits) : 0.0; }

// The vertex and the corner count from the batch's first. A vertex that no face uses has the corner NONE.
void writeRow(BatchMesh mesh, uint row, uint vertex, uint corner) {
    uint index = 0u;
    if (build.tableCount > 0u) do {
        SourceTable table = build.tables.at[index];
        uint source = table.isOnCorners != 0u ? corner : vertex, width = table.conversion == AS_FLOATS ? table.width : 1u;
        WordPtr values = WordPtr(uint64_t(table.values) + 4ul * table.width * (source == NONE ? 0u : source));
        uint at = mesh.stream + mesh.rows + table.wordsBefore * mesh.rowCount + row * width, lane = 0u;
        do {
            uint word = values.at[lane];
            if (table.conversion == AS_FLOATS) word = floatBitsToUint(usable(word));
            if (table.conversion == AS_NORMAL) word = packNormal(vec3(usable(word), usable(values.at[1]), usable(values.at[2])));
            if (table.conversion == AS_SUMMED_NORMAL) word = packNormal(vec3(ivec3(word, values.at[1], values.at[2])));
            build.shading.at[at + lane] = source == NONE ? 0u : word;
        } while (++lane < width);
    } while (++index < build.tableCount);
}

#endif
