"""Keeps the scene's trees up to date, and traces queues of rays through them."""

from typing import NamedTuple

import numpy as np

from ...geometry.model import Floats, Words
from ...layout import constant, struct
from ...resident.device_scene import DeviceScene
from ...vulkan.commands import Commands
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Buffer, Closing
from ..visibility.attempt import RasterJob
from .fitting import GROUP, first_leaf, fit_trees, node_bytes
from .geometry_trees import GeometryTrees
from .order import tree_order

_FRAME_BYTES = constant("FRAME_BYTES")
_SEE_THROUGH = constant("LETS_LIGHT_THROUGH") | constant("THINS_SHADOW")
_WATCHED = 256  # instances, whose drift says when the top tree needs a new order


class RayQueue(NamedTuple):
    headers: Buffer
    offset: int  # of its QueueHeader
    rays: Buffer

    @property
    def pointers(self) -> tuple[int, int]:
        return self.headers.address + self.offset, self.rays.address

    @property
    def groups(self) -> tuple[Buffer, int]:
        return self.headers, self.offset


class Tracer(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers = Scratch(device)
        self._geometries = GeometryTrees(device)
        self._tree = np.zeros((), struct("SceneTree"))
        self._built: tuple[object, ...] = (None,)  # the versions that the trees are of
        self._order: Words = np.zeros(0, np.uint32)
        self._ordered_at: Floats = np.zeros((0, 3), np.float32)

    def record_trees(self, commands: Commands, scene: DeviceScene, view: int) -> None:
        """Records nothing while they are up to date. The scene must have an instance."""
        now = scene.versions
        wanted = now.geometry, now.instances, now.transforms, now.objects
        if wanted == self._built:
            return
        commands.stage("build trees")
        if now.geometry is not self._built[0]:
            table = self._geometries.record(commands, scene, view)
            self._tree["geometries"] = self._upload("geometries", table)
        self._place_instances(commands, scene, view)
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
        tracing = np.zeros((), struct("Tracing"))
        tracing["tree"], tracing["queue"] = self._tree, queue.pointers
        tracing["sums"], tracing["found"] = sums.address, found.address if found else 0
        pacing = self._device.profile.ray_pacing._asdict()
        shader, constants = "trace.comp", {name.upper(): it for name, it in pacing.items()}
        if job.scene.slot_flags & _SEE_THROUGH:
            shader, constants = (
                f"{shader}.SEE_THROUGH",
                constants | job.scene.materials.alpha_constants,
            )
        kernel = self._device.pipelines.compute(shader, constants | job.kinds)
        commands.dispatch(kernel, queue.groups, (view, 0), tracing.tobytes(), overlap=overlap)

    def close(self) -> None:
        self._built, self._order = (None,), self._order[:0]
        self._geometries.close()
        self._buffers.close()

    def _upload(self, name: str, array: np.ndarray) -> int:
        return self._buffers.mirror(name, (array,), lambda: array).address

    def _place_instances(self, commands: Commands, scene: DeviceScene, view: int) -> None:
        count = len(scene.scene.instances)
        leaves = np.array([max(count, 2)])  # the root is always a node
        self._keep_order(scene)
        tree, buffers = self._tree, self._buffers
        tree["nodes"] = buffers.get("nodes", int(node_bytes(leaves)[0])).address
        tree["placed"] = buffers.get("placed", count * struct("Placed").itemsize).address
        tree["firstPlaced"] = first_leaf(leaves)[0]
        frames = buffers.get("frames", max(count, 2) * _FRAME_BYTES)
        if count == 1:
            commands.fill(frames, 0)
        placing = np.zeros((), struct("Placing"))
        placing["tree"], placing["frames"] = tree, frames.address
        placing["order"] = self._upload("order", self._order)
        kernel = self._device.pipelines.compute("place_instances.comp")
        commands.dispatch(kernel, -(-count // GROUP), (view, 0), placing.tobytes())
        fit_trees(self._device, commands, [tree["nodes"]], [frames.address], leaves, _FRAME_BYTES)

    def _keep_order(self, scene: DeviceScene) -> None:
        """The order lasts until instances have moved by about the distance between neighbours."""
        instances = scene.scene.instances
        count, transforms = len(instances), instances.transforms
        watched = transforms[:: count // _WATCHED + 1, :, 3].astype(np.float64)
        if len(self._order) == count:
            drift = np.abs(watched - self._ordered_at).max(axis=1).mean()
            if drift <= np.ptp(watched, axis=0).max() / count**0.5:
                return
        spheres = scene.headers["sphere"][instances.geometry]
        with np.errstate(all="ignore"):
            centres = np.einsum("nij,nj->ni", transforms[:, :, :3], spheres[:, :3])
            spheres[:, :3] = centres + transforms[:, :, 3]
            spheres[:, 3] *= np.abs(transforms[:, :, :3]).max(axis=(1, 2))
        self._order, self._ordered_at = tree_order(spheres, 4), watched.astype(np.float32)
