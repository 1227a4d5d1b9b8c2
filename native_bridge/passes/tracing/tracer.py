"""Keeps the scene's trees up to date, and traces queues of rays through them."""

import logging

from ...errors import CancelledError, DeviceLostError, MeshletError
from ...resident.device_scene import DeviceScene
from ...scene.settings import TracerChoice
from ...vulkan.commands import Commands
from ...vulkan.device import Device
from ...vulkan.memory import Buffer, Closing
from ..visibility.attempt import RasterJob
from .calibration import open_tracer, uses_driver
from .queues import Backend, Query
from .queues import RayQueue as RayQueue

_log = logging.getLogger(__name__)


class Tracer(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._backend: Backend | None = None
        self._choice: TracerChoice = "AUTO"
        self._built: tuple[object, ...] = (None,)  # the versions that the trees are of
        self.name = ""  # COMPUTE or HARDWARE, while it has trees

    def record_trees(
        self, commands: Commands, scene: DeviceScene, view: int, choice: TracerChoice = "AUTO"
    ) -> None:
        """Records nothing while they are up to date. The scene must have an instance.

        `commands` must be the device's stream, since a build waits for it.
        """
        backend = self._backend
        if backend is None or choice != self._choice:
            backend = self._open("HARDWARE" if uses_driver(self._device, choice) else "COMPUTE")
            self._choice = choice
        try:
            self._update(backend, commands, scene, view)
        except MeshletError as error:
            if self.name == "COMPUTE" or isinstance(error, CancelledError | DeviceLostError):
                raise
            _log.warning("Rays are traced in compute. %s", error)
            self._update(self._open("COMPUTE"), commands, scene, view)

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
        walks: int = 0,
    ) -> None:
        """See Tracing in rays.glsl."""
        assert self._backend is not None
        self._backend.trace(commands, Query(job.scene, view, queue, sums, found, overlap, walks))

    def close(self) -> None:
        backend, self._backend, self._built, self.name = self._backend, None, (None,), ""
        if backend:
            backend.close()

    def _open(self, name: str) -> Backend:
        self.close()
        self._backend, self.name = open_tracer(self._device, name), name
        return self._backend

    def _update(self, backend: Backend, commands: Commands, scene: DeviceScene, view: int) -> None:
        now, anchor = scene.versions, backend.anchor_for(commands, view)
        wanted = now.geometry, now.instances, now.transforms, now.objects, now.materials, anchor
        if wanted == self._built:
            return
        commands.stage("build trees")
        built, self._built = self._built, (None,)  # a build may be cancelled half way
        if now.geometry is not built[0]:
            backend.record_geometries(commands, scene, view)
        backend.record_instances(commands, scene, view)
        self._built = wanted
