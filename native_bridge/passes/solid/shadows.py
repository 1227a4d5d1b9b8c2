"""The Solid view's Shadow option: one hard light, and a ray for each pixel."""

import math

from ...layout import constant, packer, struct
from ...scene.settings import TracerChoice
from ...scene.solid import Shadow
from ...vulkan.commands import Commands
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Buffer, Closing
from ..tracing.tracer import RayQueue, Tracer
from ..visibility.attempt import RasterJob

_BATCH = packer("ShadowBatch")
_GROUP = constant("RAY_GROUP")


class SolidShadows(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers = Scratch(device)
        self._tracer = Tracer(device)

    def record(
        self,
        commands: Commands,
        job: RasterJob,
        shadow: Shadow,
        shades: Buffer,
        tracer: TracerChoice,
    ) -> None:
        """Multiplies `shades`, a float a pixel, by the light that is left."""
        view, pixels = commands.uniforms(job.view), math.prod(job.size)
        self._tracer.record_trees(commands, job.scene, view, tracer)
        groups = -(-min(pixels, self._device.profile.rays_at_once) // _GROUP)
        count = groups * _GROUP
        header = self._buffers.get("header", struct("QueueHeader").itemsize)
        queue = RayQueue(header, 0, self._buffers.get("rays", count * constant("RAY_BYTES")))
        arrived = self._buffers.get("arrived", 16 * count)
        pointers = packer("RayQueue").pack(*queue.pointers), arrived.address, shades.address
        compute = self._device.pipelines.compute
        send, gather = (
            compute("solid_shadows.comp", job.kinds),
            compute("solid_shadows.comp.GATHER"),
        )
        for first in range(0, pixels, count):
            if first:
                commands.split()
            commands.stage("lighting")
            span = first, min(first + count, pixels)
            batch = _BATCH.pack(*pointers, *shadow.direction, *shadow.ramp, shadow.intensity, *span)
            commands.fill(header, 0)
            commands.dispatch(send, groups, (view, 0), batch)
            self._tracer.trace(commands, job, view, queue, arrived)
            commands.dispatch(gather, groups, (view, 0), batch)

    def close(self) -> None:
        self._tracer.close()
        self._buffers.close()
