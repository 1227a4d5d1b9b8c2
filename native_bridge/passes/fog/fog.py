"""Lights the fog that the camera sees, and takes the paths' rays through it."""

import math
from dataclasses import replace

import numpy as np

from ...layout import constant, struct
from ...materials.variants import LAMP_CONSTANTS
from ...scene.settings import Settings
from ...vulkan.commands import Commands, Uniforms
from ...vulkan.device import Device, SampleScratch
from ...vulkan.memory import Buffer, Closing
from ..lighting.scene_lights import Lights
from ..tracing.tracer import RayQueue, Tracer
from ..view import Record
from ..visibility.attempt import RasterJob
from .volumes import Volumes

_SLICES, _GROUP = constant("FOG_SLICES"), constant("RAY_GROUP")
_MOST_FROXELS = 1 << 23  # of 32 bytes each
_WIDEST_CELL = 8  # pixels, in a still picture


class Fog(Closing):
    def __init__(self, device: Device, tracer: Tracer) -> None:
        self._device, self._tracer = device, tracer
        self._buffers = SampleScratch(device)
        self._volumes = Volumes(device)

    def find_volumes(self, commands: Commands, job: RasterJob, settings: Settings) -> bool:
        """Returns whether the sample has any fog. Call it before the other methods."""
        if settings.view == "SHADED":
            self._volumes.record(commands, job.scene, job.view)
        else:
            self._volumes.close()
        if not self._volumes.count:
            self._buffers.close()
        return self._volumes.count > 0

    def record_froxels(
        self, commands: Commands, job: RasterJob, lights: Lights, settings: Settings
    ) -> Lights:
        """The lights with the grid that shading reads. The tracer's trees must be up to date."""
        grid, cell = np.zeros((), struct("FogGrid")), self._cell(job, settings)
        width, height = (-(-side // cell) for side in job.size)
        count = width * height * _SLICES
        scattered = self._buffers.get("lights", 16 * count)
        grid["lights"], grid["size"], grid["cell"] = scattered.address, (width, height), cell
        grid["densities"] = self._buffers.get("densities", 16 * count).address
        grid["depths"] = self._buffers.get("depths", 8 * width * height).address
        volumes = self._volumes.address, self._volumes.count, 0
        lights = replace(
            lights.having(fog=grid, volumes=volumes), constants=lights.constants | {"HAS_FOG": True}
        )
        uniforms = commands.uniforms(job.view), commands.uniforms(lights.state)
        compute, columns = self._device.pipelines.compute, (-(-width // 8), -(-height // 8), 1)
        each = min(count, self._device.profile.rays_at_once)
        sent = self._queue(each)
        batch = self._batch(sent, scattered)
        commands.stage("fog")
        commands.dispatch(
            compute("fog_columns.comp", lights.only("CAMERA_RAYS")),
            columns,
            uniforms,
            batch.tobytes(),
        )
        kernel = compute("fog_froxels.comp", self._constants(job, lights))
        for first in range(0, count, each):
            batch["firstFroxel"], batch["endFroxel"] = first, min(first + each, count)
            commands.fill(sent.headers, 0)
            commands.dispatch(kernel, each // _GROUP, uniforms, batch.tobytes())
            if len(job.scene.scene.instances):
                self._tracer.trace(commands, job, uniforms[0], sent, scattered)
            commands.split()
            commands.stage("fog")
        commands.dispatch(compute("fog_columns.comp.SUM"), columns, uniforms, batch.tobytes())
        return lights

    def dim(self, commands: Commands, uniforms: Uniforms, *queues: RayQueue) -> None:
        """Before they are traced: takes from shadow rays what the fog stops."""
        for queue in queues if self._volumes.count else ():
            batch = self._batch(queue, queue.rays)
            batch["crossing"] = queue.pointers
            kernel = self._device.pipelines.compute("fog_crossing.comp")
            commands.dispatch(kernel, queue.groups, uniforms, batch.tobytes())

    def cross(
        self,
        commands: Commands,
        job: RasterJob,
        lights: Lights,
        uniforms: Uniforms,
        traced: RayQueue,
        sums: Buffer,
        found: Buffer,
    ) -> None:
        """Adds the light of the fog along the rays that found the nearest surface."""
        if not self._volumes.count:
            return
        sent = self._queue(traced.rays.size // constant("RAY_BYTES"))
        batch = self._batch(sent, sums)
        batch["crossing"], batch["found"] = traced.pointers, found.address
        kernel = self._device.pipelines.compute(
            "fog_crossing.comp.TRACED_RAYS", self._constants(job, lights)
        )
        commands.fill(sent.headers, 0)
        commands.dispatch(kernel, traced.groups, uniforms, batch.tobytes())
        self._tracer.trace(commands, job, uniforms[0], sent, sums)

    def trim(self) -> None:
        self._buffers.trim()

    def close(self) -> None:
        self._volumes.close()
        self._buffers.close()

    def _cell(self, job: RasterJob, settings: Settings) -> int:
        """The pixels across a column."""
        profile, finest = self._device.profile, math.prod(job.size) * _SLICES
        budget = 8 * profile.draft_paths if settings.is_draft else profile.most_paths
        cell = math.ceil(math.sqrt(finest / min(budget, _MOST_FROXELS)))
        return max(cell if settings.is_draft else min(cell, _WIDEST_CELL), 2)

    def _constants(self, job: RasterJob, lights: Lights) -> dict[str, int]:
        materials = job.scene.materials.constants
        # Fog runs no surface's nodes but those of its lights.
        uneven = materials["SCENE_LOBES"] & constant("LOBE_UNEVEN_LIGHT")
        return (
            lights.only("HAS_LOCAL_LAMPS", "HAS_WORLD_MAP", "CAMERA_RAYS")
            | {name: materials[name] for name in LAMP_CONSTANTS}
            | {"SCENE_LOBES": uneven, "SURFACE_FEATURES": uneven and materials["SURFACE_FEATURES"]}
            | job.kinds
        )

    def _queue(self, rays: int) -> RayQueue:
        header = self._buffers.get("header", struct("QueueHeader").itemsize)
        return RayQueue(header, 0, self._buffers.get("rays", rays * constant("RAY_BYTES")))

    def _batch(self, sent: RayQueue, sums: Buffer) -> Record:
        batch = np.zeros((), struct("FogBatch"))
        batch["sent"], batch["sums"] = sent.pointers, sums.address
        return batch
