"""Follows a sample's paths in batches, one surface at a time."""

from ...layout import constant, struct
from ...vulkan.commands import Commands, Groups, Uniforms
from ...vulkan.device import Device, SampleScratch
from ...vulkan.memory import Buffer, Closing
from ...vulkan.pipelines import Constants
from ..fog.fog import Fog
from ..lighting.pipeline import Lighting
from ..tracing.tracer import RayQueue, Tracer
from ..view import Record
from ..visibility.attempt import RasterJob

_RAY_BYTES, _GROUP = constant("RAY_BYTES"), constant("RAY_GROUP")
_HEADER_BYTES = struct("QueueHeader").itemsize


class PathTracing(Closing):
    def __init__(self, device: Device, tracer: Tracer, fog: Fog) -> None:
        self._device, self._tracer, self._fog = device, tracer, fog
        self._buffers = SampleScratch(device)

    def record_light(
        self,
        commands: Commands,
        job: RasterJob,
        lighting: Lighting,
        uniforms: Uniforms,
        batch: Record,
        part_totals: list[Buffer],
        flags: int,
    ) -> None:
        """Adds the light of one batch to its `totals`, and each part's to those given for it.

        `flags` are those of the state in `uniforms`, which may ask for less than `lighting` does.
        """
        paths, view = int(batch["paths"]), uniforms[0]
        steps = lighting.last_step * bool(flags & constant("FOLLOWS_PATHS")) + 1
        keys = int(lighting.state["keyCount"]) * bool(flags & constant("SHADOWS_KEY_LAMPS"))
        splits = {"SPLITS_LIGHT": int(bool(part_totals))}
        batch["firstSplitSlot"] = slot_count = constant("SLOT_KEY_LAMPS") + keys
        slot_count += constant("SPLIT_SLOTS") * bool(part_totals)
        slots, headers = self._cleared(commands, batch, slot_count, steps)
        shadow_rays = self._buffers.get("shadow rays", paths * (keys + 1) * _RAY_BYTES)
        rays = [self._buffers.get(f"rays {i}", paths * _RAY_BYTES) for i in range(min(steps, 2))]
        found = self._buffers.get("found", paths * struct("Found").itemsize)
        batch["found"], batch["lastStep"] = found.address, steps - 1
        constants = job.scene.materials.constants | job.kinds | lighting.constants
        bounce = self._device.pipelines.compute("bounce.comp", constants | splits)
        groups: Groups = paths // _GROUP
        for step in range(steps):
            leaving = RayQueue(headers, 2 * step * _HEADER_BYTES, rays[step % 2])
            shadows = RayQueue(headers, (2 * step + 1) * _HEADER_BYTES, shadow_rays)
            batch["arriving"], batch["step"] = batch["leaving"], step
            batch["leaving"], batch["shadows"] = leaving.pointers, shadows.pointers
            commands.stage("paths")
            commands.dispatch(bounce, groups, uniforms, batch.tobytes())
            commands.stage("rays")
            self._fog.dim(commands, uniforms, shadows, leaving)
            self._tracer.trace(commands, job, view, shadows, slots, overlap=True)
            self._tracer.trace(commands, job, view, leaving, slots, found)
            self._fog.cross(commands, job, uniforms, leaving, slots, found)
            groups = leaving.groups
        commands.stage("paths")
        self._gather(commands, "gather.comp", uniforms, batch, splits)
        for part, totals in enumerate(part_totals):
            batch["part"], batch["totals"] = part, totals.address
            self._gather(commands, "gather.comp.ONE_PART", uniforms, batch, splits)

    def record_occlusion(
        self, commands: Commands, job: RasterJob, uniforms: Uniforms, batch: Record
    ) -> None:
        """Writes the open share of one batch's pixels to its `totals`."""
        paths = int(batch["paths"])
        commands.stage("occlusion")
        slots, headers = self._cleared(commands, batch, 1, 1)
        queue = RayQueue(headers, 0, self._buffers.get("shadow rays", paths * _RAY_BYTES))
        batch["shadows"] = queue.pointers
        kernel = self._device.pipelines.compute("occlusion.comp", job.kinds)
        commands.dispatch(kernel, paths // _GROUP, uniforms, batch.tobytes())
        self._tracer.trace(commands, job, uniforms[0], queue, slots)
        self._gather(commands, "occlusion.comp.GATHER", uniforms, batch)

    def trim(self) -> None:
        self._buffers.trim()

    def close(self) -> None:
        self._buffers.close()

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
        constants: Constants | None = None,
    ) -> None:
        groups = int(batch["paths"] // batch["rounds"]) // _GROUP
        kernel = self._device.pipelines.compute(shader, constants)
        commands.dispatch(kernel, groups, uniforms, batch.tobytes())
