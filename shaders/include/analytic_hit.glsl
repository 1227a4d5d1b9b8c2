// The surface of an analytic primitive where a ray meets it, as the triangle that touches it there.
// hit.glsl includes this once it has declared Hit.
#ifndef ANALYTIC_HIT_GLSL
#define ANALYTIC_HIT_GLSL

// Its weights are (1 - u, u, 0), so that attributes run from one row to the other.
Hit tangentTriangle(Hit hit, SurfacePoint point, vec3 direction) {
    mat3 linear = mat3(hit.transform);
    bool facesCamera = point.normal == vec3(0.0);
    vec3 normal = facesCamera ? -normalize(direction) : point.normal, axis = point.axis, side = cross(normal, axis);
    if (dot(side, side) <= 1e-12 * dot(axis, axis)) {
        axis = cross(normal, abs(normal.z) < 0.7 ? vec3(0.0, 0.0, 1.0) : vec3(1.0, 0.0, 0.0)) * max(length(point.outward), 1e-9);
        side = cross(normal, axis);
    }
    vec3 corner = point.center + point.outward - axis * point.u;
    hit.vertices = point.rows.xyx;
    hit.corners = mat3(corner, corner + axis, corner + side);
    hit.weights = vec3(1.0 - point.u, point.u, 0.0);
    hit.position = vec4(point.center, 1.0) * hit.transform + point.outward * linear;
    hit.span = mat3(hit.position - axis * linear * point.u, axis * linear, side * linear);
    hit.viewSpan = transpose(view.toWorld) * hit.span;
    hit.plane = hit.faceNormal = facesCamera ? -view.toWorld[2] : unitOr(normalToWorld(hit, normal), hit.incoming);
    hit.backfacing = false;
    hit.weightsDx = hit.weightsDy = vec3(0.0);
    return hit;
}

// `origin` and `direction` are about the camera, on world axes.
Hit intersectAnalytic(Hit hit, vec3 origin, vec3 direction) {
    GeometryPtr all = view.scene.geometries;
    uint offset = all.at[hit.geometry].meshlets.at[hit.meshlet].topology;
    Primitive primitive = Primitive(hit.kind, all.at[hit.geometry].positions, all.at[hit.geometry].topology, offset, hit.triangle);
    mat3 toObject = inverse(mat3(hit.transform));
    ShadingRay ray = ShadingRay(hit.transform, toObject, origin, direction * toObject);
    hit.incoming = -normalize(direction);
    return tangentTriangle(hit, surfaceOfAnalytic(primitive, ray, hit.meshlet * MAX_TRIANGLES + hit.triangle), ray.direction);
}

Hit intersectAnalytic(Hit hit, ivec2 pixel) {
    vec2 position = vec2(pixel) + 0.5;
    vec3 origin = unproject(position, 0.0);
    hit = intersectAnalytic(hit, view.toWorld * origin, view.toWorld * vec3(view.orthographic != 0u ? vec2(0.0) : unproject(position, 1.0).xy, 1.0));
    // Textures are filtered as if it faced the camera.
    vec3 along = hit.viewSpan[1], across = hit.viewSpan[2];
    vec2 footprint = (view.orthographic != 0u ? 1.0 : dot(hit.position, view.toWorld[2])) / view.focal;
    mat2 steps = mat2(along.xy * footprint / max(dot(along, along), 1e-36), across.xy * footprint / max(dot(across, across), 1e-36));
    hit.weightsDx = vec3(-steps[0].x - steps[1].x, steps[0].x, steps[1].x);
    hit.weightsDy = vec3(-steps[0].y - steps[1].y, steps[0].y, steps[1].y);
    return hit;
}

#endif
