"""Keeps the scene's trees up to date, and traces queues of rays through them."""

from ...resident.device_scene import DeviceScene
from ...vulkan.commands import Commands
from ...vulkan.device import Device
from ...vulkan.memory import Buffer, Closing
from ..visibility.attempt import RasterJob
from .compute_tracer import ComputeTracer
from .queues import Query
from .queues import RayQueue as RayQueue


class Tracer(Closing):
    def __init__(self, device: Device) -> None:
        self._tracer = ComputeTracer(device)
        self._built: tuple[object, ...] = (None,)  # the versions that the trees are of

    def record_trees(self, commands: Commands, scene: DeviceScene, view: int) -> None:
        """Records nothing while they are up to date. The scene must have an instance."""
        now = scene.versions
        wanted = now.geometry, now.instances, now.transforms, now.objects, now.materials
        if wanted == self._built:
            return
        commands.stage("build trees")
        built, self._built = self._built, (None,)  # a build may be cancelled half way
        if now.geometry is not built[0]:
            self._tracer.record_geometries(commands, scene, view)
        self._tracer.record_instances(commands, scene, view)
        self._built = wanted

    def trace(
        self,
        commands: Commands,
        job: RasterJob,
        view: int,
        queue: RayQueue,
        sums: Buffer,
        found: Buffer | None = None,
        *,
        overlap: bool = False,
    ) -> None:
        """See Tracing in rays.glsl."""
        self._tracer.trace(commands, Query(job.scene, job.kinds, view, queue, sums, found, overlap))

    def close(self) -> None:
        self._built = (None,)
        self._tracer.close()
