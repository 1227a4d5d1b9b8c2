#version 460
// The benchmark's peer: an ordinary indexed, instanced draw.
#include "view.glsl"

layout(push_constant, scalar) uniform Mesh { Vec3Ptr positions; };

void main() {
    vec3 point = (vec4(positions.at[gl_VertexIndex], 1.0) * relativeTransform(gl_InstanceIndex)) * view.toWorld;
    vec2 scaled = (point.xy * view.focal + view.center * point.z) * 2.0 / vec2(view.size);
    gl_Position = vec4(scaled - point.z, view.near, point.z);
}
