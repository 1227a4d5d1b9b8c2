"""Shades a sample's keys onto the film in Solid mode's look."""

import math

import numpy as np

from ...geometry.meshlets.attributes import name_hash
from ...geometry.model import DEFAULT_UV, NONE, Floats
from ...layout import constant, struct
from ...materials.model import Material
from ...materials.ramps import ATTRIBUTES, RAMP_SIZE, Ramp, colors_of
from ...scene.camera import Camera
from ...scene.settings import Settings
from ...scene.solid import ACTIVE_COLOR, Cavity, Matcap, Solid, Studio
from ...vulkan.commands import Commands
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Closing
from ..pixel_runs import run_groups
from ..view import Record, view_axes
from ..visibility.rasterizer import Rasterizer
from .edges import Pens
from .shadows import SolidShadows

# For ridges and valleys at a strength of 1, the bend at which Solid mode's curvature is strongest
_STRONGEST_BENDS = 1.0, 1 / 1.4
_CAVITY_MARGIN = 128  # pixels; its samples crowd toward the middle, so few reach further
_BITS_OF_ONE = int(np.float32(1).view(np.uint32))


def margin(camera: Camera, settings: Settings) -> int:
    """How many pixels a tile needs around it, for its lines and cavity to match its neighbours'."""
    cavity = settings.solid.cavity if settings.view == "SOLID" else None
    if cavity and cavity.world:
        return _CAVITY_MARGIN
    widest = max(settings.edges.width, *Pens.of(camera, settings.edges)[:2])
    return math.ceil(widest) * bool(cavity or settings.edges.has_ink(bool(camera.clip_planes)))


class SolidPass(Closing):
    """Call prepare() once the keys are drawn, and then record() for each peel."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers = Scratch(device)
        self._shadows = SolidShadows(device)
        self._solid: Solid | None = None
        self._reads_ramps = False
        self._look = np.zeros((), struct("SolidLook"))

    def prepare(
        self, commands: Commands, raster: Rasterizer, camera: Camera, settings: Settings
    ) -> None:
        if settings.view != "SOLID":
            self.close()
            return
        solid, materials = settings.solid, raster.job.scene.scene.materials
        if solid != self._solid:
            self._look, self._solid = _look_record(solid), solid
        look, light = self._look, solid.light
        displays = self._buffers.mirror("displays", (materials,), lambda: _displays(materials))
        look["displays"], look["lineWidth"] = displays.address, settings.edges.width
        self._reads_ramps = any(it.display.ramp or it.display.shows_colors for it in materials)
        if self._reads_ramps:
            look["ramps"] = self._buffers.mirror("ramps", (), _ramps).address
        if isinstance(light, Matcap):
            look["matcap"] = self._buffers.mirror("matcap", (light,), lambda: light.pixels).address
        elif light and light.world_rotation is not None:
            _aim_lamps(look, light, view_axes(camera) @ _upright(light.world_rotation))
        self._find_shades(commands, raster, settings)

    def record(self, commands: Commands, raster: Rasterizer, film: Record) -> None:
        solid = self._solid
        assert solid is not None
        light = "FLAT" if solid.light is None else type(solid.light).__name__.upper()
        constants = {
            "LIGHT": constant(f"LIGHT_{light}"),
            "READS_COLORS": solid.color in ("VERTEX", "PARTS"),
            "READS_TEXTURES": solid.color == "TEXTURE",
            "READS_RAMPS": self._reads_ramps,
            "ANISOTROPIC": raster.job.scene.materials.constants["ANISOTROPIC"],
        }
        commands.stage("shade")
        shader = "solid.comp.LAYERED" if raster.layers else "solid.comp"
        self._dispatch(commands, raster, shader, constants, film.tobytes())

    def close(self) -> None:
        self._solid = None
        self._shadows.close()
        self._buffers.close()

    def _find_shades(self, commands: Commands, raster: Rasterizer, settings: Settings) -> None:
        """What cavity and shadow leave of each opaque pixel's colour."""
        solid, pixels = settings.solid, math.prod(raster.job.size)
        shadow = solid.shadow if len(raster.job.scene.scene.instances) else None
        if not shadow:
            self._shadows.close()
        if not (solid.cavity or shadow):
            self._look["shades"] = 0
            self._buffers.drop("normals")
            self._buffers.drop("shades")
            return
        shades = self._buffers.get("shades", 4 * pixels)
        self._look["shades"] = shades.address
        commands.stage("lighting")
        if solid.cavity:
            self._look["normals"] = self._buffers.get("normals", 8 * pixels).address
            self._dispatch(commands, raster, "solid_normals.comp", {})
            self._dispatch(commands, raster, "solid_cavity.comp", {})
        else:
            commands.fill(shades, _BITS_OF_ONE)
        if shadow:
            self._shadows.record(commands, raster.job, shadow, shades, settings.tracer)

    def _dispatch(
        self,
        commands: Commands,
        raster: Rasterizer,
        shader: str,
        constants: dict[str, int],
        push: bytes = b"",
    ) -> None:
        run = self._device.profile.shading_run
        kernel = self._device.pipelines.compute(shader, constants | raster.job.kinds | {"RUN": run})
        uniforms = commands.uniforms(raster.job.view), commands.uniforms(self._look)
        commands.dispatch(kernel, run_groups(raster.job.size, run), uniforms, push)


def _displays(materials: list[Material]) -> Record:
    rows = []
    for material in materials:
        *plain, ramp, shows_colors = material.display
        numbers: tuple[float, ...] = NONE, NONE, 0, 0
        if isinstance(ramp, Ramp):
            first, name = (
                list(ATTRIBUTES).index(ramp.quantity) * RAMP_SIZE,
                ATTRIBUTES[ramp.quantity],
            )
            numbers = first, name_hash(name) if name else NONE, ramp.low, ramp.scale
        rows.append((*plain, shows_colors, *numbers))
    return np.array(rows, struct("Display"))


def _ramps() -> Floats:
    return np.concatenate([colors_of(quantity) for quantity in ATTRIBUTES])


def _look_record(solid: Solid) -> Record:
    """All that depends neither on the camera nor on the device."""
    look = np.zeros((), struct("SolidLook"))
    look["colorSource"] = constant(f"COLOR_{solid.color}")
    look["colorName"], look["uvName"] = name_hash(ACTIVE_COLOR), name_hash(DEFAULT_UV)
    look["depthShading"] = solid.depth_shading
    look["singleColor"], look["specular"] = solid.single_color, solid.specular
    look["background"], look["radialBackground"] = solid.background, solid.radial_background
    if isinstance(solid.light, Matcap):
        look["matcapSize"] = solid.light.pixels.shape[1::-1]
    elif solid.light:
        look["ambient"] = solid.light.ambient
        for index, lamp in enumerate(solid.light.lamps):
            look["lampDiffuse"][:, index] = lamp.diffuse
            look["lampSpecular"][:, index] = lamp.specular
            look["lampWraps"][index] = lamp.wrap
        _aim_lamps(look, solid.light, np.diag([1.0, 1.0, -1.0]))
    if solid.cavity:
        _describe_cavity(look, solid.cavity)
    return look


def _aim_lamps(look: Record, studio: Studio, to_view: np.ndarray) -> None:
    for index, lamp in enumerate(studio.lamps):
        look["lampDirections"][:, index] = to_view @ lamp.direction


def _upright(rotation: float) -> np.ndarray:
    """From a studio light's axes to the world's: as seen from the front, and then turned."""
    cos, sin = math.cos(rotation), math.sin(rotation)
    return np.array([(cos, 0.0, -sin), (-sin, 0.0, -cos), (0.0, 1.0, 0.0)])


def _describe_cavity(look: Record, cavity: Cavity) -> None:
    if cavity.screen:
        look["screenCavity"] = np.maximum(np.square(cavity.screen), 1e-4) * _STRONGEST_BENDS
    if cavity.world:
        look["worldCavity"], look["cavitySamples"] = cavity.world, cavity.samples
        look["cavityDistance"], look["cavityAttenuation"] = cavity.distance, cavity.attenuation
