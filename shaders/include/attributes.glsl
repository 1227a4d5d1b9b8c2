// Normals, tangents and named attributes at a hit.
//
// A geometry's shading stream starts with three words per attribute: its name's hash, the offset of
// its rows of floats, and the floats in a row. Vertex i reads row i, except on a seam. A row of no
// floats is a colour in four sRGB bytes.
#ifndef ATTRIBUTES_GLSL
#define ATTRIBUTES_GLSL
#include "hit.glsl"
#include "packing.glsl"

// The shading stream that describes a hit: its geometry's, or its page's.
struct Stream {
    WordPtr words;
    uint normals; // these three are as in GeometryHeader
    uint seams;
    uint meshletCount;
    uint meshlet; // the hit's, and its vertices, as the stream numbers them
    uvec3 vertices;
};

Stream streamOf(Hit hit) {
    GeometryPtr all = view.scene.geometries;
    uint own = hit.geometry;
    if (!isPaged(hit))
        return Stream(all.at[own].shading, all.at[own].normals, all.at[own].seams, all.at[own].meshletCount, hit.meshlet, hit.vertices);
    PagePlace place = all.at[own].places.at[hit.meshlet];
    PageHeader page = pageOf(hit);
    WordPtr words = WordPtr(WordPtrElement(all.at[own].topology) + (place.page + page.shading));
    uvec3 vertices = isAnalytic(hit.kind) ? uvec3(place.meshlet * MAX_TRIANGLES + hit.triangle)
                                       : hit.vertices - (place.page + PAGE_HEADER_WORDS) / 3u;
    return Stream(words, page.normals, page.seams, page.meshletCount, place.meshlet, vertices);
}

// Each 32 triangles have a mask of those on a seam, and a count of all such before them. Three rows
// for each of those triangles follow.
uvec3 shadingRows(Hit hit, Stream stream) {
    if (stream.seams == NONE) return stream.vertices;
    WordPtr shading = stream.words;
    uint entry = stream.seams + (stream.meshlet * (MAX_TRIANGLES / 32u) + hit.triangle / 32u) * 2u;
    uint onSeam = shading.at[entry], bit = 1u << (hit.triangle % 32u);
    if ((onSeam & bit) == 0u) return stream.vertices;
    uint listed = stream.seams + stream.meshletCount * (MAX_TRIANGLES / 16u);
    uint first = listed + 3u * (shading.at[entry + 1u] + uint(bitCount(onSeam & (bit - 1u))));
    return uvec3(shading.at[first], shading.at[first + 1u], shading.at[first + 2u]);
}

uvec3 packedFrames(Hit hit, Stream stream) {
    uvec3 at = shadingRows(hit, stream) + stream.normals;
    return uvec3(stream.words.at[at.x], stream.words.at[at.y], stream.words.at[at.z]);
}

// The normals at a triangle's corners.
struct Curvature {
    bool isFlat;
    mat3 normals;      // unit, in object space
    mat3 worldNormals; // their greatest coordinate is 1
};

Curvature loadCurvature(Hit hit) {
    Stream stream = streamOf(hit);
    if (stream.normals == NONE || (hit.bytes & FLAT_BIT) != 0u) return Curvature(true, mat3(0.0), mat3(0.0));
    uvec3 words = packedFrames(hit, stream);
    mat3 normals = mat3(unpackNormal(words.x), unpackNormal(words.y), unpackNormal(words.z));
    mat3 world = mat3(normalToWorld(hit, normals[0]), normalToWorld(hit, normals[1]), normalToWorld(hit, normals[2]));
    vec3 sizes = max(max(abs(world[0]), abs(world[1])), abs(world[2]));
    return Curvature(false, normals, world / max(max(sizes.x, sizes.y), max(sizes.z, 1e-36)));
}

// Unit, on world axes, out of the front face.
vec3 shadingNormal(Hit hit, Curvature curvature) {
    vec3 normal = curvature.worldNormals * hit.weights;
    return mix(hit.faceNormal, normalize(normal), bvec3(dot(normal, normal) > 1e-30));
}

vec3 shadingNormal(Hit hit) { return shadingNormal(hit, loadCurvature(hit)); }

// A unit tangent on world axes. The bitangent is tangent.w * cross(normal, tangent.xyz), under a
// mirroring transform too. False if the mesh has no tangents.
bool shadingTangent(Hit hit, out vec4 tangent) {
    tangent = vec4(0.0, 0.0, 0.0, 1.0);
    if (view.scene.geometries.at[hit.geometry].hasTangents == 0u) return false;
    uvec3 words = packedFrames(hit, streamOf(hit));
    vec4 mean = mat3x4(unpackTangent(words.x), unpackTangent(words.y), unpackTangent(words.z)) * hit.weights;
    tangent = vec4(unitOr(mean.xyz * mat3(hit.transform), vec3(0.0)), (mean.w < 0.0) != hit.mirrored ? -1.0 : 1.0);
    return true;
}

// An attribute and its change over one pixel. One float reads as (v, v, v, 1), two as (u, v, 0, 1)
// and three as (x, y, z, 1). False, with zeros, if the mesh has none of that name.
bool readAttribute(Hit hit, uint nameHash, out vec4 value, out vec4 dx, out vec4 dy) {
    value = dx = dy = vec4(0.0);
    uint entry = 0u, end = 3u * view.scene.geometries.at[hit.geometry].attributeCount;
    if (end == 0u) return false;
    Stream stream = streamOf(hit);
    WordPtr shading = stream.words;
    bool found;
    do {
        found = shading.at[entry] == nameHash;
        entry += 3u;
    } while (!found && entry < end);
    if (!found) return false;

    uint width = shading.at[entry - 1u];
    if (width == 0u) {
        uvec3 rows = shadingRows(hit, stream) + shading.at[entry - 2u];
        value = unpackColor(shading.at[rows.x]);
        if (!isAnalytic(hit.kind)) {
            mat2x4 steps = mat2x4(unpackColor(shading.at[rows.y]) - value, unpackColor(shading.at[rows.z]) - value);
            value += steps * hit.weights.yz;
            dx = steps * hit.weightsDx.yz;
            dy = steps * hit.weightsDy.yz;
        }
        return true;
    }
    uvec3 at = shadingRows(hit, stream) * width + shading.at[entry - 2u];
    value.w = 1.0;
    uint i = 0u;
    do {
        vec3 corners = uintBitsToFloat(uvec3(shading.at[at.x + i], shading.at[at.y + i], shading.at[at.z + i]));
        // Differences keep a constant exact, and far UV tiles precise.
        vec2 steps = corners.yz - corners.x;
        bvec4 chosen = width == 1u ? bvec4(true, true, true, false) : equal(uvec4(i), uvec4(0, 1, 2, 3));
        value = mix(value, vec4(corners.x + dot(steps, hit.weights.yz)), chosen);
        dx = mix(dx, vec4(dot(steps, hit.weightsDx.yz)), chosen);
        dy = mix(dy, vec4(dot(steps, hit.weightsDy.yz)), chosen);
    } while (++i < width);
    return true;
}

#endif
