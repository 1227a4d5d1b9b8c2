"""Draws a small picture to learn which images need their detail, when not all can keep it."""

from dataclasses import replace

from ..errors import CancelledError
from ..scene.camera import Camera, Lens
from ..scene.model import Scene
from ..scene.settings import Settings
from ..vulkan.commands import Tick
from .film import Outputs
from .frame import Frame

_LONGEST_SIDE = 512


def fit_textures(
    frame: Frame, scene: Scene, camera: Camera, settings: Settings, tick: Tick, *, exactly: bool
) -> None:
    """With `exactly`, the sizes depend on this view alone, and not on earlier ones."""
    materials = frame.scene.materials
    frame.upload(scene)
    if not materials.textures.is_short:
        return
    coarseness = ((max(camera.width, camera.height) - 1) // _LONGEST_SIDE).bit_length()
    small = replace(camera.coarser(2**coarseness), lens=Lens())
    # Only what the camera sees is counted, so no ray goes further.
    plain = replace(settings, samples=1, passes=(), use_shadows=False, use_ambient_occlusion=False)
    if exactly:
        frame.scene.pages.wait_for(scene, small, settings, tick)

    def draw() -> None:
        with frame.device.buffer(16 * small.width * small.height) as colors:
            with frame.device.stream(timed=False, tick=tick) as commands:
                frame.record(commands, scene, small, plain, 0, Outputs(None, colors))
            frame.device.finish()

    try:
        with materials.textures.counting(coarseness):
            materials.write()
            draw()
        materials.textures.follow_demand(exactly=exactly, tick=tick)
    except CancelledError:
        materials.write()
        raise
    materials.write()
