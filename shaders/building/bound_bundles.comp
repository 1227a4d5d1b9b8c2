#version 460
// Each meshlet widens the spheres of its bundle and of its mesh to hold its vertices. Bundles start as zeros.
#include "building/meshes.glsl"

const uint RADIUS_WORD = 3;

void main() {
    uint meshlet = THREAD_INDEX;
    if (meshlet >= threadCount) return;
    FIND_MESH(index, firstMeshlet, meshlet);
    MeshPlaces mesh = build.meshes.at[index];
    uint local = meshlet - mesh.firstMeshlet, bundle = mesh.firstBundle + local / BUNDLE_MESHLETS;
    uint first = meshlet - local % BUNDLE_MESHLETS, member = first, triangles = 0u;
    vec3 low = vec3(3e38), high = -low;
    do {
        vec4 sphere = build.meshlets.at[member].sphere;
        low = min(low, sphere.xyz - sphere.w);
        high = max(high, sphere.xyz + sphere.w);
        triangles += triangleCount(build.meshlets.at[member].counts);
    } while (++member < min(first + BUNDLE_MESHLETS, mesh.firstMeshlet + mesh.meshletCount));
    vec3 meshCenter = 0.5 * (intBitsToFloat(sortable(build.extents.at[index].low)) + intBitsToFloat(sortable(build.extents.at[index].high)));
    vec3 center = mesh.meshletCount > BUNDLE_MESHLETS ? 0.5 * (low + high) : meshCenter;

    Patch own = patchOf(mesh, build.meshlets.at[meshlet]);
    vec2 squares = vec2(0.0);
    uint vertex = 0u;
    do {
        vec3 point = vertexPoint(own, vertex);
        squares = max(squares, vec2(dot(point - center, point - center), dot(point - meshCenter, point - meshCenter)));
    } while (++vertex < vertexCount(own.counts));
    uvec2 radii = floatBitsToUint(sqrt(squares) * ROUNDING); // positive floats sort as their bits do
    UintPtr words = UintPtr(BuiltBundlePtrElement(build.bundles) + bundle);
    atomicMax(words.at[RADIUS_WORD], radii.x);
    atomicMax(words.at[RADIUS_WORD + 4u], radii.x); // with no parents, that sphere is the same
    if (radii.y > build.extents.at[index].radius) atomicMax(build.extents.at[index].radius, radii.y);
    if (meshlet != first) return;
    [[unroll]] for (uint axis = 0u; axis < 3u; axis++) words.at[axis] = words.at[axis + 4u] = floatBitsToUint(center[axis]);
    build.bundles.at[bundle].parentError = uintBitsToFloat(0x7F800000u);
    build.bundles.at[bundle].triangleCount = triangles;
}
