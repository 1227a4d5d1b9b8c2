"""What a tracer is handed: see shaders/include/tracing/rays.glsl."""

from typing import NamedTuple, Protocol

from ...layout import constant, packer
from ...resident.device_scene import DeviceScene
from ...vulkan.commands import Commands
from ...vulkan.memory import Buffer

_SEE_THROUGH = constant("LETS_LIGHT_THROUGH") | constant("THINS_SHADOW")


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


class Query(NamedTuple):
    """One queue to trace."""

    scene: DeviceScene
    kinds: dict[str, int]
    view: int
    queue: RayQueue
    sums: Buffer
    found: Buffer | None
    overlap: bool

    @property
    def variant(self) -> str:
        return ".SEE_THROUGH" if self.scene.slot_flags & _SEE_THROUGH else ""

    @property
    def constants(self) -> dict[str, int]:
        return self.kinds | (self.scene.materials.alpha_constants if self.variant else {})

    def push(self, tree: int) -> bytes:
        queue = packer("RayQueue").pack(*self.queue.pointers)
        found = self.found.address if self.found else 0
        return packer("Tracing").pack(tree, queue, found, self.sums.address)


class Backend(Protocol):
    """Our own tracer, or the driver's."""

    def record_geometries(self, commands: Commands, scene: DeviceScene, view: int) -> None:
        """After any geometry has changed."""

    def record_instances(self, commands: Commands, scene: DeviceScene, view: int) -> None:
        """After anything has."""

    def trace(self, commands: Commands, query: Query) -> None: ...

    def close(self) -> None: ...
