"""A sheet as a picture: black lines on white, with what lies beyond the cut."""

import math
from dataclasses import replace

import numpy as np

from ..errors import LimitError
from ..geometry.model import Bytes
from ..passes.solid.edges import Pens
from ..probing.blocks import Doubles
from ..renderer import Progress, Renderer
from ..results import RenderResult
from ..scene.camera import Camera
from ..scene.model import Scene
from ..scene.settings import Settings
from ..scene.solid import Edges, Solid
from ..tiling import MAX_SIDE, Tile
from .sheet import A4, Sheet

_WHITE = 1.0, 1.0, 1.0
_MOST_PIXELS = 300_000_000  # twice an A0 sheet at 300 dpi


def is_too_large(width: float, height: float) -> bool:
    return width * height > _MOST_PIXELS or max(width, height) > MAX_SIDE


def settings_for(sheet: Sheet, edges: Edges) -> Settings:
    """On a sheet of any size, lines weigh what they would in a render that fills A4."""
    if is_too_large(sheet.camera.width, sheet.camera.height):
        raise LimitError(
            f"At {sheet.scale_name} the sheet is {sheet.size[0]:,.0f} x {sheet.size[1]:,.0f} mm, "
            "which takes too many pixels. Choose a smaller scale or resolution, or a section box."
        )
    edges = replace(
        edges,
        silhouettes=True,
        creases=True,
        cap_style="COLOR" if edges.cap_style == "OWN" else edges.cap_style,
        reference_side=edges.reference_side * min(sheet.size) / A4[0],
    )
    solid = Solid(light=None, color="SINGLE", single_color=_WHITE, background=(_WHITE, _WHITE))
    return Settings(view="SOLID", solid=solid, edges=edges)


def render_bytes(
    scene: Scene, camera: Camera, settings: Settings, progress: Progress, pixels: Bytes
) -> None:
    """Into rows of sRGB and straight alpha, from the bottom."""

    def keep(tile: Tile, part: RenderResult) -> None:
        alpha = part.color[..., 3:].clip(0, 1)
        color = (part.color[..., :3] / np.where(alpha, alpha, 1)).clip(0, 1)
        pixels[tile.region][..., :3] = _SRGB[(color * (len(_SRGB) - 1) + 0.5).astype(np.uint16)]
        pixels[tile.region][..., 3:] = 255 * alpha + 0.5

    with Renderer() as renderer:
        renderer.render_tiles(scene, camera, settings, keep, progress)


def draw(sheet: Sheet, scene: Scene, settings: Settings, progress: Progress, pixels: Bytes) -> None:
    render_bytes(scene, sheet.camera, settings, progress, pixels)
    pens, density = Pens.of(sheet.camera, settings.edges), sheet.pixels_a_millimetre
    # A wall of one face is seen edge on, and has no cap, so only its cut line shows it.
    _stroke(pixels, [it * density for part in sheet.parts for it in part.paths], pens.cut)
    _stroke(pixels, [sheet.scale_bar()[0] * density], pens.line)


def _stroke(pixels: Bytes, paths: list[Doubles], width: float) -> None:
    """In black, with a round pen that is set down once a pixel."""
    starts = np.concatenate([it[:-1] for it in paths])
    spans = np.concatenate([it[1:] for it in paths]) - starts
    counts = np.ceil(np.linalg.norm(spans, axis=1)).astype(np.intp) + 1
    rows = np.repeat(np.arange(len(counts)), counts)
    along = (np.arange(len(rows)) - (counts.cumsum() - counts)[rows]) / (counts[rows] - 1).clip(1)
    points = starts[rows] + spans[rows] * along[:, None]
    cells, reach = np.floor(points).astype(np.intp), math.ceil(width / 2)
    last = np.array(pixels.shape[1::-1]) - 1
    for offset in np.ndindex(2 * reach + 1, 2 * reach + 1):
        at = (cells + offset - reach).clip(0, last)
        bare = (np.linalg.norm(at + 0.5 - points, axis=1) + 0.5 - width / 2).clip(0, 1)
        inked = bare < 1
        shades = (255 * bare[inked]).astype(np.uint8)
        np.minimum.at(pixels[..., :3], (at[inked, 1], at[inked, 0]), shades[:, None])


def _srgb_table() -> Bytes:
    linear = np.linspace(0, 1, 4096)
    encoded = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.round(255 * encoded).astype(np.uint8)


_SRGB = _srgb_table()
