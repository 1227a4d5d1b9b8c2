"""The shaders that run in Blender's own graphics context, on OpenGL and on Vulkan."""

from functools import cache

import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader

from ...native_bridge.layout import constant
from ...native_bridge.vulkan.host_arrays import HostArray
from .outlines import ACTIVE, HOVERED

_VERTEX = """
void main() {
    uv = corner;
    regionUv = mix(place.xy, place.zw, corner);
    gl_Position = vec4(regionUv * 2.0 - 1.0, 0.0, 1.0);
}
"""

# They unpack the words that shaders/include/screen.glsl describes.
_COMMON = f"""
#define TEXEL(image, at) ivec2((at) * vec2(textureSize(image, 0)))
#define FETCH(image, texel) texelFetch(image, clamp(texel, ivec2(0), textureSize(image, 0) - 1), 0)
#define HALVES_BIAS {constant("HALVES_BIAS")}u
#define DRAFT_DARKEST {constant("DRAFT_DARKEST")}u
#define DRAFT_HUE_STEPS {constant("DRAFT_HUE_STEPS")}.0
"""

_STILL_COLOR = """
void main() {
    uvec2 halves = floatBitsToUint(texelFetch(colors, TEXEL(colors, uv), 0).xy) - HALVES_BIAS;
    result = vec4(unpackHalf2x16(halves.x), unpackHalf2x16(halves.y));
}
"""

# `grid` is the size of the picture, in the pixels that the texture describes.
_DRAFT_COLOR = """
void main() {
    ivec2 pixel = ivec2(uv * grid.xy);
    uvec2 words = floatBitsToUint(texelFetch(colors, pixel >> 1, 0).xy);
    uint row = (pixel.y & 1) == 0 ? words.x : words.y, column = uint(pixel.x & 1);
    uint code = (row >> (11u * column)) & 2047u;
    float brightness = code == 0u ? 0.0 : uintBitsToFloat((code << 16) + DRAFT_DARKEST);
    vec2 hue = (vec2((words >> 23) & 127u) - 1.0) / DRAFT_HUE_STEPS - 1.0;
    vec3 roots = (vec3(hue.x, 0.0, hue.y) + 1.0 - max(max(hue.x, hue.y), 0.0)) * brightness;
    result = vec4(roots * roots, float((row >> (22u + 9u * column)) & 1u));
}
"""

# The z of `grid` is 1 where a word of the surface stands for 2x2 pixels.
_SURFACE = """
float surfaceDepth() { return texelFetch(surface, ivec2(uv * grid.xy) >> int(grid.z), 0).x; }
bool isEmpty(float z) { return z > 1e29; }
"""

# `lens` is the projection's lower right corner: z and w as functions of the distance.
_WINDOW_DEPTH = """
float windowDepth(float z) { return 0.5 + 0.5 * (lens.y - lens.x * z) / (lens.w - lens.z * z); }
"""

_OUTLINE_COLOR = f"""
vec4 outlineColor(float z) {{
    ivec2 within = ivec2(uv * grid.xy) & int(grid.z);
    uint rank = (floatBitsToUint(z) >> uint(2 * within.x + 4 * within.y)) & 3u;
    vec4 selected = rank == {ACTIVE}u ? activeColor : selectedColor;
    return rank == 0u ? vec4(0.0) : rank == {HOVERED}u ? hoverColor : selected;
}}
"""

_DEPTH = """
void main() {
    float z = surfaceDepth();
    gl_FragDepth = isEmpty(z) ? 1.0 : windowDepth(z);
    result = vec4(0.0);
}
"""

# Multiplies the overlays. Blender's smoothing spreads each line by a pixel that has no depth.
_ERASE = """
void main() {
    ivec2 at = TEXEL(lines, regionUv);
    float z = surfaceDepth();
    // Lines that lie on a surface stay, though their depth is from another point of the pixel.
    float slack = min(2.0 * fwidth(z), 0.01 * abs(z)) + 1e-4 * abs(z);
    if (isEmpty(z)) {
        discard;
    }
    float own = texelFetch(lines, at, 0).x;
    float line = min(
        min(FETCH(lines, at + ivec2(1, 0)).x, FETCH(lines, at - ivec2(1, 0)).x),
        min(FETCH(lines, at + ivec2(0, 1)).x, FETCH(lines, at - ivec2(0, 1)).x));
    line = min(line, own);
    bool isHidden = line < 1.0 ? line > windowDepth(z + slack) : hasBackdrop != 0;
    result = vec4(isHidden ? 0.0 : 1.0);
    gl_FragDepth = min(own, windowDepth(z));
}
"""

_OUTLINE = """
void main() {
    result = outlineColor(surfaceDepth());
    if (result.a == 0.0) {
        discard;
    }
}
"""

# Both at once, under a depth test. Lines over a surface lose their smoothing.
_ERASE_AND_OUTLINE = """
void main() {
    float z = surfaceDepth();
    result = outlineColor(z);
    if (isEmpty(z) && result.a == 0.0) {
        discard;
    }
    gl_FragDepth = result.a > 0.0 ? 0.0 : windowDepth(z + 1e-4 * abs(z));
}
"""

_GRID, _LENS = {"grid": "VEC4"}, {"lens": "VEC4"}
_COLORS = {"activeColor": "VEC4", "selectedColor": "VEC4", "hoverColor": "VEC4"}
_PROGRAMS: dict[str, tuple[str, tuple[str, ...], dict[str, str]]] = {
    "still color": (_STILL_COLOR, ("colors",), {}),
    "draft color": (_DRAFT_COLOR, ("colors",), _GRID),
    "depth": (_SURFACE + _WINDOW_DEPTH + _DEPTH, ("surface",), _GRID | _LENS),
    "erase": (
        _SURFACE + _WINDOW_DEPTH + _ERASE,
        ("surface", "lines"),
        _GRID | _LENS | {"hasBackdrop": "INT"},
    ),
    "outline": (_SURFACE + _OUTLINE_COLOR + _OUTLINE, ("surface",), _GRID | _COLORS),
    "erase and outline": (
        _SURFACE + _WINDOW_DEPTH + _OUTLINE_COLOR + _ERASE_AND_OUTLINE,
        ("surface",),
        _GRID | _LENS | _COLORS,
    ),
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
    for key, kind in ({"place": "VEC4"} | constants).items():
        info.push_constant(kind, key)
    for slot, texture_name in enumerate(textures):
        info.sampler(slot, "FLOAT_2D", texture_name)
    if "gl_FragDepth" in source:
        info.depth_write("ANY")
    info.vertex_source(_VERTEX)
    info.fragment_source(_COMMON + source)
    return gpu.shader.create_from_info(info)


def release() -> None:
    """Frees the shaders, which must not outlive the graphics context."""
    _shader.cache_clear()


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


def texture(words: HostArray) -> gpu.types.GPUTexture:
    """Straight from the device's memory, with no copy of ours and no conversion."""
    height, width, channels = words.shape
    with words.mapped() as array:
        data = gpu.types.Buffer("FLOAT", array.size, array.reshape(-1).view(np.float32))
        layout = "R32F" if channels == 1 else "RG32F"
        return gpu.types.GPUTexture((width, height), format=layout, data=data)
