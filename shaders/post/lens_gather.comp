#version 460
// Blurs each pixel by its own depth, and lays over it what spreads from nearer ones.
#include "lighting/lens.glsl"

layout(local_size_x = 16, local_size_y = 8) in;

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(pixel, view.size))) return;
    uint index = pixelIndex(pixel);
    float blur = blurOf(index), own = abs(blur) > 0.5 ? abs(blur) : 0.0;
    float widest = -lens.cells.at[cellIndex((pixel + lens.cellOffset) / int(LENS_CELL), true)];

    vec4 behind = 1e-3 * loadHalves(lens.sharp, index), front = vec4(0.0);
    float weight = 1e-3, cover = 0.0, gap = 0.0;
    // The pixel's own disc, then the ring from which only nearer things can reach it
    int ring = 0;
    [[dont_unroll]] do {
        float inner = ring == 0 ? 0.0 : own, outer = ring == 0 ? own : widest;
        float area = outer > inner + 0.5 ? outer * outer - inner * inner : 0.0;
        uint taps = uint(min(ceil(8.0 * sqrt(area)), float(lens.maxTaps)));
        float tapArea = area / max(float(taps), 1.0), covered = cover;
        vec2 spoke = firstSpoke();
        uint tap = 0u;
        if (taps != 0u) do {
            float radius = sqrt(inner * inner + tapArea * (float(tap) + 0.5));
            uint other = tapIndex(pixel, spoke * radius);
            float otherBlur = blurOf(other);
            bool nearer = otherBlur < blur - 1.0 - 0.1 * own;
            vec4 color = loadHalves(lens.sharp, other);
            float share = nearer && abs(otherBlur) >= radius ? min(tapArea / (otherBlur * otherBlur), 1.0) : 0.0;
            float alike = float(!nearer && ring == 0);
            front += share * color;
            cover += share;
            behind += alike * color;
            weight += alike;
            spoke = nextSpoke(spoke);
        } while (++tap < taps);
        if (ring == 0 || cover > covered) gap = max(gap, sqrt(tapArea) * (ring == 0 ? 1.0 : min(4.0 * cover, 1.0)));
    } while (++ring < 2);
    vec4 color = behind / weight * max(1.0 - cover, 0.0) + front / max(cover, 1.0);
    lens.gathered.at[index] = packUint2x32(uvec2(packHalf2x16(color.rg), packHalf2x16(color.ba)));
    lens.gaps.at[index] = gap;
}
