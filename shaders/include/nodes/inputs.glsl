// What a program can ask about the point that it shades. Each answer is four vectors.
#ifndef INPUTS_GLSL
#define INPUTS_GLSL
#include "attributes.glsl"
#include "hit.glsl"
#include "nodes/bytecode.glsl"

struct ShadingPoint {
    Hit hit;
    vec3 normal; // smooth, on the viewer's side
    bool cameraRay;
};

// The path that reached the point. A pass that follows bounces sets these before a program runs.
uint rayKind = SEEN_BY_CAMERA; // or SEEN_BY_DIFFUSE, SEEN_BY_GLOSSY or SEEN_BY_TRANSMISSION
uint rayDepth = 0u;
float rayLength = 0.0;      // of a ray that is not the camera's
float pixelOcclusion = 1.0; // the open share of the surroundings, out to the material's occlusionDistance
vec3 pixelBevel = vec3(0.0); // how a bevel of the material's radius changes the normal

mat4x3 givenInputs[2]; // where there is no hit to ask: see lampNodes

// A tangent-space direction on world axes, then the tangent in object space. `tangent` replaces
// the mesh's own unless it is zero.
mat4x3 mapNormal(ShadingPoint point, vec3 local, vec4 tangent) {
    float side = point.hit.backfacing ? -1.0 : 1.0;
    vec3 outward = point.normal * side;
    if (tangent.xyz != vec3(0.0)) {
        tangent.xyz = unitOr(tangent.xyz - outward * dot(outward, tangent.xyz), vec3(0.0));
    } else if (!shadingTangent(point.hit, tangent)) {
        local = vec3(0.0);
    }
    // Maps are baked in object space, where a stretched object's frame is still square.
    vec3 x = point.hit.transform[0].xyz, y = point.hit.transform[1].xyz, z = point.hit.transform[2].xyz;
    float mirror = point.hit.mirrored ? -1.0 : 1.0;
    vec3 along = unitOr(mat3(cross(y, z), cross(z, x), cross(x, y)) * tangent.xyz * mirror, vec3(0.0));
    vec3 up = unitOr(mat3(x, y, z) * outward, vec3(0.0));
    vec3 mapped = mat3(along, cross(up, along) * tangent.w * mirror, up) * local;
    return mat4x3(unitOr(normalToWorld(point.hit, mapped) * side, point.normal), along, vec3(0.0), vec3(0.0));
}

// Where the point is in the whole frame, from 0 to 1, and how that changes over a pixel
mat4x3 windowPosition(vec3 position) {
    vec3 seen = position * view.toWorld;
    vec2 pixel = seen.xy / (view.orthographic != 0u ? 1.0 : seen.z) * view.focal + view.center;
    vec2 scale = view.frame.xy;
    return mat4x3(vec3(pixel * scale + view.frame.zw, 0.0), vec3(scale.x, 0.0, 0.0), vec3(0.0, scale.y, 0.0), vec3(0.0));
}

mat4x3 readRay(ShadingPoint point, uint op) {
    Hit hit = point.hit;
    if (op == OP_WINDOW) return windowPosition(hit.position);
    if (op == OP_CAMERA) return mat4x3(view.toWorld[0], view.toWorld[1], view.toWorld[2], view.origin);
    bool fromCamera = rayKind == SEEN_BY_CAMERA;
    if (op == OP_PATH) {
        vec3 kinds = vec3(equal(uvec3(rayKind), uvec3(SEEN_BY_DIFFUSE, SEEN_BY_GLOSSY, SEEN_BY_TRANSMISSION)));
        return mat4x3(vec3(fromCamera ? length(hit.position) : rayLength, pixelOcclusion, 0.0), kinds, vec3(rayDepth), pixelBevel);
    }
    vec3 face = hit.backfacing ? -hit.faceNormal : hit.faceNormal;
    return mat4x3(point.normal, face, hit.incoming, vec3(hit.backfacing, point.cameraRay && fromCamera, 0.0));
}

mat4x3 readObject(Hit hit, uint op, uint immediate) {
    mat4x3 result = mat4x3(0.0);
    if (op == OP_POSITION || op == OP_OBJECT_POSITION || op == OP_WEIGHTS) {
        mat3 found = mat3(hit.weights, hit.weightsDx, hit.weightsDy);
        if (op != OP_WEIGHTS) {
            mat3 edges = hit.corners - mat3(hit.corners[0], hit.corners[0], hit.corners[0]);
            found = edges * found;
            found[0] += hit.corners[0];
        }
        if (op == OP_POSITION) {
            found = mat3(hit.position + view.origin, found[1] * mat3(hit.transform), found[2] * mat3(hit.transform));
        }
        result = mat4x3(found[0], found[1], found[2], hit.position);
    } else if (op == OP_TRANSFORM) {
        result = transpose(view.scene.transforms.at[hit.instance]);
    } else if (op == OP_OBJECT) {
        Object object = view.scene.objects.at[hit.owner];
        result[0] = object.color.rgb;
        result[1] = vec3(object.color.a, object.passIndex, view.scene.instances.at[hit.instance].random);
    } else if (op == OP_TEXTURE_SPACE) {
        result[0] = view.scene.geometries.at[hit.geometry].generatedScale;
        result[1] = view.scene.geometries.at[hit.geometry].generatedOffset;
    } else if (immediate != NONE) {
        Vec4Ptr columns = MaterialHeaderPtr(view.scene.materials).at[0].instanceAttributes;
        vec4 value = columns.at[immediate * view.scene.instanceCount + hit.instance];
        result[0] = value.rgb;
        result[1].x = value.a;
    }
    return result;
}

#endif
