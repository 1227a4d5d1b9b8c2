"""Everything that the shading pass needs in order to light a sample."""

from contextlib import ExitStack

import numpy as np

from ...layout import constant, struct
from ...resident.device_scene import DeviceScene
from ...scene.camera import Camera
from ...scene.lights import Light
from ...scene.model import Scene
from ...scene.settings import Settings
from ...vulkan.commands import Commands
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Closing
from ..visibility.attempt import Tick
from .lamps import STUDIO_AMBIENT, SUN, UNCULLED_LAMPS, lamp_table, studio_lamps
from .occlusion import Occlusion
from .openings import Openings
from .ranges import Ranges
from .shadows import Shadows
from .world import World

_CELL = constant("LAMP_CELL")
_REFLECTING_LOBES = sum(
    constant(f"LOBE_{name}")
    for name in ("DIFFUSE", "TRANSLUCENT", "SPECULAR", "METAL", "GLOSSY", "GLASS", "SHEEN", "COAT")
)


class Lighting(Closing):
    """Call update() before a sample is drawn, and prepare() before it is shaded."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self.constants: dict[str, int] = {}
        self.state = np.zeros((), struct("LightingState"))
        self._lights: list[Light] | None = []  # None under the studio light
        self._lamps, self._casts = lamp_table([])
        self._local_count = 0
        self._prepared = False
        self._scene: Scene | None = None
        self._reflects = self._dithered = False
        with ExitStack() as stack:
            self._buffers = stack.enter_context(Scratch(device))
            self._world = stack.enter_context(World(device))
            self._occlusion = stack.enter_context(Occlusion(device))
            self.shadows = stack.enter_context(Shadows(device))
            self._ranges = stack.enter_context(Ranges())
            self._openings = stack.enter_context(Openings(device))
            self._stack = stack.pop_all()

    def update(
        self, scene: DeviceScene, camera: Camera, settings: Settings, tick: Tick = lambda: None
    ) -> None:
        """Bakes the world and draws shadow maps where they are out of date."""
        state, whole = self.state, camera.in_frame[0]
        self._prepared = False
        self._read_materials(scene.scene)
        self._choose_lights(scene, whole, settings)
        lamps = self._ranges.limit(scene, self._lamps)
        shadowed = settings.use_shadows and bool(self._casts.any())
        if shadowed and not settings.hurried:
            lamps, casts = self._openings.cut(scene, lamps, self._casts, settings, tick)
            lamps = self.shadows.update(scene, lamps, casts, whole, settings, tick)
        else:
            self._openings.close()
            self.shadows.close()
        state["lamps"] = self._buffers.mirror("lamps", (lamps,), lambda: lamps).address
        state["lampCount"], state["maps"] = len(lamps), self.shadows.address
        state["firstPixel"] = camera.in_frame[1:]
        state["lodError"], state["exposure"] = settings.lod_error, settings.exposure

        occluded = settings.use_ambient_occlusion and bool(state["ambient"].any())
        state["occlusion"] = 0
        if occluded or "AO" in settings.passes:
            self._occlusion.update(state, scene, camera, settings, tick)
        else:
            self._occlusion.close()
        self.constants = {
            "USE_SHADOWS": shadowed,
            "USE_OCCLUSION": occluded,
            "HAS_LOCAL_LAMPS": self._local_count > 0,
            "HAS_WORLD_MAP": bool(state["worldMap"]),
            "SHADOW_FILTER": 2 if shadowed and self._dithered else 1,
        }

    def prepare(self, commands: Commands, view: int, camera: Camera) -> int:
        """Records what depends on the opaque keys. Returns the uniforms for binding 1."""
        cells = (-(-camera.width // _CELL), -(-camera.height // _CELL), 1)
        self.state["cells"] = 0
        if self._local_count > UNCULLED_LAMPS:
            size = 8 * cells[0] * cells[1] * -(-int(self.state["lampCount"]) // 32)
            self.state["cells"] = self._buffers.get("cells", size).address
        block = commands.uniforms(self.state)
        if not self._prepared:  # later peels share the opaque keys
            if self.state["cells"]:
                kernel = self._device.pipelines.compute("cull_lamps.comp")
                commands.dispatch(kernel, cells, (view, block))
            if self.state["occlusion"]:
                self._occlusion.record(commands, self.state, (view, block))
        self._prepared = True
        return block

    def close(self) -> None:
        self._scene = None
        self._stack.close()

    def _read_materials(self, scene: Scene) -> None:
        if self._scene is None or self._scene.materials is not scene.materials:
            lobes = (material.program.record["lobes"][0] for material in scene.materials)
            self._reflects = any(some & _REFLECTING_LOBES for some in lobes)
            self._dithered = any(
                material.coverage == "VARYING" or 0 < material.shadow_opacity < 1
                for material in scene.materials
            )
        self._scene = scene

    def _choose_lights(self, scene: DeviceScene, camera: Camera, settings: Settings) -> None:
        state, world = self.state, self._world
        state["ambient"], state["worldMap"] = 0, 0
        if not self._reflects:
            lights = []
        elif settings.studio_light:
            self._lamps, self._casts = studio_lamps(camera)
            self._lights, self._local_count = None, 0
            state["ambient"][0] = STUDIO_AMBIENT
            return
        else:
            world.update(scene)
            lights = [*scene.scene.lights, *filter(None, [world.sun])]
            state["ambient"], state["worldMap"] = world.ambient, world.address
        if lights != self._lights:
            self._lamps, self._casts = lamp_table(lights)
            self._local_count = int((self._lamps["kind"] != SUN).sum())
            self._lights = lights
