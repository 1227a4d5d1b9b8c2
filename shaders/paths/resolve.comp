#version 460
// Adds the traced light to the exact, and writes the picture.
#include "film.glsl"
#include "paths/traced_light.glsl"

layout(local_size_x = 16, local_size_y = 8) in;

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(pixel, view.size))) return;
    vec4 color = loadVector(lighting.exact, pixelIndex(pixel));
    if (lighting.reflected != 0ul) color.rgb += tracedLight(pixel) * lighting.exposure;
    storeColor(pixelIndex(pixel), color);
}
