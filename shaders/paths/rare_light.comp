#version 460
// Finds the patches of cells whose light came from only a few lucky paths, and notes its variance there.
// Cells nearby whose paths all missed that light are just as uncertain, though they measure no variance.
#include "paths/totals.glsl"

layout(local_size_x = 16, local_size_y = 8) in;
layout(push_constant, scalar) uniform Push { Filtering filtering; };

void main() {
    ivec2 place = ivec2(gl_GlobalInvocationID.xy), corner = place * RARE_PATCH;
    if (any(greaterThanEqual(corner, filtering.size))) return;
    float count = 1e-9, sum = 0.0, squares = 0.0, variances = 0.0;
    int tap = 0;
    [[dont_unroll]] do {
        ivec2 cell = min(corner + ivec2(tap % RARE_PATCH, tap / RARE_PATCH), filtering.size - 1);
        vec4 light = loadVector(filtering.source, signalIndex(filtering, PATH_SIGNAL, cellIndex(filtering, cell)));
        if (light.w > 0.0) {
            count += 1.0;
            sum += meanOf(light.rgb);
            squares += square(meanOf(light.rgb));
            variances += light.w;
        }
    } while (++tap < RARE_PATCH * RARE_PATCH);
    if (!knowsVariance(filtering, PATH_SIGNAL)) variances = max(squares - square(sum) / count, 0.0);
    // So many equal finds would give this sum and this variance.
    float finds = square(sum) / max(variances, 1e-30);
    filtering.rareVariances.at[rarePatchIndex(filtering, place)] = min(variances / count, 1e30) * (1.0 - smoothstep(4.0, 12.0, finds));
}
