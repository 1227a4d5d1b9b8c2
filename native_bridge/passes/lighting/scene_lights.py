"""A scene's lights as the shaders read them, and which of their light is traced."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...layout import constant, struct
from ...resident.device_scene import DeviceScene
from ...scene.camera import Camera
from ...scene.model import Scene
from ...scene.settings import Settings
from ...vulkan.commands import Commands
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Buffer, Closing
from .. import first_hits
from ..view import Record
from .emitters import EmitterFinder, Emitters
from .lamps import STUDIO_AMBIENT, SUN, Lamps, LampTable, studio_lamps
from .light_tree import light_tree
from .world import World

KEY_LAMPS = 8  # up to this many get a shadow ray from every pixel
TRACES_KEY_LAMPS, FOLLOWS_PATHS = constant("TRACES_KEY_LAMPS"), constant("FOLLOWS_PATHS")
_REFLECTING_LOBES = sum(
    constant(f"LOBE_{name}")
    for name in "DIFFUSE TRANSLUCENT SPECULAR METAL GLOSSY GLASS SHEEN COAT HAIR".split()  # noqa: SIM905
)
_EMISSION = constant("LOBE_EMISSION")
_TINTED_SURFACES = 4  # that a path may cross between all its bounces
_MORE_OF_ALL_KINDS = 8  # than the bounces of one. By default that makes Cycles' 12.


class MaterialTraits(NamedTuple):
    """What any of a scene's materials and volumes does."""

    reflects: bool = False
    glows: bool = False
    refracts: bool = False
    tints: bool = False
    reads_occlusion: bool = False
    is_translucent: bool = False
    has_hair: bool = False
    has_subsurface: bool = False
    has_bevels: bool = False
    scatters: bool = False  # a medium does

    @classmethod
    def of(cls, scene: Scene) -> "MaterialTraits":
        materials = scene.materials
        media = [
            it
            for material in (*materials, scene.world)
            for it in material.media
            if not material.is_default or scene.grids
        ]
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
            bool(lobes & constant("LOBE_TRANSLUCENT")),
            bool(lobes & constant("LOBE_HAIR")),
            bool(lobes & constant("LOBE_SUBSURFACE")),
            bool(lobes & constant("LOBE_BEVEL")),
            any(it.scatters for it in media),
        )


@dataclass(frozen=True)
class Lights:
    """What the shaders of one sample know of its light. It is never changed."""

    state: Record = field(default_factory=lambda: np.zeros((), struct("LightingState")))
    constants: dict[str, int] = field(default_factory=dict)
    materials: MaterialTraits = MaterialTraits()  # noqa: RUF009

    def having(self, **fields: Any) -> "Lights":
        """A copy with these fields of the state, such as the addresses of what a pass has made."""
        state = self.state.copy()
        for name, value in fields.items():
            state[name] = value
        return replace(self, state=state)

    def only(self, *names: str) -> dict[str, int]:
        """These constants. A shader that needs no more is not compiled again for the rest."""
        return {name: self.constants[name] for name in names}

    @property
    def flags(self) -> int:
        return int(self.state["flags"])

    @property
    def is_traced(self) -> bool:
        """Whether shading leaves some of the picture to paths, or to the denoiser."""
        return bool(self.constants.get("TRACED"))

    @property
    def has_random_hits(self) -> bool:
        return bool(self.flags & constant("FIRST_HITS_ARE_RANDOM"))

    @property
    def bends_light(self) -> bool:
        return self.is_traced and bool(self.flags & constant("BENDS_LIGHT"))

    @property
    def walks(self) -> bool:
        """Whether paths go in under surfaces. Where lamps are estimated, those are diffuse."""
        is_exact = self.bends_light and not self.flags & constant("ESTIMATES_KEY_LAMPS")
        return self.materials.has_subsurface and is_exact

    @property
    def last_step(self) -> int:
        """The most surfaces that a path meets after its first."""
        if not self.flags & FOLLOWS_PATHS:
            return 0
        steps = int(self.state["totalBounces"]) + bool(
            self.flags & constant("LAST_RAYS_MEET_LIGHT")
        )
        # A ray that media scatter takes a step too.
        steps += 2 * bool(self.state["media"]["bounces"])
        # A walk may come before each diffuse bounce.
        steps += (int(self.state["bounces"]) + 1) * self.walks
        return steps + _TINTED_SURFACES * (self.materials.tints and steps > 0)


class SceneLights(Closing):
    def __init__(self, device: Device) -> None:
        self._state = np.zeros((), struct("LightingState"))  # of the lamps and the emitters
        self._materials = MaterialTraits()
        self._table, self._finder = LampTable(), EmitterFinder()
        self._made_from: dict[str, object] = {}
        self._lamps: Lamps = np.zeros(0, struct("Lamp"))
        with ExitStack() as stack:
            self._buffers = stack.enter_context(Scratch(device))
            self._world = stack.enter_context(World(device))
            self._stack = stack.pop_all()

    def record_world_bake(
        self, commands: Commands, scene: DeviceScene, settings: Settings
    ) -> Buffer | None:
        """Call it first. If it returns a buffer, wait for that, and hand it to `record`."""
        if self._is_stale("materials", scene.versions.materials, scene.versions.world):
            self._materials = MaterialTraits.of(scene.scene)
        is_needed = self._materials.reflects and not settings.studio_light
        return self._world.record_bake(commands, scene) if is_needed else None

    def record(
        self,
        commands: Commands,
        scene: DeviceScene,
        camera: Camera,
        settings: Settings,
        world_bake: Buffer | None,
    ) -> Lights:
        materials, world = self._materials, self._world
        # A lamp's nodes run for the point that its shadow ray aims at.
        traces = settings.uses_rays or bool(scene.materials.constants["LAMP_FEATURES"])
        traces &= settings.view == "SHADED" and len(scene.scene.instances) > 0
        fields: dict[str, Any] = {"firstPixel": camera.in_frame[1:], "exposure": settings.exposure}
        flags = 0
        if settings.studio_light:
            self._made_from.pop("lights", None)
            self._arrange(lamps := studio_lamps(camera.in_frame[0]), len(lamps), None)
            fields["ambient"] = np.eye(9, 1) * STUDIO_AMBIENT
            if traces and materials.reflects and settings.use_ambient_occlusion:
                flags = _flags("ESTIMATES_KEY_LAMPS", "FOLLOWS_PATHS", "OCCLUDES_WORLD")
        else:
            if world_bake:
                world.record_maps(commands, scene, world_bake)
            self._use_scene_lights(scene, traces and materials.reflects, settings.use_shadows)
            if materials.reflects:
                fields |= world.fields
                if traces:
                    flags = self._choose_rays(settings)
                    fields |= self._bounces(settings)
        is_traced = bool(flags & (TRACES_KEY_LAMPS | FOLLOWS_PATHS))
        is_traced |= materials.scatters and settings.view == "SHADED" and not settings.is_draft
        by_rays = first_hits.come_from_rays(camera, settings)
        is_hazy = scene.slot_flags & constant("LETS_LIGHT_THROUGH") or scene.kinds["HAS_SPLATS"]
        passes_by_chance = traces and by_rays and is_hazy
        if first_hits.are_random(camera, settings) or passes_by_chance:
            flags, is_traced = flags | _flags("FIRST_HITS_ARE_RANDOM"), True
        constants: dict[str, int] = {
            "TRACED": is_traced,
            "CAMERA_RAYS": by_rays,
            "SHOWS_LAMPS": bool((self._lamps["flags"] & constant("LAMP_SEEN_BY_CAMERA")).any()),
            "HAS_LOCAL_LAMPS": bool((self._lamps["kind"] != SUN).any() or self._state["emitters"]),
            "HAS_WORLD_MAP": bool(fields.get("worldMap")),
        }
        return Lights(self._state, constants, materials).having(flags=flags, **fields)

    def close(self) -> None:
        self._made_from.clear()
        self._finder = EmitterFinder()
        self._stack.close()

    def _is_stale(self, name: str, *sources: object) -> bool:
        stale = self._made_from.get(name) != sources
        self._made_from[name] = sources
        return stale

    def _upload(self, name: str, array: NDArray[Any] | None) -> int:
        if array is None or not len(array):
            self._buffers.drop(name)
            return 0
        return self._buffers.mirror(name, (array,), lambda: array).address

    def _use_scene_lights(self, scene: DeviceScene, traces: bool, shadows: bool) -> None:
        now, sun = scene.versions, self._world.sun if self._materials.reflects else None
        emitters = self._finder.find(scene) if traces and self._materials.glows else None
        if self._is_stale("lights", now.lights, now.materials, sun, emitters, traces, shadows):
            lights = [*scene.scene.lights, *filter(None, [sun])]
            lamps = self._table.of(lights, [*map(scene.materials.lamp_record, lights)])
            lamps["rayFlags"] *= shadows
            suns = int(np.count_nonzero(lamps["kind"] == SUN))
            keys = len(lamps) if len(lamps) <= KEY_LAMPS or not traces else min(suns, KEY_LAMPS)
            self._arrange(lamps, keys, emitters)

    def _arrange(self, lamps: Lamps, keys: int, emitters: Emitters | None) -> None:
        """Suns must come first among the lamps."""
        self._lamps, state = lamps, self._state
        first_of_tree = max(keys, int(np.count_nonzero(lamps["kind"] == SUN)))
        state["keyCount"], state["otherSuns"] = keys, first_of_tree - keys
        state["lamps"], state["lampCount"] = self._upload("lamps", lamps), len(lamps)
        tables = (emitters.patches, emitters.triangles, emitters.patch_areas) if emitters else ()
        for name, table in zip_longest(("emitters", "emitterTriangles", "patchAreas"), tables):
            state[name] = self._upload(name, table)
        rest = lamps[first_of_tree:]
        spheres = np.column_stack([rest["position"], np.linalg.norm(rest["extent"], axis=1)])
        powers = np.abs(rest["intensity"]).max(axis=1, initial=0)
        of_lamps = of_all = light_tree(spheres, powers, first_of_tree) if len(rest) else None
        if emitters:
            spheres = np.concatenate([spheres, emitters.spheres])
            of_all = light_tree(spheres, np.concatenate([powers, emitters.powers]), first_of_tree)
        for name, tree in (
            ("lightTree", of_all),
            ("lampTree", of_lamps if rest["extent"].any() else None),
        ):
            state[name] = self._upload(name, tree), 0 if tree is None else len(tree), 0

    def _bounces(self, settings: Settings) -> dict[str, int]:
        """A draft counts diffuse and glossy bounces together."""
        each = settings.bounces * settings.uses_rays
        total = each if settings.is_draft else 2 * each
        materials = self._materials
        crosses_hair = materials.has_hair and not settings.is_draft
        if each and (materials.refracts or materials.is_translucent or crosses_hair):
            total = each + _MORE_OF_ALL_KINDS
        return {"bounces": each, "totalBounces": min(total, each + _MORE_OF_ALL_KINDS)}

    def _choose_rays(self, settings: Settings) -> int:
        """The state's flags."""
        lamps, keys = self._lamps, self._lamps[: self._state["keyCount"]]
        glows, world = self._materials.glows, self._world
        estimates = settings.is_draft or not settings.uses_rays
        has_other_light = len(lamps) > len(keys) or world.fields["ambient"].any() or glows
        has_sizes = bool(lamps["extent"].any())
        follows = (
            has_other_light or (len(lamps) and settings.bounces) or (has_sizes and not estimates)
        )
        follows = follows or (self._materials.has_subsurface and len(lamps) and not estimates)
        wanted = {
            "TRACES_KEY_LAMPS": (keys["rayFlags"] | keys["record"]).any()
            if estimates
            else len(keys),
            "ESTIMATES_KEY_LAMPS": estimates,
            "FOLLOWS_PATHS": follows,
            "OCCLUDES_WORLD": settings.use_ambient_occlusion,
            "BENDS_LIGHT": True,
            "RAYS_MEET_LAMPS": has_sizes,
            "LAST_RAYS_MEET_LIGHT": glows
            or (not estimates and (has_sizes or world.fields["worldMap"])),
        }
        return _flags(*(name for name, is_wanted in wanted.items() if is_wanted))


def _flags(*names: str) -> int:
    return sum(map(constant, names))
