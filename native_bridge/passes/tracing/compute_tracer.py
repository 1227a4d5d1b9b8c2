"""Our own trees, and the kernel that walks them."""

import numpy as np

from ...geometry.model import Floats
from ...layout import packer
from ...resident.device_scene import DeviceScene
from ...vulkan.commands import Commands
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Closing
from .building import GROUP, Forest, ItemList, Items
from .geometry_trees import GeometryTrees
from .queues import Query, constants_for, variant_for

_WATCHED = 256  # instances, whose drift says when the top tree must be built again
_LEAST_STACK = 32


class ComputeTracer(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers = Scratch(device)
        self._geometries = GeometryTrees(device)
        self._geometry_trees = 0  # the address of their table
        self._top: Forest | None = None
        self._built_for = 0  # instances
        self._built_at: Floats = np.zeros((0, 3), np.float32)

    def record_geometries(self, commands: Commands, scene: DeviceScene, view: int) -> None:
        table = self._geometries.record(commands, scene, view)
        self._geometry_trees = self._buffers.mirror("trees", (table,), lambda: table).address

    def anchor_for(self, commands: Commands, view: int) -> None:
        """Each ray is anchored at the camera instead."""

    def record_instances(self, commands: Commands, scene: DeviceScene, view: int) -> None:
        instances = scene.scene.instances
        count = len(instances)
        watched = instances.transforms[:: count // _WATCHED + 1, :, 3].astype(np.float32)

        def list_items(listed: ItemList) -> None:
            kernel = self._device.pipelines.compute("list_instances.comp")
            push = packer("InstanceListing").pack(np.array(listed).tobytes(), self._geometry_trees)
            commands.dispatch(kernel, -(-count // GROUP), (view, 0), push)

        if self._top is None or count != self._built_for or self._has_drifted(watched):
            self._drop_top()
            self._top = Forest(self._device, commands, Items(count, 1, list_items), "device")
            self._built_for, self._built_at = count, watched
        self._top.fit(commands, view, scene.kinds, geometry_trees=self._geometry_trees)

    def trace(self, commands: Commands, query: Query) -> None:
        assert self._top is not None
        profile, depth = self._device.profile, self._top.depth + self._geometries.depth
        constants = {name.upper(): it for name, it in profile.ray_pacing._asdict().items()}
        constants["STACK_SIZE"] = max(1 << (depth - 1).bit_length(), _LEAST_STACK)
        constants |= self._geometries.constants | constants_for(query.scene)
        shader = "trace.comp" + variant_for(query.scene)
        kernel = self._device.pipelines.compute(shader, constants, by_subgroup=True)
        push = query.push(self._top.nodes.address)
        commands.dispatch(kernel, profile.ray_groups, (query.view, 0), push, overlap=query.overlap)

    def close(self) -> None:
        self._drop_top()
        self._geometries.close()
        self._buffers.close()

    def _drop_top(self) -> None:
        top, self._top = self._top, None
        if top:
            top.close()

    def _has_drifted(self, watched: Floats) -> bool:
        """By about the distance between neighbours, after which a refit is a poor tree."""
        with np.errstate(all="ignore"):
            drift = np.abs(watched - self._built_at).max(axis=1).mean()
            return bool(drift > np.ptp(watched, axis=0).max() / self._built_for**0.5)
