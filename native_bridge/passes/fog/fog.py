"""Takes the camera's rays, and the paths', through a scene's media."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from ...layout import constant, struct
from ...materials.variants import LAMP_CONSTANTS
from ...scene.settings import Settings
from ...vulkan.commands import Commands, Uniforms
from ...vulkan.device import Device, SampleScratch
from ...vulkan.memory import Buffer, Closing
from ...vulkan.pipelines import Pipeline
from ..first_hits import FirstHits
from ..lighting.scene_lights import Lights
from ..tracing.tracer import RayQueue, Tracer
from ..view import Record
from ..visibility.attempt import RasterJob
from ..visibility.rasterizer import Rasterizer
from .froxels import record_froxels
from .volumes import Volumes

_DRAFT_FINENESS = 0.5
_USUAL_SAMPLES = 8  # have a fineness of 1


class Fog(Closing):
    def __init__(self, device: Device, tracer: Tracer) -> None:
        self._device, self._tracer = device, tracer
        self._buffers = SampleScratch(device)
        self._volumes = Volumes(device)
        self._constants: dict[str, int] = {}

    @property
    def coarsened_grids(self) -> int:
        return self._volumes.grids.coarsened

    def find_volumes(self, commands: Commands, job: RasterJob, settings: Settings) -> bool:
        """Returns whether the sample has any fog. Call it before the other methods."""
        if settings.view == "SHADED":
            self._volumes.record(commands, job.scene, job.view)
        else:
            self._volumes.close()
        return self._volumes.count > 0

    def record_haze(
        self, commands: Commands, hits: FirstHits, lights: Lights, settings: Settings
    ) -> Lights:
        """The lights with the media, and with what shading reads. The trees must be up to date."""
        job, media, own = hits.job, self._volumes.media.copy(), self._volumes.constants
        runs_nodes = own["HAS_UNEVEN_MEDIA"] and not settings.is_draft
        self._constants = own | {"MEDIUM_FEATURES": own["MEDIUM_FEATURES"] * runs_nodes}
        # The steps' error falls with their square, and so a little faster than the noise.
        fineness = max(settings.samples / _USUAL_SAMPLES, 1) ** (1 / 3)
        media["fineness"] = _DRAFT_FINENESS if settings.is_draft else fineness
        lights = replace(lights, constants=lights.constants | {"HAS_FOG": True})
        if settings.is_draft and (own["HAS_UNEVEN_MEDIA"] or own["MEDIA_SCATTER"]):
            lights, send = lights.having(media=media), partial(self._send, commands, job)
            constants = self._scattering_constants(job, lights)
            return record_froxels(commands, job, lights, constants, self._buffers, send)
        pixels, layers = math.prod(job.size), int(job.draw["layerCount"]) * bool(hits.layers)
        media["layers"] = self._buffers.get(
            "layers", 16 * pixels * (layers + 1 + job.kinds["HAS_SPLATS"])
        ).address
        if own["MEDIA_SCATTER"]:
            commands.fill(ends := self._buffers.get("ends", 32 * pixels), 0)
            media["ends"] = ends.address
            media["bounces"] = settings.volume_bounces * (len(job.scene.scene.instances) > 0)
        lights = lights.having(
            media=media, totalBounces=lights.state["totalBounces"] + media["bounces"]
        )
        batch = np.zeros((), struct("FogBatch"))
        batch["layers"], batch["layerCount"] = hits.layers.address if hits.layers else 0, layers
        self._record_layers(commands, job, lights, batch, range(job.size[1]))
        return lights

    def record_peel(
        self, commands: Commands, raster: Rasterizer, lights: Lights, rows: range
    ) -> None:
        """The fog in front of each key that a peel of these rows has listed."""
        if lights.state["media"]["layers"]:
            batch = np.zeros((), struct("FogBatch"))
            batch["layers"], batch["spills"] = raster.peeled.address, raster.job.draw["spills"]
            self._record_layers(commands, raster.job, lights, batch, rows)

    def _record_layers(
        self, commands: Commands, job: RasterJob, lights: Lights, batch: Record, rows: range
    ) -> None:
        constants = (
            self._constants | lights.only("CAMERA_RAYS") | job.kinds | {"MEDIA_SCATTER": False}
        )
        kernel = self._device.pipelines.compute("fog_layers.comp", constants)
        uniforms = commands.uniforms(job.view), commands.uniforms(lights.state)
        width, batch["end"] = job.size[0], rows.stop
        bands = max(self._device.profile.rays_at_once // (8 * width), 1)
        for batch["first"] in rows[:: 8 * bands]:
            if batch["first"] != rows.start:
                commands.split()
            commands.stage("fog")
            commands.dispatch(kernel, (-(-width // 8), bands, 1), uniforms, batch.tobytes())

    def dim(
        self,
        commands: Commands,
        uniforms: Uniforms,
        queue: RayQueue,
        sums: Buffer,
        is_indirect: bool = False,
    ) -> None:
        """Before they are traced: takes from shadow rays what the media stop."""
        if not self._volumes.count:
            return
        batch = np.zeros((), struct("FogBatch"))
        batch["queue"], batch["target"], batch["isIndirect"] = (
            queue.pointers,
            sums.address,
            is_indirect,
        )
        constants = self._constants | {"MEDIA_SCATTER": False}
        commands.stage("fog")
        kernel = self._device.pipelines.compute("fog_shadows.comp", constants)
        commands.dispatch(kernel, queue.groups, uniforms, batch.tobytes())

    def cross(
        self,
        commands: Commands,
        job: RasterJob,
        lights: Lights,
        uniforms: Uniforms,
        batch: Record,
        leaving: RayQueue,
        slots: Buffer,
        splits: bool,
    ) -> None:
        """Once the batch's leaving rays are traced: see fog_crossing.comp."""
        if not self._volumes.count:
            return
        batch, scatters = batch.copy(), self._constants["MEDIA_SCATTER"]
        if scatters:
            header = self._buffers.get("header", struct("QueueHeader").itemsize)
            sent = RayQueue(
                header, 0, self._buffers.get("rays", int(batch["paths"]) * constant("RAY_BYTES"))
            )
            batch["shadows"] = sent.pointers
            commands.fill(header, 0)
        constants = self._scattering_constants(job, lights) | {"SPLITS_LIGHT": splits}
        commands.stage("fog")
        kernel = self._device.pipelines.compute("fog_crossing.comp", constants)
        commands.dispatch(kernel, leaving.groups, uniforms, batch.tobytes())
        if scatters:
            self._send(commands, job, uniforms, sent, slots, is_indirect=True)

    def first_step(self, job: RasterJob, lights: Lights) -> Pipeline:
        """The kernel that starts paths in the media in front of what the camera sees."""
        constants = self._scattering_constants(job, lights)
        return self._device.pipelines.compute("fog_crossing.comp.FROM_CAMERA", constants)

    def last_step(self, job: RasterJob, lights: Lights) -> int:
        """Of those paths. Without bounces, they go on only for fire to light its smoke."""
        if lights.state["media"]["bounces"]:
            return lights.last_step + 1
        return int(self._volumes.glow and len(job.scene.scene.instances) > 0)

    def trim(self) -> None:
        self._buffers.trim()

    def close(self) -> None:
        self._volumes.close()
        self._buffers.close()

    def _send(
        self,
        commands: Commands,
        job: RasterJob,
        uniforms: Uniforms,
        queue: RayQueue,
        sums: Buffer,
        is_indirect: bool = False,
    ) -> None:
        self.dim(commands, uniforms, queue, sums, is_indirect)
        if len(job.scene.scene.instances):
            commands.stage("rays")
            self._tracer.trace(commands, job, uniforms[0], queue, sums)

    def _scattering_constants(self, job: RasterJob, lights: Lights) -> dict[str, int]:
        materials = job.scene.materials.constants
        # Fog runs no surface's nodes but those of its lights.
        uneven = materials["SCENE_LOBES"] & constant("LOBE_UNEVEN_LIGHT")
        return (
            lights.only("HAS_LOCAL_LAMPS", "HAS_WORLD_MAP", "CAMERA_RAYS")
            | {name: materials[name] for name in LAMP_CONSTANTS}
            | {"SCENE_LOBES": uneven, "SURFACE_FEATURES": uneven and materials["SURFACE_FEATURES"]}
            | job.kinds
            | self._constants
        )
