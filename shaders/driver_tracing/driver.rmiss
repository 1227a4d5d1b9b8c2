#version 460
#extension GL_EXT_ray_tracing : require
// The payload says already that nothing was found.

void main() {}
