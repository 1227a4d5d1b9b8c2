#version 460
// Takes out of each cut the planes that pass through a hole of the mesh, since their loops do not close.
#include "caps.glsl"

layout(local_size_x_id = 0) in; // a subgroup, which takes every gl_NumWorkGroups.x-th cut

// The hashes of the edges that rise through the plane, less those that sink. A closed loop adds up to 0.
uint looseEnds;

void addMeshlet(Pose pose, vec4 plane, uint geometry, uint meshlet) {
    uint count = trianglesIn(geometry, meshlet), triangle = LANE;
    if (triangle < count) do {
        mat3 corners = cornersOf(geometry, meshlet, triangle);
        uvec3 ends, above;
        [[unroll]] for (uint i = 0u; i < 3u; i++) {
            ends[i] = hashPoint(corners[i]);
            above[i] = uint(withHeight(pose, plane, corners[i]).w > 0.0);
        }
        [[unroll]] for (uint i = 0u; i < 3u; i++) looseEnds += (above[(i + 1u) % 3u] - above[i]) * hashEdge(ends[i], ends[(i + 1u) % 3u]);
    } while ((triangle += SUBGROUP_SIZE) < count);
}

void addBundle(Pose pose, vec4 plane, uint geometry, uint first) {
    MeshletPtr meshlets = view.scene.geometries.at[geometry].meshlets;
    FOR_THOSE(meshlet, meshletsInBundle(geometry, first), isCutBy(plane, sphereInView(pose, meshlets.at[first + meshlet].sphere)),
        addMeshlet(pose, plane, geometry, first + meshlet));
}

bool closesItsLoops(Pose pose, vec4 plane, uint geometry) {
    BundlePtr bundles = view.scene.geometries.at[geometry].bundles;
    looseEnds = 0u;
    FOR_THOSE(bundle, bundlesIn(geometry), isCutBy(plane, sphereInView(pose, bundles.at[bundle].sphere)),
        addBundle(pose, plane, geometry, bundle * BUNDLE_MESHLETS));
    return subgroupAdd(looseEnds) == 0u;
}

void main() {
    uint index = gl_WorkGroupID.x;
    if (index < cutCount.at[0]) [[dont_unroll]] do {
        Cut cut = cuts.at[index];
        uint geometry = view.scene.instances.at[cut.instance].geometry, left = cut.planes;
        if (isClosed(geometry)) continue;
        [[dont_unroll]] do {
            uint plane = findLSB(left);
            if (!closesItsLoops(poseOf(cut.instance), view.clipPlanes[plane], geometry)) cut.planes ^= 1u << plane;
        } while ((left &= left - 1u) != 0u);
        if (subgroupElect()) cuts.at[index].planes = cut.planes;
    } while ((index += gl_NumWorkGroups.x) < cutCount.at[0]);
}
