"""The shaders that run in Blender's own graphics context, on OpenGL and on Vulkan."""

from functools import cache

import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader

TABLE_WIDTH = 4096  # of the texture that holds a word for each instance

_VERTEX = """
void main() {
    uv = corner;
    regionUv = mix(place.xy, place.zw, corner);
    gl_Position = vec4(regionUv * 2.0 - 1.0, 0.0, 1.0);
}
"""

# Python can only upload floats, so half floats and integers travel as their bits.
_COMMON = """
#define TEXEL(image, at) ivec2((at) * vec2(textureSize(image, 0)))
#define FETCH(image, texel) texelFetch(image, clamp(texel, ivec2(0), textureSize(image, 0) - 1), 0)

// `lens` is the projection's lower right corner: z and w as functions of the distance.
#define WINDOW_DEPTH(d) (0.5 + 0.5 * (lens.y - lens.x * (d)) / (lens.w - lens.z * (d)))
"""

_COLOR = """
void main() {
    uvec2 halves = floatBitsToUint(texelFetch(colors, TEXEL(colors, uv), 0).xy);
    result = vec4(unpackHalf2x16(halves.x), unpackHalf2x16(halves.y));
}
"""

_DEPTH = """
void main() {
    float z = texelFetch(depths, TEXEL(depths, uv), 0).x;
    gl_FragDepth = z < clipEnd ? WINDOW_DEPTH(z) : 1.0;
    result = vec4(0.0);
}
"""

# Multiplies the overlays. Blender's smoothing spreads each line by a pixel that has no depth.
_ERASE = """
void main() {
    ivec2 texel = TEXEL(depths, uv), at = TEXEL(lines, regionUv);
    float z = texelFetch(depths, texel, 0).x;
    // Lines that lie on a surface stay, though their depth is from another point of the pixel.
    float slack = min(2.0 * fwidth(z), 0.01 * abs(z)) + 1e-4 * abs(z);
    if (z >= clipEnd) {
        discard;
    }
    float own = texelFetch(lines, at, 0).x;
    float line = min(
        min(FETCH(lines, at + ivec2(1, 0)).x, FETCH(lines, at - ivec2(1, 0)).x),
        min(FETCH(lines, at + ivec2(0, 1)).x, FETCH(lines, at - ivec2(0, 1)).x));
    line = min(line, own);
    bool isHidden = line < 1.0 ? line > WINDOW_DEPTH(z + slack) : hasBackdrop != 0;
    // Where the film is clear, the overlays also hold the checks that show through it.
    float alpha = unpackHalf2x16(floatBitsToUint(texelFetch(colors, texel, 0).y)).y;
    result = vec4(isHidden && alpha > 0.99 ? 0.0 : 1.0);
    gl_FragDepth = min(own, WINDOW_DEPTH(z));
}
"""

# A word of the table is an object's uid, then a bit for active and one for selected.
_OUTLINE = f"""
uint wordOf(uint instance) {{
    ivec2 texel = ivec2(instance % {TABLE_WIDTH}u, instance / {TABLE_WIDTH}u);
    return floatBitsToUint(texelFetch(table, texel, 0).x);
}}

uint rankOf(uint word) {{
    bool isHovered = word != 0u && (word >> 2) == uint(hovered);
    return (word & 1u) != 0u ? 2u + ((word >> 1) & 1u) : uint(isHovered);
}}

void main() {{
    ivec2 at = TEXEL(instances, uv);
    uint own = floatBitsToUint(texelFetch(instances, at, 0).x);
    uvec4 near = floatBitsToUint(vec4(
        FETCH(instances, at + ivec2(reach, 0)).x, FETCH(instances, at - ivec2(reach, 0)).x,
        FETCH(instances, at + ivec2(0, reach)).x, FETCH(instances, at - ivec2(0, reach)).x));
    if (all(equal(near, uvec4(own)))) {{
        discard;
    }}
    uint word = wordOf(own), rank = 0u;
    for (int side = 0; side < 4; side++) {{
        uint other = wordOf(near[side]);
        rank = other == word ? rank : max(rank, max(rankOf(word), rankOf(other)));
    }}
    if (rank == 0u) {{
        discard;
    }}
    result = rank == 3u ? activeColor : rank == 2u ? selectedColor : hoverColor;
}}
"""

_LENS = {"lens": "VEC4", "clipEnd": "FLOAT"}
_MARKS = {"activeColor": "VEC4", "selectedColor": "VEC4", "hoverColor": "VEC4"}
_PROGRAMS: dict[str, tuple[str, tuple[str, ...], dict[str, str]]] = {
    "color": (_COLOR, ("colors",), {}),
    "depth": (_DEPTH, ("depths",), _LENS),
    "erase": (_ERASE, ("colors", "depths", "lines"), _LENS | {"hasBackdrop": "INT"}),
    "outline": (_OUTLINE, ("instances", "table"), _MARKS | {"hovered": "INT", "reach": "INT"}),
}


@cache
def _shader(name: str) -> gpu.types.GPUShader:
    source, textures, constants = _PROGRAMS[name]
    between = gpu.types.GPUStageInterfaceInfo("meshlet_between")
    between.smooth("VEC2", "uv")
    between.smooth("VEC2", "regionUv")
    info = gpu.types.GPUShaderCreateInfo()
    info.vertex_in(0, "VEC2", "corner")
    info.vertex_out(between)
    info.fragment_out(0, "VEC4", "result")
    for constant, kind in ({"place": "VEC4"} | constants).items():
        info.push_constant(kind, constant)
    for slot, texture_name in enumerate(textures):
        info.sampler(slot, "FLOAT_2D", texture_name)
    if "gl_FragDepth" in source:
        info.depth_write("ANY")
    info.vertex_source(_VERTEX)
    info.fragment_source(_COMMON + source)
    return gpu.shader.create_from_info(info)


def run(name: str, **inputs: object) -> None:
    """Covers `place`, a rectangle of the region, with one of the programs."""
    shader, constants = _shader(name), _PROGRAMS[name][2]
    shader.bind()
    for key, value in inputs.items():
        if isinstance(value, gpu.types.GPUTexture):
            shader.uniform_sampler(key, value)
        elif constants.get(key) == "INT":
            shader.uniform_int(key, value)
        else:
            shader.uniform_float(key, value)
    corners = {"corner": ((0, 0), (1, 0), (0, 1), (1, 1))}
    batch_for_shader(shader, "TRI_STRIP", corners).draw(shader)


def texture(pixels: "np.typing.NDArray[np.generic]") -> gpu.types.GPUTexture:
    """The bits of (height, width, ...) pixels of four or eight bytes, with no conversion."""
    height, width = pixels.shape[:2]
    words = pixels.reshape(-1).view(np.float32)
    layout = "R32F" if len(words) == width * height else "RG32F"
    data = gpu.types.Buffer("FLOAT", len(words), words)
    return gpu.types.GPUTexture((width, height), format=layout, data=data)
