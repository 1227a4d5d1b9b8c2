"""Shadow catchers: objects that stand in for a photograph's, and show only how the rest shade them.

As in Cycles, the shade is the catchers' light with the other objects there, over that without.
Captures of splats are such a photograph: they light the catchers, and show through them.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .geometry.kinds import SPLATS
from .renderer import Progress, Renderer
from .results import RenderResult
from .scene.camera import Camera
from .scene.model import HOLDOUT, SEEN_BY_CAMERA, SHADOW_CATCHER, VOLUME_RAYS_SHIFT, Scene
from .scene.settings import LIGHT_PASSES, Pass, Settings

_DARKEST = 1e-6  # light on a catcher below which nothing can be said of its shade
_COLORS: tuple[Pass, ...] = "DIFFUSE_COLOR", "GLOSSY_COLOR", "TRANSMISSION_COLOR"


def has_catchers(scene: Scene, settings: Settings) -> bool:
    seen = np.uint32(SHADOW_CATCHER | SEEN_BY_CAMERA)
    return settings.view == "SHADED" and bool((scene.objects.flags & seen == seen).any())


def render_with_catchers(
    renderer: Renderer, scene: Scene, camera: Camera, settings: Settings, progress: Progress
) -> RenderResult:
    """The other objects over the catchers' shade, which is black with an alpha.

    The Shadow Catcher pass takes the shade out of the picture, and keeps its colour.
    """
    flags = scene.objects.flags
    catches = flags & SHADOW_CATCHER != 0
    on_film = replace(settings, transparent_film=True, passes=())
    quick = replace(settings, bounces=0, use_denoising=False)
    wanted = [it for it in settings.passes if it not in ("SHADOW_CATCHER", "ENVIRONMENT")]
    # The light passes leave the catchers out, as the picture does. The others show them.
    lights = tuple(it for it in wanted if it in LIGHT_PASSES)
    colors = tuple(dict.fromkeys(map(_color_of, lights)))
    of_all = tuple(dict.fromkeys([*(it for it in wanted if it not in lights), *colors]))

    def drawn(step: int, flags: NDArray[np.uint32], settings: Settings) -> RenderResult:
        shown = replace(scene, objects=replace(scene.objects, flags=flags))
        return renderer.render(shown, camera, settings, lambda done: progress((step + done) / 4))

    # A holdout hides the shade behind it, and the world.
    holdouts = (flags & np.uint32(HOLDOUT | SEEN_BY_CAMERA)) * (flags & HOLDOUT != 0)
    unseen = flags & ~np.uint32(SEEN_BY_CAMERA | SEEN_BY_CAMERA << VOLUME_RAYS_SHIFT) | holdouts
    captures = _captures(scene) & ~catches & (flags & HOLDOUT == 0)
    alone = drawn(0, np.select([catches, captures], [flags, unseen], holdouts), on_film).color
    shaded = drawn(1, np.where(catches, flags, unseen), on_film).color
    lit, dimmed = alone[..., :3], shaded[..., :3]
    ratios = np.where(lit > _DARKEST, dimmed / np.maximum(lit, _DARKEST), np.float32(1))

    held_out = np.where(catches, flags | HOLDOUT, flags)
    others = drawn(2, held_out, replace(on_film, passes=(*lights, *colors)))
    color, uncovered = others.color, 1 - others.color[..., 3:]
    passes = drawn(3, flags, replace(quick, passes=of_all)).passes if of_all else {}
    for name in lights:  # at an edge, the colour that multiplies it is partly a catcher's
        own, whole = others.passes[_color_of(name)], passes[_color_of(name)]
        passes[name] = others.passes[name] * np.where(whole > 0, own / np.maximum(whole, 1e-30), 1)
    shows_catchers = uncovered > 0
    if captures.any():
        ground = drawn(3, np.where(captures, flags, holdouts), replace(on_film, bounces=0)).color
        ground *= np.minimum(uncovered, alone[..., 3:])
        ground[..., :3] *= 1 if "SHADOW_CATCHER" in settings.passes else ratios.clip(0, 1)
        color += ground
        uncovered -= ground[..., 3:]
    if "SHADOW_CATCHER" in settings.passes:
        passes["SHADOW_CATCHER"] = 1 + (ratios - 1) * alone[..., 3:] * shows_catchers
        backdrop = uncovered * (1 - alone[..., 3:])
    else:
        shade = (1 - ratios.mean(axis=2, keepdims=True).clip(0, 1)) * alone[..., 3:]
        color[..., 3:] += uncovered * shade
        backdrop = uncovered * (1 - shade)
    if not settings.transparent_film or "ENVIRONMENT" in settings.passes:
        world = drawn(3, holdouts, replace(quick, passes=(), transparent_film=False)).color
        passes["ENVIRONMENT"] = world[..., :3] * uncovered
        if not settings.transparent_film:
            color += world * backdrop
    return RenderResult(color, {name: passes[name] for name in settings.passes}, others.stats)


def _captures(scene: Scene) -> NDArray[np.bool_]:
    """Which objects hold nothing but splats."""
    is_splats = np.array([it.kind == SPLATS for it in scene.geometries])[scene.instances.geometry]
    found = np.zeros(len(scene.objects.flags), np.bool_)
    found[scene.instances.owner[is_splats]] = True
    found[scene.instances.owner[~is_splats]] = False
    return found


def _color_of(light: Pass) -> Pass:
    return _COLORS[LIGHT_PASSES.index(light) // 2]
