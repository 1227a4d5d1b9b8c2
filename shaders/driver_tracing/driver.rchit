#version 460
#define AT_A_HIT
#include "tracing/driver.glsl"

layout(location = 0) rayPayloadInEXT Payload payload;

void main() {
    payload.found = foundHere();
    payload.isFalse = isFalseHit();
}
