#version 460
// Each leaf's further rows, and the triangles that read them: see shadingRows in attributes.glsl.
#include "building/rows.glsl"

const uint INDEX_WORDS = MAX_TRIANGLES / 16u; // for each meshlet

void main() {
    if (THREAD_INDEX >= threadCount) return;
    Leaf leaf = build.leaves.at[THREAD_INDEX];
    MeshPlaces mesh = build.meshes.at[leaf.mesh];
    if (mesh.seams == NONE) return;
    LeafStarts starts = build.starts.at[THREAD_INDEX];
    uint meshlets = build.sizes.at[THREAD_INDEX].meshlets, meshlet = 0u, listed = starts.seamTriangle, written = 0u;
    uint index = mesh.stream + mesh.seams, list = index + mesh.meshletCount * INDEX_WORDS;
    do {
        uvec2 range = facesOfMeshlet(leaf, meshlet, meshlets);
        uint place = build.meshletPlaces.at[mesh.firstMeshlet + starts.meshlet + meshlet] - mesh.firstMeshlet;
        uint entry = index + place * INDEX_WORDS, triangle = 0u, before = listed;
        uvec4 masks = uvec4(0u);
        do {
            uvec2 pairs = build.ownRows.at[range.x];
            if (pairs != uvec2(0u)) {
                uint face = build.order.at[range.x], locals = build.locals.at[range.x], corner = 0u, which = 0u;
                uvec4 own = uvec4(pairs & 0xFFFFu, pairs >> 16), vertices = ofFace(build.faces, face), corners = faceCorners(mesh, face);
                uvec4 rows = mix(starts.row + own - 1u, vertices, equal(own, uvec4(0u)));
                [[dont_unroll]] do if (own[corner] > written) {
                    written++;
                    writeRow(mesh, rows[corner], mesh.firstVertex + vertices[corner], corners[corner]);
                } while (++corner < build.faceSize);
                do if (ofTriangle(own, locals, which) != uvec3(0u)) {
                    masks[(triangle + which) / 32u] |= 1u << (triangle + which) % 32u;
                    uvec3 read = ofTriangle(rows, locals, which);
                    [[unroll]] for (uint lane = 0u; lane < 3u; lane++) build.shading.at[list + 3u * listed + lane] = read[lane];
                    listed++;
                } while (++which < trianglesAFace());
            }
            triangle += trianglesAFace();
        } while (++range.x < range.y);
        [[unroll]] for (uint part = 0u; part < 4u; part++) {
            build.shading.at[entry + 2u * part] = masks[part];
            build.shading.at[entry + 2u * part + 1u] = before;
            before += bitCount(masks[part]);
        }
    } while (++meshlet < meshlets);
}
