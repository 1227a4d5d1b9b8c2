"""A scene's lights as the shaders read them, and which of their light is traced."""

from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...layout import constant, struct
from ...resident.device_scene import DeviceScene
from ...scene.camera import Camera
from ...scene.model import Scene
from ...scene.settings import Settings
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Closing
from .emitters import EmitterFinder, Emitters
from .lamps import STUDIO_AMBIENT, SUN, Lamps, LampTable, studio_lamps
from .light_tree import light_tree
from .world import World

KEY_LAMPS = 8  # up to this many are evaluated at every pixel, each with a shadow ray of its own

_SHADOWS_KEY_LAMPS, _FOLLOWS_PATHS, _OCCLUDES_WORLD, _BENDS_LIGHT, _HAS_GLOWING = map(
    constant, ("SHADOWS_KEY_LAMPS", "FOLLOWS_PATHS", "OCCLUDES_WORLD", "BENDS_LIGHT", "HAS_GLOWING")
)
_REFLECTING_LOBES = sum(
    constant(f"LOBE_{name}")
    for name in ("DIFFUSE", "TRANSLUCENT", "SPECULAR", "METAL", "GLOSSY", "GLASS", "SHEEN", "COAT")
)
_EMISSION = constant("LOBE_EMISSION")
_TINTED_SURFACES = 4  # that a path may cross between all its bounces


class MaterialTraits(NamedTuple):
    """What any of a scene's materials and volumes does."""

    reflects: bool = False
    glows: bool = False
    refracts: bool = False
    tints: bool = False
    reads_occlusion: bool = False

    @classmethod
    def of(cls, scene: Scene) -> "MaterialTraits":
        materials = scene.materials
        media = [it.volume for it in (*materials, scene.world) if it.volume]
        joined = b"".join(material.program.record.tobytes() for material in materials)
        records = np.frombuffer(joined, struct("MaterialRecord"))
        lobes = int(np.bitwise_or.reduce(records["lobes"]))
        clear = records["closure"]["transparent"]
        return cls(
            bool(lobes & _REFLECTING_LOBES or media),
            bool(lobes & _EMISSION) or any(it.program.record["lobes"] & _EMISSION for it in media),
            bool(lobes & constant("LOBE_GLASS")),
            bool((clear != clear[:, :1]).any()),
            bool(records["occlusionDistance"].any()),
        )


class Lighting(Closing):
    """Call update() before each sample. The passes that trace fill in the rest of `state`."""

    def __init__(self, device: Device) -> None:
        self.constants: dict[str, int] = {}
        self.state = np.zeros((), struct("LightingState"))
        self.materials = MaterialTraits()
        self._table, self._finder = LampTable(), EmitterFinder()
        self._emitters: Emitters | None = None
        self._made_from: dict[str, object] = {}
        self._has_local_lights = self._keys_need_rays = False
        with ExitStack() as stack:
            self._buffers = stack.enter_context(Scratch(device))
            self._world = stack.enter_context(World(device))
            self._stack = stack.pop_all()

    @property
    def shadows_key_lamps(self) -> bool:
        return bool(self.state["flags"] & _SHADOWS_KEY_LAMPS)

    @property
    def follows_paths(self) -> bool:
        return bool(self.state["flags"] & _FOLLOWS_PATHS)

    @property
    def is_traced(self) -> bool:
        return self.shadows_key_lamps or self.follows_paths

    @property
    def last_step(self) -> int:
        """The most surfaces that a path meets after its first."""
        if not self.follows_paths:
            return 0
        bounces, glows = int(self.state["bounces"]), bool(self.state["flags"] & _HAS_GLOWING)
        refractions = constant("FREE_REFRACTIONS") * (self.materials.refracts and bounces > 0)
        tints = _TINTED_SURFACES * (self.materials.tints and bounces + glows > 0)
        return bounces + glows + refractions + tints

    def update(self, scene: DeviceScene, camera: Camera, settings: Settings) -> None:
        state = self.state
        if self._is_stale("materials", scene.versions.materials, scene.versions.world):
            self.materials = MaterialTraits.of(scene.scene)
        state["firstPixel"], state["exposure"] = camera.in_frame[1:], settings.exposure
        state["ambient"], state["worldMap"], state["flags"], state["bounces"] = 0, 0, 0, 0
        # A lamp's nodes run for the point that its shadow ray aims at.
        traces = settings.uses_rays or bool(scene.materials.constants["LAMP_FEATURES"])
        traces &= settings.view == "SHADED" and len(scene.scene.instances) > 0
        if not self.materials.reflects:
            self._use_only(np.zeros(0, struct("Lamp")))
        elif settings.studio_light:
            self._use_only(studio_lamps(camera.in_frame[0]))
            state["ambient"][0] = STUDIO_AMBIENT
            if traces and settings.use_ambient_occlusion:
                state["flags"] = _FOLLOWS_PATHS | _OCCLUDES_WORLD
        else:
            self._use_scene_lights(scene, traces, settings.use_shadows)
            if traces:
                self._choose_rays(settings)
        self.constants = {
            "TRACED": self.is_traced,
            "HAS_LOCAL_LAMPS": self._has_local_lights,
            "HAS_WORLD_MAP": bool(state["worldMap"]),
        }

    def close(self) -> None:
        self._made_from.clear()
        self._finder, self._emitters = EmitterFinder(), None
        self._stack.close()

    def _is_stale(self, name: str, *sources: object) -> bool:
        stale = self._made_from.get(name) != sources
        self._made_from[name] = sources
        return stale

    def _upload(self, field: str, array: NDArray[Any] | None) -> None:
        if array is None:
            self._buffers.drop(field)
            self.state[field] = 0
        else:
            self.state[field] = self._buffers.mirror(field, (array,), lambda: array).address

    def _use_only(self, lamps: Lamps) -> None:
        self._made_from.pop("lights", None)
        self._arrange(lamps, len(lamps), None)

    def _use_scene_lights(self, scene: DeviceScene, traces: bool, shadows: bool) -> None:
        world, now, state = self._world, scene.versions, self.state
        world.update(scene)
        state["ambient"], state["worldMap"] = world.ambient, world.address
        state["worldShares"] = world.shares_address
        glows = traces and self.materials.glows
        places = (now.geometry, now.instances, now.transforms, now.materials) if glows else ()
        if self._is_stale("emitters", *places):
            self._emitters = self._finder.find(scene.scene) if glows else None
        if self._is_stale("lights", now.lights, now.world, now.materials, traces, shadows, *places):
            lights = [*scene.scene.lights, *filter(None, [world.sun])]
            lamps = self._table.of(lights, [*map(scene.materials.lamp_record, lights)])
            lamps["rayFlags"] *= shadows
            suns = int(np.count_nonzero(lamps["kind"] == SUN))
            keys = len(lamps) if len(lamps) <= KEY_LAMPS or not traces else min(suns, KEY_LAMPS)
            self._arrange(lamps, keys, self._emitters)

    def _arrange(self, lamps: Lamps, keys: int, emitters: Emitters | None) -> None:
        """Suns must come first among the lamps."""
        state, is_local = self.state, lamps["kind"] != SUN
        first_of_tree = max(keys, len(lamps) - int(np.count_nonzero(is_local)))
        state["keyCount"], state["otherSuns"] = keys, first_of_tree - keys
        state["lampCount"] = len(lamps)
        self._keys_need_rays = bool((lamps["rayFlags"] | lamps["record"])[:keys].any())
        self._has_local_lights = bool(is_local.any()) or emitters is not None
        self._upload("lamps", lamps if len(lamps) else None)
        self._upload("emitters", emitters.patches if emitters else None)
        self._upload("emitterTriangles", emitters.triangles if emitters else None)
        self._upload("patchAreas", emitters.patch_areas if emitters else None)
        tree, rest = None, lamps[first_of_tree:]
        if len(rest) or emitters:
            spheres = np.column_stack([rest["position"], np.linalg.norm(rest["extent"], axis=1)])
            powers = np.abs(rest["intensity"]).max(axis=1)
            if emitters:
                spheres = np.concatenate([spheres, emitters.spheres])
                powers = np.concatenate([powers, emitters.powers])
            tree = light_tree(spheres, powers, first_of_tree)
        self._upload("lightTree", tree)
        state["firstLeaf"] = 0 if tree is None else len(tree)

    def _choose_rays(self, settings: Settings) -> None:
        state, glows = self.state, self.materials.glows
        unkeyed = state["lampCount"] > state["keyCount"] or state["ambient"].any() or glows
        state["bounces"] = settings.bounces * settings.uses_rays
        state["flags"] = (
            _SHADOWS_KEY_LAMPS * self._keys_need_rays
            | _FOLLOWS_PATHS * bool(unkeyed or (settings.bounces and state["lampCount"]))
            | _OCCLUDES_WORLD * settings.use_ambient_occlusion
            | _HAS_GLOWING * glows
            | _BENDS_LIGHT
        )
