// The surface of a point or curve where a ray meets it, as the triangle that touches it there.
// hit.glsl includes this once it has declared Hit.
#ifndef ROUND_HIT_GLSL
#define ROUND_HIT_GLSL

// Its weights are (1 - u, u, 0), so that attributes run from one control point to the next.
// The rest is in object space: `outward` runs from `center` to the surface.
Hit touchRound(Hit hit, vec3 center, vec3 outward, vec3 normal, vec3 axis, float u) {
    mat3 linear = mat3(hit.transform);
    vec3 side = cross(normal, axis);
    if (dot(side, side) <= 1e-12 * dot(axis, axis)) {
        axis = cross(normal, abs(normal.z) < 0.7 ? vec3(0.0, 0.0, 1.0) : vec3(1.0, 0.0, 0.0)) * max(length(outward), 1e-9);
        side = cross(normal, axis);
    }
    vec3 corner = center + outward - axis * u;
    hit.corners = mat3(corner, corner + axis, corner + side);
    hit.weights = vec3(1.0 - u, u, 0.0);
    hit.position = vec4(center, 1.0) * hit.transform + outward * linear;
    hit.span = mat3(hit.position - axis * linear * u, axis * linear, side * linear);
    hit.viewSpan = transpose(view.toWorld) * hit.span;
    hit.plane = hit.faceNormal = unitOr(normalToWorld(hit, normal), hit.incoming);
    hit.backfacing = false;
    hit.weightsDx = hit.weightsDy = vec3(0.0);
    return hit;
}

// A ribbon is shaded as if it were a tube.
vec3 roundedNormal(Approach found, vec3 axis, vec3 direction) {
    vec3 side = unitOr(cross(axis, direction), vec3(0.0)), front = unitOr(cross(axis, side), -normalize(direction));
    float sine = clamp(dot(found.gap, side) / max(found.radius, 1e-30), -1.0, 1.0);
    return side * sine + front * sqrt(1.0 - sine * sine);
}

// `origin` and `direction` are about the camera, on world axes. A ray that just misses, as rounding
// may make it, gets the nearest point of the outline.
Hit intersectRound(Hit hit, vec3 origin, vec3 direction) {
    WordPtr topology = view.scene.geometries.at[hit.geometry].topology;
    uint offset = view.scene.geometries.at[hit.geometry].meshlets.at[hit.meshlet].topology;
    mat3 toObject = inverse(mat3(hit.transform));
    vec3 local = direction * toObject;
    hit.incoming = -normalize(direction);

    Stroke stroke;
    Approach found;
    float u = 0.0;
    if (isCurves(hit.kind)) {
        Vec3Ptr positions = view.scene.geometries.at[hit.geometry].positions;
        Segment segment = loadSegment(positions, topology, offset, hit.triangle);
        hit.vertices = firstControlPoint(segment) + uvec3(0u, 1u, 0u);
        float best;
        uint index = 0u;
        [[dont_unroll]] do {
            Stroke part = strokeOf(segment, index, CURVE_STROKES);
            Approach own = approach(part, (origin - vec4(part.from.xyz, 1.0) * hit.transform) * toObject, local);
            float rank = own.meets ? own.range - own.inside : length(own.gap) - own.radius;
            if (index == 0u || (own.meets == found.meets ? rank < best : own.meets)) {
                best = rank;
                stroke = part;
                found = own;
                u = (float(index) + own.along) / float(CURVE_STROKES);
            }
        } while (++index < CURVE_STROKES);
    } else {
        vec4 point = loadPoint(topology, offset, loadGrid(topology, offset), hit.triangle);
        stroke = Stroke(point, point, 0u);
        found = approach(stroke, (origin - vec4(point.xyz, 1.0) * hit.transform) * toObject, local);
    }
    vec3 outward = found.gap * min(found.radius / max(length(found.gap), 1e-30), 1.0) - local * found.inside;
    vec3 axis = (stroke.to.xyz - stroke.from.xyz) * float(CURVE_STROKES);
    vec3 normal = isCurves(hit.kind) ? roundedNormal(found, axis, local) : unitOr(outward, vec3(0.0, 0.0, 1.0));
    hit = touchRound(hit, mix(stroke.from.xyz, stroke.to.xyz, found.along), hit.kind == DOTS ? found.gap : outward, normal, axis, u);
    if (hit.kind == DOTS) hit.plane = hit.faceNormal = view.toWorld[2] * -1.0;
    return hit;
}

Hit intersectRound(Hit hit, ivec2 pixel) {
    vec2 position = vec2(pixel) + 0.5;
    vec3 origin = unproject(position, 0.0);
    hit = intersectRound(hit, view.toWorld * origin, view.toWorld * vec3(view.orthographic != 0u ? vec2(0.0) : unproject(position, 1.0).xy, 1.0));
    // Textures are filtered as if it faced the camera.
    vec3 along = hit.viewSpan[1], across = hit.viewSpan[2];
    vec2 footprint = (view.orthographic != 0u ? 1.0 : dot(hit.position, view.toWorld[2])) / view.focal;
    mat2 steps = mat2(along.xy * footprint / max(dot(along, along), 1e-36), across.xy * footprint / max(dot(across, across), 1e-36));
    hit.weightsDx = vec3(-steps[0].x - steps[1].x, steps[0].x, steps[1].x);
    hit.weightsDy = vec3(-steps[0].y - steps[1].y, steps[0].y, steps[1].y);
    return hit;
}

#endif
