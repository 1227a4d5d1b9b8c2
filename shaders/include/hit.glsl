// From a key back to the point of a triangle that a pixel sees.
#ifndef HIT_GLSL
#define HIT_GLSL
#include "kinds/analytic.glsl"
#include "clipping.glsl"

// Vectors are on world axes. An analytic primitive has a triangle only once it is intersected.
struct Hit {
    uint instance;
    uint geometry;
    uint kind;      // of its geometry
    uint meshlet;
    uint triangle;  // within the meshlet
    uint bytes;     // see triangleBytes
    uvec3 vertices; // indices into the geometry's positions
    uint material;
    uint owner;
    mat3x4 transform; // see relativeTransform
    bool mirrored;
    mat3 corners;   // the triangle in object space, a corner a column
    mat3 span;      // its first corner about the camera, and the edges from there
    mat3 viewSpan;  // the same in view space
    vec3 plane;     // as faceNormal, but zero if it has no area

    // The rest depend on the pixel.
    vec3 weights;   // perspective-correct barycentrics
    vec3 weightsDx; // and their change over one pixel
    vec3 weightsDy;
    vec3 position;  // about the camera: add view.origin for the world position
    vec3 incoming;  // unit, toward the viewer
    vec3 faceNormal; // unit, out of the front face
    bool backfacing;
};

// Transforms a normal: the inverse transpose, up to a positive factor.
vec3 normalToWorld(Hit hit, vec3 normal) {
    vec3 x = hit.transform[0].xyz, y = hit.transform[1].xyz, z = hit.transform[2].xyz;
    return normal * mat3(cross(y, z), cross(z, x), cross(x, y)) * (hit.mirrored ? -1.0 : 1.0);
}

#include "analytic_hit.glsl"

// Completes the result of loadTriangle with the ray through a pixel.
Hit intersect(Hit hit, ivec2 pixel) {
    if (isAnalytic(hit.kind)) return intersectAnalytic(hit, pixel);
    vec3 corner = hit.viewSpan[0], edge1 = hit.viewSpan[1], edge2 = hit.viewSpan[2];
    bool parallel = view.orthographic != 0u;
    vec2 slope = (vec2(pixel) + 0.5 - view.center) * (1.0 / view.focal);
    // Shearing the ray onto the z axis leaves a 2D problem with no cancellation.
    vec2 shear = parallel ? vec2(0.0) : slope;
    vec2 toRay = slope * (parallel ? 1.0 : corner.z) - corner.xy;
    vec2 a = edge1.xy - shear * edge1.z, b = edge2.xy - shear * edge2.z;
    float area = a.x * b.y - a.y * b.x;
    bool hasArea = abs(area) > 1e-36;
    vec2 uv = vec2(b.y, -a.y) * toRay.x + vec2(-b.x, a.x) * toRay.y;
    // Snapping lets a tiny triangle cover a sample that lies just outside it.
    vec3 weights = max(vec3(area - uv.x - uv.y, uv) * (area < 0.0 ? -1.0 : 1.0), 0.0);
    hit.weights = mix(vec3(1.0, 0.0, 0.0), weights / (weights.x + weights.y + weights.z), bvec3(hasArea));
    float inverse = hasArea ? 1.0 / area : 0.0;
    vec2 alongX = vec2(b.y, -a.y) * inverse, alongY = vec2(-b.x, a.x) * inverse;
    float z = corner.z + hit.weights.y * edge1.z + hit.weights.z * edge2.z;
    vec2 footprint = (parallel ? 1.0 : z) / view.focal;
    hit.weightsDx = vec3(-alongX.x - alongX.y, alongX) * footprint.x;
    hit.weightsDy = vec3(-alongY.x - alongY.y, alongY) * footprint.y;
    hit.incoming = view.toWorld * -normalize(vec3(shear, 1.0));
    hit.position = hit.span * vec3(1.0, hit.weights.yz);
    hit.faceNormal = mix(hit.plane, hit.incoming, bvec3(hit.plane == vec3(0.0)));
    hit.backfacing = dot(hit.faceNormal, hit.incoming) < 0.0;
    return hit;
}

// The fields that all of a triangle's pixels share.
Hit loadTriangle(uint instanceIndex, uint meshlet, uint triangle) {
    Hit hit;
    hit.instance = instanceIndex;
    hit.meshlet = meshlet;
    hit.triangle = triangle;

    Instance instance = view.scene.instances.at[hit.instance];
    hit.geometry = instance.geometry;
    hit.owner = instance.owner;
    MeshletPtr meshlets = view.scene.geometries.at[hit.geometry].meshlets;
    WordPtr topology = view.scene.geometries.at[hit.geometry].topology;
    Vec3Ptr positions = view.scene.geometries.at[hit.geometry].positions;
    uint offset = meshlets.at[hit.meshlet].topology, counts = meshlets.at[hit.meshlet].counts;
    hit.material = view.scene.slots.at[instance.firstSlot + materialSlot(counts)].material;
    hit.transform = relativeTransform(hit.instance);
    hit.mirrored = determinant(mat3(hit.transform)) < 0.0;
    hit.kind = HAS_ANALYTIC ? view.scene.geometries.at[hit.geometry].kind : TRIANGLES;
    hit.bytes = 0u;
    hit.vertices = uvec3(meshlet * MAX_TRIANGLES + triangle);
    if (isAnalytic(hit.kind)) return hit;

    hit.bytes = triangleBytes(topology, offset, counts, hit.triangle);
    uvec3 local = localCorners(hit.bytes) + offset;
    hit.vertices = uvec3(topology.at[local.x], topology.at[local.y], topology.at[local.z]);
    hit.corners = mat3(positions.at[hit.vertices.x], positions.at[hit.vertices.y], positions.at[hit.vertices.z]);

    vec3 corner = vec4(hit.corners[0], 1.0) * hit.transform;
    vec3 edge1 = (hit.corners[1] - hit.corners[0]) * mat3(hit.transform);
    vec3 edge2 = (hit.corners[2] - hit.corners[0]) * mat3(hit.transform);
    hit.span = mat3(corner, edge1, edge2);
    hit.viewSpan = mat3(corner * view.toWorld, edge1 * view.toWorld, edge2 * view.toWorld);
    hit.plane = unitOr(cross(edge1, edge2) * (hit.mirrored ? -1.0 : 1.0), vec3(0.0));
    return hit;
}

// A key's instance, meshlet and triangle. A cap takes its material from its mesh's first triangle.
uvec3 decodeKey(uint64_t key) {
    uint64_t id = key & view.scene.idMask;
    uint bundle = uint(id >> BUNDLE_SHIFT), instance = bundleOwner(bundle);
    uint firstMeshlet = (bundle - view.scene.firstBundles.at[instance]) * BUNDLE_MESHLETS;
    uint local = isCap(key) ? 0u : uint(id);
    return uvec3(instance, firstMeshlet + (local / MAX_TRIANGLES) % BUNDLE_MESHLETS, local % MAX_TRIANGLES);
}

// Makes it a flat triangle on a clip plane, around all of the instance's cut.
Hit asCap(Hit hit, vec4 plane) {
    vec4 bounds = view.scene.geometries.at[hit.geometry].sphere;
    vec3 center = vec4(bounds.xyz, 1.0) * hit.transform * view.toWorld;
    center -= plane.xyz * dot(plane, vec4(center, 1.0));
    vec3 across = normalize(cross(plane.xyz, abs(plane.x) < 0.5 ? vec3(1.0, 0.0, 0.0) : vec3(0.0, 1.0, 0.0)));
    across *= 2.0 * bounds.w * greatestStretch(mat3(hit.transform));
    vec3 along = cross(plane.xyz, across);
    hit.viewSpan = mat3(center - across - along, 4.0 * across, 4.0 * along);
    hit.span = view.toWorld * hit.viewSpan;
    hit.plane = view.toWorld * -plane.xyz;
    vec3 offset = vec4(0.0, 0.0, 0.0, 1.0) * hit.transform;
    mat3 local = inverse(transpose(mat3(hit.transform))) * mat3(hit.span[0] - offset, hit.span[1], hit.span[2]);
    hit.corners = mat3(local[0], local[0] + local[1], local[0] + local[2]);
    hit.vertices = hit.vertices.xxx;
    hit.bytes |= FLAT_BIT;
    return hit;
}

Hit loadTriangle(uint64_t key) {
    uvec3 named = decodeKey(key);
    Hit hit = loadTriangle(named.x, named.y, named.z);
    if (isCap(key)) hit = asCap(hit, view.clipPlanes[capPlane(key)]);
    return hit;
}

// The page of a hit on a paged geometry.
PageHeader pageOf(Hit hit) {
    uint page = view.scene.geometries.at[hit.geometry].places.at[hit.meshlet].page;
    return PageHeaderPtr(WordPtrElement(view.scene.geometries.at[hit.geometry].topology) + page).at[0];
}

bool isPaged(Hit hit) { return HAS_PAGES && uint64_t(view.scene.geometries.at[hit.geometry].places) != 0ul; }

// 0 is the full detail.
uint levelOf(Hit hit) {
    if (isPaged(hit)) return pageOf(hit).level;
    uint level = 0u;
    while (view.scene.geometries.at[hit.geometry].levels.at[level].endMeshlet <= hit.meshlet) level++;
    return level;
}

Hit loadHit(uint64_t key, ivec2 pixel) { return intersect(loadTriangle(key), pixel); }

#endif
