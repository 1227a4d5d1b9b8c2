"""The strands of a hair particle system, shaped as in Cycles."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import bpy
import numpy as np

from ....native_bridge.geometry.model import DEFAULT_COLOR, DEFAULT_UV, Attribute, Curves
from ....native_bridge.scene.solid import ACTIVE_COLOR
from ..arrays import Floats
from ..meshes.mesh_reader import texture_space
from .derived import distances_along, with_derived


def strand_modifiers(ob: bpy.types.Object, final: bool) -> Iterator[bpy.types.Modifier]:
    """Those whose particles are drawn as paths."""
    for modifier in ob.modifiers:
        shown = modifier.show_render if final else modifier.show_viewport
        if shown and modifier.type == "PARTICLE_SYSTEM":
            settings = modifier.particle_system.settings
            if settings.type == "HAIR" and settings.render_type == "PATH":
                yield modifier


def read_strands(
    ob: bpy.types.Object, modifier: bpy.types.Modifier, names: frozenset[str], final: bool
) -> Curves | None:
    """In the emitter's space. Blender gives the points only one by one."""
    system = modifier.particle_system
    settings, parents = system.settings, len(system.particles)
    children = len(system.child_particles) if settings.child_type != "NONE" else 0
    children = children if final else children * settings.display_percentage // 100
    strands = range(parents, parents + children) if children else range(parents)
    if not strands:
        return None
    size = (1 << (settings.render_step if final else settings.display_step)) + 1
    size += settings.kink_extra_steps * (settings.kink == "SPIRAL")

    point = system.co_hair
    points = (point(ob, particle_no=it, step=step) for it in strands for step in range(size))
    world = np.fromiter(chain.from_iterable(points), np.float32).reshape(-1, size, 3)
    for step in range(1, size):  # a strand that was cut short gives zeros past its end
        ended = ~world[:, step].any(axis=1)
        world[ended, step] = world[ended, step - 1]
    to_object = np.array(ob.matrix_world.inverted_safe())
    positions = (world.reshape(-1, 3) @ to_object[:3, :3].T + to_object[:3, 3]).astype(np.float32)

    starts = np.arange(0, len(positions) + 1, size, dtype=np.int32)
    shares, lengths = distances_along(positions, starts)
    radii = _radii(settings, shares.reshape(-1, size)).ravel() * (lengths > 0)
    attributes = {
        name: Attribute("POINT", values.repeat(size, axis=0))
        for name in sorted(names)
        if (values := _at_roots(ob.data, modifier, strands, name)) is not None
    }
    curves = Curves(positions, radii, starts, attributes=attributes)
    return replace(with_derived(curves, names), **texture_space(ob.data))


def _radii(settings: bpy.types.ParticleSettings, shares: Floats) -> Floats:
    shape, root, tip = settings.shape, settings.root_radius, settings.tip_radius
    taper = (1 - shares).clip(0) ** (1 + shape if shape < 0 else 1 / max(1 - shape, 1e-6))
    radii: Floats = (tip + taper * (root - tip)) * (0.5 * settings.radius_scale)
    radii[:, -1] *= not settings.use_close_tip
    return radii


def _at_roots(
    emitter: bpy.types.Mesh, modifier: bpy.types.Modifier, strands: range, name: str
) -> Floats | None:
    """The emitter's UV map or corner colours of that name, where each strand grows."""
    system = modifier.particle_system
    if name == DEFAULT_UV:
        name = next((layer.name for layer in emitter.uv_layers if layer.active_render), "")
    elif name in (DEFAULT_COLOR, ACTIVE_COLOR):
        name = emitter.color_attributes.default_color_name
    particles = system.particles
    roots = ((particles[min(it, len(particles) - 1)], it) for it in strands)
    if (layer := emitter.uv_layers.find(name)) >= 0:
        uvs = [
            system.uv_on_emitter(modifier, own, particle_no=it, uv_no=layer) for own, it in roots
        ]
        return np.array(uvs, np.float32)
    if (layer := emitter.vertex_colors.find(name)) >= 0:
        color = system.mcol_on_emitter
        srgb = np.array([color(modifier, own, particle_no=it, vcol_no=layer) for own, it in roots])
        linear = np.where(srgb < 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
        return linear.astype(np.float32)
    return None
