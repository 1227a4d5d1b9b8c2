"""Fills the keys by rays, for a camera that is no pinhole: see shaders/camera/."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...layout import constant, struct
from ...scene.camera import Camera
from ...scene.settings import Settings
from ...vulkan.commands import Commands, Groups
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Buffer, Closing
from .. import first_hits
from ..lighting.scene_lights import Lights
from ..path_plan import paths_at_once, sequence_bits
from ..tracing.tracer import RayQueue, Tracer
from ..view import Record, pixel_groups, view_record
from ..visibility.attempt import RasterJob
from ..visibility.rasterizer import ONES, Rasterizer
from .moments import moments

_RAY_BYTES, _GROUP = constant("RAY_BYTES"), constant("RAY_GROUP")
_HEADER_BYTES = struct("QueueHeader").itemsize
_CULLED_FACES = 8  # that a ray may pass, where materials cull back faces


class RayHits(NamedTuple):
    job: RasterJob
    layers: Buffer | None


class CameraRays(Closing):
    def __init__(self, device: Device, tracer: Tracer) -> None:
        self._device, self._tracer = device, tracer
        self._buffers = Scratch(device)

    def record(
        self,
        commands: Commands,
        pinhole: Rasterizer,
        lights: Lights,
        camera: Camera,
        settings: Settings,
        sample: int,
        offset: tuple[float, float],
    ) -> RayHits:
        """Caps and motion are taken from `pinhole`. The tracer's trees must be up to date."""
        scene, pixels = pinhole.job.scene, camera.width * camera.height
        request = self._request(pinhole, lights, camera, settings)
        keys = self._buffers.get("keys", 8 * pixels)
        commands.stage("camera rays")
        commands.fill(keys, ONES)
        layers = None
        if count := int(request["layerCount"]):
            layers = self._buffers.get("layers", 8 * pixels * count)
            request["layers"] = layers.address
            commands.fill(layers, ONES)
        view = view_record(scene, camera.on_film(), keys.address, sample, offset)
        view["panoramic"] = camera.panorama is not None
        view["cameraRays"] = self._buffers.get(
            "rays", constant("CAMERA_RAY_BYTES") * pixels
        ).address
        draw = pinhole.job.draw.copy()
        draw["layers"], draw["layerCount"] = request["layers"], count
        draw["floors"] = self._buffers.get("floors", 8 * pixels).address if layers else 0
        draw["spills"] = 0, 0
        job = replace(pinhole.job, view=view, draw=draw)

        batch = np.zeros((), struct("CameraBatch"))
        smears = None
        if settings.smears_motion and not camera.panorama:
            smears = self._buffers.get("smears", 8 * pixels)
            request["smears"] = smears.address
            request["moments"] = moments(self._buffers, scene, camera)[::2]
        batch["request"] = self._buffers.mirror("request", (request,), lambda: request).address
        if smears:
            self._record_smear(commands, pinhole.job, sample, smears, batch)
        culls = bool(scene.slot_flags & constant("CULLS_BACKFACES"))
        each = min(paths_at_once(self._device, settings), pixels)
        for first in range(0, pixels, each):
            if first:
                commands.split()
            batch["firstPixel"], batch["pixels"] = first, min(each, pixels - first)
            self._record_batch(commands, job, batch, each, 1 + count + _CULLED_FACES * culls)
        return RayHits(job, layers)

    def close(self) -> None:
        self._buffers.close()

    def _request(
        self, pinhole: Rasterizer, lights: Lights, camera: Camera, settings: Settings
    ) -> Record:
        request, lens = np.zeros((), struct("CameraRays")), camera.lens
        request["pinhole"], request["pinholeLayers"] = pinhole.job.view, pinhole.job.draw["layers"]
        sees_through_glass = lights.materials.refracts and not lights.bends_light
        if settings.xray_alpha < 1 or lights.materials.tints or sees_through_glass:
            request["layerCount"] = settings.layers
        request["allAreLayers"] = settings.xray_alpha < 1
        request["layerLobes"] = constant("LOBE_GLASS") * sees_through_glass
        request["focus"], request["firstPixel"] = lens.focus, camera.in_frame[1:]
        request["sequenceBits"] = sequence_bits(settings.samples)
        if first_hits.has_lens(camera, settings) and first_hits.are_random(camera, settings):
            request["aperture"] = lens.radius / lens.ratio, lens.radius
            request["blades"], request["bladeAngle"] = lens.blades, lens.rotation
        if panorama := camera.panorama:
            request["projection"] = constant(f"PROJECTION_{panorama.projection}")
            request["polynomial"] = panorama.polynomial
            request["widestAngle"] = panorama.field_of_view / 2
        return request

    def _record_smear(
        self, commands: Commands, pinhole: RasterJob, sample: int, smears: Buffer, batch: Record
    ) -> None:
        view = pinhole.view.copy()
        view["sampleIndex"] = sample
        kernel = self._device.pipelines.compute("smear.comp", pinhole.kinds)
        groups = pixel_groups(pinhole.size)
        commands.fill(smears, ONES)
        commands.dispatch(kernel, groups, (commands.uniforms(view), 0), batch.tobytes())

    def _record_batch(
        self, commands: Commands, job: RasterJob, batch: Record, room: int, surfaces: int
    ) -> None:
        """Each ray meets up to so many surfaces."""
        surfaces *= len(job.scene.scene.instances) > 0
        headers = self._buffers.get("headers", max(surfaces, 1) * _HEADER_BYTES)
        rays = [self._buffers.get(f"queue {i}", room * _RAY_BYTES) for i in range(min(surfaces, 2))]
        found = self._buffers.get("found", room * struct("Found").itemsize)
        kernel = self._device.pipelines.compute("camera_rays.comp", job.kinds)
        view = commands.uniforms(job.view)
        batch["found"], batch["leaving"] = found.address, (0, 0)
        commands.fill(headers, 0)
        groups: Groups = -(-int(batch["pixels"]) // _GROUP)
        for step in range(surfaces + 1):
            queue = (
                RayQueue(headers, step * _HEADER_BYTES, rays[step % 2]) if step < surfaces else None
            )
            batch["arriving"], batch["leaving"] = (
                batch["leaving"],
                queue.pointers if queue else (0, 0),
            )
            commands.dispatch(kernel, groups, (view, 0), batch.tobytes())
            if queue:
                self._tracer.trace(commands, job, view, queue, found, found)
                groups = queue.groups
