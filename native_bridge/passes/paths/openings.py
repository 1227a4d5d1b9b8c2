"""Learns from a picture's first samples where the world is seen from: see openings.glsl."""

from ...layout import constant
from ...scene.settings import Settings
from ...vulkan.commands import Commands
from ...vulkan.device import Device, Scratch
from ..lighting.scene_lights import Lights

_CELLS, _BINS = constant("OPENING_CELLS"), constant("OPENING_BINS")
_LESSONS = 1, 2, 4, 8  # samples after which the counts are taken up; then counting stops
_GROUP = 64


def record_openings(
    device: Device,
    commands: Commands,
    buffers: Scratch,
    lights: Lights,
    settings: Settings,
    sample: int,
) -> Lights:
    """The lights with what the earlier samples have learnt, and room for this one's counts."""
    shines = lights.state["ambient"].any() and lights.flags & constant("OCCLUDES_WORLD")
    if settings.is_draft or settings.samples == 1 or not shines:
        return lights
    escapes = buffers.get("escapes", 4 * _BINS * _CELLS)
    openings = buffers.get("openings", 4 * (_BINS + 1) * _CELLS)
    last_lesson = max(it for it in _LESSONS if it < settings.samples)
    lights = lights.having(
        escapes=escapes.address,
        openings=openings.address if sample else 0,
        flags=lights.flags | constant("COUNTS_ESCAPES") * (sample < last_lesson),
    )
    if sample == 0:
        commands.fill(escapes, 0)
    elif sample in _LESSONS:
        kernel = device.pipelines.compute("openings.comp")
        commands.dispatch(kernel, _CELLS // _GROUP, (0, commands.uniforms(lights.state)))
    return lights
