"""Textures that are computed."""

import math

from .....native_bridge.layout import constant
from .....native_bridge.materials.functions import (
    absolute,
    acos,
    atan2,
    average,
    clamp,
    cos,
    dot,
    floor,
    fract,
    if_less,
    if_zero,
    length,
    maximum,
    minimum,
    mix,
    normalize,
    sin,
)
from .....native_bridge.materials.graph import Operand, Value, call, value, vector
from .. import spaces
from ..tree import NodeView, handles
from .input_nodes import generated

_NORMALIZE = 256  # in the immediates of noise.glsl and voronoi.glsl
# Each level of the Magic Texture replaces one axis by a wave of a signed sum of all three.
_MAGIC_LEVELS = (
    (1, -1, cos, (1, -1, 1)),
    (0, 1, cos, (1, -1, -1)),
    (2, 1, sin, (-1, -1, -1)),
    (0, -1, cos, (-1, 1, -1)),
    (1, -1, sin, (-1, 1, 1)),
    (1, -1, cos, (-1, 1, 1)),
    (0, 1, cos, (1, 1, 1)),
    (2, 1, sin, (1, 1, -1)),
    (0, -1, cos, (-1, -1, 1)),
    (1, -1, sin, (1, -1, 1)),
)


def coordinates(view: NodeView, default: Value) -> Value:
    """A texture's Vector input, through the mapping in the node's sidebar."""
    point, mapping = view.linked("Vector") or default, view.node.texture_mapping
    axes = (mapping.mapping_x, mapping.mapping_y, mapping.mapping_z)
    point = vector(*(0.0 if axis == "NONE" else point["XYZ".index(axis)] for axis in axes))
    placement = value(mapping.translation), value(mapping.rotation), value(mapping.scale)
    return spaces.mapped(mapping.vector_type, point, *placement)


def _point(view: NodeView) -> Value:
    return coordinates(view, generated(view))


def _scaled_point(view: NodeView, dimensions: int) -> tuple[Value, Value]:
    """Four coordinates, with zeros for those that the texture lacks."""
    scale = view["Scale"]
    if dimensions == 1:
        return vector(view["W"] * scale, 0, 0), value(0.0)
    point = _point(view) * scale * value((1, 1, dimensions > 2))
    return point, view["W"] * scale if dimensions == 4 else value(0.0)


@handles("TEX_CHECKER")
def _checker(view: NodeView) -> Value:
    # The nudge keeps a face that lies on a cell's wall on one side of it.
    cell = floor((_point(view) * view["Scale"] + 0.000001) * 0.999999)
    odd = fract(dot(cell, value(0.5))) * 2
    return odd if view.wanted == "Fac" else mix(view["Color2"], view["Color1"], odd)


@handles("TEX_GRADIENT")
def _gradient(view: NodeView) -> Value:
    point = _point(view)
    x, y, _ = point
    ramp, ball = clamp(x), maximum(0.999999 - length(point), 0.0)
    shapes = {
        "LINEAR": x,
        "QUADRATIC": ramp * ramp,
        "EASING": ramp * ramp * (3 - 2 * ramp),
        "DIAGONAL": (x + y) * 0.5,
        "SPHERICAL": ball,
        "QUADRATIC_SPHERE": ball * ball,
        "RADIAL": atan2(y, x) / math.tau + 0.5,
    }
    return clamp(shapes[view.node.gradient_type])


def _fractal(mode: int, point: Value, w: Value, shape: Value, extra: Value, seed: int = 0) -> Value:
    """`shape` is detail, roughness and lacunarity, and `extra` is offset and gain."""
    return call("NOISE", point, w, shape, extra, payload=mode | seed << 12)[0][0]


@handles("TEX_NOISE")
def _noise(view: NodeView) -> Value:
    dimensions, kind = int(view.node.noise_dimensions[0]), view.node.noise_type
    point, w = _scaled_point(view, dimensions)
    if not view["Distortion"].equals(0.0):
        pushes = [
            _fractal(dimensions, point, w, value(0.0), value(0.0), seed=axis + 1)
            if axis < dimensions
            else value(0.0)
            for axis in range(4)
        ]
        point, w = (
            vector(*pushes[:3]) * view["Distortion"] + point,
            pushes[3] * view["Distortion"] + w,
        )
    mode = dimensions | constant(f"NOISE_{kind}") << 4
    mode |= _NORMALIZE if kind == "FBM" and view.node.normalize else 0
    shape = vector(clamp(view["Detail"], 0, 15), maximum(view["Roughness"], 0), view["Lacunarity"])
    extra = vector(view["Offset"], view["Gain"], 0)
    seeds = [0] * 3 if view.wanted == "Fac" else [0, dimensions + 1, dimensions + 2]
    return vector(*(_fractal(mode, point, w, shape, extra, seed) for seed in seeds))


@handles("TEX_VORONOI")
def _voronoi(view: NodeView) -> Value:
    node, dimensions = view.node, int(view.node.voronoi_dimensions[0])
    is_sphere = node.feature == "N_SPHERE_RADIUS"
    measured = dimensions > 1 and not is_sphere and node.feature != "DISTANCE_TO_EDGE"
    mode = dimensions | constant(f"VORONOI_{node.feature}") << 4
    mode |= constant(f"VORONOI_{node.distance}") << 12 if measured else 0
    mode |= _NORMALIZE if node.normalize and not is_sphere else 0
    detail = 0.0 if is_sphere else clamp(view["Detail"], 0, 15)
    (distance, w, _), color, position, _ = call(
        "VORONOI",
        *_scaled_point(view, dimensions),
        vector(detail, clamp(view["Roughness"]), view["Lacunarity"]),
        vector(clamp(view["Smoothness"]) * 0.5, view["Exponent"], clamp(view["Randomness"])),
        payload=mode,
    )
    if view.wanted in ("Position", "W"):
        w = position[0] if dimensions == 1 else w
        return (w if view.wanted == "W" else position) / view["Scale"]
    return color if view.wanted == "Color" else distance


@handles("TEX_WAVE")
def _wave(view: NodeView) -> Value:
    node, point = view.node, (_point(view) * view["Scale"] + 0.000001) * 0.999999
    axes = dict(zip("XYZ", spaces.IDENTITY, strict=False))
    if node.wave_type == "BANDS":
        phase = 20 * dot(point, axes.get(node.bands_direction, value(0.5)))
    else:
        phase = 20 * length(point * (1 - axes.get(node.rings_direction, value(0.0))))
    shape = vector(clamp(view["Detail"], 0, 15), view["Detail Roughness"], 2)
    noise = _fractal(3 | _NORMALIZE, point * view["Detail Scale"], value(0.0), shape, value(0.0))
    phase += view["Phase Offset"] + view["Distortion"] * (noise * 2 - 1)
    if node.wave_profile == "SIN":
        return 0.5 + 0.5 * sin(phase - math.pi / 2)
    turns = phase / math.tau
    return fract(turns) if node.wave_profile == "SAW" else 2 * absolute(turns - floor(turns + 0.5))


@handles("TEX_WHITE_NOISE")
def _white_noise(view: NodeView) -> Value:
    def hashed(*key: Operand) -> Value:
        x, y, z, w = (*key, 0.0, 0.0, 0.0)[:4]
        return call("HASH", vector(x, y, z), w, payload=len(key))[0][0]

    dimensions = int(view.node.noise_dimensions[0])
    key = [view["W"]] if dimensions == 1 else [*view["Vector"], view["W"]][:dimensions]
    if view.wanted == "Value":
        return hashed(*key)
    if dimensions < 4:
        return vector(hashed(*key), hashed(*key, 1.0), hashed(*key, 2.0))
    x, y, z, w = key
    return vector(hashed(*key), hashed(z, x, w, y), hashed(w, z, y, x))


@handles("TEX_BRICK")
def _brick(view: NodeView) -> Value:
    node, height, (x, y, _) = view.node, view["Row Height"], _point(view) * view["Scale"]
    row = floor(y / height)

    def every(rows: int, then: Operand, otherwise: float) -> Value:
        return if_less(row - floor((row + 0.5) / rows) * rows, 0.5, then, otherwise)

    width = view["Brick Width"] * every(node.squash_frequency, node.squash, 1.0)
    x += every(node.offset_frequency, width * node.offset, 0.0)
    column = floor(x / width)
    x, y = x - column * width, y - row * height
    to_edge = minimum(minimum(x, width - x), minimum(y, height - y))
    size, softness = view["Mortar Size"], view["Mortar Smooth"]
    t = if_less(0.0, softness, clamp((1 - to_edge / size) / softness), 1.0)
    mortar = if_less(to_edge, size, t * t * (3 - 2 * t), 0.0)
    if view.wanted == "Fac":
        return mortar
    shade = call("HASH", vector(column, row, 0), payload=2)[0][1]
    return mix(
        mix(view["Color1"], view["Color2"], clamp(shade + view["Bias"])), view["Mortar"], mortar
    )


@handles("TEX_MAGIC")
def _magic(view: NodeView) -> Value:
    point, distortion = _point(view) * (5 * view["Scale"]), view["Distortion"]
    x, y, z = (dot(point, value(signs)) for signs in ((1, 1, 1), (-1, 1, -1), (-1, -1, 1)))
    waves, depth = [sin(x), cos(y), -cos(z)], view.node.turbulence_depth
    if depth:
        waves = [it * distortion for it in waves]
    for axis, sign, wave, signs in _MAGIC_LEVELS[:depth]:
        waves[axis] = wave(dot(vector(*waves), value(signs))) * (sign * distortion)
    color = 0.5 - vector(*waves) / if_zero(distortion, 1.0, 2 * distortion)
    return color if view.wanted == "Color" else average(color)


@handles("TEX_GABOR")
def _gabor(view: NodeView) -> Value:
    dimensions = int(view.node.gabor_type[0])
    if dimensions == 2:
        heading = vector(math.pi / 2, view["Orientation 2D"], 0)
    else:
        x, y, z = normalize(view["Orientation 3D"])
        heading = vector(acos(z), atan2(y, x), 0)
    real, imaginary, _ = phasor = call(
        "GABOR",
        _scaled_point(view, dimensions)[0],
        vector(maximum(view["Frequency"], 0.001), 1 - clamp(view["Anisotropy"]), 0),
        heading / math.tau,
        payload=dimensions,
    )[0]
    if view.wanted == "Phase":
        return atan2(imaginary, real) / math.tau + 0.5
    # Blender takes six standard deviations for the whole range.
    extent = 6 * math.sqrt(constant("GABOR_IMPULSES") / 4 * 2 ** (-dimensions / 2))
    return length(phasor) / extent if view.wanted == "Intensity" else imaginary / (2 * extent) + 0.5
