"""Follows a sample's paths in batches, one surface at a time: see shaders/paths/bounce.comp."""

import math
from collections import defaultdict
from typing import NamedTuple

from ...layout import constant, struct
from ...resident.device_scene import DeviceScene
from ...scene.settings import Settings
from ...vulkan.commands import Commands, Groups, Uniforms
from ...vulkan.device import Device, SampleScratch
from ...vulkan.memory import Buffer, Closing
from ...vulkan.pipelines import Pipeline
from ..fog.fog import Fog
from ..lighting.scene_lights import FOLLOWS_PATHS, TRACES_KEY_LAMPS, Lights
from ..path_plan import PathPlan
from ..tracing.tracer import RayQueue, Tracer
from ..view import Record
from ..visibility.attempt import RasterJob
from .openings import record_openings

_RAY_BYTES, _GROUP = constant("RAY_BYTES"), constant("RAY_GROUP")
_HEADER_BYTES = struct("QueueHeader").itemsize
_TOTAL_BYTES = 16 * constant("TOTAL_VECTORS")
_OCCLUSION_RAYS = 8  # for each pixel and sample, at least, since they are not denoised
_BEVEL_PROBES = 8  # likewise: four along the normal, and one from each side


class Totals(NamedTuple):
    """What the paths of all samples so far have found: see totals.glsl."""

    whole: Buffer
    parts: list[Buffer]  # for the light passes
    fog: Buffer | None = None  # of the media in front of what the camera sees


class Integrator(Closing):
    """The tracer's trees must be up to date."""

    def __init__(self, device: Device, tracer: Tracer, fog: Fog) -> None:
        self._device, self._tracer, self._fog = device, tracer, fog
        self._buffers = SampleScratch(device)

    def kernel(self, scene: DeviceScene, lights: Lights, splits: bool) -> Pipeline:
        constants = scene.materials.constants | scene.kinds | lights.constants
        constants |= {"SPLITS_LIGHT": splits, "SHOWS_LAMPS": 0, "HAS_WALKS": lights.walks}
        return self._device.pipelines.compute("bounce.comp", constants)

    def record_light(
        self, commands: Commands, job: RasterJob, lights: Lights, settings: Settings, plan: PathPlan
    ) -> Totals:
        size = _TOTAL_BYTES * math.prod(plan.cells(job.size))
        parts = range(constant("PARTS") * settings.splits_light)
        totals = Totals(
            self._buffers.get("totals", size),
            [self._buffers.get(f"totals of part {part}", size) for part in parts],
        )
        commands.stage("paths")
        for buffer in (totals.whole, *totals.parts) if job.view["sampleIndex"] == 0 else ():
            commands.fill(buffer, 0)
        sample = int(job.view["sampleIndex"])
        lights = record_openings(self._device, commands, self._buffers, lights, settings, sample)
        wanted: dict[PathPlan, int] = defaultdict(int)  # the flags of what each plan traces
        for own, flag in (plan.for_key_lamps, TRACES_KEY_LAMPS), (plan, FOLLOWS_PATHS):
            if lights.flags & flag:
                wanted[own] |= flag
        view, started = commands.uniforms(job.view), False
        for own, flags in wanted.items():
            some = lights.having(flags=lights.flags & ~(TRACES_KEY_LAMPS | FOLLOWS_PATHS) | flags)
            uniforms = view, commands.uniforms(some.state)
            for batch in own.batches(self._device, job.size, settings):
                if started:
                    commands.split()
                started = True
                self._record_batch(commands, job, some, uniforms, batch, totals)
        if lights.state["media"]["ends"]:
            return totals._replace(fog=self._record_fog(commands, job, lights, settings, plan))
        return totals

    def record_occlusion(
        self,
        commands: Commands,
        job: RasterJob,
        lights: Lights,
        settings: Settings,
        plan: PathPlan,
        reach: float,
    ) -> Buffer:
        """Each pixel's open share. A reach of 0 takes each material's own."""
        name = "open shares of the pass" if reach else "open shares of nodes"
        shares = self._buffers.get(name, 4 * math.prod(job.size))
        plan = PathPlan(1 if settings.is_draft else max(2 * plan.rounds, _OCCLUSION_RAYS))
        uniforms = commands.uniforms(job.view), commands.uniforms(lights.state)
        kernel = self._device.pipelines.compute(
            "occlusion.comp", job.kinds | lights.only("CAMERA_RAYS")
        )
        commands.stage("occlusion")
        for batch in plan.batches(self._device, job.size, settings):
            paths = int(batch["paths"])
            slots, headers = self._cleared(commands, batch, 1, 1)
            queue = RayQueue(headers, 0, self._buffers.get("shadow rays", paths * _RAY_BYTES))
            batch["shadows"], batch["reach"] = queue.pointers, reach
            commands.dispatch(kernel, paths // _GROUP, uniforms, batch.tobytes())
            self._tracer.trace(commands, job, uniforms[0], queue, slots)
            self._gather(commands, "occlusion.comp.GATHER", uniforms, batch, shares)
        return shares

    def record_bevels(
        self, commands: Commands, job: RasterJob, lights: Lights, settings: Settings
    ) -> Buffer:
        """What the Bevel node adds to each pixel's normal."""
        bevels = self._buffers.get("bevels", 16 * math.prod(job.size))
        uniforms = commands.uniforms(job.view), commands.uniforms(lights.state)
        constants = job.kinds | lights.only("CAMERA_RAYS")
        send, gather = (
            self._device.pipelines.compute(f"bevel.comp{it}", constants) for it in ("", ".GATHER")
        )
        commands.stage("bevels")
        for batch in PathPlan(_BEVEL_PROBES).batches(self._device, job.size, settings):
            paths = int(batch["paths"])
            slots, headers = self._cleared(commands, batch, 1, 1)
            queue = RayQueue(headers, 0, self._buffers.get("rays 0", paths * _RAY_BYTES))
            found = self._buffers.get("found", paths * struct("Found").itemsize)
            batch["leaving"], batch["found"] = queue.pointers, found.address
            batch["totals"], batch["walks"] = bevels.address, (walks := self._walks(paths))
            commands.dispatch(send, paths // _GROUP, uniforms, batch.tobytes())
            self._tracer.trace(commands, job, uniforms[0], queue, slots, found, walks=walks)
            commands.dispatch(gather, paths // _BEVEL_PROBES // _GROUP, uniforms, batch.tobytes())
        return bevels

    def trim(self) -> None:
        """Ends a sample, and frees what it did not need."""
        self._buffers.trim()

    def close(self) -> None:
        self._buffers.close()

    def _record_fog(
        self, commands: Commands, job: RasterJob, lights: Lights, settings: Settings, plan: PathPlan
    ) -> Buffer:
        """The totals of paths that start in the media."""
        totals = Totals(self._buffers.get("fog", _TOTAL_BYTES * math.prod(job.size)), [])
        if job.view["sampleIndex"] == 0:
            commands.fill(totals.whole, 0)
        lights = lights.having(flags=lights.flags & ~TRACES_KEY_LAMPS | FOLLOWS_PATHS)
        uniforms = commands.uniforms(job.view), commands.uniforms(lights.state)
        for batch in PathPlan(plan.rounds).batches(self._device, job.size, settings):
            commands.split()
            start = self._fog.first_step(job, lights)
            self._record_batch(commands, job, lights, uniforms, batch, totals, start)
        return totals.whole

    def _record_batch(
        self,
        commands: Commands,
        job: RasterJob,
        lights: Lights,
        uniforms: Uniforms,
        batch: Record,
        totals: Totals,
        in_fog: Pipeline | None = None,
    ) -> None:
        """`in_fog` takes the first step, if the paths start on no surface."""
        paths, view = int(batch["paths"]), uniforms[0]
        steps = 1 + (self._fog.last_step(job, lights) if in_fog else lights.last_step)
        keys = int(lights.state["keyCount"]) * bool(lights.flags & TRACES_KEY_LAMPS)
        splits = bool(totals.parts)
        batch["firstSplitSlot"] = slot_count = constant("SLOT_KEY_LAMPS") + keys
        slot_count += (constant("SPLIT_SHADOW_SHARES") + int(lights.state["keyCount"]) + 1) * splits
        slots, headers = self._cleared(commands, batch, slot_count, steps)
        shadow_rays = self._buffers.get(
            "shadow rays", paths * (2 if in_fog else keys + 1) * _RAY_BYTES
        )
        rays = [self._buffers.get(f"rays {i}", paths * _RAY_BYTES) for i in range(min(steps, 2))]
        records = 1 + lights.constants.get("HAS_FOG", 0)  # see fog/crossings.glsl
        found = self._buffers.get("found", paths * records * struct("Found").itemsize)
        batch["found"], batch["lastStep"] = found.address, steps - 1
        walks = self._walks(paths) if lights.walks else 0
        batch["walks"] = walks
        bounce = in_fog if in_fog and steps == 1 else self.kernel(job.scene, lights, splits)
        groups: Groups = paths // _GROUP
        for step in range(steps):
            leaving = RayQueue(headers, 2 * step * _HEADER_BYTES, rays[step % 2])
            shadows = RayQueue(headers, (2 * step + 1) * _HEADER_BYTES, shadow_rays)
            batch["arriving"], batch["step"] = batch["leaving"], step
            batch["leaving"], batch["shadows"] = leaving.pointers, shadows.pointers
            commands.stage("paths")
            kernel = in_fog if in_fog and step == 0 else bounce
            commands.dispatch(kernel, groups, uniforms, batch.tobytes())
            for queue in shadows, leaving:
                self._fog.dim(commands, uniforms, queue, slots)
            if not len(job.scene.scene.instances):
                break
            commands.stage("rays")
            self._tracer.trace(commands, job, view, shadows, slots, overlap=True)
            self._tracer.trace(commands, job, view, leaving, slots, found, walks=walks)
            if step + 1 < steps:
                self._fog.cross(commands, job, lights, uniforms, batch, leaving, slots, splits)
            groups = leaving.groups
        commands.stage("paths")
        self._gather(commands, "gather.comp", uniforms, batch, totals.whole, splits)
        for batch["part"], part in enumerate(totals.parts):
            self._gather(commands, "gather.comp.ONE_PART", uniforms, batch, part, splits)

    def _walks(self, paths: int) -> int:
        return self._buffers.get("walks", paths * constant("WALK_BYTES")).address

    def _cleared(
        self, commands: Commands, batch: Record, slot_count: int, steps: int
    ) -> tuple[Buffer, Buffer]:
        """The paths' slots, and two queues' headers for each step."""
        slots = self._buffers.get("slots", 16 * slot_count * int(batch["paths"]))
        headers = self._buffers.get("headers", 2 * steps * _HEADER_BYTES)
        commands.fill(slots, 0, overlap=True)
        commands.fill(headers, 0)
        batch["slots"] = slots.address
        return slots, headers

    def _gather(
        self,
        commands: Commands,
        shader: str,
        uniforms: Uniforms,
        batch: Record,
        target: Buffer,
        splits: bool = False,
    ) -> None:
        batch["totals"] = target.address
        groups = int(batch["paths"] // batch["rounds"]) // _GROUP
        kernel = self._device.pipelines.compute(shader, {"SPLITS_LIGHT": splits})
        commands.dispatch(kernel, groups, uniforms, batch.tobytes())
