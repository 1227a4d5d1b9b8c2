"""The Image and Environment textures."""

import math
from typing import Any

from mathutils import Color

from .....native_bridge.materials import inputs
from .....native_bridge.materials.functions import (
    absolute,
    acos,
    atan2,
    clamp,
    dot,
    if_less,
    maximum,
    minimum,
    normalize,
    sqrt,
    transform,
)
from .....native_bridge.materials.graph import Value, value, vector
from .....native_bridge.materials.model import Extension, Image, Interpolation, Texture
from .. import spaces
from ..pixels import UnreadableImageError
from ..tree import NodeView, handles
from .input_nodes import position, uv
from .procedural_nodes import coordinates

_MISSING = value((1.0, 0.0, 1.0))  # as in Blender's own engines


def _texture(view: NodeView, extension: Extension) -> Texture | None:
    node = view.node
    if node.image is None:
        view.report("has no image")
        return None
    try:
        source, problems = view.reader.images.read(node.image, node.image_user)
    except UnreadableImageError as error:
        view.reader.problems[str(error)] = None
        return None
    view.reader.problems.update(dict.fromkeys(problems))
    interpolation: Interpolation = "Cubic" if node.interpolation == "Smart" else node.interpolation
    return Texture(source, interpolation, extension, _reads_alpha(view))


def _reads_alpha(view: NodeView) -> bool:
    """Otherwise Cycles leaves the colour premultiplied.

    It first merges equal nodes, and importers make one for the colour and another for the alpha.
    """

    def traits(node: Any) -> tuple[Any, ...]:
        source = view.reader.source(node.inputs["Vector"])
        return node.interpolation, node.projection, source and source.identifier

    node = view.node
    return any(
        other.outputs["Alpha"].is_linked and traits(other) == traits(node)
        for other in node.id_data.nodes
        if other.type == "TEX_IMAGE" and other.image == node.image
    )


def _read(view: NodeView, texture: Texture, at: Value) -> Value:
    color, alpha = inputs.sample(texture, at)
    if view.wanted == "Color":
        return _from_rec709(color) if texture.images[0].srgb else color
    if not all(image.opaque for image in texture.images):
        return alpha
    if texture.extension != "CLIP" or not isinstance(texture.image, Image):
        return value(1.0)
    if texture.image.pixels.shape[2] == 4:
        return alpha
    x, y, _ = absolute(at - 0.5)
    return if_less(0.5, maximum(x, y), 0.0, 1.0)


def _from_rec709(color: Value) -> Value:
    """Into the file's working space. Rounding lets the usual one fold away."""
    primaries = [
        Color(axis.xyz).from_rec709_linear_to_scene_linear() for axis in spaces.IDENTITY[:3]
    ]
    return transform([value(round(part, 3) for part in primary) for primary in primaries], color)


def _box_weights(normal: Value, blend: float) -> Value:
    """How much each axis's projection counts: one on faces, two along edges, three at corners."""
    size = absolute(normal)
    size /= dot(size, value(1.0))
    x, y, z = size
    if blend == 0:
        return if_less(
            x, maximum(y, z), if_less(y, z, value((0, 0, 1)), value((0, 1, 0))), value((1, 0, 0))
        )
    limit = 0.5 * (1 + blend)
    following, last = vector(y, z, x), vector(z, x, y)
    xy, yz, zx = clamp((size / (size + following) - 0.5 * (1 - blend)) / blend)
    weights = ((2 - limit) * size + (limit - 1)) / (2 * limit - 1)
    weights = if_less(y, (1 - limit) * (x + z), vector(1 - zx, 0, zx), weights)
    weights = if_less(x, (1 - limit) * (y + z), vector(0, yz, 1 - yz), weights)
    weights = if_less(z, (1 - limit) * (x + y), vector(xy, 1 - xy, 0), weights)
    margins = minimum(size - limit * (size + following), size - limit * (size + last))
    for margin, axis in zip(margins, spaces.IDENTITY, strict=False):
        weights = if_less(0.0, margin, axis, weights)
    return weights


def _box(view: NodeView, texture: Texture, point: Value) -> Value:
    normal = view.reader.normal
    if not view.reader.is_world:
        normal = spaces.normal_from_world("OBJECT", normal)
    x, y, z = point
    sides = [
        vector(if_less(normal[0], 0.0, 1 - y, y), z, 0),
        vector(if_less(0.0, normal[1], 1 - x, x), z, 0),
        vector(if_less(0.0, normal[2], 1 - y, y), x, 0),
    ]
    weights = _box_weights(normal, view.node.projection_blend)
    if view.node.projection_blend == 0:
        return _read(view, texture, transform(sides, weights))
    return transform([_read(view, texture, side) for side in sides], weights)


@handles("TEX_IMAGE")
def _image(view: NodeView) -> Value:
    texture, projection = _texture(view, view.node.extension), view.node.projection
    if texture is None:
        return _MISSING if view.wanted == "Color" else value(1.0)
    point = coordinates(view, uv(view))
    if projection == "BOX":
        return _box(view, texture, point)
    if projection != "FLAT":
        x, y, _ = arm = point * 2 - 1
        height = point[2] if projection == "TUBE" else 1 - acos(normalize(arm)[2]) / math.pi
        point = vector(0.5 - atan2(x, y) / math.tau, height, 0)
    return _read(view, texture, point)


@handles("TEX_ENVIRONMENT")
def _environment(view: NodeView) -> Value:
    texture = _texture(view, "REPEAT")
    if texture is None:
        return _MISSING
    x, y, z = normalize(coordinates(view, position(view)))
    if view.node.projection == "MIRROR_BALL":
        return _read(view, texture, vector(x, z, 0) / sqrt(8 - 8 * y) + 0.5)
    return _read(view, texture, vector(0.5 - atan2(y, x) / math.tau, 1 - acos(z) / math.pi, 0))
