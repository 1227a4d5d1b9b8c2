"""Shadow catchers: objects that stand in for a photograph's, and show only how the rest shade them.

As in Cycles, the shade is the catchers' light with the other objects there, over that without.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .renderer import Progress, Renderer
from .results import RenderResult
from .scene.camera import Camera
from .scene.model import HOLDOUT, SEEN_BY_CAMERA, SHADOW_CATCHER, Scene
from .scene.settings import Settings

_DARKEST = 1e-6  # light on a catcher below which nothing can be said of its shade


def has_catchers(scene: Scene, settings: Settings) -> bool:
    seen = np.uint32(SHADOW_CATCHER | SEEN_BY_CAMERA)
    return settings.view == "SHADED" and bool((scene.objects.flags & seen == seen).any())


def render_with_catchers(
    renderer: Renderer, scene: Scene, camera: Camera, settings: Settings, progress: Progress
) -> RenderResult:
    """The other objects over the catchers' shade, which is black with an alpha."""
    flags = scene.objects.flags
    catches = flags & SHADOW_CATCHER != 0
    on_film = replace(settings, transparent_film=True, passes=())
    unlit = replace(settings, use_shadows=False, use_ambient_occlusion=False)

    def drawn(step: int, flags: NDArray[np.uint32], settings: Settings) -> RenderResult:
        shown = replace(scene, objects=replace(scene.objects, flags=flags))
        return renderer.render(shown, camera, settings, lambda done: progress((step + done) / 4))

    alone = drawn(0, flags * catches, on_film).color
    shaded = drawn(1, np.where(catches, flags, flags & ~np.uint32(SEEN_BY_CAMERA)), on_film).color
    lit, dimmed = alone[..., :3], shaded[..., :3]
    ratios = np.where(lit > _DARKEST, dimmed / np.maximum(lit, _DARKEST), 1.0)
    shade = (1 - ratios.mean(axis=2).clip(0, 1)) * alone[..., 3]

    others = drawn(2, np.where(catches, flags | HOLDOUT, flags), on_film)
    color = others.color
    color[..., 3] += (1 - color[..., 3]) * shade
    if not settings.transparent_film:
        background = drawn(3, flags * 0, replace(unlit, passes=())).color
        color += background * (1 - color[..., 3:])
    passes = drawn(3, flags, unlit).passes if settings.passes else {}
    return RenderResult(color, passes, others.stats)
