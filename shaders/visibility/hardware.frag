#version 460
// variant: VARYING_ALPHA
#include "raster/fragment.glsl"
#include "raster/hardware.glsl"

layout(location = 0) flat in Handover handover;

void main() {
    if (gl_HelperInvocation) return;
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    DepthPlane plane = DepthPlane(uintBitsToFloat(handover.originAndId.xy), handover.planeAndFlags.xyz, handover.range);
    writeFragment(pixel, depthAt(plane, pixel), packUint2x32(handover.originAndId.zw), uint(handover.planeAndFlags.w));
}
