#version 460
// For each part with holes that a plane cuts, finds whether its loops close, and what they enclose.
#include "caps.glsl"

layout(local_size_x_id = 0) in; // a subgroup, which takes every gl_NumWorkGroups.x-th cut

uint instance, geometry, planeIndex;
Pose pose;

// A part that finds no room in the table gets no cap.
void addToPart(uint part, uint looseEnds, float area) {
    uint name = nameOfCut(instance, planeIndex, part), first = placeOfCut(instance, planeIndex, part), probe = 0u, place, found;
    do {
        place = first + probe & openCutMask;
        found = atomicCompSwap(openCuts.at[place].name, 0u, name);
    } while (found != 0u && found != name && ++probe < MOST_PROBES);
    if (probe == MOST_PROBES) return;
    atomicAdd(openCuts.at[place].looseEnds, looseEnds);
    atomicAdd(openCuts.at[place].area, toSum(area));
}

void addTriangle(uint meshlet, uint triangle) {
    vec4 plane = view.clipPlanes[planeIndex];
    mat3 corners = cornersOf(geometry, meshlet, triangle);
    Segment segment = segmentOf(pose, plane, corners);
    uint part = roleOf(geometry, meshlet, triangle).part, looseEnds = 0u;
    if (part < FIRST_OPEN_PART || !exists(segment)) return;
    uvec3 ends = hashCorners(corners), above = uvec3(segment.above);
    [[unroll]] for (uint i = 0u; i < 3u; i++) looseEnds += (above[(i + 1u) % 3u] - above[i]) * hashEdge(ends[i], ends[(i + 1u) % 3u]);
    // Loops run clockwise about the plane's normal, unless the pose mirrors them.
    vec4 sphere = sphereInView(pose, view.scene.geometries.at[geometry].sphere);
    vec3 swept = cross((segment.to - segment.from) / sphere.w, (segment.from - sphere.xyz) / sphere.w);
    addToPart(part, looseEnds, 0.5 * dot(plane.xyz, swept) * sign(determinant(mat3(pose.toView))));
}

void addMeshlet(uint meshlet) {
    uint count = trianglesIn(geometry, meshlet), triangle = LANE;
    if (triangle < count) [[dont_unroll]] do addTriangle(meshlet, triangle);
    while ((triangle += SUBGROUP_SIZE) < count);
}

bool isCut(vec4 sphere) { return isCutBy(view.clipPlanes[planeIndex], sphereInView(pose, sphere)); }

void addBundle(uint first) {
    MeshletPtr meshlets = view.scene.geometries.at[geometry].meshlets;
    FOR_THOSE(meshlet, meshletsInBundle(geometry, first), isCut(meshlets.at[first + meshlet].sphere), addMeshlet(first + meshlet));
}

void main() {
    uint index = gl_WorkGroupID.x;
    if (index < cutCount.at[0]) [[dont_unroll]] do {
        uint planes = cuts.at[index].planes;
        instance = cuts.at[index].instance;
        geometry = view.scene.instances.at[instance].geometry;
        if (enclosures.at[geometry].kind < SMALL_HOLES) continue;
        pose = poseOf(instance);
        BundlePtr bundles = view.scene.geometries.at[geometry].bundles;
        [[dont_unroll]] do {
            planeIndex = findLSB(planes);
            FOR_THOSE(bundle, bundlesIn(geometry), isCut(bundles.at[bundle].sphere), addBundle(bundle * BUNDLE_MESHLETS));
        } while ((planes &= planes - 1u) != 0u);
    } while ((index += gl_NumWorkGroups.x) < cutCount.at[0]);
}
