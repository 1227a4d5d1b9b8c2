"""Materials as the Solid view shows them: their Viewport Display settings, and no node tree."""

from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from ....native_bridge.geometry.model import DEFAULT_UV
from ....native_bridge.materials import inputs, plain, shaders
from ....native_bridge.materials.build import build_material
from ....native_bridge.materials.functions import if_less
from ....native_bridge.materials.graph import value
from ....native_bridge.materials.model import Display, Interpolation, Material, Texture
from ....native_bridge.scene.solid import ACTIVE_COLOR
from .images import ImageCache
from .pixels import UnreadableImageError

_ALPHA_CUTOFF = 0.1  # Solid mode leaves out the texels below it
_MISSING = Display((1.0, 0.0, 1.0, 1.0))


class DisplayStyle(NamedTuple):
    """The Solid settings that decide what is exported."""

    color_type: str
    backface_culling: bool


def display_material(material: Any, images: ImageCache, style: DisplayStyle) -> Material:
    """`material` is None for an empty slot."""
    name, display = material.name if material else "Default", Display()
    if material and style.color_type in ("MATERIAL", "TEXTURE", "VERTEX"):
        display = Display(tuple(material.diffuse_color), material.roughness, material.metallic)
    node = _active_image(material.node_tree) if material and style.color_type == "TEXTURE" else None
    try:
        made = _textured(name, display, node, images) if node else _plain(name, display)
    except UnreadableImageError as error:
        made = replace(_plain(name, _MISSING), problems=(str(error),))
    return replace(
        made,
        attributes=frozenset({ACTIVE_COLOR} if style.color_type == "VERTEX" else made.attributes),
        backface_culling=style.backface_culling,
        needs_random=style.color_type == "RANDOM",
        takes_object_alpha=style.color_type in ("OBJECT", "RANDOM"),
        pass_index=material.pass_index if material else 0,
    )


@cache
def see_through(backface_culling: bool) -> Material:
    """Takes the place of an object's materials while the object's own colour has alpha."""
    return plain.principled("See-through", alpha=0.5, backface_culling=backface_culling)


def _plain(name: str, display: Display) -> Material:
    return replace(plain.principled(name, display.color[:3], display.color[3]), display=display)


def _textured(name: str, display: Display, node: Any, images: ImageCache) -> Material:
    source, problems = images.read(node.image, node.image_user)
    interpolation: Interpolation = "Closest" if node.interpolation == "Closest" else "Linear"
    texture = Texture(source, interpolation, getattr(node, "extension", "REPEAT"), True)
    color, alpha = inputs.sample(texture, inputs.uv())
    opacity = value(display.color[3])
    if any(image.premultiplied for image in texture.images):  # its alpha means coverage
        has_uvs = inputs.attribute(DEFAULT_UV)[2]
        opacity = if_less(has_uvs * (1 - alpha), 1 - _ALPHA_CUTOFF, opacity, 0.0)
    surface = shaders.diffuse(color, inputs.normal())
    made = build_material(name, shaders.mixed(shaders.transparent(value(1.0)), surface, opacity))
    return replace(made, display=display._replace(textured=True), problems=tuple(problems))


def _active_image(tree: Any) -> Any:
    """The image node that was last made active, or else the first one, also within groups."""
    nodes = list(tree.nodes) if tree else []
    images = [it for it in nodes if it.type in ("TEX_IMAGE", "TEX_ENVIRONMENT") and it.image]
    if images:
        chosen = (it for it in images if it == tree.nodes.active or it.show_texture)
        return next(chosen, images[0])
    inner = (_active_image(it.node_tree) for it in nodes if it.type == "GROUP")
    return next(filter(None, inner), None)
